//! What happens to each instruction once it is known which closures go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::family::{ClosureId, Family, RoutineId};
use super::leaves::{LeafId, Leaves};
use super::shared::Shared;
use super::template::Template;
use super::trace::{Kind, Trace, Use};
use crate::error::Result;
use crate::ir::{Function, Inst, Table, Values};
use crate::model::{MethodRef, Type, Types};
use crate::{Pass, Reason};

pub(super) enum Step {
    Remove,
    /// In place of a read of a field, or of its address.
    Load(LeafId),
    Call {
        target: RoutineId,
        bound: Types,
        arguments: Values,
    },
    /// A call of a closure that stays.
    Direct(ClosureId),
}

/// Arguments of a call, each with the closure that it holds.
pub(super) type Handed = Vec<(usize, ClosureId)>;

/// A higher-order function at given type arguments, with closures in place of some arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Specialization {
    pub method: MethodRef,
    pub closures: Handed,
    pub checks_null: bool,
}

pub(super) enum Role {
    /// The root, or the code of a closure that stays.
    Kept,
    Lifted,
    Copy(Specialization, Arc<Template>),
}

pub(super) struct Routine {
    pub role: Role,
    /// The closure that must stay if this cannot be done.
    pub closure: ClosureId,
    pub steps: BTreeMap<Inst, Step>,
    /// Its calls of itself that become jumps.
    pub loops: Vec<Inst>,
    /// The leaves and type variables that it takes besides its own.
    pub leaves: BTreeSet<LeafId>,
    pub variables: BTreeSet<u32>,
    /// Unused last arguments, which give its tail calls room to be jumps.
    pub padding: usize,
}

/// A call between routines.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: RoutineId,
    pub to: RoutineId,
    pub call: Inst,
    pub is_tail: bool,
}

pub(super) struct Plan<'a> {
    pub shared: &'a Shared<'a>,
    pub family: &'a Family,
    pub routines: Table<RoutineId, Routine>,
    pub leaves: Leaves,
    /// Closures that must stay after all.
    pub objections: Vec<(ClosureId, Reason)>,
}

impl Routine {
    pub fn new(role: Role, closure: ClosureId) -> Self {
        let (steps, loops, leaves, variables) = Default::default();
        Self { role, closure, steps, loops, leaves, variables, padding: 0 }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.role, Role::Kept)
    }

    pub fn copy(&self) -> Option<&Specialization> {
        if let Role::Copy(copy, _) = &self.role { Some(copy) } else { None }
    }

    pub fn calls(&self) -> impl Iterator<Item = (Inst, RoutineId, &Types)> {
        self.steps.iter().filter_map(|(&call, step)| match step {
            Step::Call { target, bound, .. } => Some((call, *target, bound)),
            _ => None,
        })
    }
}

/// The calls that closures are handed to, which need copies.
pub(super) type Handovers = BTreeMap<(RoutineId, Inst), Handed>;

impl<'a> Plan<'a> {
    pub fn new(
        shared: &'a Shared<'a>,
        family: &'a Family,
        traces: &Table<ClosureId, Trace>,
        may_call_directly: bool,
    ) -> Result<(Self, Handovers)> {
        let leaves = Leaves::find(shared.program, family, traces)?;
        let mut plan = Self { shared, family, routines: Table::default(), leaves, objections: Vec::new() };
        let role = |trace: &Trace| if trace.kept.is_some() { Role::Kept } else { Role::Lifted };
        let root = traces.keys().take(1).map(|first| (first, Role::Kept));
        for (closure, role) in root.chain(traces.iter().map(|(closure, trace)| (closure, role(trace)))) {
            plan.routines.push(Routine::new(role, closure));
        }
        let mut handovers = Handovers::new();
        for (id, trace) in traces.iter() {
            for used in &trace.uses {
                let step = match &used.kind {
                    Kind::Call { is_whole: true, .. } if trace.kept.is_some() => {
                        (may_call_directly && plan.can_call_directly(id, used)).then_some(Step::Direct(id))
                    }
                    _ if trace.kept.is_some() => None,
                    Kind::Carry => Some(Step::Remove),
                    &Kind::Read { link, field } => Some(
                        plan.leaves.in_field(shared.program, family, id, link, field)?.map_or(Step::Remove, Step::Load),
                    ),
                    Kind::Call { bound, arguments, .. } => {
                        Some(Step::Call { target: id.code(), bound: bound.clone(), arguments: arguments.clone() })
                    }
                    Kind::Handover(receiver) => {
                        handovers.entry((used.body, used.inst)).or_default().push((receiver.argument, id));
                        None
                    }
                };
                plan.routines[used.body].steps.extend(step.map(|step| (used.inst, step)));
            }
        }
        Ok((plan, handovers))
    }

    fn can_call_directly(&self, id: ClosureId, used: &Use) -> bool {
        let (program, body, function) = (self.shared.program, &self.family.bodies[used.body], self.function(used.body));
        let ([link], receiver) = (&self.family.closures[id].links[..], function[used.inst].args[0]) else {
            return false;
        };
        let has_class = function.type_of(receiver).defined() == Some(link.class.id);
        // A cast to a generic class may cost more than the virtual call that it saves.
        let may_cast = function.producer(receiver).is_some()
            && function.uses(receiver).len() == 1
            && (link.class.arity > 1 || link.arguments.is_empty());
        let is_in_scope = |argument| body.scope.of_type.contains(argument) || body.scope.of_method.contains(argument);
        self.shared.is_on(Pass::LiftClosures)
            && (has_class || may_cast)
            && link.arguments.iter().all(is_in_scope)
            && program.can_name_type(Some(program.owner(body.method)), &Type::class(link.class.id, Types::default()))
    }

    /// A routine's code before the rewrite. That of a copy is in its original's type parameters.
    pub fn function(&self, routine: RoutineId) -> &Function {
        match &self.routines[routine].role {
            Role::Copy(_, template) => &template.function,
            _ => self.family.function(routine),
        }
    }

    /// What a call named before the rewrite, in the family's terms.
    pub fn callee(&self, routine: RoutineId, call: Inst) -> Option<MethodRef> {
        let generics = self.routines[routine].copy().map(|copy| copy.method.generics()).unwrap_or_default();
        Some(self.function(routine)[call].method()?.substitute(generics))
    }

    pub fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (from, routine) in self.routines.iter() {
            let is_tail = |call| self.function(from).is_in_tail_position(call);
            let calls = routine.calls().filter(|(call, ..)| !routine.loops.contains(call));
            edges.extend(calls.map(|(call, to, _)| Edge { from, to, call, is_tail: is_tail(call) }));
        }
        edges
    }
}
