//! Expressions of any type: the table of forms, and the forms for bindings and control flow.
//!
//! `size` is roughly the number of compound nodes to spend. Every result is a name, a literal or in brackets.

use super::scope::{Binding, Scope, Storage};
use super::types::{Container, Shape, Type};

/// Writes one form of expression, if the scope allows it.
type Form = fn(&Scope, &Type, usize) -> Option<String>;

/// Each form with its weight and the least size that it needs.
const FORMS: &[(usize, (usize, Form))] = &[
    (8, (1, |scope, ty, size| Some(scope.construct(ty, size)))),
    (14, (1, Scope::call_in_scope)),
    (3, (1, Scope::traced)),
    (1, (1, Scope::call_stored)),
    (2, (1, Scope::throw)),
    (5, (2, Scope::after_statement)),
    (4, (2, Scope::branch)),
    (7, (3, Scope::bind)),
    (3, (3, Scope::bind_mutable)),
    (9, (3, Scope::call_higher_order)),
    (1, (3, Scope::switch)),
    (1, (3, Scope::take_apart)),
    (1, (3, Scope::repeated_returns)),
    (3, (4, Scope::handle)),
    (16, (5, Scope::local_function)),
    (16, (6, Scope::local_recursion)),
];

/// The forms that are quick and cannot throw.
const CALM_FORMS: &[(usize, (usize, Form))] = &[
    (8, (1, |scope, ty, size| Some(scope.construct(ty, size)))),
    (2, (1, Scope::traced)),
    (2, (2, Scope::branch)),
    (1, (2, Scope::bind_mutable)),
];

impl Scope {
    pub(super) fn expression(&self, ty: &Type, size: usize) -> String {
        if size == 0 {
            return self.leaf(ty);
        }
        loop {
            let (least, form) = self.dice.weighted(if self.calm { CALM_FORMS } else { FORMS });
            if size >= *least
                && let Some(code) = form(self, ty, size)
            {
                return code;
            }
        }
    }

    /// One expression of each type, sharing `size`. Most of it goes to the functions among them.
    pub(super) fn expressions(&self, types: &[Type], size: usize) -> Vec<String> {
        let weights: Vec<_> = types.iter().map(|ty| if ty.holds_code() { 6 } else { 1 }).zip(0..).collect();
        let mut sizes = vec![0; types.len()];
        for _ in 0..if types.is_empty() { 0 } else { size } {
            sizes[*self.dice.weighted::<usize>(&weights)] += 1;
        }
        types.iter().zip(sizes).map(|(ty, size)| self.expression(ty, size)).collect()
    }

    /// Makes an expression of type `wanted` that depends on `value`, of type `ty`.
    pub(super) fn go_on_from(&self, value: &str, ty: &Type, wanted: &Type, size: usize) -> String {
        let (name, inner) = self.declare(ty);
        let (digest, rest) = (inner.digest(ty, &name), inner.expression(wanted, size));
        match wanted {
            Type::Int => format!("(let {name}: {ty} = {value}\n{digest} + {rest})"),
            _ => format!("(let {name}: {ty} = {value}\nnote {digest}\n{rest})"),
        }
    }

    /// A `let mutable`, often left at its default value on some paths, and the scope after it.
    pub(super) fn mutable_local(&self, size: usize) -> (String, Scope) {
        let name = self.dice.name("m");
        let by_default = self.dice.percent(50);
        let ty = if by_default { self.concrete_type() } else { self.any_type() };
        let first = match ty {
            Type::Shape(shape) if by_default && shape != Shape::Node && self.dice.percent(50) => format!("{ty}()"),
            _ if by_default => format!("Unchecked.defaultof<{ty}>"),
            _ => self.leaf(&ty),
        };
        let inner = self.with([Binding::local(&name, &ty).stored(Storage::MutableLocal)]);
        let (test, second) = (self.condition(0), inner.expression(&ty, size));
        let digest = inner.digest(&ty, &name);
        (format!("let mutable {name}: {ty} = {first}\nif {test} then {name} <- {second}\nnote {digest}"), inner)
    }

