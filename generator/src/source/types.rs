//! The types of generated expressions.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Type {
    Unit,
    Bool,
    Int,
    Long,
    Text,
    Shape(Shape),
    Tuple(Vec<Type>),
    Of(Container, Box<Type>),
    /// A ref cell. It never holds a function, through which a closure could call itself for ever.
    Cell(Box<Type>),
    Function(Box<Type>, Box<Type>),
    Variable(Variable),
}

/// The types of Runtime.fs that have a `Weight`. All but `Node` are structs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Small,
    Pair,
    Big,
    Counter,
    Node,
}

/// Each is named as its F# module is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Container {
    List,
    Array,
    Option,
    Seq,
    Tree,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) constraint: Constraint,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Constraint {
    None,
    Shape,
    Struct,
}

/// The type variables of a generic function, and what a call has chosen for each so far.
pub(super) type Choices = Vec<(Variable, Option<Type>)>;

impl Type {
    pub(super) fn of(container: Container, item: Type) -> Type {
        Type::Of(container, Box::new(item))
    }

    pub(super) fn curried(parameters: &[Type], result: &Type) -> Type {
        parameters.iter().rfold(result.clone(), |rest, first| Type::Function(Box::new(first.clone()), Box::new(rest)))
    }

    /// The first `count` parameters, or as many as there are, and the type that is left.
    pub(super) fn peel(&self, count: usize) -> (Vec<Type>, &Type) {
        let (mut parameters, mut rest) = (Vec::new(), self);
        while let Type::Function(parameter, result) = rest
            && parameters.len() < count
        {
            parameters.push((**parameter).clone());
            rest = result;
        }
        (parameters, rest)
    }

    pub(super) fn arity(&self) -> usize {
        self.peel(usize::MAX).0.len()
    }

    /// Whether a value holds code that has yet to run.
    pub(super) fn holds_code(&self) -> bool {
        match self {
            Type::Function(..) | Type::Of(Container::Seq, _) => true,
            Type::Of(_, item) => item.holds_code(),
            Type::Tuple(items) => items.iter().any(Type::holds_code),
            _ => false,
        }
    }

    /// Whether this can be made `wanted` by adding to `choices`.
    pub(super) fn fits(&self, wanted: &Type, choices: &mut Choices) -> bool {
        if let Type::Variable(variable) = self
            && let Some((_, choice)) = choices.iter_mut().find(|(open, _)| open == variable)
        {
            return variable.admits(wanted) && choice.get_or_insert_with(|| wanted.clone()) == wanted;
        }
        match (self, wanted) {
            (Type::Of(a, x), Type::Of(b, y)) => a == b && x.fits(y, choices),
            (Type::Function(a, x), Type::Function(b, y)) => a.fits(b, choices) && x.fits(y, choices),
            (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len() && a.iter().zip(b).all(|(x, y)| x.fits(y, choices)),
            _ => self == wanted,
        }
    }

    pub(super) fn given(&self, choices: &Choices) -> Type {
        match self {
            Type::Variable(variable) => {
                let choice = choices.iter().find(|(open, _)| open == variable).and_then(|(_, choice)| choice.as_ref());
                choice.unwrap_or(self).clone()
            }
            Type::Of(container, item) => Type::of(*container, item.given(choices)),
            Type::Function(from, to) => Type::curried(&[from.given(choices)], &to.given(choices)),
            Type::Tuple(items) => Type::Tuple(items.iter().map(|item| item.given(choices)).collect()),
            _ => self.clone(),
        }
    }
}

impl Variable {
    pub(super) fn admits(&self, candidate: &Type) -> bool {
        match (self.constraint, candidate) {
            (Constraint::None, _) | (Constraint::Shape, Type::Shape(_)) => true,
            (constraint, Type::Variable(other)) => other.constraint == constraint,
            (Constraint::Struct, Type::Shape(shape)) => *shape != Shape::Node,
            (Constraint::Struct, Type::Bool | Type::Int | Type::Long) => true,
            _ => false,
        }
    }

    /// The variable with its constraint, as a declaration has it.
    pub(super) fn declaration(&self) -> String {
        let name = &self.name;
        match self.constraint {
            Constraint::None => name.clone(),
            Constraint::Shape => format!("{name} when {name} :> IShape"),
            Constraint::Struct => format!("{name} when {name} : struct"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Unit => f.write_str("unit"),
            Type::Bool => f.write_str("bool"),
            Type::Int => f.write_str("int"),
            Type::Long => f.write_str("int64"),
            Type::Text => f.write_str("string"),
            Type::Shape(shape) => write!(f, "{shape:?}"),
            Type::Tuple(items) => write!(f, "({})", items.iter().map(Type::to_string).collect::<Vec<_>>().join(" * ")),
            Type::Of(Container::Tree, item) => write!(f, "{item} Tree"),
            Type::Of(container, item) => write!(f, "{item} {}", format!("{container:?}").to_lowercase()),
            Type::Cell(content) => write!(f, "{content} ref"),
            Type::Function(from, to) => write!(f, "({from} -> {to})"),
            Type::Variable(variable) => f.write_str(&variable.name),
        }
    }
}
