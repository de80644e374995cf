//! Writes the method that does all that one call of the printf family does.

use rustc_hash::FxHashMap;

use super::hole::{Conversion, Hole};
use super::site::{Piece, Site};
use super::{strings, text};
use crate::fsharp::CoreType;
use crate::fsharp::formats::{Ending, Output};
use crate::fsharp::functions::{applier, curried};
use crate::il::Op;
use crate::ir::{Builder, Function, InstData, Value};
use crate::model::{MethodRef, Program, Storage, Type};
use crate::transform::new_methods::NewMethods;

/// The methods that turn a value into text. The formats of one method share them.
pub(super) type Conversions = FxHashMap<Hole, MethodRef>;

pub(super) struct Printer<'a> {
    pub program: &'a Program,
    pub site: &'a Site,
    pub conversions: &'a mut Conversions,
    pub new_methods: &'a mut NewMethods,
}

pub(super) fn add_method(
    program: &Program,
    new_methods: &mut NewMethods,
    stem: &str,
    parameters: &[Type],
    result: &Type,
    write: impl FnOnce(&mut Builder<'_>, &[Value]) -> Option<()>,
) -> Option<MethodRef> {
    let mut function = Function::new(parameters.to_vec(), result.clone());
    let (entry, arguments) = (function.entry(), function.arguments().to_vec());
    write(&mut Builder::at_end(program, &mut function, entry), &arguments)?;
    let name = new_methods.name(stem);
    Some(new_methods.add(name, function, None))
}

impl Printer<'_> {
    /// It takes the site's leading values, and then its arguments.
    pub fn write(self, is_void: bool) -> Option<MethodRef> {
        let Self { program, site, conversions, new_methods } = self;
        for piece in &site.pieces {
            if let Piece::Hole(hole) = piece
                && !hole.is_verbatim()
                && !conversions.contains_key(hole)
            {
                let method =
                    add_method(program, new_methods, "text", &hole.parameters(), &Type::STRING, |b, given| {
                        text::of(b, hole, given).map(|text| b.ret(Some(text)))
                    })?;
                conversions.insert(hole.clone(), method);
            }
        }
        let result = if is_void { Type::VOID } else { site.result.clone() };
        let parameters = [&site.leading[..], &site.arguments].concat();
        add_method(program, new_methods, "print", &parameters, &result, |b, given| print(b, site, conversions, given))
    }
}

fn print(b: &mut Builder<'_>, site: &Site, conversions: &Conversions, given: &[Value]) -> Option<()> {
    let (leading, mut arguments) = given.split_at(site.leading.len());
    let (output, sink) = (site.print.output, leading.last().copied().filter(|_| site.print.output != Output::String));
    let mut joined = strings::Joined::start(b, if sink.is_some() { 0 } else { site.pieces.len() });
    for piece in &site.pieces {
        joined.before_item(b);
        let text = match piece {
            Piece::Literal(literal) => b.text(literal),
            Piece::Hole(hole) if hole.is_verbatim() => {
                let text = *arguments.split_off_first()?;
                if sink.is_some() { strings::or_empty(b, text) } else { text }
            }
            Piece::Hole(hole) => b.get(&conversions[hole], arguments.split_off(..hole.parameters().len())?),
            &Piece::Callback(count) => {
                let residue = call_back(b, sink, arguments.split_off(..count)?)?;
                if sink.is_some() { continue } else { residue }
            }
        };
        match sink {
            Some(sink) => write(b, output, sink, text),
            None => joined.add(b, text),
        }
    }
    if let Some(writer) = sink.filter(|_| output == Output::WriterLine) {
        let class = b.function.type_of(writer).clone();
        b.run(&MethodRef::of_instance(&class, "WriteLine", &[], Type::VOID), &[writer]);
    }
    let may_be_null = match &site.pieces[..] {
        [Piece::Hole(hole)] => hole.is_verbatim() || hole.conversion == Conversion::Object,
        pieces => matches!(pieces, [Piece::Callback(_)]),
    };
    let made = if sink.is_some() { b.null() } else { joined.finish(b, may_be_null) };
    end(b, site, leading, made)
}

fn write(b: &mut Builder<'_>, output: Output, sink: Value, text: Value) {
    let class = b.function.type_of(sink).clone();
    let (name, result) = if output == Output::Builder { ("Append", class.clone()) } else { ("Write", Type::VOID) };
    b.run(&MethodRef::of_instance(&class, name, &[Type::STRING], result), &[sink, text]);
}

/// The function is given the writer, the builder or unit, and for `%a` a value.
fn call_back(b: &mut Builder<'_>, sink: Option<Value>, given: &[Value]) -> Option<Value> {
    let types = curried(b.program, b.function.type_of(given[0]), given.len())?;
    let mut args = vec![given[0], sink.unwrap_or_else(|| b.null())];
    if let Some(&value) = given.get(1) {
        args.push(reject_null(b, value, &types[1])?);
    }
    Some(b.get(&applier(b.program, &types)?, &args))
}

fn end(b: &mut Builder<'_>, site: &Site, leading: &[Value], made: Value) -> Option<()> {
    let result = match site.print.ending {
        Ending::Return => made,
        Ending::Fail => {
            let class = b.program.core_type("System", "Exception", Storage::Class)?;
            let error = b.get(&MethodRef::of_instance(&class, ".ctor", &[Type::STRING], Type::VOID), &[made]);
            b.emit(InstData::new(Op::Throw, &[error]));
            return Some(());
        }
        Ending::Continue => {
            let invoke = applier(b.program, &curried(b.program, &site.leading[0], 1)?)?;
            if site.captured.is_none() && b.function.returns_value() {
                b.tail_call(Op::Callvirt, invoke, &[leading[0], made]);
                return Some(());
            }
            let result = b.get(&invoke, &[leading[0], made]);
            if site.captured.is_some() { reject_null(b, result, &site.result)? } else { result }
        }
    };
    b.ret(b.function.returns_value().then_some(result));
    Some(())
}

/// FSharp.Core passes the value through `unbox`, which throws at null if the type does not allow that.
fn reject_null(b: &mut Builder<'_>, value: Value, held: &Type) -> Option<Value> {
    if held.is_reference() == Some(false) || *held == Type::STRING || CoreType::UNIT.is(b.program, held) {
        return Some(value);
    }
    let module = CoreType::in_core(&["LanguagePrimitives", "IntrinsicFunctions"]);
    let unbox = module.function(b.program, "UnboxGeneric", std::slice::from_ref(held))?;
    let boxed = b.on_type(Op::Box, held.clone(), &[value]);
    Some(b.get(&unbox, &[boxed]))
}
