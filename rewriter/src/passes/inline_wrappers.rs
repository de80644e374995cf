//! Inlines the small wrappers that only their `tail.` keeps the JIT from inlining.
//!
//! ```text
//! member stage.Run x = stage.step x
//!
//! 1 + stage.Run item        =>        1 + stage.step item
//! ```
//!
//! A wrapper is at most 32 bytes of straight code with no locals, which ends in a prefixed call. Only a call of it
//! that has no prefix is replaced, and the code goes on that call's source line. The wrapper itself stays as it is.

use rustc_hash::FxHashSet;

use super::on_form::{self, Change};
use crate::analysis::calls::{Call, Target};
use crate::analysis::copying::calls_base_method;
use crate::error::Result;
use crate::findings::Site;
use crate::il::{Op, RawBody};
use crate::ir::{Function, Inst, lift};
use crate::model::{MethodId, MethodRef, Program};
use crate::reason::require;
use crate::rules::Book;
use crate::transform::inline::{inline, instantiate};
use crate::transform::simplify::simplify;
use crate::{Pass, Reason};

const MAX_WRAPPER_BYTES: usize = 32;
/// The most calls replaced in one method: the JIT stops optimising a method with too many locals.
const MAX_SITES: usize = 16;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let (graph, program) = (book.graph()?, book.program());
    let is_replaceable =
        |call: &Call| call.op.is_call() && !call.is_prefixed && matches!(call.target, Target::Method(_));
    let ends_in_tail_call = |id: &MethodId| graph.calls(*id).last().is_some_and(|last| last.is_prefixed);
    let called = graph.callees(is_replaceable).into_iter().filter(ends_in_tail_call);
    let wrappers: FxHashSet<MethodId> = called.filter(|&id| is_wrapper(program, id)).collect();
    let methods = graph.callers(|call| is_replaceable(call) && wrappers.contains(&call.target.methods()[0]));
    drop(graph);
    on_form::run_on(book, Pass::StripTail, methods, &[&|change| inline_all(change, &wrappers)])
}

fn is_wrapper(program: &Program, id: MethodId) -> bool {
    let is_small = |body: RawBody<'_>| body.code.len() <= MAX_WRAPPER_BYTES && body.locals.is_nil();
    // The entry block only leads to the code.
    let is_straight = |function: Function| function.blocks().count() == 2 && function.slots.len() == 0;
    program.raw_body(id).is_ok_and(|body| body.is_some_and(is_small)) && lift(program, id).is_ok_and(is_straight)
}

fn inline_all(change: &mut Change<'_>, wrappers: &FxHashSet<MethodId>) {
    let mut count = 0;
    for call in change.function.all_insts().collect::<Vec<_>>() {
        let (function, origin) = (&change.function, change.function[call].origin);
        let named = function[call].callee().and_then(|callee| callee.definition);
        let Some(id) = named.filter(|id| wrappers.contains(id) && !function[call].is_tail_call()) else { continue };
        let Some(callee) = change.world.callee(function, call) else { continue };
        let outcome =
            require(count < MAX_SITES, Reason::OverBudget).and_then(|()| inline_one(change, call, id, callee));
        count += usize::from(outcome.is_ok());
        change.note(outcome.err().unwrap_or(Reason::WrapperInlined), origin, [Site::Method(id)]);
    }
    if count > 0 {
        simplify(change.world.program, &mut change.function);
    }
}

fn inline_one(change: &mut Change<'_>, call: Inst, id: MethodId, callee: MethodRef) -> Result<(), Reason> {
    let (program, graph, function) = (change.world.program, change.world.graph, &mut change.function);
    let closes_cycle =
        |it: &Call| it.target == Target::Method(id) && graph.is_on_tail_cycle(program, change.method, it);
    let is_on_cycle = function.is_in_tail_position(call) && graph.calls(change.method).iter().any(closes_cycle);
    require(!is_on_cycle, Reason::OnTailCycle)?;
    let mut code = instantiate(program, &callee)?;
    let insts: Vec<Inst> = code.all_insts().collect();
    let mut direct = insts.iter().filter(|&&inst| code[inst].op == Op::Call).filter_map(|&inst| code[inst].method());
    require(!direct.any(|method| calls_base_method(program, method)), Reason::OutOfReach)?;
    // A `callvirt` keeps its null check only if the wrapper starts by loading a field of `this`.
    let checks_null = || code[insts[1]].op == Op::Ldfld && code[insts[1]].args[..] == code.arguments()[..1];
    require(function[call].op == Op::Call || checks_null(), Reason::UnsupportedShape)?;
    insts.into_iter().for_each(|inst| code.edit(inst, |data| data.origin = function[call].origin));
    code.merged.push(callee);
    inline(program, function, call, &code);
    Ok(())
}
