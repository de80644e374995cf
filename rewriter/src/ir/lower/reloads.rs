//! Finds the loads that can be made again at each use, so that their values need no local of their own.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::il::Op;
use crate::ir::{Block, Function, Home, Inst, Slot, Table};

/// Through how many blocks a use is traced back to its load.
const MAX_BLOCKS: usize = 8;

/// Slots with one home may end up in one local.
type Variable = Result<Home, Slot>;

pub(super) struct Reloads {
    /// Each instruction's place in the layout.
    ranks: Table<Inst, u32>,
    spans: Table<Block, Range<u32>>,
    /// The ranks of the stores, in order.
    stores: FxHashMap<Variable, Vec<u32>>,
    is_addressed: Table<Slot, bool>,
    only_stores: Table<Slot, Option<Inst>>,
}

fn variable(function: &Function, slot: Slot) -> Variable {
    function.slots[slot].home.ok_or(slot)
}

impl Reloads {
    pub fn of(function: &Function, order: &[Block]) -> Self {
        let mut found = Self {
            ranks: function.per_inst(0),
            spans: function.per_block(0..0),
            stores: FxHashMap::default(),
            is_addressed: function.slots.parallel(false),
            only_stores: function.slots.map(|slot| function.only_store(slot)),
        };
        let mut rank = 0;
        for &block in order {
            let start = rank;
            for inst in function.insts(block) {
                found.ranks[inst] = rank;
                match (function[inst].op, function[inst].slot()) {
                    (Op::Stloc, Some(slot)) => found.stores.entry(variable(function, slot)).or_default().push(rank),
                    (Op::Ldloca, Some(slot)) => found.is_addressed[slot] = true,
                    _ => {}
                }
                rank += 1;
            }
            found.spans[block] = start..rank;
        }
        found
    }

    pub fn is_before(&self, earlier: Inst, later: Inst) -> bool {
        self.ranks[earlier] < self.ranks[later]
    }

    fn is_stored_in(&self, function: &Function, slot: Slot, ranks: Range<u32>) -> bool {
        let stores = self.stores.get(&variable(function, slot)).map_or(&[][..], Vec::as_slice);
        stores.get(stores.partition_point(|&store| store < ranks.start)).is_some_and(|store| ranks.contains(store))
    }

    /// Whether this is a load, and its variable has the same value at every use of that.
    pub fn can_repeat(&self, function: &Function, load: Inst) -> bool {
        let Some((slot, value)) = function[load].slot().zip(function.result(load)) else { return false };
        let lasts = || function.uses(value).iter().all(|used| self.lasts_until(function, slot, load, used.inst));
        self.only_stores[slot].is_some() || (!self.is_addressed[slot] && lasts())
    }

    fn lasts_until(&self, function: &Function, slot: Slot, load: Inst, user: Inst) -> bool {
        let (first, last) = (function.block_of(load), function.block_of(user));
        let is_quiet = |ranks| !self.is_stored_in(function, slot, ranks);
        if first == last {
            return is_quiet(self.ranks[load]..self.ranks[user]);
        }
        let (mut between, mut pending) = (Vec::new(), vec![last]);
        while let Some(block) = pending.pop() {
            // A handler may run on the way from one region to another.
            if between.len() > MAX_BLOCKS || function.region_of(block) != function.region_of(first) {
                return false;
            }
            for previous in function.incoming(block).into_iter().map(|(from, _)| function.block_of(from)) {
                if previous != first && !between.contains(&previous) {
                    between.push(previous);
                    pending.push(previous);
                }
            }
        }
        is_quiet(self.ranks[load]..self.spans[first].end)
            && is_quiet(self.spans[last].start..self.ranks[user])
            && between.into_iter().all(|block| is_quiet(self.spans[block].clone()))
    }

    /// Whether a load that [can be repeated](Self::can_repeat) gives the same just before `inst`, which leads straight
    /// to a use of it.
    pub fn holds_at(&self, function: &Function, load: Inst, inst: Inst) -> bool {
        let Some(slot) = function[load].slot().filter(|_| function[load].op == Op::Ldloc) else { return true };
        let is_here = |other: Inst| function.block_of(other) == function.block_of(inst);
        match self.only_stores[slot] {
            Some(store) => !is_here(store) || self.is_before(store, inst),
            None => !is_here(load) || !self.is_stored_in(function, slot, self.ranks[inst]..self.ranks[load]),
        }
    }
}
