//! Which call of the original each call of a changed method stands for.
//!
//! The marker says so. Where it does not, as in format 1, for code of another assembly, or after another tool, the
//! calls of the same callee in the method's sources are the candidates.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builds::Builds;
use super::callee::Callee;
use super::calls::{Site, sites};
use super::originals::{OldCall, Original, Originals};
use crate::il::Listing;
use crate::model::{MethodId, ModuleId, Program};

pub(super) struct Provenance<'a> {
    pub builds: &'a Builds,
    pub originals: Originals<'a>,
    /// Every method of the rewrite that is new or has other bytes.
    pub traces: BTreeMap<MethodId, Trace>,
}

pub(super) struct Trace {
    pub id: MethodId,
    pub listing: Listing,
    /// The method itself, as it was.
    pub own: Option<SourceIndex>,
    pub sources: Vec<Arc<Original>>,
    pub calls: Vec<NewCall>,
    /// Whether the marker gives an origin, or says that there is none, for each call.
    pub is_recorded: bool,
}

/// A position in [`Trace::sources`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SourceIndex(usize);

/// One call of one source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub source: SourceIndex,
    call: usize,
}

pub(super) struct NewCall {
    pub site: Site,
    /// What it calls, in the original's terms. A new method stands for each of its sources, and may have none.
    pub callees: Vec<Callee>,
    /// The callee, if the original does not have it.
    pub new_method: Option<MethodId>,
    pub from: From,
}

pub(super) enum From {
    /// This very call, of the same callee.
    Kept(Place),
    /// One of these calls of the same callee.
    OneOf(Arc<[Place]>),
    /// It takes the place of this call of something else.
    Replaces(Place),
    /// It stands for no call.
    Nowhere,
    /// The marker names a place where no instruction starts.
    Void,
}

impl NewCall {
    /// The calls that it may be, or that it replaces.
    pub fn places(&self) -> &[Place] {
        match &self.from {
            From::Kept(place) | From::Replaces(place) => std::slice::from_ref(place),
            From::OneOf(places) => places,
            From::Nowhere | From::Void => &[],
        }
    }
}

impl Trace {
    pub fn source(&self, index: SourceIndex) -> &Original {
        &self.sources[index.0]
    }

    pub fn source_indexes(&self) -> impl Iterator<Item = SourceIndex> + use<> {
        (0..self.sources.len()).map(SourceIndex)
    }

    pub fn old_call(&self, place: Place) -> &OldCall {
        &self.source(place.source).calls[place.call]
    }

    pub fn places_in(&self, source: SourceIndex) -> impl Iterator<Item = Place> + use<> {
        (0..self.source(source).calls.len()).map(move |call| Place { source, call })
    }

    pub fn holds(&self, method: MethodId) -> bool {
        self.sources.iter().any(|source| source.id == method)
    }

    /// Whether some call is, or may be, one of that method's.
    pub fn holds_calls_of(&self, method: MethodId) -> bool {
        self.calls.iter().flat_map(NewCall::places).any(|place| self.source(place.source).id == method)
    }

    pub fn has_other_signature(&self, provenance: &Provenance<'_>) -> bool {
        let Builds { before, after, .. } = provenance.builds;
        let count = |program: &Program, id| program.signature(id).map(|it| it.parameters.len()).ok();
        self.own.is_some_and(|own| count(before, self.source(own).id) != count(after, self.id))
    }

    fn read(builds: &Builds, originals: &Originals<'_>, id: MethodId) -> Option<Self> {
        let listing = builds.after.listing(id).ok()??;
        let sources = builds.lineage.sources(id).into_iter().map(|source| originals.get(source)).collect();
        let own = builds.old_method(id).map(|_| SourceIndex(0));
        let calls = sites(&listing).map(|site| new_call(builds, site)).collect();
        let mut trace = Self { id, listing, own, sources, calls, is_recorded: false };

        let recorded = builds.lineage.marker.as_ref().and_then(|marker| marker.calls.as_ref()?.get(&id.row));
        match recorded.filter(|origins| origins.len() == trace.calls.len()) {
            Some(origins) => {
                trace.is_recorded = true;
                for (at, origin) in origins.iter().enumerate() {
                    let Some(origin) = origin else { continue };
                    trace.calls[at].from =
                        trace.follow(&trace.calls[at], MethodId::in_main(origin.method), origin.offset);
                }
                trace.match_code_without_origins();
            }
            None if trace.line_up() => {}
            None => trace.match_callees(|_| true, |_| true),
        }
        Some(trace)
    }

    fn follow(&self, call: &NewCall, method: MethodId, offset: u32) -> From {
        let Some(source) = self.source_indexes().find(|&it| self.source(it).id == method) else { return From::Void };
        let Some(at) = self.source(source).instruction_at(offset) else { return From::Void };
        match self.source(source).calls.binary_search_by_key(&at, |old| old.site.at).map(|call| Place { source, call })
        {
            Ok(place) if call.callees.contains(&self.old_call(place).callee) => From::Kept(place),
            Ok(place) => From::Replaces(place),
            Err(_) => From::Nowhere,
        }
    }

