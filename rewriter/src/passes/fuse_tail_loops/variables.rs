//! What a fresh frame gave each turn for nothing: locals that start as zero, and no references left from the last.

use crate::analysis::flow::Variable;
use crate::analysis::layout::Layout;
use crate::il::Op;
use crate::model::{Code, Instr, Program, Type};

pub(super) fn may_hold_reference(program: &Program, held: &Type) -> bool {
    Layout::of(program, held).is_none_or(|layout| layout.may_hold_reference)
}

/// Whether some path from the start loads the local, or takes its address, before any store to it.
pub(super) fn may_be_read_first(code: &Code, local: u16) -> bool {
    let mut seen = vec![false; code.instructions.len()];
    let mut pending = vec![0];
    while let Some(at) = pending.pop() {
        if std::mem::replace(&mut seen[at], true) {
            continue;
        }
        // A handler can run before the first instruction that it protects has.
        let entered = code.regions.iter().filter(|region| region.try_start as usize == at);
        pending.extend(entered.flat_map(|region| region.entries()).map(|(label, _)| label as usize));
        let instruction = &code.instructions[at];
        if Variable::of(instruction) != Some(Variable::Local(local)) {
            pending.extend(code.successors(at));
        } else if instruction.op != Op::Stloc {
            return true;
        }
    }
    false
}

pub(super) fn zero(variable: Variable, held: &Type) -> Vec<Instr> {
    let (store, address, index) = match variable {
        Variable::Argument(index) => (Op::Starg, Op::Ldarga, index),
        Variable::Local(index) => (Op::Stloc, Op::Ldloca, index),
    };
    match held.unmodified() {
        Type::ByRef(_) | Type::Pointer(_) | Type::FunctionPointer(_) => {
            vec![Instr::int(0), Instr::plain(Op::ConvU), Instr::on_variable(store, index)]
        }
        held if held.is_reference() == Some(true) => vec![Instr::plain(Op::Ldnull), Instr::on_variable(store, index)],
        held => vec![Instr::on_variable(address, index), Instr::on_type(Op::Initobj, held.clone())],
    }
}
