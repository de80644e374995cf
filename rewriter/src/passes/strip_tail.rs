//! Removes the `tail.` prefixes that nothing needs.
//!
//! ```text
//! tail. call fold        call fold
//! ret                =>  ret
//! ```
//!
//! The pass offers every prefix that is on no cycle of tail calls, and the rule book says whether the frame may wait.
//! An edit pays if the call would have used the runtime's helper, or if its method may now be profiled or inlined.
//!
//! The call stays directly before its `ret`, so the JIT can still make it a jump.

use rayon::prelude::*;

use crate::analysis::calls::{Call, Target};
use crate::analysis::conventions::CallShape;
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, Splice};
use crate::model::{Code, MethodId, ModuleId};
use crate::rules::{Book, Edit, Judge, Ruling};
use crate::{Pass, Reason};

/// The most calls of one method that are offered one by one, after they were refused together.
const MAX_SINGLE_OFFERS: usize = 8;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    strip(book)?;
    super::inline_wrappers::run(book)
}

fn strip(book: &mut Book<'_>) -> Result<()> {
    let graph = book.graph()?;
    let planner = Planner { book, graph: &graph, judge: book.judge(&graph) };
    let methods = graph.callers(|call| call.is_prefixed);
    let plans: Vec<_> = methods.par_iter().map(|&method| planner.plan(method)).collect();
    drop(planner);
    for plan in plans {
        let (kept, ruling) = plan?;
        kept.into_iter().for_each(|finding| book.keep(Pass::StripTail, finding));
        ruling.map(|ruling| book.enact(ruling)).transpose()?;
    }
    Ok(())
}

struct Planner<'a> {
    book: &'a Book<'a>,
    graph: &'a CallGraph,
    judge: Judge<'a>,
}

/// A prefixed call, and what becomes of it.
struct Offer<'a> {
    call: &'a Call,
    site: Site,
    reason: Reason,
}

