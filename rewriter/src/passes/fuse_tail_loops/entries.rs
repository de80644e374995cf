//! Writes the ways into the loop, and makes one edit of them and the loop.

use super::cost::Entrance;
use super::cycle::{Cycle, Member};
use super::emit::{loop_parameters, null_check};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, Splice};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, Generics, Instr, MethodId, MethodRef, NewType, Program, Signature, Type, TypeId};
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

/// `bodies` are the members' own.
pub(super) fn edit(program: &Program, plan: &Plan, bodies: &[Code], has_prefix: bool) -> Result<Edit> {
    let cycle = &plan.cycle;
    let ids: Vec<MethodId> = cycle.members.iter().map(|member| member.id).collect();
    let signature = Signature::of_static(loop_parameters(cycle), cycle.result.clone());
    let mut changed = Vec::new();
    for (index, member) in cycle.members.iter().enumerate() {
        let writer = Writer { cycle, member, signature: &signature, has_prefix };
        let code = match &plan.entrance {
            Entrance::Always => writer.whole_body(index),
            Entrance::AtSlowCalls(slow) if slow[index].is_empty() => continue,
            Entrance::AtSlowCalls(slow) => writer.redirected(program, bodies[index].clone(), &slow[index]),
        };
        changed.push(Body::changed(Pass::FuseTailLoops, member.id, code));
    }
    let declaration = Declaration {
        impl_flags: ImplFlags::NO_INLINING | ImplFlags::AGGRESSIVE_OPTIMIZATION,
        signature,
        generic_parameters: cycle.generic_parameters.clone(),
        parameter_names: parameter_names(program, cycle)?,
    };
    let merged = cycle.members.iter().filter_map(|member| Source::called(&member.instance)).collect();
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

/// A slot is named after the first argument that uses it.
fn parameter_names(program: &Program, cycle: &Cycle) -> Result<Vec<String>> {
    let mut names = vec![String::new(); cycle.slots.len()];
    for member in cycle.members.iter().rev() {
        let signature = program.signature(member.id)?;
        let this = signature.has_this.then(|| "this".to_owned());
        let own = this.into_iter().chain(program.parameter_names(member.id, signature.parameters.len()));
        member.slots.iter().zip(own).for_each(|(&slot, name)| names[usize::from(slot)] = name);
    }
    names.push("entry".to_owned());
    Ok(names)
}

struct Writer<'a> {
    cycle: &'a Cycle,
    /// The member whose body is written.
    member: &'a Member,
    signature: &'a Signature,
    has_prefix: bool,
}

impl Writer<'_> {
    fn whole_body(&self, index: usize) -> Code {
        let mut code = Code::new(Vec::new());
        let arguments: Vec<_> =
            (0..self.member.slots.len() as u16).map(|at| Instr::on_variable(Op::Ldarg, at)).collect();
        code.listing.instructions = self.enter(&mut code, index, &arguments);
        code.instructions.push(Instr::plain(Op::Ret));
        code
    }

    fn redirected(&self, program: &Program, mut code: Code, jumps: &[usize]) -> Code {
        let (mut splice, mut temporaries) = (Splice::new(), vec![None; self.cycle.slots.len()]);
        for jump in jumps.iter().map(|&index| &self.member.jumps[index]) {
            let (mut entry, mut arguments) = (Vec::new(), Vec::new());
            for (&slot, &passed_on) in self.cycle.members[jump.callee].slots.iter().zip(&jump.passed_on).rev() {
                let (store, load) = match passed_on.filter(|&it| self.member.is_constant[usize::from(it)]) {
                    Some(argument) => (Instr::plain(Op::Pop), Instr::on_variable(Op::Ldarg, argument)),
                    None => {
                        let local =
                            *temporaries[usize::from(slot)].get_or_insert_with(|| code.add_local(self.type_of(slot)));
                        (Instr::on_variable(Op::Stloc, local), Instr::on_variable(Op::Ldloc, local))
                    }
                };
                entry.push(store);
                arguments.insert(0, load);
            }
            let this = arguments.first().filter(|_| code.op(jump.at) == Some(Op::Callvirt));
            entry.extend(this.and_then(|this| null_check(program, this.clone())).into_iter().flatten());
            entry.extend(self.enter(&mut code, jump.callee, &arguments));
            splice.remove(jump.at - 1);
            splice.replace(jump.at, entry);
        }
        splice.apply(&mut code.listing);
        code
    }

    fn type_of(&self, slot: u16) -> Type {
        self.cycle.slots[usize::from(slot)]
            .substitute(Generics { of_type: &[], of_method: &self.member.type_arguments })
    }

    /// The call of the loop at a member, whose arguments these load.
    fn enter(&self, code: &mut Code, target: usize, arguments: &[Instr]) -> Vec<Instr> {
        let used = &self.cycle.members[target].slots;
        let mut entry = Vec::new();
        for slot in 0..self.cycle.slots.len() as u16 {
            match used.iter().position(|&used| used == slot) {
                Some(argument) => entry.push(arguments[argument].clone()),
                None => {
                    code.init_locals = true;
                    entry.push(Instr::on_variable(Op::Ldloc, code.add_local(self.type_of(slot))));
                }
            }
        }
        entry.push(Instr::int(target as i32));
        entry.extend(self.has_prefix.then(|| Instr::plain(Op::Tail)));
        let callee = MethodRef::planned(LOOP, self.signature.clone(), self.member.type_arguments.clone());
        entry.push(Instr::on_method(Op::Call, callee));
        entry
    }
}
