//! Calls that are made only while the stack is shallow, and so may leave frames on a cycle.

use rustc_hash::FxHashSet;

use super::rehearsal::Rehearsal;
use crate::il::{Listing, Op};
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Primitive, Program, Type};
use crate::verify::builds::Builds;

/// A budget must say no once the stack is this much deeper than where it was first asked.
const MAX_BUDGET: u64 = 64 * 1024;
/// It is asked at every so many bytes, down to this depth.
const FRAME: u64 = 256;
const DEEPEST: u64 = 1024 * 1024;
/// A rewrite adds one. More than these are not tried.
const MAX_BUDGETS: usize = 16;

pub(super) struct Guards {
    /// The methods that the rewrite made from nothing.
    helpers: FxHashSet<Token>,
    /// Those of them that say whether the stack is shallow, and were seen to say it truly.
    budgets: FxHashSet<Token>,
}

impl Guards {
    pub fn new(builds: &Builds) -> Self {
        let program = &builds.after;
        let is_helper = |&id: &MethodId| builds.old_method(id).is_none() && builds.lineage.origins(id).held.is_empty();
        let helpers: Vec<MethodId> = program.all_methods(ModuleId::MAIN).filter(is_helper).collect();
        let is_question = |&&id: &&MethodId| {
            let signature = program.signature(id);
            signature.is_ok_and(|it| it.argument_count() == 0 && it.result == Type::Primitive(Primitive::Boolean))
        };
        let budgets = helpers.iter().filter(is_question).take(MAX_BUDGETS).filter(|&&id| runs_out(program, id));
        Self { budgets: budgets.map(|id| id.token()).collect(), helpers: helpers.iter().map(|id| id.token()).collect() }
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

    /// Whether only a helper stands between the call at `at` and its `ret`, as in the shallow path of a guard.
    pub fn is_shallow_path(&self, listing: &Listing, at: usize) -> bool {
        listing.op(at + 2) == Some(Op::Ret) && calls_one_of(listing, at + 1, &self.helpers)
    }
}

fn calls_one_of(listing: &Listing, at: usize, methods: &FxHashSet<Token>) -> bool {
    let instruction = &listing.instructions[at];
    instruction.op == Op::Call && instruction.reference().is_some_and(|token| methods.contains(token))
}

/// Asks the method again and again, as a cycle that leaves frames would, on a stack that is only imagined.
fn runs_out(program: &Program, budget: MethodId) -> bool {
    const TOP: u64 = 0x7fff_0000;
    let mut rehearsal = Rehearsal::new(program);
    (0..DEEPEST)
        .step_by(FRAME as usize)
        .all(|depth| rehearsal.call(budget, TOP - depth).is_some_and(|has_room| has_room == 0 || depth <= MAX_BUDGET))
}
