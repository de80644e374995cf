//! Writes `=`, `<` and `compare` for a type whose structure is known, part by part.

use crate::analysis::structure::{Reach, Structure, fields_of_record, items, member};
use crate::fsharp::CoreType;
use crate::fsharp::comparison::{Question, Relation, comparer};
use crate::il::Op;
use crate::ir::{Block, Builder, Edge, Value};
use crate::model::{FieldRef, MethodRef, Primitive, Ref, Type};

pub(super) type Pair = [Value; 2];

/// Where the code goes at the first difference. It runs on while the parts are equal.
struct Walk {
    question: Question,
    less: Block,
    greater: Block,
    /// A NaN makes every test false.
    unordered: Block,
    /// It takes the exact result of `compare`.
    differs_by: Block,
}

/// Ends the block by returning the answer. `None` if FSharp.Core must give it.
pub(super) fn answer(b: &mut Builder<'_>, question: Question, subject: &Type, pair: Pair) -> Option<()> {
    if let (Question::Holds(relation), Some(Structure::Framework)) = (question, Structure::of(b.program, subject))
        && b.program.library_name(subject, "System") != Some("Guid")
    {
        let holds = operator(b, relation, subject, pair);
        b.ret(Some(holds));
        return Some(());
    }
    let [less, greater, unordered, differs_by] = [(); 4].map(|()| b.block());
    Walk { question, less, greater, unordered, differs_by }.parts(b, subject, pair)?;
    let mut give = |block: Option<Block>, sign: Option<i32>| {
        block.into_iter().for_each(|block| b.switch_to(block));
        let answer = b.int(match question {
            Question::Holds(relation) => sign.is_some_and(|sign| relation.holds_at(sign)).into(),
            Question::Same => (sign == Some(0)).into(),
            _ => sign.unwrap_or(0),
        });
        b.ret(Some(answer));
    };
    [(None, Some(0)), (Some(less), Some(-1)), (Some(greater), Some(1)), (Some(unordered), None)]
        .into_iter()
        .for_each(|(block, sign)| give(block, sign));
    b.switch_to(differs_by);
    let difference = b.parameter(differs_by, Type::INT32);
    b.ret(Some(difference));
    Some(())
}

fn operator(b: &mut Builder<'_>, relation: Relation, subject: &Type, pair: Pair) -> Value {
    let takes = [subject.clone(), subject.clone()];
    b.get(&MethodRef::of_static(subject, relation.operator(), &takes, Type::BOOLEAN), &pair)
}

/// Calls a method on a class or on a struct.
pub(super) fn call_on(b: &mut Builder<'_>, method: &MethodRef, this: Value, others: &[Value]) -> Value {
    let this = if method.owner.is_reference() == Some(false) { b.borrow(&method.owner, this) } else { this };
    b.get(method, &[&[this], others].concat())
}

/// A property of one of FSharp.Core's types.
pub(super) fn property(b: &mut Builder<'_>, subject: &Type, getter: &str, value: Value) -> Option<Value> {
    Some(call_on(b, &member(b.program, subject, getter, &[])?, value, &[]))
}

pub(super) fn tuple_item(b: &mut Builder<'_>, tuple: &Type, value: Value, index: usize) -> Value {
    if tuple.is_reference() == Some(true) {
        return b.tuple_item(tuple, value, index as u32);
    }
    b.load_field(
        FieldRef::named(tuple.clone(), &format!("Item{}", index + 1), Type::TypeParameter(index as u32)),
        value,
    )
}

pub(super) fn length(b: &mut Builder<'_>, array: Value) -> Value {
    let length = b.op(Op::Ldlen, &[array]);
    b.op(Op::ConvI4, &[length])
}

