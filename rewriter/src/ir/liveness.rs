//! Which stores reach which loads of a variable, and where it is live.
//!
//! A handler can start from anywhere in the body that it protects, and a `finally` block runs on every way out of it.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::entity::{Block, Inst, Region, Slot, Table};
use super::function::{Function, RegionKind};
use super::graph::Graph;
use super::instruction::Immediate;
use crate::il::Op;
use crate::model::Type;

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub block: Block,
    /// It grows through a block.
    pub position: u32,
    pub is_store: bool,
}

pub(super) struct Liveness {
    entry: Block,
    predecessors: Table<Block, Vec<Block>>,
    /// For the first block of a handler: all that it protects.
    protected: Table<Block, Vec<Block>>,
    /// The `finally` handlers that run on a way into the block.
    passed: Table<Block, Vec<Region>>,
    /// By region: its blocks, and those of them that end a `finally`.
    inside: Table<Region, Vec<Block>>,
    ends: Table<Region, Vec<Block>>,
    /// A filter runs before the `finally` blocks inside its `try`, which the edges here do not show.
    pub is_exact: bool,
}

/// One variable's life.
pub(super) struct Life {
    /// A forest over the accesses, then the function's entry, then the starts of blocks.
    parents: Vec<usize>,
    entry: usize,
    pub live: Vec<(Block, RangeInclusive<u32>)>,
}

impl Life {
    /// The same for a load and every store that can reach it.
    pub fn web(&mut self, mut access: usize) -> usize {
        while self.parents[access] != access {
            self.parents[access] = self.parents[self.parents[access]];
            access = self.parents[access];
        }
        access
    }

    pub fn may_be_unset(&mut self, access: usize) -> bool {
        self.web(access) == self.web(self.entry)
    }

    fn join(&mut self, one: usize, other: usize) {
        let root = self.web(one);
        self.parents[root] = self.web(other);
    }
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let (mut predecessors, mut protected) = (function.per_block(Vec::new()), function.per_block(Vec::new()));
        let (mut inside, mut ends) = (function.regions.parallel(Vec::new()), function.regions.parallel(Vec::new()));
        let (mut handlers, mut passed) = (function.regions.parallel(Vec::new()), function.per_block(Vec::new()));
        for block in function.blocks() {
            function.successors(block).for_each(|next| predecessors[next].push(block));
            function.regions_around(block).for_each(|region| inside[region].push(block));
            let Some(last) = function.terminator(block) else { continue };
            match (function[last].op, function[last].targets.split_first()) {
                (Op::Endfinally, _) => function.region_of(block).into_iter().for_each(|it| ends[it].push(block)),
                (Op::Try, Some((body, rest))) => {
                    let entries = || rest.iter().map(|edge| edge.block);
                    function.region_of(body.block).into_iter().for_each(|body| handlers[body].extend(entries()));
                }
                _ => {}
            }
        }
        for body in function.regions.keys() {
            for &handler in &handlers[body] {
                protected[handler].clone_from(&inside[body]);
                let region = function.region_of(handler).filter(|&it| function.regions[it].kind == RegionKind::Finally);
                let exits = inside[body].iter().flat_map(|&block| function.successors(block));
                for exit in exits.filter(|&exit| !function.is_inside(exit, body)) {
                    passed[exit].extend(region);
                }
            }
        }
        let is_exact = function.regions.keys().all(|region| function.regions[region].kind != RegionKind::Filter);
        Self { entry: function.entry(), predecessors, protected, passed, inside, ends, is_exact }
    }

    /// The accesses of one block come together, and in order.
    pub fn trace(&self, accesses: &[Access]) -> Life {
        let mut life = Life { parents: (0..=accesses.len()).collect(), entry: accesses.len(), live: Vec::new() };
        let mut stores = FxHashMap::<Block, Vec<usize>>::default();
        let (mut starts, mut pending) = (FxHashMap::default(), Vec::new());
        let mut start_of = |block: Block, life: &mut Life, pending: &mut Vec<_>| {
            *starts.entry(block).or_insert_with(|| {
                pending.push((block, life.parents.len()));
                life.parents.push(life.parents.len());
                life.parents.len() - 1
            })
        };
        for (index, &Access { block, position, is_store }) in accesses.iter().enumerate() {
            let (from, since) = match stores.get(&block).and_then(|stores| stores.last()) {
                _ if is_store => (index, position),
                Some(&store) => (store, accesses[store].position),
                None => (start_of(block, &mut life, &mut pending), 0),
            };
            life.join(index, from);
            life.live.push((block, since..=position));
            if is_store {
                stores.entry(block).or_default().push(index);
            }
        }
        while let Some((block, start)) = pending.pop() {
            if block == self.entry {
                life.join(start, life.entry);
            }
            // A `finally` that does not set the variable lets through only what was there at the way out.
            let (setting, idle): (Vec<Region>, Vec<Region>) = self.passed[block]
                .iter()
                .partition(|&&region| self.inside[region].iter().any(|it| stores.contains_key(it)));
            life.live.extend(idle.iter().flat_map(|&region| &self.inside[region]).map(|&it| (it, 0..=u32::MAX)));
            for &previous in self.predecessors[block].iter().chain(setting.iter().flat_map(|&it| &self.ends[it])) {
                let (from, since) = match stores.get(&previous).and_then(|stores| stores.last()) {
                    Some(&store) => (store, accesses[store].position),
                    None => (start_of(previous, &mut life, &mut pending), 0),
                };
                life.join(start, from);
                life.live.push((previous, since..=u32::MAX));
            }
            for &body in &self.protected[block] {
                let before = start_of(body, &mut life, &mut pending);
                stores.get(&body).into_iter().flatten().chain([&before]).for_each(|&from| life.join(start, from));
                life.live.push((body, 0..=u32::MAX));
            }
        }
        life
    }
}

