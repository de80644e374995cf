//! Code that joins and pads strings, with what every target framework has.

use super::hole::Hole;
use super::template::{Count, text};
use crate::il::Op;
use crate::ir::{Builder, InstData, Value};
use crate::model::{MethodRef, Primitive, Storage, Type};

/// `String.Concat` takes no more one by one.
const MAX_APART: usize = 4;

pub(super) fn literal(b: &mut Builder<'_>, of: &str) -> Value {
    b.text(&text(of))
}

pub(super) fn or_empty(b: &mut Builder<'_>, text: Value) -> Value {
    b.select(Op::Brtrue, &[text], Type::STRING, |_| text, |b| literal(b, ""))
}

pub(super) fn concat(b: &mut Builder<'_>, texts: &[Value]) -> Value {
    b.get(&MethodRef::of_static(&Type::STRING, "Concat", &vec![Type::STRING; texts.len()], Type::STRING), texts)
}

pub(super) fn prefixed(b: &mut Builder<'_>, prefix: &str, text: Value) -> Value {
    if prefix.is_empty() {
        return text;
    }
    let prefix = literal(b, prefix);
    concat(b, &[prefix, text])
}

pub(super) fn pad(b: &mut Builder<'_>, text: Value, is_left_aligned: bool, width: Value, filler: char) -> Value {
    let (name, filler) = (if is_left_aligned { "PadRight" } else { "PadLeft" }, b.int(filler as i32));
    let parameters = [Type::INT32, Type::Primitive(Primitive::Char)];
    b.get(&MethodRef::of_instance(&Type::STRING, name, &parameters, Type::STRING), &[text, width, filler])
}

/// `ToString` of a struct of the base library: plain, or with a format and a provider, where null is the thread's.
pub(super) fn of_struct(b: &mut Builder<'_>, held: &Type, value: Value, how: Option<[Value; 2]>) -> Option<Value> {
    let provider = b.program.core_type("System", "IFormatProvider", Storage::Class)?;
    let parameters = if how.is_some() { vec![Type::STRING, provider] } else { Vec::new() };
    let args: Vec<Value> = [b.borrow(held, value)].into_iter().chain(how.into_iter().flatten()).collect();
    b.call(Op::Call, MethodRef::of_instance(held, "ToString", &parameters, Type::STRING), &args)
}

pub(super) fn invariant_culture(b: &mut Builder<'_>) -> Option<Value> {
    let class = b.program.core_type("System.Globalization", "CultureInfo", Storage::Class)?;
    Some(b.get(&MethodRef::of_static(&class, "get_InvariantCulture", &[], class.clone()), &[]))
}

/// A string that is being made of a known number of others.
pub(super) struct Joined {
    array: Option<Value>,
    index: Option<Value>,
    texts: Vec<Value>,
}

impl Joined {
    pub fn start(b: &mut Builder<'_>, count: usize) -> Self {
        let array = (count > MAX_APART).then(|| {
            let count = b.int(count as i32);
            b.on_type(Op::Newarr, Type::STRING, &[count])
        });
        Self { array, index: None, texts: Vec::new() }
    }

    /// The index goes on the stack before the item, so that neither needs a variable.
    pub fn before_item(&mut self, b: &mut Builder<'_>) {
        self.index = self.array.map(|_| b.int(self.texts.len() as i32));
    }

    pub fn add(&mut self, b: &mut Builder<'_>, text: Value) {
        if let Some((array, index)) = self.array.zip(self.index) {
            b.emit(InstData::new(Op::StelemRef, &[array, index, text]));
        }
        self.texts.push(text);
    }

    pub fn finish(self, b: &mut Builder<'_>, may_be_null: bool) -> Value {
        match (self.array, &self.texts[..]) {
            (Some(array), _) => {
                let parameters = [Type::vector(&Type::STRING)];
                b.get(&MethodRef::of_static(&Type::STRING, "Concat", &parameters, Type::STRING), &[array])
            }
            (_, []) => literal(b, ""),
            (_, &[only]) if may_be_null => or_empty(b, only),
            (_, &[only]) => only,
            (_, texts) => concat(b, texts),
        }
    }
}

pub(super) fn width(b: &mut Builder<'_>, hole: &Hole, given: &[Value]) -> Option<Value> {
    match hole.width {
        Count::Absent => None,
        Count::Fixed(width) => Some(b.int(width)),
        Count::Star => Some(given[0]),
    }
}
