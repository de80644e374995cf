//! Expressions of type `unit`: effects, assignments, loops and escapes.

use super::call::slot;
use super::scope::{Scope, Storage};
use super::types::{Container, Type};

type Form = fn(&Scope, usize) -> Option<String>;

const FORMS: &[(usize, Form)] = &[
    (4, |scope, size| Some(format!("(note {})", scope.expression(&Type::Int, size)))),
    (8, Scope::assign),
    (3, Scope::escape),
    (1, Scope::store),
    (5, Scope::repeat),
    (3, Scope::collect_closures),
];

impl Scope {
    pub(super) fn statement(&self, size: usize) -> String {
        loop {
            if let Some(code) = self.dice.weighted(FORMS)(self, size.saturating_sub(1)) {
                return code;
            }
        }
    }

    fn assign(&self, size: usize) -> Option<String> {
        let is_mutable = |storage| matches!(storage, Storage::MutableLocal | Storage::MutableField);
        let target = self.find(|binding| is_mutable(binding.storage) || matches!(binding.ty, Type::Cell(_)))?;
        let name = &target.name;
        Some(match &target.ty {
            Type::Cell(content) => format!("({name}.Value <- {})", self.expression(content, size)),
            Type::Int if self.dice.percent(40) => format!("(advance &{name} {})", self.leaf(&Type::Int)),
            ty => format!("({name} <- {})", self.expression(ty, size)),
        })
    }

    /// Lets a function be seen as an object. Inside a recursive group it may be a sibling.
    pub(super) fn escape(&self, _size: usize) -> Option<String> {
        let function = || {
            let binding = self.find(|binding| binding.ty.arity() > 0)?;
            Some(format!("({}: {})", binding.name, self.instantiate(binding, binding.open_choices())))
        };
        Some(match self.dice.percent(70) {
            true => format!("(keep {})", function()?),
            false => format!("(note (weigh (obj.ReferenceEquals({}, {}))))", function()?, function()?),
        })
    }

    fn store(&self, size: usize) -> Option<String> {
        let (name, ty) = slot(self);
        Some(format!("({name} <- {})", self.expression(&ty, size)))
    }

    fn repeat(&self, size: usize) -> Option<String> {
        let size = size.checked_sub(1)?;
        let item = if self.dice.percent(30) { self.simple_type() } else { Type::Int };
        let (name, inner) = self.declare(&item);
        let body = inner.expression(&Type::Unit, size.max(1));
        Some(if item != Type::Int {
            let items =
                self.leaf(&Type::of(self.dice.pick(&[Container::List, Container::Array, Container::Seq]), item));
            format!("(for {name} in {items} do\n  {body})")
        } else if self.dice.percent(60) {
            format!("(for {name} in 0 .. {} do\n  {body})", self.dice.between(1..=2))
        } else {
            let turn = self.dice.name("turn");
            format!(
                "(let mutable {turn} = 0\nwhile {turn} < 3 do\n  let {name} = {turn}\n  {turn} <- {turn} + 1\n  {body})"
            )
        })
    }

    /// Closures made in a loop and called after their turn, when what they captured has moved on.
    fn collect_closures(&self, size: usize) -> Option<String> {
        let size = size.checked_sub(1)?;
        let (ty, held) = (self.function_type(), self.dice.name("held"));
        let (index, inner) = self.declare(&Type::Int);
        let (made, call) = (inner.lambda(&ty, size), self.digest(&ty, &held));
        Some(match self.dice.percent(50) {
            true => format!(
                "(let mutable {held}: {ty} = {}\nfor {index} in 1 .. 3 do\n  let next: {ty} = {made}\n  note {call}\n  \
                 if {index} <> 2 then {held} <- next)",
                self.leaf(&ty)
            ),
            false => format!(
                "(let {held}s = ResizeArray<{ty}>()\nfor {index} in 1 .. 3 do\n  {held}s.Add {made}\n\
                 for {held} in {held}s do\n  note {call})"
            ),
        })
    }
}
