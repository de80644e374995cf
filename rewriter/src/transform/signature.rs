//! Changes what a function takes and returns: the fields of an object, in place of the object.

use crate::analysis::objects::Shape;
use crate::il::Op;
use crate::ir::{Builder, Edge, Function, Inst, InstData, Value};
use crate::model::{FieldRef, MethodRef, Program, Storage, Type};

/// The most that a `ValueTuple` holds without another inside it.
const MAX_ITEMS: usize = 7;

/// Has the function take the parts of a shape as one of its arguments. Returns the instruction that joins them again.
pub(super) fn spread_argument(program: &Program, function: &mut Function, index: usize, shape: &Shape) -> Option<Inst> {
    let (old, first) = (*function.arguments().get(index)?, function.first_inst(function.entry())?);
    let parts = function.replace_argument(index, &shape.parts);
    let made =
        Builder::before(program, function, first).emit(InstData::new(shape.op, &parts).naming(shape.maker.clone()));
    function.replace_uses(old, function.result(made)?);
    Some(made)
}

/// How a function returns an object of one of several shapes, or null, as a struct.
#[derive(Clone, PartialEq)]
pub(super) struct Packing {
    shapes: Vec<Shape>,
    may_be_null: bool,
    /// The tag if there is more than one case, then the parts of each shape.
    items: Vec<Type>,
    /// The only item, or a `ValueTuple`.
    pub held: Type,
}

impl Packing {
    pub fn new(program: &Program, shapes: Vec<Shape>, may_be_null: bool) -> Option<Self> {
        let tag = (shapes.len() > 1 || may_be_null).then_some(Type::INT32);
        let items: Vec<Type> = tag.into_iter().chain(shapes.iter().flat_map(|shape| shape.parts.clone())).collect();
        let held = match &items[..] {
            [only] if only.is_reference() == Some(false) => only.clone(),
            _ if items.is_empty() || items.len() > MAX_ITEMS || !program.has_standard_library() => return None,
            _ => program
                .core_type("System", &format!("ValueTuple`{}", items.len()), Storage::Value)?
                .with_arguments(&items),
        };
        (!shapes.is_empty() && shapes.iter().all(Shape::is_allocated)).then_some(Self {
            shapes,
            may_be_null,
            items,
            held,
        })
    }

    pub fn takes(&self, shape: &Shape) -> bool {
        self.shapes.contains(shape)
    }

    fn has_tag(&self) -> bool {
        self.shapes.len() > 1 || self.may_be_null
    }

    /// `None` is null.
    pub fn pack(&self, b: &mut Builder<'_>, case: Option<(&Shape, &[Value])>) -> Value {
        let Some((given, parts)) = case else { return b.zero(&self.held) };
        let tag = self.shapes.iter().position(|shape| shape == given).map_or(0, |index| index as i32 + 1);
        let mut items = Vec::from_iter(self.has_tag().then(|| b.int(tag)));
        for shape in &self.shapes {
            match shape == given {
                true => items.extend(parts),
                false => items.extend(shape.parts.iter().map(|held| b.zero(held))),
            }
        }
        if self.items[0] == self.held {
            return items[0];
        }
        let parameters: Vec<Type> = (0..items.len() as u32).map(Type::TypeParameter).collect();
        b.get(&MethodRef::of_instance(&self.held, ".ctor", &parameters, Type::VOID), &items)
    }

    pub fn allows_null(&self) -> bool {
        self.may_be_null
    }

    /// Makes the object again. Returns it, and the instructions that make it.
    pub fn unpack(&self, b: &mut Builder<'_>, packed: Value, class: &Type) -> (Value, Vec<Inst>) {
        let mut item = |index: u32| match self.items[0] == self.held {
            true => packed,
            false => b.load_field(
                FieldRef::named(self.held.clone(), &format!("Item{}", index + 1), Type::TypeParameter(index)),
                packed,
            ),
        };
        let items: Vec<Value> = (0..self.items.len() as u32).map(&mut item).collect();
        let (mut parts, join, mut made) = (&items[usize::from(self.has_tag())..], b.block(), Vec::new());
        let object = b.parameter(join, class.clone());
        for (index, shape) in self.shapes.iter().enumerate() {
            let next = (index + 1 < self.shapes.len() || self.may_be_null).then(|| b.block());
            if let Some(next) = next {
                let tag = b.int(index as i32 + 1);
                b.jump_if(Op::BneUn, &[items[0], tag], next);
            }
            let own = parts.split_off(..shape.parts.len()).unwrap_or_default();
            made.push(b.emit(InstData::new(shape.op, own).naming(shape.maker.clone())));
            b.jump(Edge::new(join, b.function.result(made[index]).as_slice()));
            b.switch_to(next.unwrap_or(join));
        }
        if self.may_be_null {
            let null = b.null();
            b.jump(Edge::new(join, &[null]));
            b.switch_to(join);
        }
        (object, made)
    }
}
