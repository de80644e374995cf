//! Keeps tail calls that were jumps off the runtime's helper, now that captures are arguments.
//!
//! This decides cost alone: every prefix stays, so the stack is bounded whatever is chosen here.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::cost::{components, deepens};
use super::plan::{Edge, Edit, Plan, Role};
use super::variables::by_table;
use crate::analysis::components::Digraph;
use crate::analysis::conventions::CallShape;
use crate::analysis::flow::is_before_return;
use crate::analysis::functions::function_call;
use crate::il::Op;
use crate::metadata::flags::MethodFlags;
use crate::model::{Availability, MethodId, MethodRef, Program, Type};
use crate::{Pass, Reason, TailPolicy};

const MAX_PADDING: usize = 8;
/// A longer tail chain is taken to reach unknown code.
const MAX_CHAIN: usize = 32;
/// The instructions of a cycle that `fuse-tail-loops` can be expected to take.
const MAX_FUSED: usize = 1000;

/// A prefixed call that the rewrite may push onto the helper.
struct TailCall {
    from: usize,
    at: usize,
    edge: Option<Edge>,
    callee_before: CallShape,
    /// The conventions on which it was a jump.
    jumps_on: Vec<usize>,
}

impl Plan<'_> {
    pub fn keep_off_helper(&mut self, edges: &[Edge]) {
        let mut calls = self.tail_calls(edges);
        if !calls.iter().any(|call| self.is_slower(call)) {
            return;
        }
        let harmless = self.take_harmless(&mut calls, edges);
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for call in &calls {
                while !self.routines[call.from].is_kept()
                    && self.routines[call.from].padding < MAX_PADDING
                    && self.is_slower(call)
                {
                    self.routines[call.from].padding += 1;
                    is_settled = false;
                }
            }
        }
        let blamed = |call: &TailCall| {
            (self.routines[call.edge.map_or(call.from, |edge| edge.to)].function, Reason::WouldUseHelper)
        };
        let objections: Vec<_> = calls.iter().filter(|call| self.is_slower(call)).map(blamed).collect();
        self.objections.extend(objections);
        self.widened = harmless.iter().filter(|call| self.is_slower(call)).filter_map(|call| call.edge).collect();
    }

    fn positions(&self, routine: usize) -> impl Iterator<Item = (usize, Op)> + '_ {
        (0..).map_while(move |at| Some((at, self.op(routine, at)?)))
    }

    fn tail_calls(&self, edges: &[Edge]) -> Vec<TailCall> {
        let mut calls = Vec::new();
        for (from, routine) in self.routines.iter().enumerate() {
            if routine.is_kept() && routine.calls().next().is_none() {
                continue;
            }
            let before = LazyCell::new(|| self.shape_before(from));
            for at in self.positions(from).filter(|&(_, op)| op == Op::Tail).map(|(prefix, _)| prefix + 1) {
                let edge =
                    edges.binary_search_by_key(&(from, at), |edge| (edge.from, edge.at)).ok().map(|index| edges[index]);
                if matches!(routine.edits.get(&at), Some(Edit::Loop)) || (routine.is_kept() && edge.is_none()) {
                    continue;
                }
                let callee_before =
                    self.callee(from, at).and_then(|callee| CallShape::of(self.shared.program, &callee));
                let (Some(before), Some(callee_before)) = (&*before, callee_before) else { continue };
                let conventions = self.shared.conventions;
                let jumps_on = (0..conventions.len())
                    .filter(|&index| !conventions[index].uses_helper(before, &callee_before))
                    .collect();
                calls.push(TailCall { from, at, edge, callee_before, jumps_on });
            }
        }
        calls
    }

    fn shape_before(&self, routine: usize) -> Option<CallShape> {
        let program = self.shared.program;
        match &self.routines[routine].role {
            Role::Copy(copy, _) => CallShape::of(program, &copy.method),
            _ => CallShape::of(program, &program.self_reference(self.family.bodies[routine].view.method).ok()?),
        }
    }

    fn shape(&self, routine: usize, bound: &[Type]) -> Option<CallShape> {
        if self.routines[routine].is_kept() {
            return self.shape_before(routine);
        }
        let (table, (parameters, result)) = (self.binding(routine, bound), self.signature(routine).ok()?);
        let parameters: Vec<Type> = parameters.iter().map(|parameter| parameter.substitute(by_table(&table))).collect();
        let (of_class, of_method) = self.type_arguments(routine, bound);
        let is_shared = of_class.iter().chain(&*of_method).any(|argument| argument.is_reference() != Some(false));
        CallShape::new(self.shared.program, &parameters, &result.substitute(by_table(&table)), is_shared)
    }

    fn is_slower(&self, call: &TailCall) -> bool {
        let callee = match self.routines[call.from].edits.get(&call.at) {
            Some(Edit::Call { target, bound }) => self.shape(*target, bound),
            _ => Some(call.callee_before.clone()),
        };
        let shapes = self.shape(call.from, &[]).zip(callee);
        call.jumps_on
            .iter()
            .any(|&index| shapes.as_ref().is_none_or(|(from, to)| self.shared.conventions[index].uses_helper(from, to)))
    }

    /// Takes out the calls that later passes will remove or strip, and those made once on the way into a loop.
    fn take_harmless(&self, calls: &mut Vec<TailCall>, edges: &[Edge]) -> Vec<TailCall> {
        let count = self.routines.len();
        let (recursions, tail_cycles) =
            (components(count, edges), components(count, edges.iter().filter(|edge| edge.is_tail)));
        let leaves_family = |from: usize, at: usize| match self.routines[from].edits.get(&at) {
            Some(Edit::Call { .. } | Edit::Loop) => false,
            _ => self
                .callee(from, at)
                .zip(self.op(from, at))
                .is_none_or(|(callee, op)| may_come_back(self.shared.program, self.family.root(), op, &callee)),
        };
        let is_open = |&routine: &usize| {
            !self.routines[routine].is_kept()
                && self
                    .positions(routine)
                    .any(|(at, op)| op.is_call() && self.is_tail_edge(routine, at) && leaves_family(routine, at))
        };
        let reaches_open = reaching(count, edges.iter().filter(|edge| edge.is_tail), (0..count).filter(is_open));
        let reenters = reaching(count, edges, (0..count).filter(|&routine| self.reenters_root(routine)));
        let recurs = |routine: usize| recursions.on_cycle(routine as u32) || reenters[routine];

        let (deepens, mut fused_sizes) = (deepens(count, edges), vec![0usize; count]);
        (0..count).for_each(|routine| {
            fused_sizes[tail_cycles.root(routine as u32) as usize] += self.positions(routine).count()
        });
        let generic_count = |routine: usize| {
            let (of_class, of_method) = self.type_arguments(routine, &[]);
            of_class.len() + of_method.len()
        };
        let will_fuse = |from: usize, to: usize| {
            self.shared.is_on(Pass::FuseTailLoops)
                && self.shared.options.tail_policy != TailPolicy::Strict
                && fused_sizes[tail_cycles.root(to as u32) as usize] <= MAX_FUSED
                && !(deepens[to] || reenters[to])
                && generic_count(from) == generic_count(to)
        };
        let is_lifted_loop = |routine: usize| {
            let loops = || {
                self.routines[routine].edits.values().any(|edit| matches!(edit, Edit::Loop))
                    || self.has_backward_branch(routine)
            };
            matches!(self.routines[routine].role, Role::Lifted) && (recursions.on_cycle(routine as u32) || loops())
        };
        let is_harmless = |call: &mut TailCall| match call.edge {
            None => !recurs(call.from) && !leaves_family(call.from, call.at),
            Some(edge) if reaches_open[edge.to] => false,
            Some(Edge { from, to, .. }) if tail_cycles.together(from as u32, to as u32) => will_fuse(from, to),
            Some(Edge { from, to, .. }) => {
                !(recursions.together(from as u32, to as u32) || reenters[to]) || is_lifted_loop(to)
            }
        };
        calls.extract_if(.., is_harmless).collect()
    }

    fn has_backward_branch(&self, body: usize) -> bool {
        let instructions = self.family.bodies[body].view.listing.instructions.iter();
        instructions
            .enumerate()
            .any(|(at, instruction)| instruction.targets().iter().any(|&target| target as usize <= at))
    }

    /// Whether a lifted function calls the root, or a method on a recursion with it.
    fn reenters_root(&self, routine: usize) -> bool {
        let (program, graph, root) = (self.shared.program, self.shared.graph, self.family.root());
        let Some(body) = self.family.bodies.get(routine).filter(|_| !self.routines[routine].is_kept()) else {
            return false;
        };
        let mut callees = self.positions(routine).filter_map(|(at, _)| body.view.callee(program, at)?.definition);
        callees.any(|callee| callee == root || (callee.is_in_main() && graph.share_recursion(callee, root)))
    }
}

