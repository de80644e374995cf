//! Finds the calls of a rewritten method that may stand for a tail call on a cycle of the original.
//!
//! Nothing says which instruction came from which, so the calls of each callee are counted on both sides.

use rustc_hash::FxHashMap;

use super::graph::{Certainty, Graph};
use super::guards::Guards;
use crate::Pass;
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodId, Program};
use crate::verify::builds::Builds;
use crate::verify::calls::{Callee, Position, Site, sites};
use crate::verify::lineage::Origins;

#[derive(Clone, Copy)]
pub(super) enum Demotion {
    /// Directly before `ret`, without the prefix.
    Unprefixed,
    /// Something now stands between the call and its `ret`.
    Displaced,
    /// The ordinary call of a guard, which can be made however deep the stack is.
    Unguarded,
    /// It never had the prefix, but its method has lost the others, which got it optimised from its first call.
    Unoptimised,
}

/// Calls in one method, of which at most `excused` may be on a cycle.
pub(super) struct Suspect {
    pub method: MethodId,
    pub demotion: Demotion,
    pub calls: Vec<usize>,
    pub excused: usize,
}

/// The calls of one callee.
#[derive(Default, Clone, Copy)]
struct Tally {
    prefixed: usize,
    last: usize,
    waiting: usize,
    prefixed_on_cycle: bool,
    /// In a method that has a prefix.
    last_on_cycle: bool,
}

impl Tally {
    fn count(&mut self, position: Position) {
        match position {
            Position::Prefixed => self.prefixed += 1,
            Position::Last => self.last += 1,
            Position::Waiting => self.waiting += 1,
        }
    }

    fn plus(self, other: &Tally) -> Tally {
        Tally {
            prefixed: self.prefixed + other.prefixed,
            last: self.last + other.last,
            waiting: self.waiting + other.waiting,
            prefixed_on_cycle: self.prefixed_on_cycle || other.prefixed_on_cycle,
            last_on_cycle: self.last_on_cycle || other.last_on_cycle,
        }
    }
}

pub(super) fn suspects(builds: &Builds, old_graph: &Graph, guards: &Guards, method: MethodId) -> Vec<Suspect> {
    let origins = builds.lineage.origins(method);
    if !origins.all().any(|origin| !origin.is_in_main() || old_graph.has_cycle_through(origin)) {
        return Vec::new();
    }
    let Ok(Some(listing)) = builds.after.listing(method) else { return Vec::new() };
    let old = tally_origins(&builds.before, old_graph, &origins);
    let mut groups = FxHashMap::<Vec<Callee>, Vec<Site>>::default();
    let unguarded = guards.unguarded(&listing);
    for site in sites(&listing).filter(|site| unguarded[site.at]) {
        groups.entry(Callee::all_of_new_site(builds, &site)).or_default().push(site);
    }
    let mut new = FxHashMap::<&Callee, Tally>::default();
    for (callees, sites) in &groups {
        for callee in callees {
            sites.iter().for_each(|site| new.entry(callee).or_default().count(site.position));
        }
    }
    // Other passes make several calls of one, so that counts can show only whether there was any.
    let may_repeat = origins.passes.iter().any(|pass| !matches!(pass, Pass::StripTail | Pass::GuardTailCalls));
    let is_expanded = origins.passes.contains(&Pass::ExpandInvoke);
    let is_guarded = origins.passes.contains(&Pass::GuardTailCalls);
    let is_optimised_at_once = sites(&listing).any(|site| site.position == Position::Prefixed)
        || builds.after.impl_flags(method).contains(ImplFlags::AGGRESSIVE_OPTIMIZATION);
    let was_stripped = !is_optimised_at_once && origins.passes.iter().all(|&pass| pass == Pass::StripTail);

    let mut suspects = Vec::new();
    for (callees, sites) in &groups {
        // A new method of unknown origin may stand for any callee.
        let is_unknown = callees.is_empty();
        let callees: Vec<&Callee> = if is_unknown { old.keys().collect() } else { callees.iter().collect() };
        let was = callees.iter().filter_map(|&callee| old.get(callee)).fold(Tally::default(), Tally::plus);
        let is = callees.iter().filter_map(|&callee| new.get(callee)).fold(Tally::default(), Tally::plus);
        let mut suspect = |demotion, is_meant: &dyn Fn(&Site) -> bool, excused| {
            let calls: Vec<usize> = sites.iter().filter(|site| is_meant(site)).map(|site| site.at).collect();
            suspects.extend((!calls.is_empty()).then_some(Suspect { method, demotion, calls, excused }));
        };
        let is_last = |site: &Site| site.position == Position::Last;
        if was.prefixed_on_cycle && !(is_expanded && was.last > 0) {
            suspect(Demotion::Unprefixed, &is_last, if was_stripped { 0 } else { was.last });
        } else if was.last_on_cycle && was_stripped {
            suspect(Demotion::Unoptimised, &is_last, 0);
        }
        let has_lost_tail_call = is.prefixed + is.last < was.prefixed + was.last;
        let waits_more = is_unknown || is.waiting > was.waiting && !(may_repeat && was.waiting > 0);
        if (was.prefixed_on_cycle || was.last_on_cycle) && has_lost_tail_call && waits_more {
            suspect(Demotion::Displaced, &|site| site.position == Position::Waiting, 0);
        } else if was.prefixed_on_cycle && is_guarded {
            suspect(Demotion::Unguarded, &|site| guards.is_shallow_path(&listing, site.at), 0);
        }
    }
    suspects.sort_by_key(|suspect| suspect.calls[0]);
    suspects
}

fn tally_origins(before: &Program, graph: &Graph, origins: &Origins) -> FxHashMap<Callee, Tally> {
    let mut tallies = FxHashMap::<Callee, Tally>::default();
    for (index, origin) in origins.all().enumerate() {
        let Ok(Some(listing)) = before.listing(origin) else { continue };
        let has_prefix = sites(&listing).any(|site| site.position == Position::Prefixed);
        for site in sites(&listing) {
            let tally = tallies.entry(Callee::of_site(before, origin.module, &site)).or_default();
            // The graph does not hold every way into another assembly.
            let on_cycle = !origin.is_in_main() || graph.is_on_cycle(origin, site.at, Certainty::Possible);
            tally.prefixed_on_cycle |= on_cycle && site.position == Position::Prefixed;
            if index < origins.held.len() {
                tally.count(site.position);
                tally.last_on_cycle |= on_cycle && has_prefix && site.position == Position::Last;
            } else {
                // A wrapper may be written out any number of times.
                tally.waiting += usize::from(u16::MAX);
            }
        }
    }
    tallies
}
