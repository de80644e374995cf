//! One call graph over the main module and the bodies that it reaches in its references.
//!
//! One node stands for the unknown. Unresolved calls lead to it, and it leads by tail edges to every method that
//! unseen code could call. A reference enters the main module only through such a method, so its other methods
//! cannot close a cycle and are not read.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::calls::{Call, Calls, Synonyms, Target, named_target};
use super::components::{Components, Digraph};
use super::dispatch::Hierarchy;
use super::receivers::Receivers;
use super::traits::{Trait, is_harmless};
use crate::error::Result;
use crate::il::Op;
use crate::metadata::Table;
use crate::model::{MethodId, MethodRef, ModuleId, Program};

const UNKNOWN: u32 = 0;
/// How many methods of a cycle are listed on each side of the unknown node.
const MAX_SHOWN: usize = 12;

/// Node `n` is row `n` of the main module; the methods of other modules follow.
pub(crate) struct CallGraph {
    hierarchy: Hierarchy,
    own: Vec<Calls>,
    foreign: Vec<(MethodId, Calls)>,
    foreign_index: FxHashMap<MethodId, u32>,
    derived: Derived,
}

/// Worked out on first use.
#[derive(Default)]
struct Derived {
    tail: OnceLock<Cycles>,
    resolved: OnceLock<Cycles>,
    /// For each of [`Trait::ALL`], by node.
    traits: OnceLock<[Vec<bool>; Trait::ALL.len()]>,
}

struct Cycles {
    graph: Digraph,
    components: Components,
    /// For each node on a cycle: the next node towards its component's root, and the one before it from there.
    routes: OnceLock<[Vec<Option<u32>>; 2]>,
}

impl Cycles {
    fn new(graph: Digraph) -> Self {
        Self { components: graph.components(), graph, routes: OnceLock::new() }
    }

    /// A way from `start` to `end`, both included, within their component.
    fn path(&self, start: u32, end: u32) -> Vec<u32> {
        let [towards_root, from_root] = self.routes.get_or_init(|| {
            let roots = || (0..self.graph.len() as u32).filter(|&node| self.components.root(node) == node);
            let inside = |from, to| self.components.together(from, to);
            [self.graph.reversed().search(roots(), inside), self.graph.search(roots(), inside)]
        });
        let to_root = |route: &[Option<u32>], node: u32| -> Vec<u32> {
            std::iter::successors(Some(node), |&node| route[node as usize].filter(|&next| next != node))
                .take(MAX_SHOWN)
                .collect()
        };
        let (mut out, back) = (to_root(towards_root, start), to_root(from_root, end));
        let meeting =
            out.iter().enumerate().find_map(|(at, node)| Some((at, back.iter().position(|other| other == node)?)));
        let (kept, joined) = meeting.map_or((out.len(), back.len()), |(at, other)| (at + 1, other));
        out.truncate(kept);
        out.extend(back[..joined].iter().rev());
        out
    }
}

impl CallGraph {
    pub fn new(program: &Program) -> Result<Self> {
        let (foreign, foreign_index, derived) = Default::default();
        let mut graph =
            Self { hierarchy: Hierarchy::new(program), own: vec![Calls::default()], foreign, foreign_index, derived };
        graph.read(program, &[], &Synonyms::new(program))?;
        Ok(graph)
    }

    /// Reads the methods in `changed` again, and those added since the last time.
    pub fn update(&mut self, program: &Program, changed: &[MethodId]) -> Result<()> {
        self.read(program, changed, &Synonyms::default())
    }

    fn read(&mut self, program: &Program, changed: &[MethodId], synonyms: &Synonyms) -> Result<()> {
        let known_before = self.own.len();
        let added = (self.own.len() as u32..program.main().metadata.rows(Table::MethodDef).end).map(MethodId::in_main);
        let mut batch: Vec<MethodId> =
            changed.iter().copied().filter(|id| (id.row as usize) < self.own.len()).chain(added).collect();
        self.own.resize_with(program.main().metadata.rows(Table::MethodDef).end as usize, Calls::default);
        let mut receivers = None;
        while !batch.is_empty() {
            let scanned: Vec<Result<Calls>> =
                batch.par_iter().map(|&id| Calls::of(program, &self.hierarchy, synonyms, id)).collect();
            let mut scanned = scanned.into_iter().collect::<Result<Vec<_>>>()?;
            let receivers = &*receivers.get_or_insert_with(|| {
                let known = (0..).map(MethodId::in_main).zip(&self.own).chain(batch.iter().copied().zip(&scanned));
                Receivers::new(program, &self.hierarchy, known)
            });
            // Taking a prefix away must not lose what was known, or the cycles would have to be worked out again.
            let had_prefix = |id: MethodId| id.is_in_main() && self.own[id.row as usize].has_prefix();
            let with_prefix =
                scanned.par_iter_mut().zip(&batch).filter(|(facts, id)| facts.has_prefix() || had_prefix(**id));
            with_prefix.for_each(|(facts, &id)| receivers.narrow(id, &mut facts.calls));
            let mut discovered = Vec::new();
            for (id, calls) in batch.into_iter().zip(scanned) {
                for &callee in
                    calls.calls.iter().flat_map(|call| call.target.methods()).filter(|callee| !callee.is_in_main())
                {
                    self.foreign_index.entry(callee).or_insert_with(|| {
                        discovered.push(callee);
                        self.foreign.push((callee, Calls::default()));
                        self.foreign.len() as u32 - 1
                    });
                }
                match self.foreign_index.get(&id).filter(|_| !id.is_in_main()) {
                    Some(&index) => self.foreign[index as usize].1 = calls,
                    None => {
                        if id.row as usize >= known_before || !self.own[id.row as usize].has_same_edges(&calls) {
                            self.derived = Derived::default();
                        }
                        self.own[id.row as usize] = calls;
                    }
                }
            }
            batch = discovered;
        }
        Ok(())
    }

