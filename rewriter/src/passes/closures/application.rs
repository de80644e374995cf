//! Follows a function value from its first application until it has all its arguments.

use crate::Reason;
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::Op;
use crate::ir::{Function, Inst, InstData, Place, Values};
use crate::model::{MethodId, Program, Type};

/// One step in applying a function. The arguments of all its stages are gathered before its body runs.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    /// 0 for a stage that takes type arguments.
    pub arity: usize,
    pub entry: Option<MethodId>,
}

/// A call, with all that the function has been given on the way to it.
#[derive(Clone)]
pub(super) struct Given {
    pub call: Inst,
    pub types: Vec<Type>,
    pub arguments: Values,
}

#[derive(Default)]
pub(super) struct Application {
    /// Instructions that only gather arguments.
    pub steps: Vec<Inst>,
    /// Those that run the body.
    pub calls: Vec<Given>,
}

pub(super) fn applying(program: &Program, data: &InstData) -> Option<FunctionCall> {
    let callee = data.callee().filter(|_| data.prefixes.constrained.is_none())?;
    function_call(program, callee).filter(|_| callee.signature.has_this == (data.op == Op::Callvirt))
}

/// On an object, `box` does nothing and `unbox.any` is `castclass`.
pub(super) fn is_cast(op: Op) -> bool {
    matches!(op, Op::Castclass | Op::UnboxAny | Op::Box)
}

/// `is_sure_cast` is asked about a cast of a stage's object, given the type arguments so far.
pub(super) fn follow(
    program: &Program,
    function: &Function,
    start: Inst,
    stages: &[Stage],
    is_sure_cast: impl Fn(Inst, usize, &[Type]) -> bool,
) -> Result<Application, Reason> {
    let mut application = Application::default();
    let mut pending = vec![(Given { call: start, types: Vec::new(), arguments: Values::new() }, 0, 0)];
    while let Some((mut given, mut stage, mut count)) = pending.pop() {
        let (data, Stage { arity, entry }) = (&function[given.call], *stages.get(stage).ok_or(Reason::UnusualClosure)?);
        let stopped = |count| if count == 0 { Reason::Escapes } else { Reason::PartiallyApplied };
        let is_entry = entry.is_some() && data.callee().is_some_and(|callee| callee.definition == entry);
        match applying(program, data) {
            Some(FunctionCall::Invoke(more) | FunctionCall::InvokeFast(more)) if arity > 0 => {
                count += more;
                given.arguments.extend_from_slice(&data.args[1..]);
                while stage + 1 < stages.len() && count >= stages[stage].arity && stages[stage].arity > 0 {
                    (count, stage) = (count - stages[stage].arity, stage + 1);
                }
                if count > stages[stage].arity {
                    return Err(Reason::PartiallyApplied);
                }
                if count > 0 && count == stages[stage].arity {
                    application.calls.push(given);
                    continue;
                }
            }
            call if arity == 0 && (call == Some(FunctionCall::Specialize) || is_entry) => {
                given.types.extend(data.callee().iter().flat_map(|callee| callee.arguments.iter().cloned()));
                stage += 1;
            }
            Some(FunctionCall::Adapt(_)) => return Err(Reason::PartiallyApplied),
            _ if is_cast(data.op) && count == 0 && is_sure_cast(given.call, stage, &given.types) => {}
            _ => return Err(stopped(count)),
        }
        application.steps.push(given.call);
        for used in function.real_uses(function.result(given.call).ok_or(stopped(count))?) {
            let next = (used.place == Place::Operand(0)).then(|| Given { call: used.inst, ..given.clone() });
            pending.push((next.ok_or(stopped(count))?, stage, count));
        }
    }
    Ok(application)
}
