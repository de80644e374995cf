//! The checks that a stage makes of its arguments when it is built. To fail as FSharp.Core does, they call it.

use super::stream::{Kind, Stream};
use super::writer::Writer;
use super::{links, literals};
use crate::analysis::escape::Web;
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Stage, item_of};
use crate::il::Op;
use crate::ir::{Block, Builder, Function, Inst, Value};
use crate::model::{MethodRef, Program, Type};
use crate::transform::simplify::throw_null;

/// Puts each stage's checks in the place of its call, but for those that are `made_later`. Nothing may use the last
/// stage's result any more.
pub(super) fn take_out(program: &Program, function: &mut Function, stream: &Stream, made_later: &[Inst]) -> Option<()> {
    for stream in stream.all() {
        let Some(call) = stream.call else { continue };
        if !made_later.contains(&call) {
            let mut b = Builder::before(program, function, call);
            of_stage(&mut b, &Writer::default(), stream)?;
            b.finish();
        }
        if let Some(result) = function.demote_tail_call(call) {
            let web = Web::of(program, function, [result]);
            for (user, operand) in links::real_uses(&web) {
                let null = Builder::before(program, function, user).null();
                function.edit(user, |data| data.args[operand] = null);
            }
            links::erase(function, &web);
        }
        function.remove(call);
        if let Kind::Items(cells) = &stream.kind {
            literals::remove_rest(function, cells);
        }
    }
    Some(())
}

pub(super) fn of_stage(b: &mut Builder<'_>, writer: &Writer, stream: &Stream) -> Option<()> {
    let Kind::Stage(stage, callee) = &stream.kind else { return Some(()) };
    if stream.checks_late() {
        return Some(());
    }
    let count = (callee.signature.parameters.first() == Some(&Type::INT32)).then(|| writer.operand(b, stream, 0));
    let may_be_negative = |&count: &Value| b.function.integer(b.function.source(count)).is_none_or(|number| number < 0);
    let negative = count.filter(|_| stage.needs_count()).filter(may_be_negative);
    // These do not look at a list of which they take nothing.
    let spares_list = count.filter(|_| stream.module == Module::List && matches!(stage, Stage::Take | Stage::Truncate));
    check(b, writer, callee, [count, negative, spares_list], &stream.inputs)
}

pub(super) fn of_sink(b: &mut Builder<'_>, writer: &Writer, sink: &MethodRef, stream: &Stream) -> Option<()> {
    check(b, writer, sink, [None; 3], std::slice::from_ref(stream))
}

fn check(
    b: &mut Builder<'_>,
    writer: &Writer,
    callee: &MethodRef,
    [count, negative, spares_list]: [Option<Value>; 3],
    inputs: &[Stream],
) -> Option<()> {
    if negative.is_none() && !inputs.iter().any(Stream::is_whole) {
        return Some(());
    }
    let (bad, good) = (b.block(), b.block());
    jump_if_negative(b, negative, bad);
    if let Some(count) = spares_list {
        let zero = b.int(0);
        b.jump_if(Op::Ble, &[count, zero], good);
    }
    for input in inputs.iter().filter(|input| input.is_whole()) {
        let whole = writer.operand(b, input, 0);
        b.jump_if(Op::Brfalse, &[whole], bad);
    }
    b.jump(good);
    b.switch_to(bad);
    let wholes: Vec<Option<Value>> = inputs.iter().map(|it| it.is_whole().then(|| writer.operand(b, it, 0))).collect();
    fail(b, callee, count, &wholes)?;
    b.switch_to(good);
    Some(())
}

pub(super) fn jump_if_negative(b: &mut Builder<'_>, count: Option<Value>, bad: Block) {
    if let Some(count) = count {
        let zero = b.int(0);
        b.jump_if(Op::Blt, &[count, zero], bad);
    }
}

/// Calls the function so that it throws: with no function, and an empty collection for each input that is `None`.
pub(super) fn fail(
    b: &mut Builder<'_>,
    callee: &MethodRef,
    count: Option<Value>,
    inputs: &[Option<Value>],
) -> Option<()> {
    let parameters = callee.argument_types();
    let (others, collections) = parameters.split_at(parameters.len() - inputs.len());
    let mut args: Vec<Value> = count.into_iter().collect();
    args.extend(others[args.len()..].iter().map(|held| b.zero(held)).collect::<Vec<_>>());
    for (input, collection) in inputs.iter().zip(collections) {
        args.push(input.or_else(|| empty(b, collection))?);
    }
    // It stands for no call of the original, which may have been a tail call.
    let origin = b.origin.take();
    b.run(callee, &args);
    b.origin = origin;
    throw_null(b);
    Some(())
}

fn empty(b: &mut Builder<'_>, collection: &Type) -> Option<Value> {
    let item = item_of(collection)?;
    if Module::of(b.program, collection) == Module::List {
        return Some(b.get(&CoreType::LIST.member(b.program, &[item], "get_Empty", 0)?, &[]));
    }
    let zero = b.int(0);
    Some(b.on_type(Op::Newarr, item, &[zero]))
}
