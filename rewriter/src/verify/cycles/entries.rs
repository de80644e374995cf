//! How the code of each source is entered within a changed method: as the method's last act, or while it waits.
//!
//! A tail call that was inlined where its caller waited leaves no more frames than before, although it waits now.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::il::Op;
use crate::metadata::flags::MethodFlags;
use crate::model::MethodId;
use crate::verify::callee::Callee;
use crate::verify::originals::{OldCall, Original};
use crate::verify::provenance::{From, NewCall, Place, Provenance, SourceIndex, Trace};

/// For each new method, the sources that a call of it stands for a call of.
pub(in crate::verify) struct Heads(FxHashMap<MethodId, FxHashSet<MethodId>>);

impl Heads {
    pub fn new(provenance: &Provenance<'_>) -> Self {
        let found = provenance.for_each_trace(|caller| {
            let mut found = Vec::new();
            for call in &caller.calls {
                let Some(new) = call.new_method.and_then(|new| provenance.traces.get(&new)) else { continue };
                let is_head = |source: &&std::sync::Arc<Original>| match call.from {
                    From::Kept(_) | From::OneOf(_) => {
                        call.places().iter().any(|&place| caller.old_call(place).callee == source.name)
                    }
                    _ => caller.own.is_some_and(|own| caller.source(own).id == source.id),
                };
                found.extend(new.sources.iter().filter(is_head).map(|source| (new.id, source.id)));
            }
            found
        });
        let mut heads = FxHashMap::<MethodId, FxHashSet<MethodId>>::default();
        found.into_iter().for_each(|(new, head)| _ = heads.entry(new).or_default().insert(head));
        Self(heads)
    }

    pub fn of(&self, trace: &Trace) -> Vec<SourceIndex> {
        let heads = self.0.get(&trace.id);
        let is_head = |&it: &SourceIndex| heads.is_some_and(|heads| heads.contains(&trace.source(it).id));
        trace.own.into_iter().chain(trace.source_indexes().filter(is_head)).collect()
    }
}

/// A source can be in both sets, or in neither.
pub(in crate::verify) struct Entries {
    /// No frame of the method was there while their code ran.
    pub as_last_act: FxHashSet<SourceIndex>,
    pub while_waiting: FxHashSet<SourceIndex>,
}

impl Entries {
    pub fn new(provenance: &Provenance<'_>, heads: &Heads, trace: &Trace) -> Self {
        let kept = trace.calls.iter().filter(|call| matches!(call.from, From::Kept(_)));
        let kept: FxHashSet<Place> = kept.flat_map(NewCall::places).copied().collect();
        let mut entries = Self { as_last_act: FxHashSet::default(), while_waiting: FxHashSet::default() };
        let mut pending: Vec<_> = heads.of(trace).into_iter().map(|head| (head, false)).collect();
        while let Some((index, waits)) = pending.pop() {
            if !if waits { &mut entries.while_waiting } else { &mut entries.as_last_act }.insert(index) {
                continue;
            }
            for place in trace.places_in(index).filter(|place| !kept.contains(place)) {
                let call = trace.old_call(place);
                let is_opaque = call.callee.is_in_fsharp_core() && !call.definition.is_some_and(|id| trace.holds(id));
                let waits =
                    waits || !trace.source(index).jumps_at(call) || is_opaque && !ends_in_function(provenance, call);
                let is_entered = |&it: &SourceIndex| may_enter(provenance, call, is_opaque, trace.source(it));
                pending.extend(trace.source_indexes().filter(is_entered).map(|it| (it, waits)));
            }
        }
        entries
    }
}

fn may_enter(provenance: &Provenance<'_>, call: &OldCall, is_opaque: bool, source: &Original) -> bool {
    let is_virtual = || provenance.builds.before.method_flags(source.id).contains(MethodFlags::VIRTUAL);
    call.callee == source.name
        || is_opaque && (source.name == Callee::Function || is_virtual())
        || call.site.op == Op::Callvirt && source.name.may_fill(&call.callee) && is_virtual()
}

/// Whether the callee, as `Option.bind` does, calls a function value only by a tail call.
pub(in crate::verify) fn ends_in_function(provenance: &Provenance<'_>, call: &OldCall) -> bool {
    let Some(callee) = call.definition.map(|id| provenance.originals.get(id)) else { return false };
    let mut applications = callee.calls.iter().filter(|call| call.callee == Callee::Function).peekable();
    applications.peek().is_some() && applications.all(|call| callee.jumps_at(call))
}
