//! Removes the `tail.` prefixes that nothing needs.
//!
//! ```text
//! tail. call fold        call fold
//! ret                =>  ret
//! ```
//!
//! A prefix goes when its call is on no cycle of tail edges, its method is on no resolved recursion, and the callee's
//! tail chain walks none of its arguments. A method keeps all its prefixes if it must stay optimised at once: it has an
//! unprefixed call on a tail cycle, or waits for a walk. So does one that the JIT might inline beside such an
//! unprefixed call. The strict policy adds that nothing the method calls can run unknown code. `analysis::dispatch` and
//! `analysis::receivers` say which virtual calls count as resolved.
//!
//! One prefix may go from a recursive method: that of a call which leaves the recursion, and which would use the helper
//! only because captures became its arguments. It adds no frame to a level, and the method stays optimised at once.
//!
//! The call stays directly before its `ret`, so the JIT can still make it a jump.

use std::cell::LazyCell;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::context::Context;
use super::findings::{Finding, Site};
use crate::analysis::calls::{Call, Target};
use crate::analysis::graph::CallGraph;
use crate::analysis::jumps::compiled_with_jumps;
use crate::analysis::walks::Walks;
use crate::error::Result;
use crate::il::{self, EncodedBody, Op, Splice};
use crate::model::{MethodId, Program};
use crate::{Pass, Reason, TailPolicy};

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    strip(context)?;
    super::inline_wrappers::run(context)
}

fn strip(context: &mut Context<'_>) -> Result<()> {
    let graph = context.graph()?;
    graph.prepare(context.program);
    let with_jumps = compiled_with_jumps(context.program, &graph);
    let judge = Judge { context, graph: &graph, with_jumps, walks: Walks::new(context.program, &graph) };
    let methods = graph.callers(|call| call.is_prefixed);
    let verdicts: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    let edits = context.begin_edits_at(Pass::StripTail, methods.into_iter().zip(verdicts))?;
    if !edits.is_empty() {
        context.rely_on(graph.modules_read());
    }
    let bodies: Vec<_> =
        edits.par_iter().map(|(method, calls)| without_prefixes(context.program, *method, calls)).collect();
    for ((method, stripped), body) in edits.into_iter().zip(bodies) {
        if graph.is_recursive(method)
            && graph.calls(method).iter().filter(|call| call.is_prefixed).count() == stripped.len()
        {
            context.program.skip_tiering(method);
        }
        body?.into_iter().for_each(|body| context.set_body(Pass::StripTail, method, body));
    }
    Ok(())
}

fn without_prefixes(program: &Program, method: MethodId, calls: &[usize]) -> Result<Option<EncodedBody>> {
    let (Some(body), Some(mut listing)) = (program.raw_body(method)?, program.listing(method)?) else {
        return Ok(None);
    };
    let mut splice = Splice::new();
    calls.iter().filter_map(|&at| listing.prefix(at, Op::Tail)).for_each(|prefix| splice.remove(prefix));
    splice.apply(&mut listing);
    Ok(Some(il::encode(&listing, body.max_stack, body.locals, body.init_locals)))
}

struct Judge<'a> {
    context: &'a Context<'a>,
    graph: &'a CallGraph,
    with_jumps: FxHashSet<MethodId>,
    walks: Walks<'a>,
}

