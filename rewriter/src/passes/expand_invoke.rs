//! Writes the usual case of `InvokeFast` out at call sites in loops and recursion, so that each is profiled by itself.
//!
//! ```text
//! InvokeFast(f, a, b)    =>    match f with
//!                              | :? OptimizedClosures.FSharpFunc<_, _, _> as fast -> fast.Invoke(a, b)
//!                              | _ -> InvokeFast(f, a, b)
//! ```
//!
//! `InvokeFast` tests for the same class first. The old call stays, for every other closure and for null. The code that
//! works out the arguments is repeated in both arms, so that no new local holds one.

use super::on_form::{self, Change};
use crate::analysis::calls::{Call, Target};
use crate::error::Result;
use crate::fsharp::functions::{FunctionCall, function_call, taking_at_once};
use crate::il::Op;
use crate::ir::{Builder, Edge, Function, Graph, Inst, InstData, Position, Value};
use crate::model::{MethodRef, ModuleId, Program};
use crate::rules::Book;
use crate::{Pass, Reason};

/// The most instructions that are repeated at one site.
const MAX_REPEATED: usize = 24;
/// The most sites in one method: the JIT stops optimising a method that grows too large.
const MAX_SITES: usize = 32;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let (graph, program) = (book.graph()?, book.program());
    let may_be_site = |call: &Call| {
        call.op == Op::Call
            && matches!(call.target, Target::Unknown | Target::OneOf(_))
            && program.member_name(ModuleId::MAIN, call.token) == "InvokeFast"
    };
    let mut methods = graph.callers(may_be_site);
    methods.retain(|&method| graph.facts(method).has_loop || graph.is_recursive(method));
    drop(graph);
    on_form::run_on(book, Pass::ExpandInvoke, methods, &[&expand_all])
}

fn expand_all(change: &mut Change<'_>) {
    let (program, function) = (change.world.program, &change.function);
    let (graph, is_recursive) = (Graph::of(function), change.world.is_recursive(change.method));
    let site = |call: Inst| {
        let callee = function[call]
            .callee()
            .filter(|it| matches!(function_call(program, it), Some(FunctionCall::InvokeFast(_))))?;
        let types = [callee.owner.arguments(), &callee.arguments].concat();
        (is_recursive || graph.is_in_loop(function, function.block_of(call))).then_some((call, types))
    };
    for (number, (call, types)) in function.all_insts().filter_map(site).collect::<Vec<_>>().into_iter().enumerate() {
        let reason = match taking_at_once(program, &types) {
            None => Reason::DependencyMissing,
            Some(_) if number >= MAX_SITES => Reason::OverBudget,
            Some(invoke) => {
                expand(program, &mut change.function, call, invoke);
                Reason::RepeatedCall
            }
        };
        change.note(reason, change.function[call].origin, []);
    }
}

/// The instructions just before the call that do nothing but give it arguments, and then the call.
fn argument_code(function: &Function, call: Inst) -> Vec<Inst> {
    let mut code = vec![call];
    while let Some(previous) = function.previous_inst(code[0]).filter(|_| code.len() <= MAX_REPEATED) {
        let only_feeds_code = |value: Value| function.uses(value).iter().all(|used| code.contains(&used.inst));
        if !function.result(previous).is_some_and(|it| it != function[call].args[0] && only_feeds_code(it)) {
            break;
        }
        code.insert(0, previous);
    }
    code
}

fn expand(program: &Program, function: &mut Function, call: Inst, invoke: MethodRef) {
    let (code, closure) = (argument_code(function, call), function[call].args[0]);
    let join = function.next_inst(call).zip(function.result(call)).filter(|_| !function.is_in_tail_position(call));
    let join = join.map(|(next, result)| {
        let join = function.split_before(next);
        let either = function.add_parameter(join, function.type_of(result).clone());
        function.replace_uses(result, either);
        function.insert(Position::End(function.block_of(call)), InstData::jump(Edge::new(join, &[result])), None);
        join
    });
    let mut b = Builder::before(program, function, code[0]);
    let fast = b.on_type(Op::Isinst, invoke.owner.clone(), &[closure]);
    b.when(Op::Brtrue, &[fast], |b| {
        let copy = b.repeat(&code);
        let operands = [&[fast], &b.function[copy].args[1..]].concat();
        b.function.retarget(copy, Op::Callvirt, invoke, &operands);
        b.origin = b.function[call].origin;
        match (b.function.result(copy), join) {
            (Some(result), Some(join)) => b.jump(Edge::new(join, &[result])),
            (Some(result), None) => b.ret(Some(result)),
            (None, _) => {}
        }
    });
    b.finish();
}
