//! The checks that a stage makes of its arguments when it is built. To fail as FSharp.Core does, they call it.

use super::links;
use super::stream::{Kind, Stream};
use crate::analysis::escape::Web;
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Stage, item_of};
use crate::il::Op;
use crate::ir::{Block, Builder, Function, Inst, Value};
use crate::model::{MethodRef, Program, Type};
use crate::transform::simplify::throw_null;

/// Puts each stage's checks in the place of its call. Nothing may use the last one's result any more.
pub(super) fn take_out(program: &Program, function: &mut Function, stream: &Stream) -> Option<()> {
    for stream in stream.all() {
        let Some(call) = stream.call else { continue };
        if let Kind::Stage(stage, callee) = &stream.kind
            && !stream.checks_late()
        {
            before(program, function, call, callee, Some(*stage), &stream.operands, &stream.inputs)?;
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
    }
    Some(())
}

pub(super) fn before(
    program: &Program,
    function: &mut Function,
    call: Inst,
    callee: &MethodRef,
    stage: Option<Stage>,
    operands: &[Value],
    inputs: &[Stream],
) -> Option<()> {
    let wholes: Vec<Option<Value>> = inputs.iter().map(|it| it.is_whole().then(|| it.operands[0])).collect();
    let is_list = Module::of(program, &callee.result_type()) == Module::List;
    let count = operands.first().copied();
    let is_counted = |&count: &Value| function.integer(function.source(count)).is_none_or(|number| number < 0);
    let negative = count.filter(|_| stage.is_some_and(Stage::needs_count)).filter(is_counted);
    if negative.is_none() && wholes.iter().all(Option::is_none) {
        return Some(());
    }
    let mut b = Builder::before(program, function, call);
    let (bad, good) = (b.block(), b.block());
    jump_if_negative(&mut b, negative, bad);
    // These do not look at a list of which they take nothing.
    if let Some(count) = count.filter(|_| is_list && matches!(stage, Some(Stage::Take | Stage::Truncate))) {
        let zero = b.int(0);
        b.jump_if(Op::Ble, &[count, zero], good);
    }
    wholes.iter().flatten().for_each(|&whole| b.jump_if(Op::Brfalse, &[whole], bad));
    b.jump(good);
    b.switch_to(bad);
    let count = count.filter(|_| callee.signature.parameters[0] == Type::INT32);
    fail(&mut b, callee, count, &wholes)?;
    b.switch_to(good);
    b.finish();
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
    b.run(callee, &args);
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
