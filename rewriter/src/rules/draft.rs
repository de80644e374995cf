//! An edit as it would stand in the program: its code beside the old, and the cycles that its calls would be on.
//!
//! An edit keeps the program's meaning, so each of its cycles through other code was one before. The old graph
//! therefore says which of the calls that leave the edit can come back into it.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::edit::{Body, Edit, Home};
use super::routine::{Routine, Site};
use crate::analysis::components::{Components, Digraph};
use crate::analysis::graph::CallGraph;
use crate::analysis::growth::Growth;
use crate::analysis::traits::Trait;
use crate::fsharp::functions::function_call;
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodId, MethodRef, Program, Type, TypeId};

/// A body's place in [`Edit::bodies`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BodyIndex(pub usize);

/// The code that a body came from.
pub(super) struct Past {
    pub own: Option<Arc<Routine<'static>>>,
    pub merged: Vec<Arc<Routine<'static>>>,
}

pub(super) struct Member<'a> {
    pub index: BodyIndex,
    pub body: &'a Body,
    pub now: Routine<'a>,
    pub past: &'a Past,
    /// For each site: the body that it calls, if that is one of the edit's.
    pub callees: Vec<Option<BodyIndex>>,
    /// For each site: the old calls that it may stand for.
    pub forebears: Vec<Vec<Forebear<'a>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Forebear<'a> {
    pub routine: &'a Routine<'static>,
    pub site: &'a Site,
    /// It is in the body's own source, and not in code that was merged into it.
    pub is_own: bool,
}

impl Member<'_> {
    /// The class that its code is in. A new method's own is new too, and has the rights of the class round it.
    pub fn host(&self, program: &Program, edit: &Edit) -> Option<TypeId> {
        self.body.home.id().map(|id| program.owner(id)).or(edit.class.as_ref().and_then(|class| class.enclosing))
    }

    pub fn has_unknown_callers(&self) -> bool {
        matches!(self.body.home, Home::Existing(_))
    }

    /// A loop that several methods became was optimised at once if any of them was.
    pub fn was_optimised_at_once(&self) -> bool {
        match &self.past.own {
            Some(own) => own.is_optimised_at_once(),
            None => self.past.merged.iter().any(|merged| merged.is_optimised_at_once()),
        }
    }
}

pub(super) struct Draft<'a> {
    pub program: &'a Program,
    pub graph: &'a CallGraph,
    pub growth: &'a Growth,
    pub edit: &'a Edit,
    pub members: Vec<Member<'a>>,
    tail_cycles: Cycles,
    recursions: Cycles,
    /// By body, for each of [`Trait::ALL`].
    traits: [Vec<bool>; Trait::ALL.len()],
}

/// The bodies, and after them a node for each component of the old graph that they touch.
struct Cycles {
    components: Components,
    outside: FxHashMap<u32, u32>,
}

impl<'a> Draft<'a> {
    pub fn new(
        program: &'a Program,
        graph: &'a CallGraph,
        growth: &'a Growth,
        edit: &'a Edit,
        pasts: &'a [Past],
    ) -> Option<Self> {
        let mut by_id = FxHashMap::default();
        let mut by_name = FxHashMap::default();
        for (index, body) in edit.bodies.iter().enumerate() {
            match &body.home {
                Home::New(name, _) => by_name.insert(name.as_str(), BodyIndex(index)),
                Home::Existing(id) | Home::Redeclared(id, _) => by_id.insert(*id, BodyIndex(index)),
            };
        }
        let callee_of = |site: &Site| match site.callee.as_ref()? {
            planned if planned.is_planned() => by_name.get(&*planned.name).copied(),
            other => by_id
                .get(&other.definition?)
                .copied()
                .filter(|&index| !site.target.is_unknown() || edit.bodies[index.0].home.declaration().is_some()),
        };
        let mut members = Vec::new();
        for (index, (body, past)) in edit.bodies.iter().zip(pasts).enumerate() {
            let (method, flags) = (reference_to(program, &body.home)?, inherited_flags(program, body));
            let mut now = Routine::new(program, graph, method, flags, Cow::Borrowed(&body.code));
            let callees: Vec<_> = now.sites.iter().map(callee_of).collect();
            let forebears = match_sites(program, edit, &now, &callees, past);
            for (site, forebears) in now.sites.iter_mut().zip(&forebears) {
                // The old graph may know the class of the receiver.
                if let [same] = forebears.as_slice()
                    && same.site.callee == site.callee
                    && site.origin.is_some()
                    && site.target.is_unknown()
                {
                    site.target = same.site.target.clone();
                }
            }
            members.push(Member { index: BodyIndex(index), body, now, past, callees, forebears });
        }
        let tail_cycles = Cycles::new(&members, leaves_no_frame, |id| Some(graph.tail_component(program, id)));
        let recursions = Cycles::new(&members, |_, _| true, |id| graph.recursion_component(id?));
        let traits = Trait::ALL.map(|wanted| spread(program, graph, &members, &recursions, wanted));
        Some(Self { program, graph, growth, edit, members, tail_cycles, recursions, traits })
    }