/// Runs what `lap` writes for each number from 0 up to `count`.
pub(super) fn count_up(
    b: &mut Builder<'_>,
    count: Value,
    lap: impl FnOnce(&mut Builder<'_>, Value) -> Option<()>,
) -> Option<()> {
    let (zero, head, done) = (b.int(0), b.block(), b.block());
    let counter = b.variable_with(&Type::INT32, zero);
    b.continue_in(head);
    let index = b.load(counter);
    b.jump_if(Op::Bge, &[index, count], done);
    lap(b, index)?;
    b.increase(counter, 1);
    b.jump(head);
    b.switch_to(done);
    Some(())
}

fn is_narrow(integer: Primitive) -> bool {
    use Primitive::*;
    matches!(integer, Boolean | Char | SByte | Byte | Int16 | UInt16)
}

impl Walk {
    fn is_of_equality(&self) -> bool {
        matches!(self.question, Question::Holds(Relation::Equal) | Question::Same)
    }

    fn parts(&self, b: &mut Builder<'_>, subject: &Type, pair: Pair) -> Option<()> {
        let (structure, equal) = (Structure::of(b.program, subject)?, b.block());
        if subject.is_reference()? && !matches!(structure, Structure::Unit | Structure::Text) {
            b.when(Op::Brfalse, &pair[..1], |b| b.branch(Op::Brfalse, &pair[1..], equal, self.less));
            b.jump_if(Op::Brfalse, &pair[1..], self.greater);
        }
        match structure {
            Structure::Unit => {}
            // Runtimes differ in what such an enum's `CompareTo` gives.
            Structure::Enum(integer) if is_narrow(integer) && self.question == Question::Compare => return None,
            Structure::Integer(integer) | Structure::Enum(integer) => self.integers(b, integer, pair),
            Structure::Float => self.floats(b, pair)?,
            Structure::Text | Structure::Framework if self.is_of_equality() => {
                let is_equal = operator(b, Relation::Equal, subject, pair);
                b.jump_if(Op::Brfalse, &[is_equal], self.unordered);
            }
            Structure::Text => {
                let compare =
                    MethodRef::of_static(subject, "CompareOrdinal", &[Type::STRING, Type::STRING], Type::INT32);
                let difference = b.get(&compare, &pair);
                self.by_difference(b, difference);
            }
            Structure::Framework => {
                let compare = MethodRef::of_instance(subject, "CompareTo", std::slice::from_ref(subject), Type::INT32);
                let difference = call_on(b, &compare, pair[0], &pair[1..]);
                self.by_difference(b, difference);
            }
            Structure::Tuple => {
                for (index, item) in items(subject).iter().enumerate() {
                    let pair = pair.map(|value| tuple_item(b, subject, value, index));
                    self.parts(b, item, pair)?;
                }
            }
            Structure::Option => self.inside(b, subject, ("get_Value", 0), pair)?,
            Structure::Cases(cases) => {
                let tags = [property(b, subject, "get_Tag", pair[0])?, property(b, subject, "get_Tag", pair[1])?];
                self.integers(b, Primitive::Int32, tags);
                for (case, test) in cases.into_iter().zip([Op::Brfalse, Op::Brtrue]) {
                    b.when(test, &tags[..1], |b| case.map_or(Some(()), |case| self.inside(b, subject, case, pair)))?;
                }
            }
            Structure::List => self.lists(b, subject, pair, equal)?,
            Structure::Array => self.arrays(b, &items(subject)[0], pair)?,
            Structure::Declared { is_record, .. } => self.declared(b, subject, is_record, pair)?,
        }
        b.continue_in(equal);
        Some(())
    }

    fn inside(&self, b: &mut Builder<'_>, subject: &Type, (getter, index): (&str, usize), pair: Pair) -> Option<()> {
        let pair = [property(b, subject, getter, pair[0])?, property(b, subject, getter, pair[1])?];
        self.parts(b, items(subject).get(index)?, pair)
    }

    fn by_difference(&self, b: &mut Builder<'_>, difference: Value) {
        if self.question == Question::Compare {
            return b.jump_if(Op::Brtrue, &[difference], Edge::new(self.differs_by, &[difference]));
        }
        let zero = b.int(0);
        self.integers(b, Primitive::Int32, [difference, zero]);
    }

    fn integers(&self, b: &mut Builder<'_>, integer: Primitive, pair: Pair) {
        if self.is_of_equality() {
            b.jump_if(Op::BneUn, &pair, self.unordered);
        } else if self.question == Question::Compare && is_narrow(integer) {
            let difference = b.op(Op::Sub, &pair);
            self.by_difference(b, difference);
        } else {
            let is_unsigned = matches!(integer, Primitive::UInt32 | Primitive::UInt64 | Primitive::UIntPtr);
            b.jump_if(if is_unsigned { Op::BltUn } else { Op::Blt }, &pair, self.less);
            b.jump_if(if is_unsigned { Op::BgtUn } else { Op::Bgt }, &pair, self.greater);
        }
    }

    fn floats(&self, b: &mut Builder<'_>, pair: Pair) -> Option<()> {
        if !self.is_of_equality() {
            b.jump_if(Op::Blt, &pair, self.less);
            b.jump_if(Op::Bgt, &pair, self.greater);
        }
        match self.question {
            Question::Holds(_) => b.jump_if(Op::BneUn, &pair, self.unordered),
            // NaN equals itself, and comes before all else.
            _ => b.when(Op::BneUn, &pair, |b| {
                b.jump_if(Op::Beq, &[pair[0]; 2], self.greater);
                b.jump_if(Op::Beq, &[pair[1]; 2], self.less);
            }),
        }
        Some(())
    }

    fn lists(&self, b: &mut Builder<'_>, subject: &Type, pair: Pair, equal: Block) -> Option<()> {
        let (cells, lap) = (pair.map(|list| b.variable_with(subject, list)), b.block());
        b.continue_in(lap);
        let pair = cells.map(|cell| b.load(cell));
        let tail = CoreType::LIST.member(b.program, subject.arguments(), "get_TailOrNull", 0)?;
        let tails = pair.map(|cell| b.get(&tail, &[cell]));
        b.when(Op::Brfalse, &tails[..1], |b| b.branch(Op::Brfalse, &tails[1..], equal, self.less));
        b.jump_if(Op::Brfalse, &tails[1..], self.greater);
        self.inside(b, subject, ("get_HeadOrDefault", 0), pair)?;
        cells.into_iter().zip(tails).for_each(|(cell, tail)| b.store(cell, tail));
        b.jump(lap);
        Some(())
    }

    fn arrays(&self, b: &mut Builder<'_>, item: &Type, pair: Pair) -> Option<()> {
        let lengths = pair.map(|array| length(b, array));
        self.integers(b, Primitive::Int32, lengths);
        // FSharp.Core takes any array of single bytes for a `byte[]`, and gives only the sign for that.
        let is_of_bytes = match Structure::of(b.program, item)? {
            Structure::Integer(Primitive::SByte) | Structure::Enum(Primitive::SByte) if !self.is_of_equality() => {
                return None;
            }
            Structure::Integer(integer) | Structure::Enum(integer) => integer == Primitive::Byte,
            _ => false,
        };
        count_up(b, lengths[0], |b, index| {
            let pair = pair.map(|array| b.on_type(Op::Ldelem, item.clone(), &[array, index]));
            if !is_of_bytes {
                return self.parts(b, item, pair);
            }
            self.integers(b, Primitive::Int32, pair);
            Some(())
        })
    }

    /// Only the compiler's own member knows the exact result of `compare`. A test needs just the fields.
    fn declared(&self, b: &mut Builder<'_>, subject: &Type, is_record: bool, pair: Pair) -> Option<()> {
        let (program, reach) = (b.program, Reach::of(b.program, subject)?);
        let is_plain = is_record && self.question != Question::Compare && !reach.is_recursive && reach.unread.is_none();
        let is_at_hand = |field: &FieldRef| program.can_use_member(None, &Ref::Field(field.clone().into()));
        if let Some(fields) = fields_of_record(program, subject).filter(|it| is_plain && it.iter().all(is_at_hand)) {
            return fields.into_iter().try_for_each(|field| {
                let pair = pair.map(|record| b.load_field(field.clone(), record));
                self.parts(b, &field.field_type(), pair)
            });
        }
        if self.is_of_equality() {
            let is_equal = equals(b, subject, &reach, pair)?;
            b.jump_if(Op::Brfalse, &[is_equal], self.unordered);
            return Some(());
        }
        let compare = member(program, subject, "CompareTo", std::slice::from_ref(subject))?;
        let equal = b.block();
        if self.question != Question::Compare && reach.may_meet_nan() {
            // Looking for NaN reads all of a value, where comparing may stop at its start.
            (!reach.is_unbounded && reach.unread.is_none()).then_some(())?;
            self.ask_about_nan(b, subject, &reach, pair, equal)?;
        }
        let difference = call_on(b, &compare, pair[0], &pair[1..]);
        self.by_difference(b, difference);
        b.continue_in(equal);
        Some(())
    }

    /// Goes on if neither value holds a NaN. Otherwise FSharp.Core says where to go.
    fn ask_about_nan(
        &self,
        b: &mut Builder<'_>,
        subject: &Type,
        reach: &Reach,
        pair: Pair,
        equal: Block,
    ) -> Option<()> {
        let [first, second] = [equals(b, subject, reach, [pair[0]; 2])?, equals(b, subject, reach, [pair[1]; 2])?];
        let are_numbers = b.op(Op::And, &[first, second]);
        b.when(Op::Brfalse, &[are_numbers], |b| {
            let ways = [(Relation::Less, self.less), (Relation::Greater, self.greater), (Relation::LessOrEqual, equal)];
            for (relation, target) in ways {
                let holds = b.get(&Question::Holds(relation).intrinsic(b.program, subject)?, &pair);
                b.jump_if(Op::Brtrue, &[holds], target);
            }
            b.jump(self.unordered);
            Some(())
        })
    }
}

/// `=`, by the members that this version of the compiler wrote.
fn equals(b: &mut Builder<'_>, subject: &Type, reach: &Reach, [this, other]: Pair) -> Option<Value> {
    let (program, getter) = (b.program, comparer(b.program, Question::Holds(Relation::Equal))?);
    let find = |takes: &[Type]| member(program, subject, "Equals", takes);
    if let Some(typed) = find(std::slice::from_ref(subject)).filter(|_| !reach.may_meet_nan()) {
        return Some(call_on(b, &typed, this, &[other]));
    }
    let (method, other) = match find(&[subject.clone(), getter.result_type()]) {
        Some(typed) => (typed, other),
        None => (find(&[Type::OBJECT, getter.result_type()])?, b.on_type(Op::Box, subject.clone(), &[other])),
    };
    let comparer = b.get(&getter, &[]);
    Some(call_on(b, &method, this, &[other, comparer]))
}
