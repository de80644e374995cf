//! The members of a cycle in the loop's terms: with its generic parameters, and with a seat for each argument.

use std::collections::VecDeque;

use crate::Reason;
use crate::analysis::calls::{Call, Target};
use crate::analysis::graph::CallGraph;
use crate::error::Error;
use crate::il::Op;
use crate::ir::{Entity, Function, Inst, InstData, Table, Unfit, entities};
use crate::model::{GenericParameter, Generics, MethodId, MethodRef, ModuleId, Program, Type, Types};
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

impl From<Unfit> for Declined {
    fn from(cause: Unfit) -> Self {
        Self::Because(cause.into())
    }
}

entities! {
    /// In the order of their rows.
    MemberId, "member";
    /// A parameter of the loop.
    Seat, "seat";
}

/// A prefixed call from one member to another, or to itself.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub call: Inst,
    pub callee: MemberId,
}

pub(super) struct Member {
    pub id: MethodId,
    pub instance: MethodRef,
    pub function: Function,
    pub jumps: Vec<Jump>,
    /// That of each argument.
    pub seats: Vec<Seat>,
    /// What the member gives for each generic parameter of the loop.
    pub type_arguments: Types,
}

pub(super) struct Cycle {
    pub members: Table<MemberId, Member>,
    pub seats: Table<Seat, Type>,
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

fn member_called(program: &Program, graph: &CallGraph, ids: &[MethodId], data: &InstData) -> Option<MemberId> {
    let callee = data.callee().filter(|_| data.is_tail_call() && data.prefixes.constrained.is_none())?;
    let Target::Method(id) = graph.named_target(program, data.op, callee) else { return None };
    ids.binary_search(&id).ok().map(MemberId::new)
}

impl Cycle {
    /// `ids` are sorted, and `functions` are theirs.
    pub fn new(
        program: &Program,
        graph: &CallGraph,
        ids: &[MethodId],
        functions: &Table<MemberId, Function>,
    ) -> Result<Self, Declined> {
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
        let mut cycle = Self { members: Table::default(), seats: Table::default(), result, generic_parameters };

        // The first call to a member gives it its type arguments, and the seats that it prefers.
        let (mut instances, mut members) = (functions.parallel(None), Vec::new());
        instances[MemberId::new(0)] = Some(first.clone());
        let mut pending = VecDeque::from([(MemberId::new(0), first, Vec::new())]);
        while let Some((member, instance, preferred)) = pending.pop_front() {
            require(instance.instantiated().result == cycle.result, Reason::UnsupportedShape)?;
            let (id, mut function) = (ids[member.index()], functions[member].clone());
            let type_arguments =
                inverse(&instance, &program.self_reference(id)?, count).ok_or(Reason::UnsupportedShape)?;
            let seats = cycle.assign_seats(&instance.argument_types(), &preferred);
            function.substitute(instance.generics());
            let jump = |call| Some(Jump { call, callee: member_called(program, graph, ids, &function[call])? });
            let jumps: Vec<Jump> = function.all_insts().filter_map(jump).collect();
            for jump in &jumps {
                let callee = MethodRef::clone(function[jump.call].method().ok_or(Reason::UnsupportedShape)?);
                let seat_of = |value| Some(seats[function.arguments().iter().position(|it| it == value)?]);
                match instances[jump.callee].replace(callee.clone()) {
                    Some(known) => require(known == callee, Reason::UnsupportedShape)?,
                    None => {
                        pending.push_back((jump.callee, callee, function[jump.call].args.iter().map(seat_of).collect()))
                    }
                }
            }
            members.push(Member { id, instance, function, jumps, seats, type_arguments });
        }
        require(members.len() == ids.len(), Reason::UnsupportedShape)?;
        members.sort_by_key(|member| member.id);
        members.into_iter().for_each(|member| _ = cycle.members.push(member));
        Ok(cycle)
    }

    /// Gives each argument a seat of its type to itself, adding one only where none is free.
    fn assign_seats(&mut self, arguments: &[Type], preferred: &[Option<Seat>]) -> Vec<Seat> {
        let mut chosen: Vec<Option<Seat>> = vec![None; arguments.len()];
        for (index, (argument, &seat)) in arguments.iter().zip(preferred).enumerate() {
            chosen[index] = seat.filter(|&seat| self.seats[seat] == *argument && !chosen.contains(&Some(seat)));
        }
        for (index, argument) in arguments.iter().enumerate() {
            if chosen[index].is_none() {
                let free =
                    self.seats.keys().find(|&seat| self.seats[seat] == *argument && !chosen.contains(&Some(seat)));
                chosen[index] = Some(free.unwrap_or_else(|| self.seats.push(argument.clone())));
            }
        }
        chosen.into_iter().flatten().collect()
    }

    pub fn parameters(&self) -> Vec<Type> {
        self.seats.iter().map(|(_, held)| held.clone()).chain([Type::INT32]).collect()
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
