//! Gives each slot a local or an argument.
//!
//! A variable of the source goes back where it was, so that a debugger finds it, and so that an unoptimised frame lets
//! go of a value where it used to. New variables of one type share a local if they are never live together.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::stack::Step;
use crate::il::Op;
use crate::ir::instruction::Home;
use crate::ir::liveness::{Access, Liveness, is_fixed_in_place};
use crate::ir::{Block, Function, Graph, Slot, Table};
use crate::model::Type;

pub(super) struct Places {
    pub of_slot: Table<Slot, Option<Home>>,
    pub locals: Vec<Type>,
    /// Some new variable may be read before it is set.
    pub needs_zeroing: bool,
}

type Point = (Block, u32);

/// The stretches in which a local is live, from start to end. No two overlap.
#[derive(Default)]
struct Occupancy(BTreeMap<Point, Point>);

impl Occupancy {
    fn take(&mut self, stretches: &[(Point, Point)]) -> bool {
        let is_free =
            |&(start, end): &(Point, Point)| self.0.range(..=end).next_back().is_none_or(|(_, &last)| last < start);
        let has_room = stretches.iter().all(is_free);
        self.0.extend(stretches.iter().filter(|_| has_room).copied());
        has_room
    }
}

pub(super) fn assign(function: &Function, order: &[Block], steps: &Table<Block, Vec<Step>>) -> Places {
    let mut accesses = function.slots.parallel(Vec::new());
    for &block in order {
        for (step, position) in steps[block].iter().zip(1..) {
            let (slot, is_store) = match *step {
                Step::Load(slot, _) => (Some(slot), false),
                Step::Store(slot, _) => (Some(slot), true),
                Step::Run(inst) => (function[inst].slot(), function[inst].op == Op::Stloc),
                _ => continue,
            };
            slot.into_iter().for_each(|slot| accesses[slot].push(Access { block, position, is_store }));
        }
    }
    let (liveness, graph) = (Liveness::of(function), Graph::of(function));
    let mut places =
        Places { of_slot: accesses.parallel(None), locals: function.source_locals.clone(), needs_zeroing: false };
    let (mut taken, mut shared) = (FxHashMap::<Home, Occupancy>::default(), FxHashMap::<&Type, Vec<Home>>::default());
    for slot in accesses.keys().filter(|&slot| !accesses[slot].is_empty()) {
        let (data, mut life) = (&function.slots[slot], liveness.trace(&accesses[slot]));
        let is_unset = (0..accesses[slot].len()).any(|access| life.may_be_unset(access));
        let stretches = merged(life.live.iter().map(|(block, part)| ((*block, *part.start()), (*block, *part.end()))));
        // The JIT gives a local one register, so numbers that swap locals round a loop swap registers on each lap.
        let goes_round = data.held.is_reference() == Some(false)
            && life.live.iter().any(|(block, part)| *part.start() == 0 && graph.is_loop_header(*block));
        let may_share = liveness.is_exact && !goes_round && !is_fixed_in_place(function, slot);
        let others = shared.entry(&data.held).or_default();
        // An argument does not start as zero.
        let home = data.home.filter(|home| !is_unset || matches!(home, Home::Local(_)));
        let mut candidates = home.into_iter().chain(others.iter().copied().filter(|_| may_share));
        let found = candidates.find(|&place| taken.entry(place).or_default().take(&stretches));
        let place = found.unwrap_or_else(|| {
            let new = Home::Local(places.locals.len() as u16);
            places.locals.push(data.held.clone());
            taken.entry(new).or_default().take(&stretches);
            others.extend(may_share.then_some(new));
            new
        });
        places.needs_zeroing |= is_unset && Some(place) != data.home;
        places.of_slot[slot] = Some(place);
    }
    places
}

fn merged(stretches: impl Iterator<Item = (Point, Point)>) -> Vec<(Point, Point)> {
    let mut stretches: Vec<_> = stretches.collect();
    stretches.sort_unstable();
    stretches.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        earlier.1 = if overlaps { earlier.1.max(later.1) } else { earlier.1 };
        overlaps
    });
    stretches
}
