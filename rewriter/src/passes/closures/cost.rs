//! Whether captures are cheap enough as arguments, and which self calls become loops.

use super::plan::{Edge, Edit, Plan, Role};
use super::variables::number_of;
use super::view::View;
use crate::analysis::components::{Components, Digraph};
use crate::analysis::flow::{Definition, Variable};
use crate::analysis::layout::{Layout, WORD};
use crate::il::Op;
use crate::model::{MethodId, ModuleId, Type};
use crate::{Reason, TailPolicy};

const MAX_LEAVES: usize = 12;
/// Words of captures: in general; for a closure that a copy calls, perhaps for each item of a collection; and in each
/// frame of a recursion.
const MAX_WORDS: u32 = 20;
const MAX_WORDS_IN_COPY: u32 = 6;
const MAX_WORDS_IN_RECURSION: u32 = 6;
const MAX_STRUCT_WORDS_IN_RECURSION: u32 = 2;
/// What a struct of unknown layout counts as.
const UNKNOWN_WORDS: u32 = 4;
/// The instructions of a function that the JIT may be asked to inline.
const MAX_INLINED: usize = 200;

pub(super) fn components<'a>(count: usize, edges: impl IntoIterator<Item = &'a Edge>) -> Components {
    let pairs: Vec<(u32, u32)> = edges.into_iter().map(|edge| (edge.from as u32, edge.to as u32)).collect();
    Digraph::new(count, &pairs).components()
}

/// For each routine: whether it is on a recursion that uses stack.
pub(super) fn deepens(count: usize, edges: &[Edge]) -> Vec<bool> {
    let cycles = components(count, edges);
    let mut roots = vec![false; count];
    for edge in edges.iter().filter(|edge| !edge.is_tail && cycles.together(edge.from as u32, edge.to as u32)) {
        roots[cycles.root(edge.from as u32) as usize] = true;
    }
    (0..count as u32).map(|routine| roots[cycles.root(routine) as usize]).collect()
}

