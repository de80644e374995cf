//! Whether captures are cheap enough as arguments, and which self calls become loops.

use rustc_hash::FxHashSet;

use super::family::RoutineId;
use super::leaves::LeafId;
use super::plan::{Edge, Plan, Role, Step};
use super::variables::number_of;
use crate::analysis::components::{Components, Digraph};
use crate::analysis::layout::{Layout, WORD};
use crate::il::Op;
use crate::ir::{Entity, Function, SlotData, Table};
use crate::model::Type;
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
const MAX_INLINED: usize = 160;

fn node(routine: RoutineId) -> u32 {
    routine.index() as u32
}

impl Plan<'_> {
    fn cycles(&self, edges: &[Edge]) -> Components {
        let pairs: Vec<(u32, u32)> = edges.iter().map(|edge| (node(edge.from), node(edge.to))).collect();
        Digraph::new(self.routines.len(), &pairs).components()
    }

    /// For each routine: whether it is on a recursion that uses stack.
    fn deepens(&self, edges: &[Edge]) -> Table<RoutineId, bool> {
        let cycles = self.cycles(edges);
        let waiting = edges.iter().filter(|edge| !edge.is_tail && cycles.together(node(edge.from), node(edge.to)));
        let roots: FxHashSet<u32> = waiting.map(|edge| cycles.root(node(edge.from))).collect();
        self.routines.map(|routine| roots.contains(&cycles.root(node(routine))))
    }

    fn words_of(&self, leaf: LeafId) -> u32 {
        Layout::of(self.shared.program, &self.leaves.all[leaf].held).map_or(UNKNOWN_WORDS, |it| it.size.div_ceil(WORD))
    }

    fn words_taken(&self, routine: RoutineId) -> u32 {
        self.routines[routine].leaves.iter().map(|&leaf| self.words_of(leaf)).fold(0, u32::saturating_add)
    }

    fn takes_large_struct(&self, routine: RoutineId) -> bool {
        self.routines[routine].leaves.iter().any(|&leaf| self.words_of(leaf) > MAX_STRUCT_WORDS_IN_RECURSION)
    }

    pub fn weigh_captures(&mut self, edges: &[Edge]) {
        let is_copy = |routine: RoutineId| self.routines[routine].copy().is_some();
        let between_copies: Vec<Edge> = edges.iter().copied().filter(|it| is_copy(it.from) && is_copy(it.to)).collect();
        let (deepens, deepened_before) = (self.deepens(edges), self.deepens(&between_copies));
        let too_large = self.routines.map(|id| {
            let limit = match &self.routines[id].role {
                Role::Kept => return false,
                // Recursion that could be seen before may use no more stack for a level.
                Role::Copy(copy, _) if deepened_before[id] => copy.closures.len() as u32,
                _ if deepens[id] && self.takes_large_struct(id) => return true,
                _ if deepens[id] => MAX_WORDS_IN_RECURSION,
                Role::Copy(copy, _) => MAX_WORDS_IN_COPY * copy.closures.len() as u32,
                Role::Lifted => MAX_WORDS,
            };
            self.routines[id].leaves.len() > MAX_LEAVES || self.words_taken(id) > limit
        });
        // A caller takes all that its callee does, and takes one word instead if the callee stays a closure.
        let (cycles, mut is_cause) = (self.cycles(edges), too_large.clone());
        for edge in edges.iter().filter(|edge| too_large[edge.to] && !cycles.together(node(edge.from), node(edge.to))) {
            is_cause[edge.from] = false;
        }
        for id in self.routines.keys().filter(|&id| is_cause[id]) {
            let handed = self.routines[id].copy().into_iter().flat_map(|copy| &copy.closures).map(|it| it.1);
            let heaviest = handed.max_by_key(|closure| self.words_taken(closure.code()));
            self.objections.push((heaviest.unwrap_or(self.routines[id].closure), Reason::CapturesTooLarge));
        }
    }

    /// The lifted functions that the JIT should inline although it will have no profile to tell it so.
    ///
    /// A method that leaves its recursion by a widened call is optimised at once. A small piece of arithmetic that it
    /// calls in one place would cost it a copy of each captured struct, in time and in its frame.
    pub fn worth_inlining(&self) -> Vec<RoutineId> {
        let (program, graph, root) = (self.shared.program, self.shared.graph, self.family.root());
        let skips_tiering = graph.facts(root).has_prefix() && graph.is_recursive(root);
        if !skips_tiering || self.shared.options.tail_policy == TailPolicy::Strict {
            return Vec::new();
        }
        let (edges, mut callers) = (self.edges(), self.routines.parallel(0));
        edges.iter().for_each(|edge| callers[edge.to] += 1);
        let is_arithmetic = |function: &Function| {
            let is_library = |owner: &Type| owner.name().is_none_or(|name| program.is_in_base_library(name));
            let mut calls = function.all_insts().map(|inst| &function[inst]).filter(|data| data.op.is_call());
            function.size() <= MAX_INLINED
                && function.regions.len() == 0
                && calls.all(|call| call.prefixes.constrained.is_none() && call.class().is_some_and(is_library))
        };
        let called = edges.iter().filter(|edge| edge.from == RoutineId::ROOT && !edge.is_tail).map(|edge| edge.to);
        let lifted = called.filter(|&id| callers[id] == 1 && self.routines[id].copy().is_none());
        lifted.filter(|&id| self.takes_large_struct(id) && is_arithmetic(self.function(id))).collect()
    }

    /// Has the tail calls of lifted functions to themselves become jumps.
    pub fn make_loops(&mut self, edges: &[Edge]) {
        for edge in edges.iter().filter(|edge| edge.from == edge.to && edge.is_tail) {
            if self.can_loop(edge) {
                self.routines[edge.from].loops.push(edge.call);
            }
        }
    }

    fn can_loop(&self, edge: &Edge) -> bool {
        let (routine, function) = (&self.routines[edge.from], self.function(edge.from));
        let (Role::Lifted, Some(Step::Call { bound, .. })) = (&routine.role, routine.steps.get(&edge.call)) else {
            return false;
        };
        let has = |op| function.all_insts().any(|inst| function[inst].op == op);
        let cannot_be_reset = |slot: &SlotData| {
            matches!(slot.held, Type::Pinned(_))
                || (slot.may_be_unset && matches!(slot.held.unmodified(), Type::ByRef(_)))
        };
        bound.iter().map(number_of).eq(self.family.closures[routine.closure].bound.iter().copied().map(Some))
            && (function[edge.call].is_tail_call() || !has(Op::Ldloca))
            && !has(Op::Localloc)
            && !function.slots.iter().any(|(_, slot)| cannot_be_reset(slot))
    }
}