    /// `id` is a method of the main module, or the target of a call in the graph.
    fn node(&self, id: MethodId) -> u32 {
        if id.is_in_main() { id.row } else { self.own.len() as u32 + self.foreign_index[&id] }
    }

    /// `None` is the unknown node.
    fn method_at(&self, node: u32) -> Option<MethodId> {
        match (node as usize).checked_sub(self.own.len()) {
            Some(index) => Some(self.foreign[index].0),
            None => (node != UNKNOWN).then_some(MethodId::in_main(node)),
        }
    }

    fn module_at(&self, node: u32) -> ModuleId {
        self.method_at(node).map_or(ModuleId::MAIN, |id| id.module)
    }

    /// Whether the method has been read. One that was added since has not, nor has one that nothing here calls.
    pub fn knows(&self, id: MethodId) -> bool {
        if id.is_in_main() { (id.row as usize) < self.own.len() } else { self.foreign_index.contains_key(&id) }
    }

    /// Where a call can go, whether or not that method has been read.
    pub fn named_target(&self, program: &Program, op: Op, callee: &MethodRef) -> Target {
        named_target(program, &self.hierarchy, op, callee)
    }

    /// Where a call in new code can go. A method that has not been read counts as unknown.
    pub fn target_of(&self, program: &Program, op: Op, callee: &MethodRef) -> Target {
        let target = self.named_target(program, op, callee);
        if target.methods().iter().all(|&id| self.knows(id)) { target } else { Target::Unknown }
    }

    fn all(&self) -> impl Iterator<Item = (u32, &Calls)> {
        (0..).zip(self.own.iter().chain(self.foreign.iter().map(|(_, calls)| calls)))
    }

    pub fn facts(&self, id: MethodId) -> &Calls {
        if id.is_in_main() { &self.own[id.row as usize] } else { &self.foreign[self.foreign_index[&id] as usize].1 }
    }

    pub fn calls(&self, id: MethodId) -> &[Call] {
        &self.facts(id).calls
    }

    /// The methods of the main module that make a call which `test` accepts.
    pub fn callers(&self, test: impl Fn(&Call) -> bool) -> Vec<MethodId> {
        let rows = (0..).zip(&self.own).filter(|(_, facts)| facts.calls.iter().any(&test));
        rows.map(|(row, _)| MethodId::in_main(row)).collect()
    }

    /// The methods that the main module reaches by a call which `test` accepts, in the graph's order.
    pub fn callees(&self, test: impl Fn(&Call) -> bool) -> Vec<MethodId> {
        let mut is_called = vec![false; self.own.len() + self.foreign.len()];
        let calls = self.own.iter().flat_map(|facts| &facts.calls).filter(|call| test(call));
        calls.flat_map(|call| call.target.methods()).for_each(|&id| is_called[self.node(id) as usize] = true);
        (0..).zip(is_called).filter(|&(_, is_called)| is_called).filter_map(|(node, _)| self.method_at(node)).collect()
    }

    /// The other modules whose bodies were read.
    pub fn modules_read(&self) -> BTreeSet<ModuleId> {
        self.foreign.iter().map(|(id, _)| id.module).collect()
    }

