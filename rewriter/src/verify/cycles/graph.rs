//! The graph of one build's tail calls. One node stands for unknown code, which can tail-call every way in.

use std::collections::VecDeque;
use std::sync::OnceLock;

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::targets::{Target, Targets};
use crate::il::Op;
use crate::model::{MethodId, ModuleId, Program};
use crate::verify::calls::{Position, sites};

/// How many methods of a cycle are named on the way out, and on the way back.
const MAX_SHOWN: usize = 16;

/// Whether calls into assemblies that were not found count as leading to unknown code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Sure,
    Possible,
}

/// `None` is the unknown node.
type Node = Option<MethodId>;

pub(super) struct Graph {
    /// The tail calls of each method that has any, by position.
    calls: FxHashMap<MethodId, Vec<(usize, Target)>>,
    nodes: FxHashMap<Node, NodeIndex>,
    sure: DiGraph<Node, ()>,
    /// For each certainty and node, the first node of its strongly connected component.
    roots: [Vec<NodeIndex>; 2],
    /// For each node, the next one towards its root, and the one before it on the way from there.
    routes: OnceLock<[Vec<NodeIndex>; 2]>,
}

struct Scanned {
    calls: Vec<(usize, Target)>,
    addresses: Vec<MethodId>,
}

impl Graph {
    /// `existed` tells the methods that other assemblies can know of. The calls in `counted` count as tail calls too.
    pub fn new(targets: &Targets<'_>, existed: impl Fn(MethodId) -> bool, counted: &[(MethodId, usize)]) -> Self {
        let program = targets.program;
        let counted: FxHashSet<(MethodId, usize)> = counted.iter().copied().collect();
        let (mut calls, mut ways_in) = (Vec::new(), Vec::new());
        let (mut batch, mut seen): (Vec<_>, _) = (program.all_methods(ModuleId::MAIN).collect(), FxHashSet::default());
        while !batch.is_empty() {
            let scanned: Vec<Scanned> = batch.par_iter().map(|&id| scan(targets, id, &counted)).collect();
            for (id, scanned) in std::mem::take(&mut batch).into_iter().zip(scanned) {
                let callees = scanned.calls.iter().flat_map(|(_, target)| target.methods());
                batch.extend(callees.filter(|callee| !callee.is_in_main() && seen.insert(**callee)));
                ways_in.extend(scanned.addresses);
                if !scanned.calls.is_empty() {
                    ways_in.extend((id.is_in_main() && targets.hierarchy.is_way_in(id, || existed(id))).then_some(id));
                    calls.push((id, scanned.calls));
                }
            }
        }

        let mut sure = DiGraph::new();
        let all = [None].into_iter().chain(calls.iter().map(|&(id, _)| Some(id)));
        let nodes: FxHashMap<Node, NodeIndex> = all.map(|node| (node, sure.add_node(node))).collect();
        let edges = |certainty| {
            let of_calls = calls.iter().flat_map(|(id, calls)| calls.iter().map(move |(_, target)| (*id, target)));
            let of_calls =
                of_calls.flat_map(move |(id, target)| heads(target, certainty).map(move |to| (Some(id), to)));
            let edges = of_calls.chain(ways_in.iter().map(|&id| (None, Some(id))));
            edges.filter_map(|(from, to)| Some((nodes[&from], *nodes.get(&to)?)))
        };
        let mut possible = sure.clone();
        sure.extend_with_edges(edges(Certainty::Sure));
        possible.extend_with_edges(edges(Certainty::Possible));
        let roots = rayon::join(|| roots_of(&sure), || roots_of(&possible)).into();
        Self { calls: calls.into_iter().collect(), nodes, sure, roots, routes: OnceLock::new() }
    }

    /// A callee of the call at `at` from which tail calls lead back to `caller`.
    fn way_round(&self, caller: MethodId, at: usize, certainty: Certainty) -> Option<NodeIndex> {
        let (calls, roots) = (self.calls.get(&caller)?, &self.roots[certainty as usize]);
        let (_, target) = &calls[calls.binary_search_by_key(&at, |&(at, _)| at).ok()?];
        let root = roots[self.nodes[&Some(caller)].index()];
        heads(target, certainty).filter_map(|head| self.nodes.get(&head).copied()).find(|it| roots[it.index()] == root)
    }