impl Planner<'_> {
    fn plan(&self, method: MethodId) -> Result<(Vec<Finding>, Option<Ruling>)> {
        let program = self.book.program();
        let listing = if self.book.options.list_decisions { program.listing(method)? } else { None };
        let site_at = |at: u32| {
            let start = listing.as_ref().map(|listing| &listing.instructions[listing.start_of_prefixes(at as usize)]);
            start.map_or(Site::Method(method), |start| Site::Instruction(method, start.origin))
        };
        let is_opted_out = self.judge.is_opted_out(method);
        let mut offers = Vec::new();
        for call in self.graph.calls(method).iter().filter(|call| call.is_prefixed) {
            let reason = if is_opted_out {
                Reason::OptedOut
            } else if self.graph.is_on_tail_cycle(program, method, call) {
                Reason::OnTailCycle
            } else {
                Reason::TailChainEnds
            };
            offers.push(Offer { call, site: site_at(call.at), reason });
        }
        let ruling = self.settle(method, &mut offers);
        let kept = offers.iter().filter(|offer| !offer.reason.is_change());
        Ok((kept.map(|offer| self.explain(method, offer)).collect(), ruling))
    }

    /// Offers all the prefixes together, and failing that those whose calls use the helper.
    fn settle(&self, method: MethodId, offers: &mut [Offer<'_>]) -> Option<Ruling> {
        let is_open = |offer: &&Offer<'_>| offer.reason.is_change();
        let is_slow = |offer: &Offer<'_>| offer.reason.is_change() && self.uses_helper(method, offer.call);
        let (all_are_open, any_is_slow) = (offers.iter().all(|offer| is_open(&offer)), offers.iter().any(is_slow));
        let read = (all_are_open || any_is_slow).then(|| self.book.program().code(method));
        let mut for_jumps = if matches!(read, Some(Err(_))) { Reason::UnsupportedShape } else { Reason::AlreadyAJump };
        let code = read.and_then(|read| read.ok()?);
        if let Some(code) = code.as_ref().filter(|_| all_are_open) {
            match self.rule_on(method, code, offers.iter()) {
                Ok(approved) => match approved.pinned_because.filter(|_| !approved.may_be_inlined() && !any_is_slow) {
                    Some(reason) => for_jumps = reason,
                    None => return Some(Ok(approved)),
                },
                Err(refusal) => for_jumps = refusal.reason,
            }
        }
        let (is_only_one, mut tries) = (offers.len() == 1, 0..MAX_SINGLE_OFFERS);
        for offer in offers.iter_mut().filter(|offer| offer.reason.is_change()) {
            offer.reason = match &code {
                Some(code) if !is_only_one && is_slow(offer) && tries.next().is_some() => {
                    self.rule_on(method, code, [&*offer].into_iter()).err().map_or(offer.reason, |it| it.reason)
                }
                _ => for_jumps,
            };
        }
        let code = code.filter(|_| offers.iter().any(|offer| is_open(&offer)));
        code.map(|code| self.rule_on(method, &code, offers.iter().filter(is_open)))
    }

    fn rule_on<'o>(&self, method: MethodId, code: &Code, offers: impl Iterator<Item = &'o Offer<'o>>) -> Ruling {
        let (mut code, mut splice, mut findings) = (code.clone(), Splice::new(), Vec::new());
        for offer in offers {
            code.prefix(offer.call.at as usize, Op::Tail).into_iter().for_each(|prefix| splice.remove(prefix));
            findings.push(self.explain(method, offer));
        }
        splice.apply(&mut code);
        self.judge.rule_on(Edit::of_method(Pass::StripTail, method, code, findings))
    }

    /// On some target. A struct of unknown size most likely does.
    fn uses_helper(&self, method: MethodId, call: &Call) -> bool {
        let program = self.book.program();
        let caller = program.self_reference(method).ok().and_then(|caller| CallShape::of(program, &caller));
        let callee = program.resolve_method(ModuleId::MAIN, call.token).ok().and_then(|it| CallShape::of(program, it));
        let conventions = self.book.conventions();
        caller.zip(callee).is_none_or(|(caller, callee)| conventions.iter().any(|it| it.uses_helper(&caller, &callee)))
    }

    fn explain(&self, method: MethodId, Offer { call, site, reason }: &Offer<'_>) -> Finding {
        let (program, graph) = (self.book.program(), self.graph);
        let mut finding = Finding::new(*reason, site.clone());
        if !self.book.options.list_decisions {
            return finding;
        }
        let is_unprefixed_lap = |call: &&Call| !call.is_prefixed && graph.is_on_tail_cycle(program, method, call);
        let cycle_of = |call| graph.tail_cycle(program, method, call);
        let cycle = match reason {
            Reason::OnTailCycle => cycle_of(call),
            Reason::UnprefixedCycle => {
                graph.calls(method).iter().find(is_unprefixed_lap).map(cycle_of).unwrap_or_default()
            }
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
        let is_for_want_of_code =
            matches!(reason, Reason::OnTailCycle | Reason::MayRecur | Reason::MayReenter | Reason::WalksArgument);
        if let Some((caller, unseen)) =
            [(method, *call)].into_iter().chain(further).find(is_unseen).filter(|_| is_for_want_of_code)
        {
            let callee = program.resolve_uninstantiated(caller.module, unseen.token).ok();
            finding.dependency =
                callee.and_then(|callee| callee.owner.name()).map(|name| program.home_of(name).to_owned());
            finding.reason =
                if unseen.target == Target::Missing { Reason::DependencyMissing } else { Reason::DependencyNotTrusted };
        }
        if cycle.is_empty() {
            return finding.with([Site::callee(program, method.module, call.token)]);
        }
        finding.with(cycle.into_iter().map(|node| node.map_or(Site::UnknownFunction, Site::Method)))
    }
}