    /// Whether the call would be on a cycle of tail calls, were it one.
    pub fn is_on_tail_cycle(&self, member: &Member<'_>, site: usize) -> bool {
        self.tail_cycles.closes(member, site, |id| Some(self.graph.tail_component(self.program, id)))
    }

    /// Whether the call leads back to its method through known calls.
    pub fn recurs(&self, member: &Member<'_>, site: usize) -> bool {
        self.recursions.closes(member, site, |id| self.graph.recursion_component(id?))
    }

    /// Whether the callee, or anything that it calls, has the trait.
    pub fn leads_to(&self, member: &Member<'_>, site: usize, wanted: Trait) -> bool {
        match member.callees[site] {
            Some(callee) => self.traits[wanted as usize][callee.0],
            None => leaves_for(self.program, self.graph, &member.now.sites[site], wanted),
        }
    }

    pub fn has(&self, member: &Member<'_>, wanted: Trait) -> bool {
        self.traits[wanted as usize][member.index.0]
    }

    /// Whether the method may be entered again before this call returns.
    pub fn comes_back(&self, member: &Member<'_>, site: usize) -> bool {
        self.leads_to(member, site, Trait::RunsUnknownCode) || self.recurs(member, site)
    }

    /// Whether its frame may be on the stack once for each level of a recursion.
    pub fn waits_in_recursion(&self, member: &Member<'_>) -> bool {
        waiting(member).any(|site| self.comes_back(member, site))
    }

    pub fn waits_in_known_recursion(&self, member: &Member<'_>) -> bool {
        waiting(member).any(|site| self.recurs(member, site))
    }

    /// Whether a cycle is bounded only because the JIT makes a jump of one of its calls unasked.
    ///
    /// F# leaves `tail.` off a call with a byref argument. The optimising JIT still makes it a jump, unless the frame has
    /// a local whose address is taken.
    pub fn is_unasked_jump(&self, member: &Member<'_>, site: usize) -> bool {
        let was_last = member.forebears[site].iter().any(|old| old.is_own && old.site.is_last && !old.site.is_prefixed);
        was_last && self.is_on_tail_cycle(member, site) && (member.was_optimised_at_once() || self.recurs(member, site))
    }

    pub fn needs_jumps(&self, member: &Member<'_>) -> bool {
        waiting(member).any(|site| self.is_unasked_jump(member, site))
    }
}

/// The sites during which the frame stays.
fn waiting<'m>(member: &'m Member<'_>) -> impl Iterator<Item = usize> + 'm {
    let sites = member.now.sites.iter().enumerate();
    sites
        .filter(|(_, site)| !site.is_prefixed && !super::edit::is_guard(site.callee.as_deref()))
        .map(|(index, _)| index)
}

fn leaves_no_frame(member: &Member<'_>, site: usize) -> bool {
    member.now.sites[site].is_last || member.forebears[site].iter().any(|old| old.is_own && old.site.is_last)
}

fn reference_to(program: &Program, home: &Home) -> Option<MethodRef> {
    let Some(declaration) = home.declaration() else { return program.self_reference(home.id()?).ok() };
    let owner = home.id().map_or(Some(Type::OBJECT), |id| program.self_type(program.owner(id)).ok())?;
    let count = declaration.signature.generic_count.max(declaration.generic_parameters.len() as u32);
    let method = MethodRef::named(owner.clone(), "", declaration.signature.clone());
    Some(method.with_generics(owner, (0..count).map(Type::MethodParameter).collect()))
}

fn inherited_flags(program: &Program, body: &Body) -> ImplFlags {
    let wished = body.home.declaration().map_or(ImplFlags::empty(), |declaration| declaration.impl_flags);
    let of_compiling = ImplFlags::AGGRESSIVE_INLINING | ImplFlags::AGGRESSIVE_OPTIMIZATION | ImplFlags::NO_INLINING;
    let flags = match (body.home.id(), &body.own) {
        (Some(id), _) => program.impl_flags(id),
        (None, Some(own)) => program.impl_flags(own.id) & of_compiling,
        (None, None) => ImplFlags::empty(),
    };
    let flags = flags | wished;
    if flags.contains(ImplFlags::NO_INLINING) { flags.difference(ImplFlags::AGGRESSIVE_INLINING) } else { flags }
}