impl Judge<'_> {
    /// A finding for each prefixed call, with the call's position.
    fn method(&self, method: MethodId) -> Result<Vec<(usize, Finding)>> {
        let program = &*self.context.program;
        let calls = self.graph.calls(method);
        let unprefixed_cycle =
            calls.iter().find(|call| !call.is_prefixed && self.graph.is_on_tail_cycle(program, method, call));
        let listing = if self.context.options.list_decisions { program.listing(method)? } else { None };
        let waits_for_walk = LazyCell::new(|| self.walks.waits_for_walk(method));
        let judge = |call: &Call| {
            let at = call.at as usize;
            let reason = match self.reason(method, call, unprefixed_cycle.is_some()) {
                Reason::TailChainEnds if *waits_for_walk => Reason::WaitsForWalk,
                reason => reason,
            };
            let Some(listing) = &listing else { return (at, Finding::new(reason, Site::Method(method))) };
            let site = Site::Instruction(method, listing.instructions[listing.start_of_prefixes(at)].origin);
            (at, self.explain(Finding::new(reason, site), method, call, unprefixed_cycle))
        };
        Ok(calls.iter().filter(|call| call.is_prefixed).map(judge).collect())
    }

    fn reason(&self, method: MethodId, call: &Call, has_unprefixed_cycle: bool) -> Reason {
        let (program, graph) = (&*self.context.program, self.graph);
        let unless_unseen = |reason| match call.target {
            Target::Missing => Reason::DependencyMissing,
            Target::NotTrusted => Reason::DependencyNotTrusted,
            _ => reason,
        };
        if self.context.is_opted_out(method) {
            Reason::OptedOut
        } else if graph.is_on_tail_cycle(program, method, call) {
            unless_unseen(Reason::OnTailCycle)
        } else if has_unprefixed_cycle {
            Reason::UnprefixedCycle
        } else if graph.is_recursive(method) && !self.is_widened_exit(method, call) {
            Reason::Recursive
        } else if self.walks.walks_argument(method, call) {
            unless_unseen(Reason::WalksArgument)
        } else if self.with_jumps.contains(&method) {
            Reason::MayBreakJump
        } else if self.context.options.tail_policy == TailPolicy::Strict && graph.reaches_unknown(program, method) {
            unless_unseen(Reason::MayReenter)
        } else {
            Reason::TailChainEnds
        }
    }

    fn is_widened_exit(&self, method: MethodId, call: &Call) -> bool {
        let Target::Method(callee) = call.target else { return false };
        self.context.widened_calls.contains(&(method, callee)) && !self.graph.share_recursion(method, callee)
    }

    fn explain(&self, mut finding: Finding, method: MethodId, call: &Call, unprefixed_cycle: Option<&Call>) -> Finding {
        let (program, graph) = (&*self.context.program, self.graph);
        let cycle_of = |call| graph.tail_cycle(program, method, call);
        let cycle = match finding.reason {
            Reason::OnTailCycle => cycle_of(call),
            Reason::UnprefixedCycle => unprefixed_cycle.map(cycle_of).unwrap_or_default(),
            Reason::Recursive => graph.recursion(method).into_iter().map(Some).collect(),
            _ => Vec::new(),
        };
        // A cycle may enter the unknown node only because a body further along could not be read.
        let before_unknown = cycle.iter().position(Option::is_none).and_then(|at| *cycle.get(at.checked_sub(1)?)?);
        let further =
            before_unknown.into_iter().flat_map(|last| graph.calls(last).iter().map(move |call| (last, call)));
        let is_unseen = |(_, call): &(MethodId, &Call)| {
            call.is_tail_edge && matches!(call.target, Target::Missing | Target::NotTrusted)
        };
        if let Some((caller, unseen)) =
            [(method, call)].into_iter().chain(further).find(is_unseen).filter(|_| !finding.reason.is_change())
        {
            let callee = program.resolve_uninstantiated(caller.module, unseen.token).ok();
            finding.dependency =
                callee.and_then(|callee| callee.owner.name()).map(|name| program.home_of(name).to_owned());
            if finding.reason == Reason::OnTailCycle {
                finding.reason = if unseen.target == Target::Missing {
                    Reason::DependencyMissing
                } else {
                    Reason::DependencyNotTrusted
                };
            }
        }
        if cycle.is_empty() {
            return finding.with([Site::callee(program, method.module, call.token)]);
        }
        finding.with(cycle.into_iter().map(|node| node.map_or(Site::UnknownFunction, Site::Method)))
    }
}
