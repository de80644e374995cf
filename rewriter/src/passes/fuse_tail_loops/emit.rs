//! Writes the loop and its entries.

use super::cycle::{Cycle, Jump, Member};
use super::judge::Plan;
use super::variables::{may_be_read_first, may_hold_reference, zero};
use crate::Pass;
use crate::analysis::flow::Variable;
use crate::error::Result;
use crate::il::{Label, Op, Operand, Splice};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, Generics, Instr, MethodId, MethodRef, NewMethod, NewType, Program, Signature, Type};
use crate::passes::context::Context;

/// An entry that fills more unused slots than this, or handles a struct, is never inlined. It would enlarge the frame
/// of a recursive caller, and the copy of a struct can cost a caller the jumps that the JIT makes unasked.
const MAX_INLINED_FILLERS: usize = 4;

/// Where a member is in the loop, before its calls become jumps.
struct Place {
    head: Label,
    start: usize,
    first_local: u16,
}

pub(super) fn loop_parameters(cycle: &Cycle) -> Vec<Type> {
    cycle.slots.iter().cloned().chain([Type::INT32]).collect()
}

/// `None` if it would have more than `limit` instructions.
pub(super) fn loop_code(program: &Program, cycle: &Cycle, limit: usize) -> Option<Code> {
    let mut code = Code::new(vec![Instr::on_variable(Op::Ldarg, cycle.slots.len() as u16)]);
    code.instructions.extend([Op::Switch, Op::Ldnull, Op::Throw].map(Instr::plain));
    let places: Vec<Place> = cycle.members.iter().map(|member| append(&mut code, member)).collect();
    code.instructions[1].operand = Operand::Switch(places.iter().map(|place| place.head).collect());

    let labelled = code.labelled();
    let (mut splice, mut length) = (Splice::new(), code.instructions.len());
    for (member, place) in cycle.members.iter().zip(&places) {
        let locals = (place.first_local..).zip(&member.code.locals).map(|(local, held)| (Variable::Local(local), held));
        let slots = member.slots.iter().map(|&slot| (Variable::Argument(slot), &cycle.slots[usize::from(slot)]));
        let references: Vec<_> = slots.chain(locals).filter(|(_, held)| may_hold_reference(program, held)).collect();
        for jump in &member.jumps {
            let (at, callee) = (place.start + jump.at, &cycle.members[jump.callee]);
            let mut turn = store_arguments(member, jump, callee);
            if let (Op::Callvirt, Some(&this)) = (code.instructions[at].op, callee.slots.first()) {
                turn.extend(null_check(program, this)?);
            }
            let is_passed = |variable| callee.slots.iter().any(|&slot| variable == Variable::Argument(slot));
            let dead = references.iter().filter(|(variable, _)| !is_passed(*variable));
            turn.extend(dead.flat_map(|&(variable, held)| zero(variable, held)));
            turn.push(Instr::branch(Op::Br, places[jump.callee].head));
            length = Some(length + turn.len()).filter(|&length| length <= limit)?;

            splice.remove(at - 1);
            splice.replace(at, turn);
            if !labelled[at + 1] {
                splice.remove(at + 1);
            }
        }
    }
    splice.apply(&mut code.listing);
    Some(code)
}

/// Adds a member's head and code.
fn append(code: &mut Code, member: &Member) -> Place {
    let (head, first_local) = (code.instructions.len() as Label, code.locals.len() as u16);
    for (local, held) in (0..).zip(&member.code.locals).filter(|&(local, _)| may_be_read_first(&member.code, local)) {
        code.instructions.extend(zero(Variable::Local(first_local + local), held));
    }
    code.locals.extend_from_slice(&member.code.locals);

    let start = code.instructions.len();
    let mut copy = member.code.listing.clone();
    for instruction in &mut copy.instructions {
        instruction.targets_mut().iter_mut().for_each(|label| *label += start as Label);
        match Variable::of(instruction) {
            Some(Variable::Argument(index)) => {
                instruction.operand = Operand::Variable(member.slots[usize::from(index)])
            }
            Some(Variable::Local(index)) => instruction.operand = Operand::Variable(first_local + index),
            None => {}
        }
    }
    copy.regions.iter_mut().flat_map(|region| region.labels_mut()).for_each(|label| *label += start as Label);
    code.instructions.append(&mut copy.instructions);
    code.regions.append(&mut copy.regions);
    Place { head, start, first_local }
}

