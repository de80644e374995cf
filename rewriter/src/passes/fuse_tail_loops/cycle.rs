//! The members of a cycle in the loop's terms: with its generic parameters, and with a slot for each argument.

use std::collections::VecDeque;

use crate::Reason;
use crate::analysis::calls::{Call, Target};
use crate::analysis::flow::{Flow, Variable};
use crate::analysis::graph::CallGraph;
use crate::error::Error;
use crate::il::Op;
use crate::model::{Code, GenericParameter, Generics, MethodId, MethodRef, ModuleId, Program, Type, Types};
use crate::reason::require;

pub(super) enum Declined {
    Because(Reason),
    Failed(Error),
}

impl From<Reason> for Declined {
    fn from(reason: Reason) -> Self {
        Self::Because(reason)
    }
}

impl From<Error> for Declined {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A prefixed call from one member to another, or to itself.
pub(super) struct Jump {
    pub at: usize,
    /// An index into the members.
    pub callee: usize,
    /// For each argument: the caller's own that it plainly is, if any.
    pub passed_on: Vec<Option<u16>>,
}

pub(super) struct Member {
    pub id: MethodId,
    pub instance: MethodRef,
    pub code: Code,
    pub jumps: Vec<Jump>,
    /// The slot of each argument.
    pub slots: Vec<u16>,
    /// Whether each argument keeps the value that it was given.
    pub is_constant: Vec<bool>,
    /// What the member gives for each generic parameter of the loop.
    pub type_arguments: Types,
}

pub(super) struct Cycle {
    pub members: Vec<Member>,
    pub slots: Vec<Type>,
    pub result: Type,
    pub generic_parameters: Vec<GenericParameter>,
}

/// The method of the main module that a prefixed call is sure to reach.
pub(super) fn direct_callee(call: &Call) -> Option<MethodId> {
    let is_plain = call.is_prefixed && call.constraint.is_none() && matches!(call.op, Op::Call | Op::Callvirt);
    match call.target {
        Target::Method(callee) if is_plain && callee.is_in_main() => Some(callee),
        _ => None,
    }
}

impl Member {
    fn new(
        graph: &CallGraph,
        ids: &[MethodId],
        id: MethodId,
        instance: MethodRef,
        code: Code,
        slots: Vec<u16>,
        type_arguments: Types,
    ) -> Result<Self, Reason> {
        let is_declared = |variable| match variable {
            Variable::Argument(index) => usize::from(index) < slots.len(),
            Variable::Local(index) => usize::from(index) < code.locals.len(),
        };
        require(code.instructions.iter().filter_map(Variable::of).all(is_declared), Reason::UnsupportedShape)?;
        let (Ok(flow), Ok(depths)) = (Flow::of_code(&code), code.stack_depths()) else {
            return Err(Reason::UnsupportedShape);
        };
        let mut jumps = Vec::new();
        for call in graph.calls(id) {
            let Some(callee) = direct_callee(call).and_then(|callee| ids.binary_search(&callee).ok()) else { continue };
            let at = call.at as usize;
            let count = code.instructions[at].stack_effect().0;
            let is_one_unit = code.start_of_prefixes(at) + 1 == at && code.op(at + 1) == Some(Op::Ret);
            require(is_one_unit && depths[at].map(usize::from) == Some(count), Reason::UnsupportedShape)?;
            let argument = |producer: Option<usize>| {
                let instruction = &code.instructions[producer?];
                instruction.variable().filter(|_| instruction.op == Op::Ldarg)
            };
            jumps.push(Jump { at, callee, passed_on: flow.operands(at).map(argument).collect() });
        }
        let is_constant = (0..slots.len() as u16).map(|index| flow.is_never_assigned(Variable::Argument(index)));
        Ok(Self { id, instance, is_constant: is_constant.collect(), code, jumps, slots, type_arguments })
    }
}

impl Cycle {
    /// `ids` are sorted, and `bodies` are theirs.
    pub fn new(program: &Program, graph: &CallGraph, ids: &[MethodId], bodies: &[Code]) -> Result<Self, Declined> {
        let first = program.self_reference(ids[0])?;
        let count = first.owner.arguments().len() + first.arguments.len();
        let numbered: Types = (0..count as u32).map(Type::MethodParameter).collect();
        let (of_type, of_method) = numbered.split_at(first.owner.arguments().len());
        let generics = Generics { of_type, of_method };
        let first = first.substitute(generics);

        let mut generic_parameters = program.generic_parameters(ModuleId::MAIN, program.owner(ids[0]).token())?;
        generic_parameters.extend(program.generic_parameters(ModuleId::MAIN, ids[0].token())?);
        let constraints = generic_parameters.iter_mut().flat_map(|parameter| &mut parameter.constraints);
        constraints.for_each(|constraint| *constraint = constraint.substitute(generics));
        let result = first.instantiated().result;
        let mut cycle = Self { members: Vec::new(), slots: Vec::new(), result, generic_parameters };

        // The first call to a member gives it its type arguments, and the slots that it prefers.
        let mut instances: Vec<Option<MethodRef>> = vec![None; ids.len()];
        instances[0] = Some(first.clone());
        let mut pending = VecDeque::from([(0, first, Vec::new())]);
        while let Some((index, instance, preferred)) = pending.pop_front() {
            require(instance.instantiated().result == cycle.result, Reason::UnsupportedShape)?;
            let type_arguments = inverse(&instance, &program.self_reference(ids[index])?, count);
            let type_arguments = type_arguments.ok_or(Reason::UnsupportedShape)?;
            let slots = cycle.assign_slots(&instance.argument_types(), &preferred);
            let code = bodies[index].substitute(instance.generics());
            let member = Member::new(graph, ids, ids[index], instance, code, slots, type_arguments)?;
            for jump in &member.jumps {
                let callee = member.code.instructions[jump.at].method().ok_or(Reason::UnsupportedShape)?;
                if let Some(known) = &instances[jump.callee] {
                    require(known == &**callee, Reason::UnsupportedShape)?;
                    continue;
                }
                instances[jump.callee] = Some(MethodRef::clone(callee));
                let slot_of = |argument: &Option<u16>| argument.map(|argument| member.slots[usize::from(argument)]);
                pending.push_back((
                    jump.callee,
                    MethodRef::clone(callee),
                    jump.passed_on.iter().map(slot_of).collect(),
                ));
            }
            cycle.members.push(member);
        }
        cycle.members.sort_by_key(|member| member.id);
        Ok(cycle)
    }

