//! Writes the ways into the loop, and makes one edit of them and the loop.

use super::cost::Entrance;
use super::cycle::{Cycle, Declined, Jump, Member, MemberId};
use super::emit::keep_null_check;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::Op;
use crate::ir::{Builder, Entity, Function, Table, Value, lower};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, Generics, MethodId, MethodRef, NewType, Program, Signature, Type, TypeId};
use crate::rules::{Body, Declaration, Edit, Home, Source};
use crate::{Pass, Reason};

const MAX_RELATED: usize = 8;
const LOOP: &str = "Invoke";

pub(super) struct Plan {
    pub cycle: Cycle,
    pub code: Code,
    pub entrance: Entrance,
    /// The type that the loop's class is nested in.
    pub host: Option<TypeId>,
}

pub(super) fn findings(members: &[MethodId], reason: Reason) -> impl Iterator<Item = Finding> {
    members.iter().map(move |&member| {
        let others = members.iter().filter(|&&other| other != member).take(MAX_RELATED);
        Finding::new(reason, Site::Method(member)).with(others.copied().map(Site::Method))
    })
}

/// `functions` are the members' own.
pub(super) fn edit(
    program: &Program,
    plan: &Plan,
    functions: &Table<MemberId, Function>,
    has_prefix: bool,
) -> Result<Edit, Declined> {
    let cycle = &plan.cycle;
    let ids: Vec<MethodId> = cycle.members.iter().map(|(_, member)| member.id).collect();
    let signature = Signature::of_static(cycle.parameters(), cycle.result.clone());
    let mut changed = Vec::new();
    for (id, member) in cycle.members.iter() {
        let writer = Writer { program, cycle, member, signature: &signature, has_prefix };
        let function = match &plan.entrance {
            Entrance::Always => writer.whole_body(&functions[id], id),
            Entrance::AtSlowCalls(slow) if slow[id].is_empty() => continue,
            Entrance::AtSlowCalls(slow) => writer.redirected(functions[id].clone(), &slow[id]),
        };
        changed.push(Body::changed(Pass::FuseTailLoops, member.id, lower(program, &function)?));
    }
    let declaration = Declaration {
        impl_flags: ImplFlags::NO_INLINING | ImplFlags::AGGRESSIVE_OPTIMIZATION,
        signature,
        generic_parameters: cycle.generic_parameters.clone(),
        parameter_names: parameter_names(program, cycle)?,
    };
    let merged = cycle.members.iter().filter_map(|(_, member)| Source::called(&member.instance)).collect();
    let home = Home::New(LOOP.to_owned(), declaration);
    changed.push(Body { pass: Pass::FuseTailLoops, home, code: plan.code.clone(), own: None, merged });
    let source_name = program.source_name(ids[0]);
    let stem = source_name.rsplit('.').next().unwrap_or_default();
    Ok(Edit {
        findings: findings(&ids, Reason::CycleBecameLoop).map(|finding| (Pass::FuseTailLoops, finding)).collect(),
        bodies: changed,
        class: Some(NewType::static_class(format!("{stem}@loop{}", ids[0].row), plan.host)),
        ..Edit::default()
    })
}

/// A seat is named after the first argument that uses it.
fn parameter_names(program: &Program, cycle: &Cycle) -> Result<Vec<String>> {
    let mut names = vec![String::new(); cycle.seats.len()];
    for member in cycle.members.keys().rev().map(|id| &cycle.members[id]) {
        let signature = program.signature(member.id)?;
        let this = signature.has_this.then(|| "this".to_owned());
        let own = this.into_iter().chain(program.parameter_names(member.id, signature.parameters.len()));
        member.seats.iter().zip(own).for_each(|(seat, name)| names[seat.index()] = name);
    }
    names.push("entry".to_owned());
    Ok(names)
}

struct Writer<'a> {
    program: &'a Program,
    cycle: &'a Cycle,
    /// The member whose body is written.
    member: &'a Member,
    signature: &'a Signature,
    has_prefix: bool,
}

impl Writer<'_> {
    fn whole_body(&self, old: &Function, id: MemberId) -> Function {
        let mut function =
            Function::new(old.arguments().iter().map(|&it| old.type_of(it).clone()), old.result_type.clone());
        let (entry, arguments) = (function.entry(), function.arguments().to_vec());
        let mut b = Builder::at_end(self.program, &mut function, entry);
        let operands = self.operands(&mut b, id, &arguments);
        if self.has_prefix {
            b.tail_call(Op::Call, self.the_loop(), &operands);
        } else {
            let result = b.call(Op::Call, self.the_loop(), &operands);
            b.ret(result);
        }
        function
    }

    fn redirected(&self, mut function: Function, jumps: &[Jump]) -> Function {
        for &Jump { call, callee } in jumps {
            keep_null_check(self.program, &mut function, call);
            let arguments = function[call].args.clone();
            let operands = self.operands(&mut Builder::before(self.program, &mut function, call), callee, &arguments);
            if !self.has_prefix {
                function.demote_tail_call(call);
            }
            function.retarget(call, Op::Call, self.the_loop(), &operands);
        }
        function
    }

    fn the_loop(&self) -> MethodRef {
        MethodRef::planned(LOOP, self.signature.clone(), self.member.type_arguments.clone())
    }

    /// What the loop takes to start at a member that is given these arguments.
    fn operands(&self, b: &mut Builder<'_>, target: MemberId, arguments: &[Value]) -> Vec<Value> {
        let generics = Generics { of_type: &[], of_method: &self.member.type_arguments };
        let operand =
            |(seat, held): (_, &Type)| match self.cycle.members[target].seats.iter().position(|&it| it == seat) {
                Some(argument) => arguments[argument],
                None => b.zero(&held.substitute(generics)),
            };
        let mut operands: Vec<Value> = self.cycle.seats.iter().map(operand).collect();
        operands.push(b.int(target.index() as i32));
        operands
    }
}