/// For each routine: whether the edges lead from it to one of the goals.
fn reaching<'a>(
    count: usize,
    edges: impl IntoIterator<Item = &'a Edge>,
    goals: impl Iterator<Item = usize>,
) -> Vec<bool> {
    let backwards: Vec<(u32, u32)> = edges.into_iter().map(|edge| (edge.to as u32, edge.from as u32)).collect();
    Digraph::new(count, &backwards)
        .search(goals.map(|goal| goal as u32), |_, _| true)
        .iter()
        .map(Option::is_some)
        .collect()
}

/// Whether the tail chain that starts with this call may reach unknown code or `root`.
fn may_come_back(program: &Program, root: MethodId, op: Op, callee: &MethodRef) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![(op, callee)]);
    while let Some((op, callee)) = pending.pop() {
        let is_in_base_library = callee.owner.name().is_none_or(|name| program.is_in_base_library(name));
        let is_dispatched = op == Op::Callvirt
            && callee
                .definition
                .map_or(callee.owner.name().is_some(), |id| program.method_flags(id).contains(MethodFlags::VIRTUAL));
        if is_dispatched || function_call(program, callee).is_some() {
            return true;
        }
        if is_in_base_library {
            continue;
        }
        let is_readable = |&id: &MethodId| id != root && program.availability(id.module) == Availability::Reliable;
        let Some(id) = callee.definition.filter(is_readable).filter(|_| seen.len() < MAX_CHAIN) else { return true };
        if !seen.insert(id) {
            continue;
        }
        let Ok(Some(listing)) = program.listing(id) else { return true };
        for (at, instruction) in listing.instructions.iter().enumerate() {
            if let Some(&token) =
                instruction.reference().filter(|_| instruction.op.is_call() && is_before_return(&listing, at))
            {
                let Ok(next) = program.resolve_uninstantiated(id.module, token) else { return true };
                pending.push((instruction.op, next));
            }
        }
    }
    false
}
