//! The limits of the JIT, and the ways round its faults.

use super::draft::Member;
use super::routine::Routine;
use crate::Reason;
use crate::analysis::components::Digraph;
use crate::il::{Op, Operand, Splice};
use crate::model::{Code, Instr, MethodRef, Program, Signature, Storage, Type};
use crate::reason::require;

// The JIT stops optimising a method at 2,000 blocks, 2,000 variables or 8,000 uses of them, inlined code included.
const MAX_INSTRUCTIONS: usize = 6000;
const MAX_BRANCHES: usize = 900;
const MAX_LOCALS: usize = 400;

pub(super) fn check(program: &Program, member: &Member<'_>) -> Result<(), Reason> {
    let size = |code: &Code| {
        let branches = code.instructions.iter().map(|instruction| instruction.targets().len()).sum();
        [code.instructions.len(), branches, code.locals.len()]
    };
    let before = member.past.own.as_ref().map_or([0; 3], |own| size(&own.code));
    let mut sizes = size(&member.body.code).into_iter().zip(before).zip([MAX_INSTRUCTIONS, MAX_BRANCHES, MAX_LOCALS]);
    require(sizes.all(|((now, before), limit)| now <= limit.max(before + before / 16)), Reason::OverBudget)?;
    let is_new_loop =
        !member.body.merged.is_empty() && !member.past.own.as_ref().is_some_and(|own| can_idle(program, own));
    require(!is_new_loop || !can_idle(program, &member.now), Reason::UnsupportedShape)
}

/// Whether a whole lap of some loop can change nothing. It may reduce to an empty loop with two ways in, which the JIT
/// never finishes compiling.
fn can_idle(program: &Program, routine: &Routine<'_>) -> bool {
    let code = &routine.code;
    let Some(flow) = routine.has_loop().then(|| routine.flow()).flatten() else { return false };
    let is_idle = |&at: &usize| match (code.instructions[at].op, code.instructions[at].method()) {
        (Op::Starg | Op::Stloc, _) => flow.operand(at, 0).is_none_or(|value| flow.operands(value).len() == 0),
        (_, Some(callee)) => {
            callee.signature.returns_value()
                && !callee.signature.has_this
                && callee.owner.name().is_none_or(|owner| program.is_in_base_library(owner))
        }
        (op, None) => !matches!(op, Op::Stfld | Op::Stsfld | Op::Stobj | Op::Stelem | Op::Ldfld | Op::Ldsfld),
    };
    let idle = (0..code.instructions.len()).filter(is_idle);
    let steps: Vec<_> = idle.flat_map(|at| code.successors(at).map(move |next| (at as u32, next as u32))).collect();
    let laps = Digraph::new(code.instructions.len(), &steps).components();
    (0..code.instructions.len() as u32).any(|at| laps.on_cycle(at))
}

/// The JIT of .NET 9.0.4 crashes if a method starts with a loop on a flag that every lap sets to a constant. A call
/// in front, which compiles to nothing, stops that.
pub(super) fn amend(program: &Program, code: &mut Code, before: Option<&Code>) -> Result<(), Reason> {
    let is_as_it_was =
        before.is_some_and(|before| starts_with_loop_test(before) && back_edges(before) == back_edges(code));
    if starts_with_loop_test(code) && !is_as_it_was {
        let class = program.core_type("System", "GC", Storage::Class).ok_or(Reason::UnsupportedShape)?;
        let keep_alive = MethodRef::named(class, "KeepAlive", Signature::of_static(vec![Type::OBJECT], Type::VOID));
        let mut splice = Splice::new();
        splice.prepend([Instr::plain(Op::Ldnull), Instr::on_method(Op::Call, keep_alive)]);
        splice.apply(code);
    }
    Ok(())
}

fn back_edges(code: &Code) -> usize {
    let instructions = code.instructions.iter().enumerate();
    instructions.filter(|(at, instruction)| instruction.targets().iter().any(|&target| target as usize <= *at)).count()
}

/// Whether the first thing that the code does, apart from moving values, is to test one against a constant at the head
/// of a loop.
fn starts_with_loop_test(code: &Code) -> bool {
    let only_moves = |instruction: &&Instr| {
        matches!(instruction.operand, Operand::Variable(_) | Operand::Number(_))
            || matches!(instruction.op, Op::Nop | Op::Pop | Op::Dup | Op::Ldnull | Op::Ceq | Op::Br)
    };
    let test = code.instructions.iter().take_while(only_moves).count();
    let leads_back = |instruction: &Instr| instruction.targets().iter().any(|&target| target as usize <= test);
    let is_constant = |instruction: &Instr| matches!(instruction.op, Op::LdcI4 | Op::LdcI8 | Op::Ldnull);
    let tests_constant = |first: &Instr| {
        matches!(first.op, Op::Brtrue | Op::Brfalse | Op::Switch)
            || (code.instructions[..test].iter().any(is_constant) && !first.targets().is_empty())
    };
    code.instructions.get(test).is_some_and(tests_constant) && code.instructions[test..].iter().any(leads_back)
}
