//! The captures and type variables that each routine must be given, and the signature that results.

use std::collections::BTreeSet;

use super::family::RoutineId;
use super::leaves::LeafId;
use super::plan::{Edge, Plan, Role, Step};
use super::variables::{by_table, collect_variables};
use crate::Reason;
use crate::error::Result;
use crate::model::{Primitive, Type, Types};

/// More than any routine is allowed. Stopping here keeps the work in proportion to the code.
const MAX_TRACKED_LEAVES: usize = 32;

impl Plan<'_> {
    pub fn find_environments(&mut self, edges: &[Edge]) -> Result<()> {
        let mut callers = self.routines.parallel(Vec::new());
        edges.iter().for_each(|edge| callers[edge.to].push(edge.from));
        let mut pending: Vec<RoutineId> = self.routines.keys().collect();
        let mut is_pending = self.routines.parallel(true);
        while let Some(index) = pending.pop() {
            is_pending[index] = false;
            let (leaves, variables) = self.needs(index)?;
            let routine = &mut self.routines[index];
            if leaves.len() > routine.leaves.len() || variables.len() > routine.variables.len() {
                (routine.leaves, routine.variables) = (leaves, variables);
                pending
                    .extend(callers[index].iter().filter(|&&caller| !std::mem::replace(&mut is_pending[caller], true)));
            }
        }
        // A method that keeps its signature can be given nothing more.
        for edge in edges {
            let from = &self.routines[edge.from];
            if from.is_kept() && !(from.leaves.is_empty() && from.variables.is_empty()) {
                self.objections.push((self.routines[edge.to].closure, Reason::UnusualClosure));
            }
        }
        Ok(())
    }

    fn needs(&self, index: RoutineId) -> Result<(BTreeSet<LeafId>, BTreeSet<u32>)> {
        let routine = &self.routines[index];
        let (mut leaves, mut variables) = (routine.leaves.clone(), routine.variables.clone());
        for step in routine.steps.values() {
            match step {
                Step::Load(leaf) => _ = leaves.insert(*leaf),
                Step::Call { target, bound, .. } => {
                    leaves.extend(&self.routines[*target].leaves);
                    let (of_class, of_method) = self.type_arguments(*target, bound);
                    of_class.iter().chain(&*of_method).for_each(|argument| collect_variables(argument, &mut variables));
                }
                _ => {}
            }
        }
        leaves =
            leaves.into_iter().filter(|&leaf| self.leaves.all[leaf].body != index).take(MAX_TRACKED_LEAVES).collect();
        leaves.iter().for_each(|&leaf| collect_variables(&self.leaves.all[leaf].held, &mut variables));
        match &routine.role {
            Role::Kept => {}
            Role::Lifted => {
                self.own_signature(index)?.0.iter().for_each(|parameter| collect_variables(parameter, &mut variables))
            }
            Role::Copy(copy, _) => {
                let arguments = copy.method.owner.arguments().iter().chain(&*copy.method.arguments);
                arguments.for_each(|argument| collect_variables(argument, &mut variables));
            }
        }
        let mut count = 0;
        while count < variables.len() {
            count = variables.len();
            let declared: Vec<_> = variables.iter().filter_map(|&number| self.family.variables.get(number)).collect();
            declared
                .iter()
                .flat_map(|parameter| &parameter.constraints)
                .for_each(|constraint| collect_variables(constraint, &mut variables));
        }
        self.family
            .bodies
            .get(index)
            .into_iter()
            .flat_map(|body| body.scope.variables())
            .for_each(|own| _ = variables.remove(&own));
        Ok((leaves, variables))
    }

    /// The substitution that a call with these type arguments makes in its target's types.
    pub fn binding(&self, target: RoutineId, bound: &[Type]) -> Vec<Type> {
        let variables = &self.family.closures[self.routines[target].closure].bound;
        self.family.variables.replacing(variables.iter().copied().zip(bound.iter().cloned()))
    }

    /// What a call gives for the generic parameters of its target's class, and for the target's own.
    pub fn type_arguments(&self, target: RoutineId, bound: &[Type]) -> (Types, Types) {
        let of_class = self.family.bodies.get(target).map(|body| body.scope.of_type.clone()).unwrap_or_default();
        let of_method: Types =
            self.routines[target].variables.iter().map(|&number| Type::MethodParameter(number)).collect();
        if bound.is_empty() {
            return (of_class, of_method);
        }
        let table = self.binding(target, bound);
        (of_class.substitute(by_table(&table)), of_method.substitute(by_table(&table)))
    }

    /// The parameters that a lifted function or a copy had already, and its result.
    pub fn own_signature(&self, index: RoutineId) -> Result<(Vec<Type>, Type)> {
        let routine = &self.routines[index];
        let Role::Copy(copy, _) = &routine.role else {
            return self.family.closures[routine.closure].signature(self.shared.program);
        };
        let stays = |(index, _): &(usize, Type)| copy.closures.iter().all(|(gone, _)| gone != index);
        let parameters = (0..).zip(copy.method.argument_types()).filter(stays).map(|(_, parameter)| parameter);
        Ok((parameters.collect(), copy.method.signature.result.substitute(copy.method.generics())))
    }

    /// All the parameters of a lifted function or a copy, and its result.
    pub fn signature(&self, index: RoutineId) -> Result<(Vec<Type>, Type)> {
        let (routine, (mut parameters, result)) = (&self.routines[index], self.own_signature(index)?);
        parameters.extend(routine.leaves.iter().map(|&leaf| self.leaves.all[leaf].held.clone()));
        parameters.resize(parameters.len() + routine.padding, Type::Primitive(Primitive::IntPtr));
        Ok((parameters, result))
    }
}
