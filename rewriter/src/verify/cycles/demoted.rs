//! Finds the calls of a changed method that stand for a tail call on a cycle of the original, and are none now.

use rustc_hash::FxHashSet;

use super::entries::{Entries, Heads, ends_in_function};
use super::graph::{Certainty, Graph};
use super::guards::Guards;
use crate::il::Op;
use crate::model::MethodId;
use crate::verify::callee::Callee;
use crate::verify::calls::{Position, is_optimised_at_once};
use crate::verify::provenance::{From, NewCall, Place, Provenance, Trace};

/// How far a call is followed to one that finishes its work.
const MAX_FOLLOWED: usize = 256;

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

pub(super) struct Suspect {
    pub method: MethodId,
    pub at: usize,
    pub demotion: Demotion,
}

pub(super) struct Search<'a> {
    pub provenance: &'a Provenance<'a>,
    pub old_graph: &'a Graph,
    pub heads: &'a Heads,
    pub guards: &'a Guards,
}

impl Search<'_> {
    pub fn suspects(&self, trace: &Trace) -> Vec<Suspect> {
        let may_matter = |id: MethodId| !id.is_in_main() || self.old_graph.has_cycle_through(id);
        if !trace.sources.iter().any(|source| may_matter(source.id)) {
            return Vec::new();
        }
        let last_calls = trace.calls.iter().filter(|call| call.site.position != Position::Waiting);
        let method = Method {
            search: self,
            trace,
            entries: Entries::new(self.provenance, self.heads, trace),
            still_last: last_calls.flat_map(NewCall::places).copied().collect(),
            is_optimised_at_once: is_optimised_at_once(&self.provenance.builds.after, trace.id, &trace.listing),
        };
        let unguarded = self.guards.unguarded(&trace.listing);
        let calls = trace.calls.iter().filter(|call| unguarded[call.site.at]);
        calls
            .filter_map(|call| Some(Suspect { method: trace.id, at: call.site.at, demotion: method.demotion(call)? }))
            .collect()
    }

    fn was_jump_on_cycle(&self, trace: &Trace, place: Place) -> bool {
        let (source, old) = (trace.source(place.source), trace.old_call(place));
        // The graph does not hold every way into another assembly.
        source.jumps_at(old)
            && (!source.id.is_in_main() || self.old_graph.is_on_cycle(source.id, old.site.at, Certainty::Possible))
    }
}

struct Method<'a> {
    search: &'a Search<'a>,
    trace: &'a Trace,
    entries: Entries,
    /// The old calls that some call in tail position may stand for.
    still_last: FxHashSet<Place>,
    is_optimised_at_once: bool,
}

impl Method<'_> {
    fn demotion(&self, call: &NewCall) -> Option<Demotion> {
        let trace = self.trace;
        let is_shallow_path = self.search.guards.is_shallow_path(&trace.listing, call.site.at);
        let mut places = if self.carries_on(call) { call.places().to_vec() } else { Vec::new() };
        if call.site.position == Position::Last || is_shallow_path {
            places.retain(|&place| trace.old_call(place).site.position != Position::Waiting);
        }
        // Among several candidates, one that is harmless may be the true one.
        let was_jump = |&place: &Place| {
            self.entries.as_last_act.contains(&place.source) && self.search.was_jump_on_cycle(trace, place)
        };
        let was_needed = !places.is_empty() && places.iter().all(was_jump);
        let had_prefix = places.iter().all(|&place| trace.old_call(place).site.position == Position::Prefixed);
        match call.site.position {
            Position::Prefixed => None,
            Position::Last if self.hands_on_own_cycle(call) => Some(Demotion::Unprefixed),
            Position::Waiting if self.hands_on_own_cycle(call) => Some(Demotion::Displaced),
            _ if !was_needed => None,
            Position::Last if had_prefix => Some(Demotion::Unprefixed),
            Position::Last => (!self.is_optimised_at_once).then_some(Demotion::Unoptimised),
            Position::Waiting if is_shallow_path => Some(Demotion::Unguarded),
            Position::Waiting if places.iter().any(|&place| self.may_have_waited(place)) => None,
            Position::Waiting => (!self.is_finished_by_another(call)).then_some(Demotion::Displaced),
        }
    }

    /// Whether the old callee, or what it tail-called, is now called here. Its other work needed a frame before too.
    fn carries_on(&self, call: &NewCall) -> bool {
        let From::Replaces(place) = call.from else { return true };
        let old = self.trace.old_call(place);
        if old.callee.is_in_fsharp_core() {
            return call.callees.contains(&Callee::Function) && ends_in_function(self.search.provenance, old);
        }
        old.site.op == Op::Callvirt && call.callees.iter().any(|callee| callee.may_fill(&old.callee))
    }

    /// Whether the call stands for none, and leads to where the method's own tail call on a cycle has moved.
    fn hands_on_own_cycle(&self, call: &NewCall) -> bool {
        let new = call.new_method.and_then(|new| self.search.provenance.traces.get(&new));
        let (Some(own), Some(new), From::Nowhere | From::Replaces(_)) = (self.trace.own, new, &call.from) else {
            return false;
        };
        let moved = new.calls.iter().filter(|call| matches!(call.from, From::Kept(_) | From::OneOf(_)));
        moved.flat_map(NewCall::places).any(|&place| {
            new.source(place.source).id == self.trace.source(own).id
                && new.old_call(place).site.position == Position::Prefixed
                && self.search.was_jump_on_cycle(new, place)
        })
    }

    /// A method that was inlined into itself still has its own tail call besides.
    fn may_have_waited(&self, place: Place) -> bool {
        self.entries.while_waiting.contains(&place.source)
            && (Some(place.source) != self.trace.own || self.still_last.contains(&place))
    }

    /// One call can become several in a row, as `InvokeFast` does. Only the last need be a tail call.
    fn is_finished_by_another(&self, call: &NewCall) -> bool {
        let (listing, calls) = (&self.trace.listing, &self.trace.calls);
        let finishes = |at: usize| {
            let other = calls.binary_search_by_key(&at, |it| it.site.at).ok().map(|index| &calls[index]);
            other.is_some_and(|other| at != call.site.at && other.places() == call.places() && self.carries_on(other))
        };
        let (mut pending, mut seen) = (Vec::from_iter(listing.successors(call.site.at)), FxHashSet::default());
        while let Some(at) = pending.pop() {
            if listing.op(at) == Some(Op::Ret) || seen.len() > MAX_FOLLOWED {
                return false;
            }
            if seen.insert(at) && !finishes(at) {
                pending.extend(listing.successors(at));
            }
        }
        true
    }
}
