//! Writes `hash` for a type whose structure is known, with the very value that FSharp.Core gives.

use super::order::{call_on, length, property, tuple_item};
use crate::analysis::structure::{Structure, items, member};
use crate::fsharp::comparison::{Question, comparer};
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::model::{MethodRef, Primitive, Storage, Type};

/// What the compiler adds for each field of a union's case.
const GOLDEN_RATIO: i32 = 0x9e37_79b9_u32 as i32;
/// The last index of an array that is hashed, and the weight of an index.
const LAST_HASHED: i32 = 18;
const INDEX_WEIGHT: i32 = 631;

/// `None` if FSharp.Core must work it out.
pub(super) fn hash(b: &mut Builder<'_>, subject: &Type, value: Value) -> Option<Value> {
    unless_null(b, subject, value, |b| of_present(b, subject, value))
}

/// A hash for a table that no program sees. F#'s own gives many small pairs the same value.
pub(super) fn scatter(b: &mut Builder<'_>, subject: &Type, value: Value) -> Option<Value> {
    if Structure::of(b.program, subject)? != Structure::Tuple {
        return hash(b, subject, value);
    }
    unless_null(b, subject, value, |b| {
        items(subject).iter().enumerate().try_fold(b.int(0), |all, (index, held)| {
            let (all, item) = (with_number(b, Op::Mul, all, GOLDEN_RATIO), tuple_item(b, subject, value, index));
            let own = scatter(b, held, item)?;
            Some(b.op(Op::Add, &[all, own]))
        })
    })
}

