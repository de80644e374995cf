//! The order of a function's blocks, its dominators and its loops.

use std::cell::OnceCell;

use super::entity::{Block, Inst, Table};
use super::function::Function;

const UNREACHABLE: u32 = u32::MAX;

/// A picture of the control flow, which holds until an edge changes. A handler's predecessor is its `try`.
pub(crate) struct Graph {
    order: Vec<Block>,
    rank: Table<Block, u32>,
    predecessors: Table<Block, Vec<Block>>,
    dominators: OnceCell<Dominators>,
    in_loop: OnceCell<Table<Block, bool>>,
}

/// By rank.
struct Dominators {
    /// The part of a preorder walk of the tree that each block's subtree takes.
    start: Vec<usize>,
    size: Vec<usize>,
}

impl Graph {
    pub fn of(function: &Function) -> Self {
        let mut rank = function.per_block(UNREACHABLE);
        let mut order = Vec::new();
        let mut path = vec![(function.entry(), 0)];
        rank[function.entry()] = 0;
        while let Some((block, done)) = path.pop() {
            let Some(edge) = function.edges(block).get(done) else {
                order.push(block);
                continue;
            };
            path.push((block, done + 1));
            if std::mem::replace(&mut rank[edge.block], 0) == UNREACHABLE {
                path.push((edge.block, 0));
            }
        }
        order.reverse();
        let mut predecessors = function.per_block(Vec::new());
        for (&block, position) in order.iter().zip(0..) {
            rank[block] = position;
            for next in function.successors(block) {
                if predecessors[next].last() != Some(&block) {
                    predecessors[next].push(block);
                }
            }
        }
        Self { order, rank, predecessors, dominators: OnceCell::new(), in_loop: OnceCell::new() }
    }

    /// The blocks that can be reached, each before all that it dominates.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// A block's position in [`Self::reverse_postorder`].
    pub fn rank(&self, block: Block) -> usize {
        self.rank[block] as usize
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// Those that can be reached, each once, in reverse postorder.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// Whether an edge comes back to the block. Every cycle has such a block.
    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&last| self.rank[last] >= self.rank[block])
    }

    /// Whether every path to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (Dominators { start, size }, above) = (self.dominators(), self.rank(dominator));
        self.is_reachable(dominator)
            && self.is_reachable(block)
            && (start[above]..start[above] + size[above]).contains(&start[self.rank(block)])
    }

    /// Whether every path to `later` passes `earlier`.
    pub fn precedes(&self, function: &Function, earlier: Inst, later: Inst) -> bool {
        let (from, to) = (function.block_of(earlier), function.block_of(later));
        let mut following = std::iter::successors(function.next_inst(earlier), |&inst| function.next_inst(inst));
        if from == to { following.any(|inst| inst == later) } else { self.dominates(from, to) }
    }

    /// Whether the block can run twice in one call. A `finally` block can if its `try` can.
    pub fn is_in_loop(&self, function: &Function, block: Block) -> bool {
        self.in_loop.get_or_init(|| self.find_loops(function))[block]
    }

    /// Kosaraju's second pass: what reaches a block and is not taken yet is its component.
    fn find_loops(&self, function: &Function) -> Table<Block, bool> {
        let (mut in_loop, mut taken) = (self.rank.parallel(false), self.rank.parallel(false));
        let mut repeats = function.regions.parallel(false);
        for &root in &self.order {
            let mut pending = if std::mem::replace(&mut taken[root], true) { Vec::new() } else { vec![root] };
            while let Some(block) = pending.pop() {
                for &previous in self.predecessors(block) {
                    if previous == root || !std::mem::replace(&mut taken[previous], true) {
                        (in_loop[root], in_loop[previous]) = (true, true);
                        pending.extend((previous != root).then_some(previous));
                    }
                }
            }
        }
        // A block that throws, or ends a handler, has no edge to what runs next.
        for &block in &self.order {
            in_loop[block] |= function.region_of(block).is_some_and(|region| repeats[region]);
            if in_loop[block] && function.terminator(block).is_some_and(|last| function[last].op == crate::il::Op::Try)
            {
                function.successors(block).filter_map(|next| function.region_of(next)).for_each(|r| repeats[r] = true);
            }
        }
        in_loop
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| {
            let count = self.order.len();
            let mut parent = vec![usize::MAX; count];
            parent[0] = 0;
            let mut changed = true;
            while std::mem::take(&mut changed) {
                for at in 1..count {
                    // Latest first, so that a chain of tests that share an exit is climbed once.
                    let ranks = self.predecessors(self.order[at]).iter().rev().map(|&block| self.rank(block));
                    let common = ranks.filter(|&rank| parent[rank] != usize::MAX).reduce(|mut one, mut other| {
                        while one != other {
                            if one > other { one = parent[one] } else { other = parent[other] }
                        }
                        one
                    });
                    let common = common.unwrap_or(0);
                    changed |= std::mem::replace(&mut parent[at], common) != common;
                }
            }
            let mut size = vec![1; count];
            (1..count).rev().for_each(|at| size[parent[at]] += size[at]);
            let (mut start, mut used) = (vec![0; count], vec![1; count]);
            for at in 1..count {
                start[at] = start[parent[at]] + used[parent[at]];
                used[parent[at]] += size[at];
            }
            Dominators { start, size }
        })
    }
}
