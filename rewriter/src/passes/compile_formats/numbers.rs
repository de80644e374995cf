//! The code that prints a number, with its sign and padding.

use super::hole::Hole;
use super::strings::{self, literal, pad, prefixed, width};
use super::template::Count;
use crate::il::Op;
use crate::ir::{Builder, Immediate, InstData, Value};
use crate::model::Primitive::{self, *};
use crate::model::{MethodRef, Type};

const DEFAULT_PRECISION: i32 = 6;
const MAX_PRECISION: i32 = 99;

/// What padding depends on. Each is a truth value, or `None` if it always holds.
struct Facts {
    is_finite: Option<Value>,
    /// Also of -0.0, whose text has a minus.
    is_not_negative: Option<Value>,
    /// Zeros after it would not change its value.
    takes_zeros: Option<Value>,
}

pub(super) fn integer(b: &mut Builder<'_>, hole: &Hole, letter: char, given: &[Value]) -> Option<Value> {
    let (Type::Primitive(number), &value) = (&hole.carrier, given.last()?) else { return None };
    let text = digits(b, *number, letter, value)?;
    let is_not_negative = (letter == 'd' && is_signed(*number) && hole.minds_sign()).then(|| {
        let (wide, zero) = (b.op(Op::ConvI8, &[value]), b.long(-1));
        b.op(Op::Cgt, &[wide, zero])
    });
    Some(justify(b, hole, given, text, &Facts { is_finite: None, is_not_negative, takes_zeros: None }))
}

fn is_signed(number: Primitive) -> bool {
    matches!(number, SByte | Int16 | Int32 | Int64 | IntPtr)
}

/// All letters but `d` show the bits of a negative number.
pub(super) fn digits(b: &mut Builder<'_>, number: Primitive, letter: char, value: Value) -> Option<Value> {
    if letter == 'd' && is_signed(number) {
        let (wide, value) =
            if matches!(number, Int64 | IntPtr) { (Int64, b.op(Op::ConvI8, &[value])) } else { (Int32, value) };
        let how = [b.null(), strings::invariant_culture(b)?];
        return strings::of_struct(b, &Type::Primitive(wide), value, Some(how));
    }
    let narrow = match number {
        SByte => b.op(Op::ConvU1, &[value]),
        Int16 => b.op(Op::ConvU2, &[value]),
        _ => value,
    };
    let bits = b.op(Op::ConvU8, &[narrow]);
    if let 'o' | 'B' = letter {
        let class = b.program.library_class("System.Runtime", "System", "Convert")?;
        let method = MethodRef::of_static(&class, "ToString", &[Type::Primitive(Int64), Type::INT32], Type::STRING);
        let base = b.int(if letter == 'o' { 8 } else { 2 });
        return Some(b.get(&method, &[bits, base]));
    }
    // No culture shows in these digits.
    let how = matches!(letter, 'x' | 'X').then(|| [literal(b, &letter.to_string()), b.null()]);
    strings::of_struct(b, &Type::Primitive(UInt64), bits, how)
}

pub(super) fn real(b: &mut Builder<'_>, hole: &Hole, letter: char, given: &[Value]) -> Option<Value> {
    let (held, value) = (&hole.carrier, *given.last()?);
    let format = match hole.precision {
        _ if letter == 'M' => literal(b, "G"),
        Count::Absent => literal(b, &format!("{letter}{DEFAULT_PRECISION}")),
        Count::Fixed(precision) => literal(b, &format!("{letter}{}", precision.min(MAX_PRECISION))),
        Count::Star => {
            // FSharp.Core keeps it in range only if the width is a star too.
            let precision = given[given.len() - 2];
            let precision = if hole.width == Count::Star { clamp(b, precision) } else { precision };
            let digits = strings::of_struct(b, &Type::INT32, precision, None)?;
            prefixed(b, &letter.to_string(), digits)
        }
    };
    let how = [format, strings::invariant_culture(b)?];
    let text = strings::of_struct(b, held, value, Some(how))?;
    let may_be_whole = hole.flags.left && hole.flags.zeros && matches!(letter, 'g' | 'G' | 'M');
    let facts = match held {
        _ if !hole.minds_sign() => Facts { is_finite: None, is_not_negative: None, takes_zeros: None },
        Type::Primitive(_) => of_float(b, value, may_be_whole),
        _ => of_decimal(b, held, value, may_be_whole),
    };
    Some(justify(b, hole, given, text, &facts))
}

fn clamp(b: &mut Builder<'_>, precision: Value) -> Value {
    [(Op::Blt, 0), (Op::Bgt, MAX_PRECISION)].into_iter().fold(precision, |value, (is_beyond, bound)| {
        let bound = b.int(bound);
        b.select(is_beyond, &[value, bound], Type::INT32, |_| bound, |_| value)
    })
}

