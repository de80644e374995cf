//! Calls of function values: writes them, and regroups their arguments to suit a closure that is known.

use crate::analysis::world::World;
use crate::fsharp::CoreType;
use crate::fsharp::functions::{FunctionCall, applier, function_call};
use crate::ir::{Builder, Function, Inst, Place, Use, Value};
use crate::model::{Program, Type};

/// `InvokeFast` takes no more.
const MAX_AT_ONCE: usize = 5;

/// The types that a call gives a function value, and then the type that it gets.
pub(crate) fn application(program: &Program, function: &Function, call: Inst) -> Option<Vec<Type>> {
    let callee = function[call].callee()?;
    let is_applied = matches!(function_call(program, callee)?, FunctionCall::Invoke(_) | FunctionCall::InvokeFast(_));
    is_applied.then(|| callee.argument_types().into_iter().skip(1).chain([callee.result_type()]).collect())
}

/// The type of a function that takes and gives these, one by one.
pub(crate) fn function_type(program: &Program, types: &[Type]) -> Option<Type> {
    let (last, taken) = types.split_last()?;
    taken
        .iter()
        .rev()
        .try_fold(last.clone(), |given, taken| CoreType::FUNCTION.with_arguments(program, &[taken.clone(), given]))
}

/// Brings a call of a known closure one step nearer to giving it as many arguments as it takes.
pub(super) fn regroup(world: &World<'_>, function: &mut Function, call: Inst) -> Option<()> {
    let (program, args) = (world.program, function[call].args.clone());
    let (_, arity) = world.closure(function, *args.first()?)?;
    if function_call(program, function[call].callee()?) == Some(FunctionCall::Adapt(arity))
        && !function[call].is_tail_call()
    {
        function.replace_with_value(call, function.source(args[0]));
        return Some(());
    }
    let types = application(program, function, call)?;
    if args.len() - 1 > arity {
        let first = [&types[..arity], &[function_type(program, &types[arity..])?]].concat();
        let (head, rest) = applier(program, &first).zip(applier(program, &types[arity..]))?;
        let is_tail = function[call].is_tail_call();
        let mut b = Builder::before(program, function, call);
        let partial = b.get(&head, &args[..=arity]);
        let result = b.get(&rest, &[&[partial], &args[arity + 1..]].concat());
        take_place(b, call, result, is_tail);
        return Some(());
    }
    // Until it has all its arguments, a closure only remembers them.
    let partial = function.result(call).filter(|_| args.len() - 1 < arity)?;
    let later: Vec<Use> = function.real_uses(partial);
    let joined = |used: &Use| {
        let all = [&types[..types.len() - 1], &application(program, function, used.inst)?].concat();
        applier(program, &all).filter(|_| used.place == Place::Operand(0) && all.len() <= MAX_AT_ONCE + 1)
    };
    let appliers: Vec<_> = later.iter().map(joined).collect::<Option<_>>()?;
    for (used, applier) in later.into_iter().zip(appliers) {
        let (is_tail, all) = (function[used.inst].is_tail_call(), [&args[..], &function[used.inst].args[1..]].concat());
        let mut b = Builder::before(program, function, used.inst);
        let result = b.get(&applier, &all);
        take_place(b, used.inst, result, is_tail);
    }
    function.remove_copies(partial);
    function.remove(call);
    Some(())
}

/// Has the call that gives `result` take the place of another.
pub(crate) fn take_place(b: Builder<'_>, old: Inst, result: Value, is_tail: bool) {
    let function = b.replace(old, Some(result));
    function.producer(result).filter(|_| is_tail).into_iter().for_each(|call| function.promote_to_tail_call(call));
}
