//! Writes the loop.

use super::cycle::{Cycle, Jump, Member};
use super::variables::{may_be_read_first, may_hold_reference, zero};
use crate::analysis::flow::Variable;
use crate::il::{Label, Op, Operand, Splice};
use crate::model::{Code, Instr, Program, Type};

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
                turn.extend(null_check(program, Instr::on_variable(Op::Ldarg, this))?);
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
pub(super) fn null_check(program: &Program, load: Instr) -> Option<[Instr; 3]> {
    let get_type = program.object_get_type()?;
    Some([load, Instr::on_method(Op::Call, get_type), Instr::plain(Op::Pop)])
}
