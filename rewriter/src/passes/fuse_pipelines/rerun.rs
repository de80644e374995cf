//! Keeps the first exception the first, where eager stages have come to take turns.
//!
//! They have no effects, so a handler runs them again one after another. If none throws, the exception was the right one.

use super::literals;
use super::operands::closure_maker;
use super::sinks::{self, End};
use super::stream::{Kind, Stream};
use super::writer::{Held, Writer};
use crate::fsharp::collections::Module;
use crate::il::Op;
use crate::ir::{Builder, InstData, Value};

/// Keeps the variables of a rerun apart from those of the loop.
const OTHER_IDS: usize = 1 << 20;

/// The code of the handler.
pub(super) fn write(writer: &mut Writer, b: &mut Builder<'_>, stream: &Stream) -> Option<()> {
    rerun_doubtful(writer, b, stream)?;
    b.emit(InstData::new(Op::Rethrow, &[]));
    Some(())
}

fn rerun_doubtful(writer: &mut Writer, b: &mut Builder<'_>, stream: &Stream) -> Option<()> {
    if stream.may_be_overtaken
        || stream.checks_late() && stream.stage().is_some_and(|it| it.needs_count() || it.input_count() == 2)
    {
        return as_written(writer, b, stream).map(drop);
    }
    stream.inputs.iter().try_for_each(|input| rerun_doubtful(writer, b, input))
}

fn as_written(writer: &mut Writer, b: &mut Builder<'_>, stream: &Stream) -> Option<Value> {
    let inputs: Vec<Value> = stream.inputs.iter().map(|input| as_written(writer, b, input)).collect::<Option<_>>()?;
    let operands: Vec<Value> =
        (0..stream.operands.len()).map(|index| fresh_operand(writer, b, stream, index)).collect();
    match &stream.kind {
        Kind::Whole(_) | Kind::Characters => Some(operands[0]),
        Kind::Items(_) => literals::make(b, &stream.item, &operands),
        Kind::Stage(_, callee) => Some(b.get(callee, &[operands, inputs].concat())),
        Kind::Machine(machine) => Some(b.get(&machine.constructor, &operands)),
        Kind::Counted | Kind::Body(_) => {
            let id = stream.id + OTHER_IDS;
            let whole = |(input, value): (&Stream, Value)| Stream {
                id: id + OTHER_IDS,
                kind: Kind::Whole(input.module),
                operands: vec![value],
                inputs: Vec::new(),
                inner: None,
                may_be_overtaken: false,
                ..input.clone()
            };
            let inputs = stream.inputs.iter().zip(inputs).map(whole).collect();
            let alone = Stream { id, operands, inputs, may_be_overtaken: false, ..stream.clone() };
            (stream.module != Module::Seq).then_some(())?;
            sinks::write(writer, b, &alone, &End::Gather(stream.module), &[], write)
        }
    }
}

/// A closure is made anew, so that the one in the loop does not escape.
fn fresh_operand(writer: &Writer, b: &mut Builder<'_>, stream: &Stream, index: usize) -> Value {
    let value = writer.operand(b, stream, index);
    let is_function = stream.stage().and_then(|stage| stage.function()).is_some_and(|it| it.0 == index);
    let is_placed = !matches!(writer.held.get(&(stream.id, index)), Some(Held::Constant(_)));
    match closure_maker(b.program, b.function, value).filter(|_| is_function && is_placed) {
        Some(maker) => b.value(b.function[maker].clone()),
        None => value,
    }
}
