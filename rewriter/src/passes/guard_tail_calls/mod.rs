//! Makes a tail call that would go through the runtime's helper an ordinary call while the stack is shallow.
//!
//! ```text
//! ARGUMENTS                          call <TailCallBudget>::HasRoom
//! tail. callvirt Invoke              brfalse DEEP
//! ret                    =>          ARGUMENTS
//!                                    callvirt Invoke
//!                                    call <TailCallBudget>::Returned
//!                                    ret
//!                              DEEP: ARGUMENTS
//!                                    tail. callvirt Invoke
//!                                    ret
//! ```
//!
//! All before `DEEP` is inserted, and branches to the old `ARGUMENTS` go to the test. `ARGUMENTS` is a short run of
//! straight-line code from an empty stack. Where there is no such run it is empty, and the values wait on the stack,
//! which costs a copy of each struct. Both calls have the same operand and the same other prefixes. The method keeps a
//! `tail.`, so it is still optimised at once, and its frame holds no argument that it has finished with.
//! [`budget`] lists the class, which an assembly gets once.
//!
//! `Returned` does nothing, but must be there: the JIT merges two paths that end in the same call whatever their
//! prefixes, and may keep the ordinary one.
//!
//! A call is guarded if its callee is unknown or it is on a tail cycle, and it uses the helper on every calling
//! convention that the output is for. A method that waits on a recursion is left alone, as its frame would grow.

mod budget;

use rayon::prelude::*;

use super::context::Context;
use super::findings::{Finding, Site};
use crate::analysis::calls::Call;
use crate::analysis::conventions::CallShape;
use crate::analysis::frames::check_may_grow;
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::il::{Op, Splice};
use crate::model::{Code, Instr, MethodId, ModuleId};
use crate::{Pass, Reason, TailPolicy};
use budget::{Budget, Library};

/// The most instructions of `ARGUMENTS`.
const MAX_COPIED: usize = 64;

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let graph = context.graph()?;
    let library = Library::find(context.program);
    let judge = Judge { context, graph: &graph, has_library: library.is_some() };
    graph.prepare(context.program);
    let methods = graph.callers(|call| call.is_prefixed);
    let verdicts: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    let edits = context.begin_edits_at(Pass::GuardTailCalls, methods.into_iter().zip(verdicts))?;
    let Some(library) = library.filter(|_| !edits.is_empty()) else { return Ok(()) };
    context.rely_on(graph.modules_read());
    let budget = Budget::add(context, &library)?;
    for (method, calls) in edits {
        let Some(mut code) = context.program.code(method)? else { continue };
        guard(&mut code, &calls, &budget).map_err(|error| context.program.blame(method, error))?;
        context.set_code(Pass::GuardTailCalls, method, &code, &[method])?;
    }
    Ok(())
}

fn guard(code: &mut Code, calls: &[usize], budget: &Budget) -> Result<()> {
    let (depths, labelled) = (code.stack_depths()?, code.labelled());
    let mut splice = Splice::new();
    for &at in calls {
        let call = code.start_of_prefixes(at);
        let continues_block = |at: usize| !labelled[at + 1] && code.successors(at).eq([at + 1]);
        let run = (0..call).rev().take(MAX_COPIED).take_while(|&at| continues_block(at));
        let start = [call].into_iter().chain(run).find(|&at| depths[at] == Some(0));
        let start = start.map_or(call, |start| code.start_of_prefixes(start));

        let ordinary = code.instructions[start..=at].iter().filter(|instruction| instruction.op != Op::Tail);
        let deep = Splice::<()>::inner(at - start + 4);
        let test = [Instr::on_method(Op::Call, budget.has_room.clone()), Instr::branch(Op::Brfalse, deep)];
        let origin = code.instructions[at].origin;
        let finish = [Instr::on_method(Op::Call, budget.returned.clone()), Instr::plain(Op::Ret)];
        let inserted = test.into_iter().chain(ordinary.cloned()).chain(finish.map(|last| last.at(origin)));
        splice.replace(start, inserted.chain([code.instructions[start].clone()]));
    }
    splice.apply(&mut code.listing);
    Ok(())
}

struct Judge<'a> {
    context: &'a Context<'a>,
    graph: &'a CallGraph,
    has_library: bool,
}

impl Judge<'_> {
    /// A finding for each call that the pass is meant for, with the call's position.
    fn method(&self, method: MethodId) -> Result<Vec<(usize, Finding)>> {
        let (program, graph) = (&*self.context.program, self.graph);
        let is_candidate = |call: &&Call| {
            call.is_prefixed && (call.target.is_unknown() || graph.is_on_tail_cycle(program, method, call))
        };
        let listing = if self.context.options.list_decisions { program.listing(method)? } else { None };
        let caller = CallShape::of(program, &program.self_reference(method)?);
        let judge = |call: &Call| {
            let at = call.at as usize;
            let reason = self.check(method, caller.as_ref(), call).err().unwrap_or(Reason::AvoidsHelper);
            let Some(listing) = &listing else { return (at, Finding::new(reason, Site::Method(method))) };
            let site = Site::Instruction(method, listing.instructions[listing.start_of_prefixes(at)].origin);
            (at, Finding::new(reason, site).with([Site::callee(program, method.module, call.token)]))
        };
        Ok(graph.calls(method).iter().filter(is_candidate).map(judge).collect())
    }

    fn check(&self, method: MethodId, caller: Option<&CallShape>, call: &Call) -> Result<(), Reason> {
        let program = &*self.context.program;
        if self.context.is_opted_out(method) {
            return Err(Reason::OptedOut);
        }
        let callee = program.resolve_method(ModuleId::MAIN, call.token).map_err(|_| Reason::UnsupportedShape)?;
        let (caller, callee) = caller.zip(CallShape::of(program, callee)).ok_or(Reason::LayoutUnknown)?;
        if !self.context.conventions.iter().all(|convention| convention.uses_helper(caller, &callee)) {
            Err(Reason::AlreadyAJump)
        } else if self.context.options.tail_policy == TailPolicy::Strict {
            Err(Reason::StrictPolicy)
        } else if !self.has_library {
            Err(Reason::NoThreadData)
        } else {
            check_may_grow(program, self.graph, method)
        }
    }
}