/// Code of another assembly has no origins, so its calls are matched by what they call.
fn match_sites<'a>(
    program: &Program,
    edit: &Edit,
    now: &Routine<'_>,
    callees: &[Option<BodyIndex>],
    past: &'a Past,
) -> Vec<Vec<Forebear<'a>>> {
    let routines = past.own.iter().map(|own| (own, true)).chain(past.merged.iter().map(|merged| (merged, false)));
    let mut by_origin = FxHashMap::<_, Vec<Forebear<'a>>>::default();
    for (routine, is_own) in routines {
        for site in &routine.sites {
            by_origin.entry(site.origin).or_default().push(Forebear { routine, site, is_own });
        }
    }
    let of_site = |(site, callee): (&Site, &Option<BodyIndex>)| {
        if let Some(found) = site.origin.and_then(|origin| by_origin.get(&Some(origin))) {
            return found.clone();
        }
        let stands_for = callee.and_then(|callee| edit.bodies[callee.0].own.as_ref()).map(|own| own.id);
        let is_alike = |old: &&Forebear<'a>| {
            let (Some(was), Some(is)) = (&old.site.callee, &site.callee) else { return old.site.op == site.op };
            (was.name == is.name && was.owner.name() == is.owner.name())
                || (stands_for.is_some() && was.definition == stands_for)
                || (function_call(program, was).is_some() && (callee.is_some() || &*is.name == "Invoke"))
        };
        let alike = by_origin.get(&None).into_iter().flatten().filter(is_alike);
        let same_position: Vec<_> = alike.clone().filter(|old| old.site.is_last == site.is_last).copied().collect();
        if same_position.is_empty() { alike.copied().collect() } else { same_position }
    };
    now.sites.iter().zip(callees).map(of_site).collect()
}

/// Where a call that leaves the edit can go. `None` is unknown code.
fn heads(site: &Site) -> impl Iterator<Item = Option<MethodId>> + '_ {
    let is_unknown = site.target.is_unknown() && !site.is_inert;
    site.target.methods().iter().copied().map(Some).chain(is_unknown.then_some(None))
}

impl Cycles {
    fn new(
        members: &[Member<'_>],
        counts: impl Fn(&Member<'_>, usize) -> bool,
        component: impl Fn(Option<MethodId>) -> Option<u32>,
    ) -> Self {
        let (mut outside, mut edges) = (FxHashMap::<u32, u32>::default(), Vec::new());
        let mut node_of = |component: u32| {
            let next = (members.len() + outside.len()) as u32;
            *outside.entry(component).or_insert(next)
        };
        for member in members {
            let from = member.index.0 as u32;
            if let Home::Existing(id) = member.body.home {
                edges.extend(component(Some(id)).map(|component| (node_of(component), from)));
            }
            for (index, site) in member.now.sites.iter().enumerate().filter(|&(index, _)| counts(member, index)) {
                match member.callees[index] {
                    Some(callee) => edges.push((from, callee.0 as u32)),
                    None => edges.extend(heads(site).filter_map(&component).map(|it| (from, node_of(it)))),
                }
            }
        }
        Self { components: Digraph::new(members.len() + outside.len(), &edges).components(), outside }
    }

    fn closes(&self, member: &Member<'_>, site: usize, component: impl Fn(Option<MethodId>) -> Option<u32>) -> bool {
        let is_together = |node: u32| self.components.together(member.index.0 as u32, node);
        match member.callees[site] {
            Some(callee) => is_together(callee.0 as u32),
            None => heads(&member.now.sites[site])
                .filter_map(|head| self.outside.get(&component(head)?))
                .any(|&node| is_together(node)),
        }
    }
}

fn leaves_for(program: &Program, graph: &CallGraph, site: &Site, wanted: Trait) -> bool {
    if site.is_cold || site.is_inert {
        return false;
    }
    match site.target.methods() {
        [] => wanted.is_of_unread(program, site.callee.as_deref(), site.is_inert),
        known => known.iter().any(|&callee| graph.has(program, callee, wanted)),
    }
}

/// For each body: whether it has the trait, itself or by what it calls.
fn spread(program: &Program, graph: &CallGraph, members: &[Member<'_>], cycles: &Cycles, wanted: Trait) -> Vec<bool> {
    let (mut backwards, mut seeds) = (Vec::new(), Vec::new());
    for member in members {
        let node = member.index.0 as u32;
        let mut has_it = wanted == Trait::RunsLong && (member.now.has_loop() || cycles.components.on_cycle(node));
        for (site, callee) in member.now.sites.iter().zip(&member.callees) {
            match callee {
                Some(callee) => backwards.push((callee.0 as u32, node)),
                None => has_it = has_it || leaves_for(program, graph, site, wanted),
            }
        }
        seeds.extend(has_it.then_some(node));
    }
    Digraph::new(members.len(), &backwards).search(seeds, |_, _| true).iter().map(Option::is_some).collect()
}
