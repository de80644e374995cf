//! The code that turns the value of one hole into text.

use super::hole::{Conversion, Hole};
use super::numbers;
use super::strings::{self, literal, width};
use super::template::Text;
use crate::fsharp::CoreType;
use crate::fsharp::formats::{FORMAT, PRINTF_MODULE};
use crate::fsharp::functions::applier;
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::model::{MethodRef, Primitive, Storage, Type};
use crate::transform::applications::function_type;

/// `given` is a value for each star, and then the hole's own.
pub(super) fn of(b: &mut Builder<'_>, hole: &Hole, given: &[Value]) -> Option<Value> {
    let (value, held) = (*given.last()?, &hole.carrier);
    let text = match &hole.conversion {
        &Conversion::Integer(letter) => return numbers::integer(b, hole, letter, given),
        &Conversion::Real(letter) => return numbers::real(b, hole, letter, given),
        Conversion::Structured => return by_fsharp_core(b, hole, given),
        Conversion::Literal => return as_source(b, hole, value),
        Conversion::Verbatim => strings::or_empty(b, value),
        Conversion::Truth => truth(b, value),
        Conversion::Own(format) => {
            let how = (!format.is_empty()).then(|| [b.text(format), b.null()]);
            strings::of_struct(b, held, value, how)?
        }
        Conversion::Object => {
            let boxed = b.on_type(Op::Box, held.clone(), &[value]);
            b.select(Op::Brtrue, &[boxed], Type::STRING, |b| to_string(b, boxed), |b| literal(b, "<null>"))
        }
        Conversion::Interpolated(format) => interpolated(b, held, value, format)?,
    };
    Some(width(b, hole, given).map_or(text, |width| strings::pad(b, text, hole.flags.left, width, ' ')))
}

fn truth(b: &mut Builder<'_>, value: Value) -> Value {
    b.select(Op::Brtrue, &[value], Type::STRING, |b| literal(b, "true"), |b| literal(b, "false"))
}

fn to_string(b: &mut Builder<'_>, object: Value) -> Value {
    b.get(&MethodRef::of_instance(&Type::OBJECT, "ToString", &[], Type::STRING), &[object])
}

/// What `String.Format` gives, which only an `IFormattable` needs it for.
fn interpolated(b: &mut Builder<'_>, held: &Type, value: Value, format: &Text) -> Option<Value> {
    let boxed = b.on_type(Op::Box, held.clone(), &[value]);
    let formattable = b.program.core_type("System", "IFormattable", Storage::Class)?;
    let is_formattable = b.on_type(Op::Isinst, formattable, &[boxed]);
    let formatted = |b: &mut Builder<'_>| {
        let pattern: Text = "{0:".encode_utf16().chain(format.iter().copied()).chain("}".encode_utf16()).collect();
        let pattern = b.text(&pattern);
        let method = MethodRef::of_static(&Type::STRING, "Format", &[Type::STRING, Type::OBJECT], Type::STRING);
        b.get(&method, &[pattern, boxed])
    };
    let plain = |b: &mut Builder<'_>| {
        let text = b.select(Op::Brtrue, &[boxed], Type::STRING, |b| to_string(b, boxed), |b| literal(b, ""));
        strings::or_empty(b, text)
    };
    Some(b.select(Op::Brtrue, &[is_formattable], Type::STRING, formatted, plain))
}

/// `%A` of an integer, a truth value or a string.
fn as_source(b: &mut Builder<'_>, hole: &Hole, value: Value) -> Option<Value> {
    use Primitive::*;
    let Type::Primitive(primitive) = hole.carrier else { return None };
    let suffix = match primitive {
        Boolean => return Some(truth(b, value)),
        String => {
            // Versions of FSharp.Core differ over null.
            let mut null = None;
            let quoted = |b: &mut Builder<'_>| {
                let [open, close] = [(); 2].map(|()| literal(b, "\""));
                strings::concat(b, &[open, value, close])
            };
            let text = b.select(Op::Brtrue, &[value], Type::STRING, quoted, |b| {
                null = by_fsharp_core(b, hole, &[value]);
                null.unwrap_or(value)
            });
            return null.map(|_| text);
        }
        SByte => "y",
        Byte => "uy",
        Int16 => "s",
        UInt16 => "us",
        UInt32 => "u",
        Int64 => "L",
        UInt64 => "UL",
        _ => "",
    };
    let digits = numbers::digits(b, primitive, 'd', value)?;
    Some(if suffix.is_empty() {
        digits
    } else {
        let suffix = literal(b, suffix);
        strings::concat(b, &[digits, suffix])
    })
}

/// `sprintf "%A"` for this one value.
fn by_fsharp_core(b: &mut Builder<'_>, hole: &Hole, given: &[Value]) -> Option<Value> {
    let program = b.program;
    let types = [hole.parameters(), vec![Type::STRING]].concat();
    let (printer, unit) = (function_type(program, &types)?, CoreType::UNIT.with_arguments(program, &[])?);
    let construct = FORMAT.member(program, &[printer.clone(), unit, Type::STRING, Type::STRING], ".ctor", 1)?;
    let sprintf = PRINTF_MODULE.method(program, &[], "PrintFormatToStringThen", &[printer], |_| true)?;
    let specifier = literal(b, &hole.as_structured());
    let format = b.get(&construct, &[specifier]);
    let function = b.get(&sprintf, &[format]);
    Some(b.get(&applier(program, &types)?, &[&[function], given].concat()))
}
