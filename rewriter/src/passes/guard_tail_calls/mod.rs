//! Makes a tail call that would go through the runtime's helper an ordinary call while few such calls wait.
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
//! A call is guarded if its callee is unknown or it is on a tail cycle, and it uses the helper on every calling
//! convention that the output is for.

mod budget;

use rayon::prelude::*;

use crate::analysis::calls::Call;
use crate::analysis::conventions::CallShape;
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, Splice};
use crate::model::{Code, Instr, MethodId, ModuleId};
use crate::reason::require;
use crate::rules::{Book, Edit, HAS_ROOM, Judge, Ruling};
use crate::{Pass, Reason};

/// The most instructions of `ARGUMENTS`.
const MAX_COPIED: usize = 64;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let graph = book.graph()?;
    let thread_static = budget::thread_static(book.program());
    let planner = Planner { book, graph: &graph, judge: book.judge(&graph), can_count: thread_static.is_some() };
    let methods = graph.callers(|call| call.is_prefixed);
    let plans: Vec<_> = methods.par_iter().map(|&method| planner.plan(method)).collect();
    drop(planner);
    for plan in plans {
        let (kept, ruling) = plan?;
        kept.into_iter().for_each(|finding| book.keep(Pass::GuardTailCalls, finding));
        let Some(ruling) = ruling else { continue };
        if let Some(thread_static) =
            thread_static.as_ref().filter(|_| book.admits(&ruling) && !book.has_support(HAS_ROOM))
        {
            budget::add(book, thread_static)?;
        }
        book.enact(ruling)?;
    }
    Ok(())
}

fn guard(code: &mut Code, calls: &[usize]) -> Result<()> {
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
        let test = [Instr::on_method(Op::Call, budget::has_room()), Instr::branch(Op::Brfalse, deep)];
        let origin = code.instructions[at].origin;
        let finish = [Instr::on_method(Op::Call, budget::returned()), Instr::plain(Op::Ret)];
        let inserted = test.into_iter().chain(ordinary.cloned()).chain(finish.map(|last| last.at(origin)));
        splice.replace(start, inserted.chain([code.instructions[start].clone()]));
    }
    splice.apply(&mut code.listing);
    Ok(())
}

struct Planner<'a> {
    book: &'a Book<'a>,
    graph: &'a CallGraph,
    judge: Judge<'a>,
    can_count: bool,
}

impl Planner<'_> {
    fn plan(&self, method: MethodId) -> Result<(Vec<Finding>, Option<Ruling>)> {
        let (program, graph) = (self.book.program(), self.graph);
        let is_candidate = |call: &&Call| {
            call.is_prefixed && (call.target.is_unknown() || graph.is_on_tail_cycle(program, method, call))
        };
        let listing = if self.book.options.list_decisions { program.listing(method)? } else { None };
        let caller = CallShape::of(program, &program.self_reference(method)?);
        let (mut kept, mut guarded, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for call in graph.calls(method).iter().filter(is_candidate) {
            let (at, reason) = (call.at as usize, self.check(caller.as_ref(), call).err());
            let finding = |reason| match &listing {
                Some(listing) => {
                    let site = Site::Instruction(method, listing.instructions[listing.start_of_prefixes(at)].origin);
                    Finding::new(reason, site).with([Site::callee(program, method.module, call.token)])
                }
                None => Finding::new(reason, Site::Method(method)),
            };
            kept.extend(reason.map(finding));
            if reason.is_none() {
                guarded.push(finding(Reason::AvoidsHelper));
                positions.push(at);
            }
        }
        let Some(mut code) = (if guarded.is_empty() { None } else { program.code(method)? }) else {
            return Ok((kept, None));
        };
        guard(&mut code, &positions).map_err(|error| program.blame(method, error))?;
        Ok((kept, Some(self.judge.rule_on(Edit::of_method(Pass::GuardTailCalls, method, code, guarded)))))
    }

    fn check(&self, caller: Option<&CallShape>, call: &Call) -> Result<(), Reason> {
        let program = self.book.program();
        let callee = program.resolve_method(ModuleId::MAIN, call.token).map_err(|_| Reason::UnsupportedShape)?;
        let (caller, callee) = caller.zip(CallShape::of(program, callee)).ok_or(Reason::LayoutUnknown)?;
        require(self.book.conventions().iter().all(|it| it.uses_helper(caller, &callee)), Reason::AlreadyAJump)?;
        require(self.can_count, Reason::NoThreadData)
    }
}
