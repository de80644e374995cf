//! Keeps tail calls that were jumps off the runtime's helper, now that captures are arguments.
//!
//! This decides cost alone: every prefix stays, so the stack is bounded whatever is chosen here.

use super::family::RoutineId;
use super::plan::{Plan, Step};
use super::variables::by_table;
use crate::analysis::conventions::{CallShape, Convention};
use crate::ir::Inst;
use crate::model::Type;

const MAX_PADDING: usize = 8;

/// A prefixed call that the rewrite may push onto the helper.
struct TailCall {
    from: RoutineId,
    call: Inst,
    callee_before: CallShape,
    /// The conventions on which it was a jump.
    jumps_on: Vec<Convention>,
}

impl Plan<'_> {
    pub fn pad(&mut self) {
        let calls = self.tail_calls();
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for call in &calls {
                while self.routines[call.from].padding < MAX_PADDING && self.is_slower(call) {
                    self.routines[call.from].padding += 1;
                    is_settled = false;
                }
            }
        }
    }

    /// Those of the routines that can be padded.
    fn tail_calls(&self) -> Vec<TailCall> {
        let mut calls = Vec::new();
        for (from, routine) in self.routines.iter().filter(|(_, routine)| !routine.is_kept()) {
            let (function, Some(before)) = (self.function(from), self.shape_before(from)) else { continue };
            for call in function.all_insts().filter(|it| function[*it].is_tail_call() && !routine.loops.contains(it)) {
                let callee = self.callee(from, call).and_then(|callee| CallShape::of(self.shared.program, &callee));
                let Some(callee_before) = callee else { continue };
                let conventions = self.shared.conventions.iter().copied();
                let jumps_on = conventions.filter(|it| !it.uses_helper(&before, &callee_before)).collect();
                calls.push(TailCall { from, call, callee_before, jumps_on });
            }
        }
        calls
    }

    fn shape_before(&self, routine: RoutineId) -> Option<CallShape> {
        let program = self.shared.program;
        match self.routines[routine].copy() {
            Some(copy) => CallShape::of(program, &copy.method),
            None => CallShape::of(program, &program.self_reference(self.family.bodies[routine].method).ok()?),
        }
    }

    fn shape(&self, routine: RoutineId, bound: &[Type]) -> Option<CallShape> {
        let (table, (parameters, result)) = (self.binding(routine, bound), self.signature(routine).ok()?);
        let parameters: Vec<Type> = parameters.iter().map(|parameter| parameter.substitute(by_table(&table))).collect();
        let (of_class, of_method) = self.type_arguments(routine, bound);
        let is_shared = of_class.iter().chain(&*of_method).any(|argument| argument.is_reference() != Some(false));
        CallShape::new(self.shared.program, &parameters, &result.substitute(by_table(&table)), is_shared)
    }

    fn is_slower(&self, call: &TailCall) -> bool {
        let callee = match self.routines[call.from].steps.get(&call.call) {
            Some(Step::Call { target, bound, .. }) => self.shape(*target, bound),
            _ => Some(call.callee_before.clone()),
        };
        let shapes = self.shape(call.from, &[]).zip(callee);
        call.jumps_on.iter().any(|convention| shapes.as_ref().is_none_or(|(from, to)| convention.uses_helper(from, to)))
    }
}
