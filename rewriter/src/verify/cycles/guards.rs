//! Calls that are made only while the stack is shallow, and so may leave frames on a cycle.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::rehearsal::Rehearsal;
use crate::il::{Listing, Op};
use crate::metadata::Token;
use crate::model::{MethodId, Primitive, Program, Type};
use crate::verify::provenance::Provenance;

/// A budget must say no before the frames that wait take this many bytes.
const MAX_BUDGET: u64 = 64 * 1024;
/// It is tried with frames of each of these sizes, for this many turns of a cycle.
const FRAMES: [u64; 2] = [128, 4096];
const TURNS: usize = 1024;
/// A rewrite adds one. More than these are not tried.
const MAX_BUDGETS: usize = 16;

pub(super) struct Guards {
    /// New methods that take and give nothing, as the one does that tells a budget that a call has returned.
    notices: FxHashSet<Token>,
    /// New methods that say whether the stack is shallow, and were seen to say it truly.
    budgets: FxHashSet<Token>,
}

impl Guards {
    pub fn new(provenance: &Provenance<'_>) -> Self {
        let program = &provenance.builds.after;
        let gives =
            |id, result: Type| program.signature(id).is_ok_and(|it| it.argument_count() == 0 && it.result == result);
        let mut questions = BTreeMap::<MethodId, BTreeSet<MethodId>>::new();
        for trace in provenance.traces.values() {
            let helpers = || trace.calls.iter().filter_map(|call| call.new_method);
            let notices: BTreeSet<MethodId> = helpers().filter(|&id| gives(id, Type::VOID)).take(MAX_BUDGETS).collect();
            for question in helpers().filter(|&id| gives(id, Type::Primitive(Primitive::Boolean))) {
                questions.entry(question).or_default().extend(&notices);
            }
        }
        // Lifted thunks have these signatures too, but hold code of the original.
        let is_made_from_nothing = |id: &MethodId| {
            provenance.builds.lineage.marker.is_none()
                || provenance.traces.get(id).is_some_and(|it| it.sources.is_empty())
        };
        questions.retain(|question, _| is_made_from_nothing(question));
        questions.values_mut().for_each(|notices| notices.retain(is_made_from_nothing));
        let budgets = questions.iter().take(MAX_BUDGETS).filter(|&(&id, notices)| runs_out(program, id, notices));
        Self {
            budgets: budgets.map(|(id, _)| id.token()).collect(),
            notices: questions.values().flatten().map(|id| id.token()).collect(),
        }
    }

    /// For each instruction, whether it can run without a budget having said yes.
    pub fn unguarded(&self, listing: &Listing) -> Vec<bool> {
        if self.budgets.is_empty() {
            return vec![true; listing.instructions.len()];
        }
        let (mut reached, labelled) = (vec![false; listing.instructions.len()], listing.labelled());
        let handlers = listing.regions.iter().flat_map(|region| region.entries()).map(|(label, _)| label as usize);
        let mut pending: Vec<usize> = handlers.chain([0]).collect();
        while let Some(at) = pending.pop() {
            if reached.get_mut(at).is_none_or(|reached| std::mem::replace(reached, true)) {
                continue;
            }
            let tests_budget = at > 0 && !labelled[at] && calls_one_of(listing, at - 1, &self.budgets);
            match listing.instructions[at].op {
                Op::Brfalse if tests_budget => {
                    pending.extend(listing.instructions[at].targets().iter().map(|&it| it as usize))
                }
                Op::Brtrue if tests_budget => pending.push(at + 1),
                _ => pending.extend(listing.successors(at)),
            }
        }
        reached
    }

    /// Whether only a notice stands between the call at `at` and its `ret`, as in the shallow path of a guard.
    pub fn is_shallow_path(&self, listing: &Listing, at: usize) -> bool {
        listing.op(at + 2) == Some(Op::Ret) && calls_one_of(listing, at + 1, &self.notices)
    }
}

fn calls_one_of(listing: &Listing, at: usize, methods: &FxHashSet<Token>) -> bool {
    let instruction = &listing.instructions[at];
    instruction.op == Op::Call && instruction.reference().is_some_and(|token| methods.contains(token))
}

/// What each turn of the cycle does before it goes round.
#[derive(Clone, Copy, PartialEq)]
enum Errand {
    None,
    /// A guarded call that returns.
    Returns,
    /// A guarded call that throws, so that the budget is never told.
    Throws,
}

/// Goes round a cycle on a stack that is only imagined. Each yes leaves a frame, and each no is a tail call.
fn runs_out(program: &Program, budget: MethodId, notices: &BTreeSet<MethodId>) -> bool {
    const TOP: u64 = 0x7fff_0000;
    let stays_shallow = |frame: u64, errand: Errand| {
        let (mut rehearsal, mut depth) = (Rehearsal::new(program), 0);
        for _ in 0..TURNS {
            let below = TOP - depth - frame;
            if errand != Errand::None && rehearsal.call(budget, below)? != 0 && errand == Errand::Returns {
                notices.iter().take(MAX_BUDGETS).try_for_each(|&notice| rehearsal.call(notice, below).map(drop))?;
            }
            if rehearsal.call(budget, TOP - depth)? != 0 {
                depth = (depth <= MAX_BUDGET).then_some(depth + frame)?;
            }
        }
        Some(())
    };
    let errands = [Errand::None, Errand::Returns, Errand::Throws];
    FRAMES.iter().all(|&frame| errands.iter().all(|&errand| stays_shallow(frame, errand).is_some()))
}