    /// Gives each argument a slot of its type to itself, adding one only where none is free.
    fn assign_slots(&mut self, arguments: &[Type], preferred: &[Option<u16>]) -> Vec<u16> {
        let mut chosen: Vec<Option<u16>> = vec![None; arguments.len()];
        for (index, (argument, &slot)) in arguments.iter().zip(preferred).enumerate() {
            chosen[index] =
                slot.filter(|&slot| self.slots[usize::from(slot)] == *argument && !chosen.contains(&Some(slot)));
        }
        for (index, argument) in arguments.iter().enumerate() {
            if chosen[index].is_none() {
                let mut free = (0..).zip(&self.slots).filter(|(slot, _)| !chosen.contains(&Some(*slot)));
                let found = free.find(|(_, held)| *held == argument).map(|(slot, _)| slot);
                chosen[index] = found.or(Some(self.slots.len() as u16));
                self.slots.extend(found.is_none().then(|| argument.clone()));
            }
        }
        chosen.into_iter().flatten().collect()
    }
}

/// The member's own generic parameters in the loop's order, if `instance` gives it each of the loop's exactly once.
fn inverse(instance: &MethodRef, own: &MethodRef, count: usize) -> Option<Types> {
    let all = |method: &MethodRef| [method.owner.arguments(), &method.arguments].concat();
    let (given, own) = (all(instance), all(own));
    let parameter = |number| own.get(given.iter().position(|argument| *argument == Type::MethodParameter(number))?);
    (given.len() == count && own.len() == count)
        .then(|| (0..count as u32).map(|number| parameter(number).cloned()).collect())?
}