    pub fn is_on_cycle(&self, caller: MethodId, at: usize, certainty: Certainty) -> bool {
        self.way_round(caller, at, certainty).is_some()
    }

    pub fn has_cycle_through(&self, id: MethodId) -> bool {
        self.calls.get(&id).into_iter().flatten().any(|&(at, _)| self.is_on_cycle(id, at, Certainty::Possible))
    }

    /// `A -> B -> A`, for a call that is surely on a cycle.
    pub fn show_cycle(&self, program: &Program, caller: MethodId, at: usize) -> String {
        let [to_root, from_root] =
            self.routes.get_or_init(|| [Direction::Incoming, Direction::Outgoing].map(|it| self.search(it)));
        let follow = |route: &[NodeIndex], start| -> Vec<NodeIndex> {
            let next = |node: &NodeIndex| Some(route[node.index()]).filter(|next| next != node);
            std::iter::successors(start, next).take(MAX_SHOWN).collect()
        };
        let out = follow(to_root, self.way_round(caller, at, Certainty::Sure));
        let back = follow(from_root, Some(self.nodes[&Some(caller)]));
        let meeting = out.iter().enumerate().find_map(|(at, node)| Some((at, back.iter().position(|it| it == node)?)));
        let (kept, joined) = meeting.map_or((out.len(), back.len()), |(at, other)| (at + 1, other));
        let name = |node: &NodeIndex| self.sure[*node].map_or("(unknown code)".to_owned(), |id| program.il_name(id));
        let mut names = vec![program.il_name(caller)];
        names.extend(out[..kept].iter().map(name));
        names.extend(meeting.is_none().then(|| "...".to_owned()));
        names.extend(back[..joined].iter().rev().map(name));
        names.join(" -> ")
    }

    /// For each node, the one from which a breadth-first search from its root reaches it.
    fn search(&self, direction: Direction) -> Vec<NodeIndex> {
        let roots = &self.roots[Certainty::Sure as usize];
        let mut reached_from = vec![None; roots.len()];
        let mut pending: VecDeque<_> = self.sure.node_indices().filter(|&node| roots[node.index()] == node).collect();
        pending.iter().for_each(|&root| reached_from[root.index()] = Some(root));
        while let Some(node) = pending.pop_front() {
            for next in self.sure.neighbors_directed(node, direction) {
                if roots[next.index()] == roots[node.index()] && reached_from[next.index()].is_none() {
                    reached_from[next.index()] = Some(node);
                    pending.push_back(next);
                }
            }
        }
        reached_from.into_iter().flatten().collect()
    }
}

fn heads(target: &Target, certainty: Certainty) -> impl Iterator<Item = Node> + '_ {
    let is_unknown = *target == Target::Unknown || *target == Target::Unseen && certainty == Certainty::Possible;
    target.methods().iter().copied().map(Some).chain(is_unknown.then_some(None))
}

fn roots_of(graph: &DiGraph<Node, ()>) -> Vec<NodeIndex> {
    let mut roots = vec![NodeIndex::end(); graph.node_count()];
    for component in kosaraju_scc(graph) {
        let root = component.iter().copied().min().unwrap_or_default();
        component.iter().for_each(|node| roots[node.index()] = root);
    }
    roots
}

/// A body that cannot be read makes no calls here; the `il` check reports it.
fn scan(targets: &Targets<'_>, id: MethodId, counted: &FxHashSet<(MethodId, usize)>) -> Scanned {
    let program = targets.program;
    let Ok(Some(listing)) = program.listing(id) else { return Scanned { calls: Vec::new(), addresses: Vec::new() } };
    let taken = listing.instructions.iter().filter(|it| matches!(it.op, Op::Ldftn | Op::Ldvirtftn));
    let taken = taken.filter_map(|it| program.resolve_uninstantiated(id.module, *it.reference()?).ok()?.definition);
    let tail_calls: Vec<_> =
        sites(&listing).filter(|site| site.position != Position::Waiting || counted.contains(&(id, site.at))).collect();
    Scanned { calls: targets.of_sites(id, &listing, &tail_calls), addresses: taken.collect() }
}
