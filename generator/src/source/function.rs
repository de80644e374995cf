//! Lambdas, and named functions that are not recursive.

use super::scope::{Binding, Scope};
use super::types::{Type, Variable};

/// The types of a named function.
pub(super) struct Signature {
    pub(super) generics: Vec<Variable>,
    /// One for each curried argument. A tuple stands for tupled arguments.
    pub(super) parameters: Vec<Type>,
    pub(super) result: Type,
}

impl Signature {
    pub(super) fn binding(&self, name: &str) -> Binding {
        let ty = Type::curried(&self.parameters, &self.result);
        Binding { generics: self.generics.clone(), ..Binding::local(name, &ty) }
    }
}

impl Scope {
    /// No type variables, or with the given chance one.
    pub(super) fn generics(&self, chance: usize) -> Vec<Variable> {
        self.dice.percent(chance).then(|| self.fresh_variable()).into_iter().collect()
    }

    /// A scope for choosing types, in which `generics` can be chosen too.
    pub(super) fn knowing(&self, generics: &[Variable]) -> Scope {
        self.with(generics.iter().map(|variable| Binding::local("_", &Type::Variable(variable.clone()))))
    }

    /// Random parameters after `leading`, with one of each type variable so that the body can make its values.
    pub(super) fn parameter_types(&self, leading: &[Type], generics: &[Variable]) -> Vec<Type> {
        let inner = self.knowing(generics);
        let mut types = leading.to_vec();
        types.extend(generics.iter().cloned().map(Type::Variable));
        let count = *self.dice.weighted(&[(5, 0), (10, 1), (7, 2), (2, 3), (1, 5), (1, 6), (1, 7)]);
        types.extend((0..count).map(|_| if count > 3 { inner.simple_type() } else { inner.any_type() }));
        if types.is_empty() || self.dice.percent(4) {
            types.push(Type::Unit);
        } else if types.len() > 1 && self.dice.percent(25) {
            let tupled = if self.dice.percent(70) { types.len() } else { self.dice.between(2..=types.len()) };
            let curried = types.split_off(tupled);
            types = [vec![Type::Tuple(types)], curried].concat();
        }
        types
    }

    pub(super) fn signature(&self, generic_chance: usize, likely_result: &Type) -> Signature {
        let generics = self.generics(generic_chance);
        let result = if self.dice.percent(55) { likely_result.clone() } else { self.knowing(&generics).any_type() };
        Signature { parameters: self.parameter_types(&[], &generics), generics, result }
    }

    /// The patterns for `types`, and the names that they bind. The constraints of `generics` are stated here.
    pub(super) fn patterns(&self, types: &[Type], generics: &[Variable]) -> (String, Vec<Binding>) {
        let mut bindings = Vec::new();
        let mut named = |ty: &Type| {
            let name = self.dice.name("p");
            bindings.push(Binding::local(&name, ty));
            match ty {
                Type::Variable(own) if generics.contains(own) => format!("({name}: {})", own.declaration()),
                _ => format!("({name}: {ty})"),
            }
        };
        let pattern = |ty: &Type| match ty {
            Type::Unit => "()".to_owned(),
            Type::Tuple(items) => format!("({})", items.iter().map(&mut named).collect::<Vec<_>>().join(", ")),
            _ => named(ty),
        };
        (types.iter().map(pattern).collect::<Vec<_>>().join(" "), bindings)
    }

    /// What follows a function's name: its parameters, result type and body.
    pub(super) fn definition(&self, signature: &Signature, size: usize) -> String {
        let (patterns, parameters) = self.patterns(&signature.parameters, &signature.generics);
        let inner = self.in_closure().with(parameters);
        let mut body = inner.expression(&signature.result, size);
        if self.dice.percent(75) {
            // Enough work that the compiler keeps the function, rather than inlining it.
            let [a, b, c] = [(); 3].map(|()| inner.leaf(&Type::Int));
            body = format!("(note ({a} * 7 + {b})\nnote ({c} ^^^ {})\n{body})", self.dice.mark());
        }
        format!("{patterns} : {} =\n      {body}", signature.result)
    }

    pub(super) fn lambda(&self, ty: &Type, size: usize) -> String {
        let count = if self.dice.percent(80) { ty.arity() } else { self.dice.between(1..=ty.arity()) };
        let (parameters, result) = ty.peel(count);
        let (patterns, bindings) = self.patterns(&parameters, &[]);
        let outer = if self.dice.percent(25) { self.without_captures() } else { self.in_closure() };
        let inner = outer.with(bindings);
        let body = inner.expression(result, size);
        if count < ty.arity() || self.dice.percent(30) {
            return format!("(fun {patterns} ->\n  note {}\n  {body})", inner.leaf(&Type::Int));
        }
        format!("(fun {patterns} ->\n  {body})")
    }

    pub(super) fn local_function(&self, ty: &Type, size: usize) -> Option<String> {
        let (inside, after) = self.dice.split(size - 1);
        let (name, signature) = (self.dice.name("f"), self.signature(22, ty));
        let definition = self.definition(&signature, inside);
        let function = signature.binding(&name);
        Some(format!("(let {name} {definition}\n{})", self.with([function.clone()]).use_function(&function, ty, after)))
    }

    /// An expression of type `wanted` that is sure to call `function`, and may do so twice or let it escape.
    pub(super) fn use_function(&self, function: &Binding, wanted: &Type, size: usize) -> String {
        let (first, rest) = self.dice.split(size);
        match self.dice.between(0..=9) {
            0..=2 => self.call(function, wanted, size),
            3 => format!("({}\n{})", self.escape(0).unwrap_or_default(), self.call(function, wanted, size)),
            4 | 5 => {
                let (call, result) = self.call_for_any_result(function, first / 2);
                self.go_on_from(&call, &result, wanted, rest + first / 2)
            }
            _ => {
                let (call, result) = self.call_for_any_result(function, first);
                format!("(note {}\n{})", self.digest(&result, &call), self.call(function, wanted, rest))
            }
        }
    }
}