    fn heads<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = u32> + 'a {
        call.target.methods().iter().map(|&id| self.node(id)).chain(call.target.is_unknown().then_some(UNKNOWN))
    }

    fn edges(&self, keep: impl Fn(&Call) -> bool) -> Vec<(u32, u32)> {
        let mut edges = Vec::new();
        for (node, facts) in self.all() {
            facts
                .calls
                .iter()
                .filter(|call| keep(call))
                .for_each(|call| edges.extend(self.heads(call).map(|head| (node, head))));
        }
        edges
    }

    fn digraph(&self, edges: &[(u32, u32)]) -> Digraph {
        Digraph::new(self.own.len() + self.foreign.len(), edges)
    }

    fn tail(&self, program: &Program) -> &Cycles {
        self.derived.tail.get_or_init(|| {
            let mut edges = self.edges(|call| call.is_tail_edge);
            let ends_in_call = |id: &MethodId| self.calls(*id).iter().any(|call| call.is_tail_edge);
            let own = (1..self.own.len() as u32).map(MethodId::in_main).filter(ends_in_call);
            let ways_in = own.filter(|&id| self.hierarchy.is_way_in(program, id));
            let addressed = self.all().flat_map(|(_, facts)| facts.addresses.iter().copied());
            let foreign = self.foreign.iter().map(|(id, _)| *id);
            edges.extend(ways_in.chain(addressed).chain(foreign).map(|id| (UNKNOWN, self.node(id))));
            Cycles::new(self.digraph(&edges))
        })
    }

    fn resolved(&self) -> &Cycles {
        self.derived.resolved.get_or_init(|| Cycles::new(self.digraph(&self.edges(|call| !call.target.is_unknown()))))
    }

    /// Works out the cycles on several threads, ahead of questions that would each wait for them.
    pub fn prepare(&self, program: &Program) {
        if self.derived.traits.get().is_none() {
            let own = |(node, facts)| Trait::RunsLong.is_own(program, self.module_at(node), facts);
            self.all().collect::<Vec<_>>().into_par_iter().for_each(|method| _ = own(method));
        }
        rayon::join(|| self.traits(program), || self.tail(program));
    }

    /// Whether the call is on a cycle of tail edges, the unknown node included.
    pub fn is_on_tail_cycle(&self, program: &Program, caller: MethodId, call: &Call) -> bool {
        call.is_tail_edge
            && self.heads(call).any(|head| self.tail(program).components.together(self.node(caller), head))
    }

    /// The cycle that the call is on, from its callee round to its caller. `None` is the unknown node.
    pub fn tail_cycle(&self, program: &Program, caller: MethodId, call: &Call) -> Vec<Option<MethodId>> {
        let (cycles, caller) = (self.tail(program), self.node(caller));
        let head = self.heads(call).find(|&head| cycles.components.together(caller, head));
        head.into_iter().flat_map(|head| cycles.path(head, caller)).map(|node| self.method_at(node)).collect()
    }

    /// The same for all methods on one cycle of tail edges. `None` is the unknown node.
    pub fn tail_component(&self, program: &Program, id: Option<MethodId>) -> u32 {
        self.tail(program).components.root(id.filter(|&id| self.knows(id)).map_or(UNKNOWN, |id| self.node(id)))
    }

    /// The same for all methods on one recursion through resolved calls.
    pub fn recursion_component(&self, id: MethodId) -> Option<u32> {
        (self.knows(id) && self.is_recursive(id)).then(|| self.resolved().components.root(self.node(id)))
    }

    /// Whether the method is on a recursion through resolved calls of any kind.
    pub fn is_recursive(&self, id: MethodId) -> bool {
        self.resolved().components.on_cycle(self.node(id))
    }

    /// One recursion that the method is on, from its callee round to itself.
    pub fn recursion(&self, id: MethodId) -> Vec<MethodId> {
        let (cycles, node) = (self.resolved(), self.node(id));
        let next = cycles.graph.successors(node).iter().find(|&&next| cycles.components.together(node, next));
        next.into_iter().flat_map(|&next| cycles.path(next, node)).filter_map(|node| self.method_at(node)).collect()
    }

    /// Whether the method, or anything that it calls, has the trait.
    pub fn has(&self, program: &Program, id: MethodId, wanted: Trait) -> bool {
        self.traits(program)[wanted as usize][self.node(id) as usize]
    }

    fn traits(&self, program: &Program) -> &[Vec<bool>; Trait::ALL.len()] {
        self.derived.traits.get_or_init(|| {
            let mut backwards = Vec::new();
            for (node, facts) in self.all() {
                // FSharp.Core's way to an exception formats its message, and so seems to run anything.
                let counts = |call: &&Call| !call.leads_to_throw || !is_harmless(program, self.module_at(node), call);
                let callees = facts.calls.iter().filter(counts).flat_map(|call| call.target.methods());
                backwards.extend(callees.map(|&callee| (self.node(callee), node)));
            }
            let callers = self.digraph(&backwards);
            Trait::ALL.map(|wanted| {
                let has_it = |&(node, facts): &(u32, &Calls)| {
                    wanted.is_own(program, self.module_at(node), facts)
                        || (wanted == Trait::RunsLong && self.resolved().components.on_cycle(node))
                };
                let seeds = self.all().filter(has_it).map(|(node, _)| node);
                callers.search(seeds, |_, _| true).iter().map(Option::is_some).collect()
            })
        })
    }
}