fn unless_null(
    b: &mut Builder<'_>,
    subject: &Type,
    value: Value,
    write: impl FnOnce(&mut Builder<'_>) -> Option<Value>,
) -> Option<Value> {
    if !subject.is_reference()? {
        return write(b);
    }
    let zero = b.int(0);
    let result = b.variable_with(&Type::INT32, zero);
    b.when(Op::Brtrue, &[value], |b| write(b).map(|hash| b.store(result, hash)))?;
    Some(b.load(result))
}

fn with_number(b: &mut Builder<'_>, op: Op, value: Value, number: i32) -> Value {
    let number = b.int(number);
    b.op(op, &[value, number])
}

fn own_hash(b: &mut Builder<'_>, subject: &Type, value: Value) -> Value {
    call_on(b, &MethodRef::of_instance(subject, "GetHashCode", &[], Type::INT32), value, &[])
}

fn of_present(b: &mut Builder<'_>, subject: &Type, value: Value) -> Option<Value> {
    use Primitive::{Int32, Int64, UInt32, UInt64};
    Some(match Structure::of(b.program, subject)? {
        Structure::Unit => b.int(0),
        Structure::Integer(Int32 | UInt32) | Structure::Enum(Int32 | UInt32) => b.op(Op::ConvI4, &[value]),
        Structure::Enum(wide @ (Int64 | UInt64)) => {
            let number = b.op(Op::ConvI8, &[value]);
            own_hash(b, &Type::Primitive(wide), number)
        }
        // Runtimes differ on a narrow enum, and versions of FSharp.Core on a list.
        Structure::Enum(_) | Structure::List => b.get(&Question::Hash.intrinsic(b.program, subject)?, &[value]),
        Structure::Integer(_) | Structure::Float | Structure::Text | Structure::Framework => {
            own_hash(b, subject, value)
        }
        Structure::Tuple => of_tuple(b, subject, value)?,
        Structure::Option => of_case(b, subject, 1, ("get_Value", 0), value)?,
        Structure::Cases(cases) => {
            let tag = property(b, subject, "get_Tag", value)?;
            let result = b.variable_with(&Type::INT32, tag);
            for ((case, test), number) in cases.into_iter().zip([Op::Brfalse, Op::Brtrue]).zip(0..) {
                let Some(case) = case else { continue };
                b.when(test, &[tag], |b| of_case(b, subject, number, case, value).map(|hash| b.store(result, hash)))?;
            }
            b.load(result)
        }
        Structure::Array => of_array(b, subject, value)?,
        Structure::Declared { .. } => {
            let getter = comparer(b.program, Question::Hash)?;
            let (method, comparer) =
                (member(b.program, subject, "GetHashCode", &[getter.result_type()])?, b.get(&getter, &[]));
            call_on(b, &method, value, &[comparer])
        }
    })
}

fn of_case(
    b: &mut Builder<'_>,
    subject: &Type,
    tag: i32,
    (getter, index): (&str, usize),
    value: Value,
) -> Option<Value> {
    let inside = property(b, subject, getter, value)?;
    let own = hash(b, items(subject).get(index)?, inside)?;
    Some(with_number(b, Op::Add, own, GOLDEN_RATIO.wrapping_add((tag << 6) + (tag >> 2))))
}

fn of_tuple(b: &mut Builder<'_>, subject: &Type, value: Value) -> Option<Value> {
    let of_item = |(index, held): (usize, &Type)| {
        let item = tuple_item(b, subject, value, index);
        hash(b, held, item)
    };
    let hashes: Vec<Value> = items(subject).iter().enumerate().map(of_item).collect::<Option<_>>()?;
    if subject.is_reference()? {
        return Some(combined(b, &hashes));
    }
    // The runtime mixes in a number of the process's own. A tuple of the hashes gets the same.
    let numbers = b.program.core_type("System", &format!("ValueTuple`{}", hashes.len()), Storage::Value)?;
    let numbers = numbers.with_arguments(&vec![Type::INT32; hashes.len()]);
    let parameters: Vec<Type> = (0..hashes.len() as u32).map(Type::TypeParameter).collect();
    let tuple = b.get(&MethodRef::of_instance(&numbers, ".ctor", &parameters, Type::VOID), &hashes);
    Some(own_hash(b, &numbers, tuple))
}

/// As `System.Tuple` does: in pairs, and then pairs of those.
fn combined(b: &mut Builder<'_>, hashes: &[Value]) -> Value {
    if let [only] = hashes {
        return *only;
    }
    let (first, rest) = hashes.split_at(hashes.len().next_power_of_two() / 2);
    let (first, rest) = (combined(b, first), combined(b, rest));
    let scaled = with_number(b, Op::Mul, first, 33);
    b.op(Op::Xor, &[scaled, rest])
}

fn of_array(b: &mut Builder<'_>, subject: &Type, array: Value) -> Option<Value> {
    use Primitive::{Int64, SByte, UInt64};
    let item = &items(subject)[0];
    // FSharp.Core takes these for arrays of another type.
    if matches!(Structure::of(b.program, item)?, Structure::Integer(SByte | UInt64) | Structure::Enum(_)) {
        return Some(b.get(&Question::Hash.intrinsic(b.program, subject)?, &[array]));
    }
    let (count, zero, most) = (length(b, array), b.int(0), b.int(LAST_HASHED + 1));
    let count = b.select(Op::Bgt, &[count, most], Type::INT32, |_| most, |_| count);
    let (left, all, lap, done) =
        (b.variable_with(&Type::INT32, count), b.variable_with(&Type::INT32, zero), b.block(), b.block());
    b.continue_in(lap);
    let remaining = b.load(left);
    b.jump_if(Op::Brfalse, &[remaining], done);
    b.increase(left, -1);
    let index = b.load(left);
    let value = b.on_type(Op::Ldelem, item.clone(), &[array, index]);
    let own = if *item == Type::Primitive(Int64) { b.op(Op::ConvI4, &[value]) } else { hash(b, item, value)? };
    let so_far = b.load(all);
    let terms = [with_number(b, Op::Shl, so_far, 1), with_number(b, Op::Mul, index, INDEX_WEIGHT)];
    let sum = terms.into_iter().fold(own, |sum, term| b.op(Op::Add, &[sum, term]));
    b.store(all, sum);
    b.jump(lap);
    b.switch_to(done);
    Some(b.load(all))
}