fn store_arguments(caller: &Member, jump: &Jump, callee: &Member) -> Vec<Instr> {
    let store = |(&slot, passed_on): (&u16, &Option<u16>)| match passed_on.map(usize::from) {
        Some(argument) if caller.slots[argument] == slot && caller.is_constant[argument] => Instr::plain(Op::Pop),
        _ => Instr::on_variable(Op::Starg, slot),
    };
    callee.slots.iter().zip(&jump.passed_on).rev().map(store).collect()
}

/// The JIT reduces a `GetType` whose result is unused to its null check.
fn null_check(program: &Program, slot: u16) -> Option<[Instr; 3]> {
    let get_type = program.object_get_type()?;
    Some([Instr::on_variable(Op::Ldarg, slot), Instr::on_method(Op::Call, get_type), Instr::plain(Op::Pop)])
}

pub(super) fn store(context: &mut Context<'_>, plan: &Plan) -> Result<()> {
    let ids: Vec<MethodId> = plan.cycle.members.iter().map(|member| member.id).collect();
    let source_name = context.program.source_name(ids[0]);
    let stem = source_name.rsplit('.').next().unwrap_or_default();
    context.program.add_type(NewType::static_class(format!("{stem}@loop{}", ids[0].row), plan.host))?;
    let fused = context.program.add_method(NewMethod {
        name: "Invoke".to_owned(),
        impl_flags: ImplFlags::NO_INLINING | ImplFlags::AGGRESSIVE_OPTIMIZATION,
        signature: Signature::of_static(loop_parameters(&plan.cycle), plan.cycle.result.clone()),
        generic_parameters: plan.cycle.generic_parameters.clone(),
        parameter_names: parameter_names(context.program, &plan.cycle)?,
    })?;
    context.set_code(Pass::FuseTailLoops, fused, &plan.code, &ids)?;

    let fused = context.program.method(fused)?.clone();
    for (index, &id) in ids.iter().enumerate() {
        let code = entry(plan, index, &fused);
        let is_scalar = |held: &Type| matches!(held, Type::Primitive(_)) || held.is_reference() == Some(true);
        if code.locals.len() > MAX_INLINED_FILLERS
            || !plan.cycle.slots.iter().chain([&plan.cycle.result]).all(is_scalar)
        {
            context.program.forbid_inlining(id);
        }
        context.set_code(Pass::FuseTailLoops, id, &code, &[])?;
    }
    Ok(())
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

fn entry(plan: &Plan, index: usize, fused: &MethodRef) -> Code {
    let member = &plan.cycle.members[index];
    let generics = Generics { of_type: &[], of_method: &member.type_arguments };
    let mut code = Code::new(Vec::new());
    for (slot, held) in (0..).zip(&plan.cycle.slots) {
        let load = match member.slots.iter().position(|&used| used == slot) {
            Some(argument) => Instr::on_variable(Op::Ldarg, argument as u16),
            None => Instr::on_variable(Op::Ldloc, code.add_local(held.substitute(generics))),
        };
        code.instructions.push(load);
    }
    code.instructions.push(Instr::int(index as i32));
    code.instructions.extend(plan.needs_prefix[index].then(|| Instr::plain(Op::Tail)));
    let callee = fused.with_generics(fused.owner.clone(), member.type_arguments.clone());
    code.instructions.extend([Instr::on_method(Op::Call, callee), Instr::plain(Op::Ret)]);
    code
}