fn not(b: &mut Builder<'_>, truth: Value) -> Value {
    let zero = b.int(0);
    b.op(Op::Ceq, &[truth, zero])
}

fn of_float(b: &mut Builder<'_>, value: Value, may_be_whole: bool) -> Facts {
    let constant = |b: &mut Builder<'_>, number: f64| {
        b.value(InstData::new(Op::LdcR8, &[]).with(Immediate::Number(number.to_bits() as i64)))
    };
    let (value, zero) = (b.op(Op::ConvR8, &[value]), constant(b, 0.0));
    // Anything less itself is zero, but for infinity and NaN.
    let difference = b.op(Op::Sub, &[value, value]);
    let (is_finite, is_negative) = (b.op(Op::Ceq, &[difference, zero]), b.op(Op::CltUn, &[value, zero]));
    let takes_zeros = may_be_whole.then(|| {
        let one = constant(b, 1.0);
        let fraction = b.op(Op::Rem, &[value, one]);
        let is_whole = b.op(Op::Ceq, &[fraction, zero]);
        not(b, is_whole)
    });
    Facts { is_finite: Some(is_finite), is_not_negative: Some(not(b, is_negative)), takes_zeros }
}

fn of_decimal(b: &mut Builder<'_>, held: &Type, value: Value, may_be_whole: bool) -> Facts {
    let relation = |name| MethodRef::of_static(held, name, &[held.clone(), held.clone()], Type::BOOLEAN);
    let zero = b.zero(held);
    let is_not_negative = Some(b.get(&relation("op_GreaterThanOrEqual"), &[value, zero]));
    let takes_zeros = may_be_whole.then(|| {
        let whole = b.get(&MethodRef::of_static(held, "Truncate", std::slice::from_ref(held), held.clone()), &[value]);
        b.get(&relation("op_Inequality"), &[whole, value])
    });
    Facts { is_finite: None, is_not_negative, takes_zeros }
}

fn choose<'a>(
    b: &mut Builder<'a>,
    truth: Option<Value>,
    then: impl FnOnce(&mut Builder<'a>) -> Value,
    otherwise: impl FnOnce(&mut Builder<'a>) -> Value,
) -> Value {
    match truth {
        Some(truth) => b.select(Op::Brtrue, &[truth], Type::STRING, then, otherwise),
        None => then(b),
    }
}

fn justify(b: &mut Builder<'_>, hole: &Hole, given: &[Value], text: Value, facts: &Facts) -> Value {
    let (is_left, prefix, width) = (hole.flags.left, hole.prefix(), width(b, hole, given));
    let spaced = |b: &mut Builder<'_>, text| width.map_or(text, |width| pad(b, text, is_left, width, ' '));
    let signed = |b: &mut Builder<'_>| match prefix {
        "" => text,
        _ => choose(b, facts.is_not_negative, |b| prefixed(b, prefix, text), |_| text),
    };
    let finite = |b: &mut Builder<'_>| match width.filter(|_| hole.flags.zeros) {
        Some(width) if !is_left => choose(
            b,
            facts.is_not_negative,
            |b| zeros_after(b, prefix, text, width),
            |b| zeros_in_negative(b, text, width),
        ),
        Some(width) => {
            let text = signed(b);
            choose(b, facts.takes_zeros, |b| pad(b, text, true, width, '0'), |b| spaced(b, text))
        }
        None => {
            let text = signed(b);
            spaced(b, text)
        }
    };
    choose(b, facts.is_finite, finite, |b| spaced(b, text))
}

/// A width of 0 leaves no room for the sign, and is no error.
fn zeros_after(b: &mut Builder<'_>, sign: &str, digits: Value, width: Value) -> Value {
    let less_sign = |b: &mut Builder<'_>| {
        let one = b.int(1);
        b.op(Op::Sub, &[width, one])
    };
    let width = if sign.is_empty() { width } else { b.select(Op::Brtrue, &[width], Type::INT32, less_sign, |_| width) };
    let padded = pad(b, digits, false, width, '0');
    prefixed(b, sign, padded)
}

/// A small negative number may have been rounded to a text without a minus.
fn zeros_in_negative(b: &mut Builder<'_>, text: Value, width: Value) -> Value {
    let at = |name, result| MethodRef::of_instance(&Type::STRING, name, &[Type::INT32], result);
    let zero = b.int(0);
    let first = b.get(&at("get_Chars", Type::Primitive(Char)), &[text, zero]);
    let minus = b.int('-' as i32);
    let after_minus = |b: &mut Builder<'_>| {
        let one = b.int(1);
        let digits = b.get(&at("Substring", Type::STRING), &[text, one]);
        zeros_after(b, "-", digits, width)
    };
    b.select(Op::Beq, &[first, minus], Type::STRING, after_minus, |b| pad(b, text, false, width, '0'))
}