    fn traced(&self, ty: &Type, size: usize) -> Option<String> {
        Some(format!("(tap {} {})", self.dice.mark(), self.expression(ty, size - 1)))
    }

    fn after_statement(&self, ty: &Type, size: usize) -> Option<String> {
        let (first, rest) = self.dice.split(size);
        Some(format!("({}\n{})", self.statement(first), self.expression(ty, rest)))
    }

    fn bind(&self, ty: &Type, size: usize) -> Option<String> {
        let (first, rest) = self.dice.split(size);
        let bound = match self.dice.between(0..=5) {
            0 => self.function_type(),
            1 => Type::Cell(Box::new(self.concrete_type())),
            _ => self.any_type(),
        };
        Some(self.go_on_from(&self.expression(&bound, first / 2), &bound, ty, rest + first - first / 2))
    }

    fn bind_mutable(&self, ty: &Type, size: usize) -> Option<String> {
        let (declaration, inner) = self.mutable_local(size / 4);
        Some(format!("({declaration}\n{})", inner.expression(ty, size - size / 4 - 2)))
    }

    fn branch(&self, ty: &Type, size: usize) -> Option<String> {
        let (yes, no) = self.dice.split(size - size / 6);
        let test = self.condition(size / 6);
        Some(format!("(if {test}\nthen {}\nelse {})", self.expression(ty, yes), self.expression(ty, no)))
    }

    fn switch(&self, ty: &Type, size: usize) -> Option<String> {
        let arms = self.expressions(&vec![ty.clone(); 4], size - 2);
        let arms: String =
            ["0", "1", "2", "_"].iter().zip(arms).map(|(on, arm)| format!("\n| {on} -> {arm}")).collect();
        Some(format!("(match {} &&& 3 with{arms})", self.leaf(&Type::Int)))
    }

    fn take_apart(&self, ty: &Type, size: usize) -> Option<String> {
        let (first, rest) = self.dice.split(size);
        let item = self.any_type();
        let (name, inner) = self.declare(&item);
        let (container, pattern) = match self.dice.percent(50) {
            true => (Container::List, format!("{name} :: _")),
            false => (Container::Option, format!("Some {name}")),
        };
        let whole = self.expression(&Type::of(container, item), first);
        Some(format!("(match {whole} with\n| {pattern} -> {}\n| _ -> {})", inner.expression(ty, rest), self.leaf(ty)))
    }

    /// Two exits with the same statements, and between them one that differs only in its first.
    fn repeated_returns(&self, ty: &Type, size: usize) -> Option<String> {
        let ending = format!("note {}\n{}", self.leaf(&Type::Int), self.expression(ty, 1));
        let [same, other] = [(); 2].map(|()| format!("(note {}\n{ending})", self.dice.mark()));
        let [first, second, third] = [(); 3].map(|()| self.condition(0));
        let last = self.expression(ty, size - 3);
        Some(format!("(if {first} then {same}\nelif {second} then {other}\nelif {third} then {same}\nelse {last})"))
    }

    fn throw(&self, ty: &Type, size: usize) -> Option<String> {
        (self.guarded || self.dice.percent(10)).then(|| {
            let (test, rest) = (self.leaf(&Type::Int), self.expression(ty, size - 1));
            format!("(if {test} &&& 3 = 1 then raise (Boom {})\nelse {rest})", self.dice.mark())
        })
    }

    fn handle(&self, ty: &Type, size: usize) -> Option<String> {
        let (body_size, handler_size) = (size - size / 4 - 1, size / 4);
        if self.dice.percent(35) {
            return Some(format!("(try {}\nfinally {})", self.expression(ty, body_size), self.statement(handler_size)));
        }
        let body = self.in_try().expression(ty, body_size);
        let (pattern, handler) = match self.dice.percent(25) {
            true => {
                let (code, inner) = self.declare(&Type::Int);
                (format!("Boom {code}"), inner)
            }
            false => ("error when expected error".to_owned(), self.clone()),
        };
        Some(format!("(try {body}\nwith {pattern} -> {})", handler.expression(ty, handler_size)))
    }
}