/// Gives each separate use of a variable a slot of its own, with the same home, and works out which may be unset.
///
/// The compiler uses one local for many `let`s.
pub(crate) fn split_slots(function: &mut Function) {
    let mut found = function.slots.parallel(Vec::<(Inst, Access)>::new());
    for block in function.blocks() {
        for (inst, position) in function.insts(block).zip(1..) {
            let access = Access { block, position, is_store: function[inst].op == Op::Stloc };
            function[inst].slot().into_iter().for_each(|slot| found[slot].push((inst, access)));
        }
    }
    let (graph, liveness) = (OnceCell::new(), OnceCell::new());
    for slot in found.keys().filter(|&slot| !found[slot].is_empty()) {
        // Most variables are set once, before all that reads them.
        let mut stores = found[slot].iter().map(|it| it.1).filter(|it| it.is_store);
        if let (Some(store), None) = (stores.next(), stores.next()) {
            let follows = |(_, load): &(Inst, Access)| match load.block == store.block {
                true => load.position >= store.position,
                false => graph.get_or_init(|| Graph::of(function)).dominates(store.block, load.block),
            };
            if found[slot].iter().all(follows) {
                function.slots[slot].may_be_unset = false;
                continue;
            }
        }
        let liveness = liveness.get_or_init(|| Liveness::of(function));
        let (insts, accesses): (Vec<_>, Vec<_>) = found[slot].iter().copied().unzip();
        let mut life = liveness.trace(&accesses);
        if !liveness.is_exact || is_fixed_in_place(function, slot) {
            function.slots[slot].may_be_unset = !liveness.is_exact || (0..insts.len()).any(|it| life.may_be_unset(it));
            continue;
        }
        let mut slots = FxHashMap::<usize, Slot>::default();
        for (index, &inst) in insts.iter().enumerate() {
            let (held, home) = (function.slots[slot].held.clone(), function.slots[slot].home);
            let own = *slots
                .entry(life.web(index))
                .or_insert_with(|| if index == 0 { slot } else { function.add_slot(held) });
            (function.slots[own].home, function.slots[own].may_be_unset) = (home, life.may_be_unset(index));
            if own != slot {
                function.edit(inst, |data| data.immediate = Immediate::Slot(own));
            }
        }
    }
}

/// Whether more than its loads depends on what the variable holds.
pub(super) fn is_fixed_in_place(function: &Function, slot: Slot) -> bool {
    matches!(function.slots[slot].held, Type::Pinned(_)) || function.is_addressed(slot)
}
