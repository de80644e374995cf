//! What an expression may name and do at one point of a program. The other files add the ways to write one.

use std::rc::Rc;

use super::dice::Dice;
use super::types::{Constraint, Container, Shape, Type, Variable};

#[derive(Clone)]
pub(super) struct Binding {
    /// The text that names it, such as `v3`, `this.M2` or `stages4.[1]`.
    pub(super) name: String,
    pub(super) ty: Type,
    /// The type variables that each use chooses afresh.
    pub(super) generics: Vec<Variable>,
    pub(super) fuel: Fuel,
    pub(super) storage: Storage,
}

/// A recursive function counts its first argument down, so that is never left to chance.
#[derive(Clone, PartialEq)]
pub(super) enum Fuel {
    NotRecursive,
    /// Seen from outside: any small number will do.
    Fresh,
    /// Seen from outside, with so many turns that only real tail calls fit the stack.
    Deep,
    /// Seen from inside: one less than the parameter of this name.
    Below(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    Local,
    /// F# lets no closure capture it.
    MutableLocal,
    MutableField,
    /// Named without capturing anything.
    Global,
}

impl Binding {
    pub(super) fn local(name: &str, ty: &Type) -> Self {
        let (name, ty) = (name.to_owned(), ty.clone());
        Self { name, ty, generics: Vec::new(), fuel: Fuel::NotRecursive, storage: Storage::Local }
    }

    pub(super) fn stored(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Whether the bare name is a value of type `ty` that anyone may use in any way.
    pub(super) fn is_plain(&self) -> bool {
        self.generics.is_empty() && self.fuel == Fuel::NotRecursive
    }
}

#[derive(Clone)]
pub(super) struct Scope {
    pub(super) dice: Rc<Dice>,
    pub(super) bindings: Vec<Rc<Binding>>,
    /// Inside a `try`, where throwing is worth more and cuts less short.
    pub(super) guarded: bool,
    /// On a deep cycle, where each turn must be quick and must not throw.
    pub(super) calm: bool,
    pub(super) in_library: bool,
}

impl Scope {
    pub(super) fn new(dice: Dice) -> Self {
        Self { dice: Rc::new(dice), bindings: Vec::new(), guarded: false, calm: false, in_library: false }
    }

    pub(super) fn with(&self, bindings: impl IntoIterator<Item = Binding>) -> Self {
        let mut scope = self.clone();
        scope.bindings.extend(bindings.into_iter().map(Rc::new));
        scope
    }

    /// Declares an immutable local under a fresh name.
    pub(super) fn declare(&self, ty: &Type) -> (String, Self) {
        let name = self.dice.name("v");
        let scope = self.with([Binding::local(&name, ty)]);
        (name, scope)
    }

    pub(super) fn only(&self, keep: impl Fn(&Binding) -> bool) -> Self {
        let mut scope = self.clone();
        scope.bindings.retain(|binding| keep(binding));
        scope
    }

    pub(super) fn in_closure(&self) -> Self {
        self.only(|binding| binding.storage != Storage::MutableLocal)
    }

    /// Values of a type variable stay, since there is no other way to make one.
    pub(super) fn without_captures(&self) -> Self {
        self.in_closure().only(|binding| binding.storage == Storage::Global || matches!(binding.ty, Type::Variable(_)))
    }

    pub(super) fn in_try(&self) -> Self {
        Self { guarded: true, ..self.clone() }
    }

    pub(super) fn on_deep_cycle(&self) -> Self {
        Self { calm: true, ..self.only(|binding| !binding.ty.holds_code()) }
    }

    /// The copies of Combinators.fs that can be named from here.
    pub(super) fn combinator_modules(&self) -> &'static [&'static str] {
        if self.in_library { &["Away"] } else { &["Home", "Away"] }
    }

    pub(super) fn find(&self, suits: impl Fn(&Binding) -> bool) -> Option<&Binding> {
        self.dice.recent(self.bindings.iter().map(Rc::as_ref).filter(|binding| suits(binding)))
    }

    pub(super) fn fresh_variable(&self) -> Variable {
        let constraint = *self.dice.weighted(&[(5, Constraint::None), (3, Constraint::Shape), (1, Constraint::Struct)]);
        Variable { name: self.dice.name("'t"), constraint }
    }

    /// A type that is the same in every scope, and whose default value is usable.
    pub(super) fn concrete_type(&self) -> Type {
        let types = [
            (12, Type::Int),
            (2, Type::Long),
            (1, Type::Bool),
            (1, Type::Text),
            (1, Type::Shape(Shape::Small)),
            (3, Type::Shape(Shape::Pair)),
            (4, Type::Shape(Shape::Big)),
            (2, Type::Shape(Shape::Counter)),
        ];
        self.dice.weighted(&types).clone()
    }

    /// A type without parts.
    pub(super) fn simple_type(&self) -> Type {
        match self.find(|binding| matches!(binding.ty, Type::Variable(_))) {
            Some(witness) if self.dice.percent(30) => witness.ty.clone(),
            _ if self.dice.percent(4) => Type::Shape(Shape::Node),
            _ => self.concrete_type(),
        }
    }

    pub(super) fn function_type(&self) -> Type {
        let count = *self.dice.weighted(&[(10, 1), (6, 2), (2, 3), (1, 6)]);
        let parameter = |_| if self.dice.percent(12) { Type::Unit } else { self.simple_type() };
        Type::curried(&(0..count).map(parameter).collect::<Vec<_>>(), &self.simple_type())
    }

    pub(super) fn any_type(&self) -> Type {
        use Container::{Array, List, Option, Seq, Tree};
        if self.calm {
            return self.simple_type();
        }
        match self.dice.between(0..=19) {
            0..=2 => self.function_type(),
            3 | 4 => {
                let item = if self.dice.percent(15) { self.function_type() } else { self.simple_type() };
                Type::of(self.dice.pick(&[List, List, Array, Option, Seq, Tree]), item)
            }
            5 => Type::Cell(Box::new(self.concrete_type())),
            6 => Type::Tuple(vec![self.simple_type(), self.any_type()]),
            _ => self.simple_type(),
        }
    }

    pub(super) fn type_for(&self, variable: &Variable) -> Type {
        loop {
            let candidate = if self.dice.percent(80) { self.simple_type() } else { self.any_type() };
            if variable.admits(&candidate) {
                return candidate;
            }
        }
    }
}
