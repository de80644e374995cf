//! Keeps tail calls that were jumps off the runtime's helper, now that captures are arguments.
//!
//! This decides cost alone: every prefix stays, so the stack is bounded whatever is chosen here.

use std::cell::LazyCell;

use super::plan::{Edge, Edit, Plan, Role};
use super::variables::by_table;
use crate::analysis::conventions::CallShape;
use crate::il::Op;
use crate::model::Type;

const MAX_PADDING: usize = 8;

/// A prefixed call that the rewrite may push onto the helper.
struct TailCall {
    from: usize,
    at: usize,
    callee_before: CallShape,
    /// The conventions on which it was a jump.
    jumps_on: Vec<usize>,
}

impl Plan<'_> {
    pub fn pad(&mut self) {
        let calls = self.tail_calls(&self.edges());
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
                calls.push(TailCall { from, at, callee_before, jumps_on });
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
}