impl Plan<'_> {
    pub fn weigh_captures(&mut self, edges: &[Edge]) {
        let count = self.routines.len();
        let is_copy = |routine: usize| self.routines[routine].is_copy();
        let between_copies: Vec<Edge> =
            edges.iter().copied().filter(|edge| is_copy(edge.from) && is_copy(edge.to)).collect();
        let (deepens, deepened_before) = (deepens(count, edges), deepens(count, &between_copies));
        let words_of = |leaf: &usize| self.words_of(*leaf);
        let is_too_large = |index: usize| {
            let routine = &self.routines[index];
            let words: Vec<u32> = routine.leaves.iter().map(words_of).collect();
            let limit = match &routine.role {
                Role::Kept => return false,
                // Recursion that could be seen before may use no more stack for a level.
                Role::Copy(copy, _) if deepened_before[index] => copy.closures.len() as u32,
                _ if deepens[index] && words.iter().any(|&words| words > MAX_STRUCT_WORDS_IN_RECURSION) => return true,
                _ if deepens[index] => MAX_WORDS_IN_RECURSION,
                Role::Copy(copy, _) => MAX_WORDS_IN_COPY * copy.closures.len() as u32,
                Role::Lifted => MAX_WORDS,
            };
            words.len() > MAX_LEAVES || words.iter().fold(0u32, |sum, &words| sum.saturating_add(words)) > limit
        };
        let too_large: Vec<bool> = (0..count).map(is_too_large).collect();
        // A caller takes all that its callee does, and takes one word instead if the callee stays a closure.
        let cycles = components(count, edges);
        let mut is_cause = too_large.clone();
        for edge in edges.iter().filter(|edge| too_large[edge.to] && !cycles.together(edge.from as u32, edge.to as u32))
        {
            is_cause[edge.from] = false;
        }
        let mut objections = Vec::new();
        for routine in (0..count).filter(|&index| is_cause[index]).map(|index| &self.routines[index]) {
            let weight =
                |function: &usize| self.routines[function + 1].leaves.iter().map(words_of).fold(0, u32::saturating_add);
            let heaviest = match &routine.role {
                Role::Copy(copy, _) => copy.closures.iter().map(|&(_, function)| function).max_by_key(weight),
                _ => None,
            };
            objections.push((heaviest.unwrap_or(routine.function), Reason::CapturesTooLarge));
        }
        self.objections.append(&mut objections);
    }

    /// The lifted functions that the JIT should inline although it will have no profile to tell it so.
    ///
    /// A method that leaves its recursion by a widened call is optimised at once. A small piece of arithmetic that it
    /// calls in one place would cost it a copy of each captured struct, in time and in its frame.
    pub fn worth_inlining(&self) -> Vec<MethodId> {
        let skips_tiering = self.shared.graph.facts(self.family.root()).has_prefix()
            && self.shared.graph.is_recursive(self.family.root());
        if !skips_tiering || self.shared.options.tail_policy == TailPolicy::Strict {
            return Vec::new();
        }
        let (program, edges) = (self.shared.program, self.edges());
        let mut callers = vec![0usize; self.routines.len()];
        edges.iter().for_each(|edge| callers[edge.to] += 1);
        let is_struct = |leaf: &usize| self.words_of(*leaf) > MAX_STRUCT_WORDS_IN_RECURSION;
        let is_arithmetic = |view: &View| {
            let is_own_code = |at| {
                view.callee(program, at)
                    .is_none_or(|callee| callee.owner.name().is_some_and(|name| !program.is_in_base_library(name)))
            };
            let length = view.listing.instructions.len();
            length <= MAX_INLINED
                && view.listing.regions.is_empty()
                && !(0..length).any(|at| view.op(at).is_call() && is_own_code(at))
        };
        let is_worth_it = |edge: &&Edge| {
            let callee = &self.routines[edge.to];
            edge.from == 0
                && !edge.is_tail
                && callers[edge.to] == 1
                && !callee.is_copy()
                && callee.leaves.iter().any(is_struct)
                && is_arithmetic(&self.family.bodies[edge.to].view)
        };
        edges.iter().filter(is_worth_it).map(|edge| self.family.bodies[edge.to].view.method).collect()
    }

    fn words_of(&self, leaf: usize) -> u32 {
        Layout::of(self.shared.program, &self.leaves[leaf].value_type)
            .map_or(UNKNOWN_WORDS, |layout| layout.size.div_ceil(WORD))
    }

    /// Turns self tail calls into loops, and takes them out of `edges`.
    pub fn make_loops(&mut self, edges: &mut Vec<Edge>) {
        edges.retain(|edge| {
            let loops = edge.from == edge.to && self.can_loop(edge);
            if loops {
                self.routines[edge.from].edits.insert(edge.at, Edit::Loop);
            }
            !loops
        });
    }

    fn can_loop(&self, edge: &Edge) -> bool {
        let (program, routine) = (self.shared.program, &self.routines[edge.from]);
        let (Role::Lifted, Some(Edit::Call { bound, .. })) = (&routine.role, routine.edits.get(&edge.at)) else {
            return false;
        };
        let view = &self.family.bodies[edge.from].view;
        let Ok(Some(body)) = program.raw_body(view.method) else { return false };
        let Ok(locals) = program.resolve_locals(ModuleId::MAIN, body.locals) else { return false };
        let can_be_reset = |(index, local): (u16, &Type)| match local {
            Type::Pinned(_) => false,
            _ if matches!(local.unmodified(), Type::ByRef(_)) => {
                view.flow.loads(Variable::Local(index)).all(|(_, seen)| matches!(seen, Definition::Store(_)))
            }
            _ => true,
        };
        let has_addresses = || view.listing.contains(Op::Ldloca) || view.listing.contains(Op::Ldarga);
        view.listing.op(edge.at + 1) == Some(Op::Ret)
            && bound.iter().map(number_of).eq(self.family.functions[routine.function].bound.iter().copied().map(Some))
            && (view.is_prefixed(edge.at) || !has_addresses())
            && !view.listing.contains(Op::Localloc)
            && (0..).zip(&locals).all(can_be_reset)
    }
}