    /// A method that makes the calls that it made, in their order, has kept each.
    fn line_up(&mut self) -> bool {
        let Some(own) = self.own.filter(|_| self.sources.len() == 1) else { return false };
        let old = &self.source(own).calls;
        let is_same = old.len() == self.calls.len()
            && old
                .iter()
                .zip(&self.calls)
                .all(|(old, new)| new.new_method.is_none() && new.callees.contains(&old.callee));
        if is_same {
            self.places_in(own).zip(&mut self.calls).for_each(|(place, call)| call.from = From::Kept(place));
        }
        is_same
    }

    /// Code of another assembly has no origins. Inlined code may have that of the call that it replaced instead.
    fn match_code_without_origins(&mut self) {
        let named: FxHashSet<SourceIndex> = self.calls.iter().flat_map(NewCall::places).map(|it| it.source).collect();
        let calls_function = |old: &OldCall| old.callee == Callee::Function || old.callee.is_in_fsharp_core();
        let is_inlined = |old: &OldCall| calls_function(old) || old.definition.is_some_and(|id| self.holds(id));
        let places = self.calls.iter().flat_map(NewCall::places).copied();
        let inlined: FxHashSet<Place> = places.filter(|&place| is_inlined(self.old_call(place))).collect();
        let is_held = |place: &Place| self.old_call(*place).definition.is_some_and(|id| self.holds(id));
        let of_held: FxHashSet<Place> = inlined.iter().copied().filter(is_held).collect();
        let foreign: FxHashSet<SourceIndex> =
            self.source_indexes().filter(|&it| !self.source(it).id.is_in_main()).collect();
        let own = self.own;
        self.match_callees(|source| foreign.contains(&source), |from| matches!(from, From::Nowhere));
        self.match_callees(
            |source| Some(source) != own && !named.contains(&source),
            |from| matches!(from, From::Nowhere) || matches!(from, From::Replaces(place) if inlined.contains(place)),
        );
        // One method may have been taken in twice, once in each way.
        self.match_callees(
            |source| Some(source) != own,
            |from| matches!(from, From::Nowhere) || matches!(from, From::Replaces(it) if of_held.contains(it)),
        );
    }

    /// Looks in some sources for the calls that are not accounted for yet.
    fn match_callees(&mut self, is_searched: impl Fn(SourceIndex) -> bool, is_sought: impl Fn(&From) -> bool) {
        let mut by_callee = FxHashMap::<&Callee, Vec<Place>>::default();
        for (source, original) in self.source_indexes().zip(&self.sources).filter(|&(it, _)| is_searched(it)) {
            for (call, old) in original.calls.iter().enumerate() {
                by_callee.entry(&old.callee).or_default().push(Place { source, call });
            }
        }
        let mut shared = FxHashMap::<Vec<Callee>, Arc<[Place]>>::default();
        // A new method that does the work of one of FSharp.Core's is no copy of the functions that it holds.
        let does_cores_work = |call: &NewCall| {
            let is_of_core = |place: Place| self.sources[place.source.0].calls[place.call].callee.is_in_fsharp_core();
            call.new_method.is_some() && matches!(call.from, From::Replaces(place) if is_of_core(place))
        };
        for call in self.calls.iter_mut().filter(|call| is_sought(&call.from) && !does_cores_work(call)) {
            let gather = || call.callees.iter().filter_map(|callee| by_callee.get(callee)).flatten().copied().collect();
            let places = shared.entry(call.callees.clone()).or_insert_with(gather);
            if !places.is_empty() {
                call.from = From::OneOf(places.clone());
            }
        }
    }
}

fn new_call(builds: &Builds, site: Site) -> NewCall {
    let Builds { before, after, .. } = builds;
    let callee = after.resolve_uninstantiated(ModuleId::MAIN, site.token).ok().and_then(|callee| callee.definition);
    let (mut callees, new_method) = match callee.filter(|id| id.is_in_main()).map(|id| (id, builds.old_method(id))) {
        None => (vec![Callee::of_token(after, ModuleId::MAIN, site.token)], None),
        Some((_, Some(old))) => (vec![Callee::of_definition(before, old)], None),
        Some((new, None)) => {
            (builds.lineage.sources(new).into_iter().map(|it| Callee::of_definition(before, it)).collect(), Some(new))
        }
    };
    callees.dedup();
    NewCall { site, callees, new_method, from: From::Nowhere }
}

impl<'a> Provenance<'a> {
    pub fn new(builds: &'a Builds) -> Self {
        fn bytes(program: &Program, id: MethodId) -> Option<&[u8]> {
            Some(program.raw_body(id).ok()??.bytes)
        }
        let originals = Originals::new(&builds.before);
        let traces = builds.for_each_method(|id| {
            // ilweave keeps tokens, so a body that it did not touch has the same bytes.
            let old = builds.old_method(id).and_then(|old| bytes(&builds.before, old));
            let trace = (old != bytes(&builds.after, id)).then(|| Trace::read(builds, &originals, id));
            Vec::from_iter(trace.flatten().map(|trace| (id, trace)))
        });
        Self { builds, traces: traces.into_iter().collect(), originals }
    }

    /// What `find` gives for each changed method, in order.
    pub fn for_each_trace<T: Send>(&self, find: impl Fn(&Trace) -> Vec<T> + Sync) -> Vec<T> {
        use rayon::prelude::*;
        self.traces.par_iter().flat_map_iter(|(_, trace)| find(trace)).collect()
    }
}
