//! Folds what is known, and drops what is unused.
//!
//! The JIT does all this too. It is done here so that one transform can see past what another has left, and so that
//! unoptimised frames stay small. A store to a variable of the source stays, since it lets go of the value before.

use super::branches::{constant, decide, only_way};
use crate::analysis::escape::is_null_check;
use crate::il::Op;
use crate::ir::{Block, Builder, Def, Edge, Function, Immediate, Inst, InstData, Place, Position, Value};
use crate::ir::{
    Kind, can_be_declared, is_unchanged_by, kind_of, remove_trivial_parameters, remove_unreachable, split_slots,
};
use crate::model::{Program, Type};

/// Each round sees one step further, and few find anything after the third.
const MAX_ROUNDS: usize = 12;

pub(crate) fn simplify(program: &Program, function: &mut Function) {
    for round in 0..MAX_ROUNDS {
        let mut has_changed = remove_unreachable(function) | remove_trivial_parameters(function);
        if has_changed || round == 0 {
            split_slots(function);
        }
        has_changed |= forward_slots(program, function);
        for inst in function.all_insts().collect::<Vec<_>>() {
            has_changed |= fold(program, function, inst);
        }
        has_changed |= remove_unreachable(function) | remove_unused(function);
        for block in function.blocks().skip(1).collect::<Vec<_>>() {
            has_changed |= function.is_placed(block) && (join_to_previous(function, block) || bypass(function, block));
        }
        if !has_changed {
            return;
        }
    }
    remove_unreachable(function);
}

/// A new variable that is set once is that value.
fn forward_slots(program: &Program, function: &mut Function) -> bool {
    let mut has_changed = false;
    for slot in function.slots.keys() {
        let Some(store) = function.only_store(slot).filter(|_| function.slots[slot].home.is_none()) else { continue };
        let value = function[store].args[0];
        let is_as_clear = function.is_null(value) || can_be_declared(function.type_of(value));
        if is_as_clear && is_unchanged_by(program, function, value, &function.slots[slot].held) {
            function.accesses(slot).into_iter().for_each(|access| function.replace_with_value(access, value));
            has_changed = true;
        }
    }
    has_changed
}

fn fold(program: &Program, function: &mut Function, inst: Inst) -> bool {
    let data = &function[inst];
    let known = |index: usize| constant(function, *data.args.get(index)?);
    let folded = match data.op {
        Op::Try => return false,
        _ if data.targets.len() > 1 => {
            let edge = only_way(function, inst).map(|taken| data.targets[taken].clone());
            return edge.map(|edge| function.redirect(inst, edge)).is_some()
                || merge_comparison(program, function, inst);
        }
        Op::Box
            if data.named_type().is_some_and(|it| it.is_reference() == Some(true))
                && is_unchanged_by(program, function, data.args[0], &Type::OBJECT) =>
        {
            function.replace_with_value(inst, data.args[0]);
            return true;
        }
        // The JIT would make the call.
        Op::Callvirt if is_null_check(function, inst) => {
            throw_if_null(program, function, inst, data.args[0]);
            function.remove(inst);
            return true;
        }
        Op::Ceq => known(0).zip(known(1)).map(|(left, right)| left == right),
        Op::CgtUn => known(0).zip(known(1)).map(|(left, right)| left as u32 > right as u32),
        _ => None,
    };
    let constant =
        folded.map(|holds| InstData::new(Op::LdcI4, &[]).with(Immediate::Number(holds.into())).at(data.origin));
    constant.map(|constant| function.edit(inst, |data| *data = constant)).is_some()
}

pub(crate) fn throw_if_null(program: &Program, function: &mut Function, before: Inst, object: Value) {
    let mut b = Builder::before(program, function, before);
    b.when(Op::Brfalse, &[object], throw_null);
    b.finish();
}

pub(crate) fn throw_null(b: &mut Builder<'_>) -> Option<Value> {
    let null = b.null();
    b.emit(InstData::new(Op::Throw, &[null]));
    None
}

/// A branch on a comparison becomes one instruction.
fn merge_comparison(program: &Program, function: &mut Function, branch: Inst) -> bool {
    let (op, tested) = (function[branch].op, function[branch].args[0]);
    let is_next_to = |&test: &Inst| function.next_inst(test) == Some(branch) && function.uses(tested).len() == 1;
    let Some(test) = function.producer(tested).filter(is_next_to) else { return false };
    let merged = match function[test].op {
        _ if !matches!(op, Op::Brtrue | Op::Brfalse) => return false,
        Op::Ceq => Op::Beq,
        Op::Clt => Op::Blt,
        Op::Cgt => Op::Bgt,
        _ => return false,
    };
    let args = function[test].args.clone();
    let is_number = matches!(kind_of(program, function.type_of(args[0])), Kind::Number(_));
    if is_number {
        function.edit(branch, |data| {
            (data.op, data.args) = (merged, args);
            data.targets.rotate_left(usize::from(op == Op::Brfalse));
        });
    }
    is_number
}

/// Whether nothing is lost if the instruction does not run.
fn is_idle(function: &Function, data: &InstData) -> bool {
    use Op::*;
    let is_of_struct = || {
        function.type_of(data.args[0]).name().is_some() && function.type_of(data.args[0]).is_reference() == Some(false)
    };
    data.is_constant()
        || matches!(data.op, Ldloca | ConvI | ConvU)
        || matches!(
            data.op,
            Ldloc | Ceq | Cgt | CgtUn | Clt | CltUn | Add | Sub | Mul | And | Or | Xor | Neg | Not | Shl | Shr | ShrUn
        )
        || matches!(data.op, ConvI1 | ConvI2 | ConvI4 | ConvI8 | ConvU1 | ConvU2 | ConvU4 | ConvU8 | ConvR4 | ConvR8)
        || (data.op == Ldfld && is_of_struct())
}

/// Keeps only what leads to an effect, so values that go round a loop for nothing go too.
fn remove_unused(function: &mut Function) -> bool {
    let (mut is_live, mut is_needed, mut is_read) =
        (function.per_inst(false), function.per_value(false), function.slots.parallel(false));
    let is_root = |&inst: &Inst| match function[inst].slot().filter(|_| function[inst].op == Op::Stloc) {
        Some(slot) => function.slots[slot].home.is_some(),
        None => !is_idle(function, &function[inst]),
    };
    let (mut insts, mut values): (Vec<Inst>, Vec<Value>) = (function.all_insts().filter(is_root).collect(), Vec::new());
    while !insts.is_empty() || !values.is_empty() {
        for inst in std::mem::take(&mut insts).into_iter().filter(|&inst| !std::mem::replace(&mut is_live[inst], true))
        {
            values.extend(&function[inst].args);
            let read = function[inst]
                .slot()
                .filter(|&slot| function[inst].op != Op::Stloc && !std::mem::replace(&mut is_read[slot], true));
            insts.extend(
                read.into_iter().flat_map(|slot| function.accesses(slot)).filter(|&it| function[it].op == Op::Stloc),
            );
        }
        for value in
            std::mem::take(&mut values).into_iter().filter(|&value| !std::mem::replace(&mut is_needed[value], true))
        {
            match function.def(value) {
                Def::Result(inst) => insts.push(inst),
                Def::Parameter(..) => values.extend(function.passed_to(value)),
            }
        }
    }
    let dead: Vec<Inst> = function.all_insts().filter(|&inst| !is_live[inst]).collect();
    dead.iter().for_each(|&inst| function.remove(inst));
    for block in function.blocks().skip(1).filter(|&block| !function.parameters(block).is_empty()).collect::<Vec<_>>() {
        if !function.is_handler(block) {
            function.retain_parameters(block, |parameter| is_needed[parameter]);
        }
    }
    !dead.is_empty()
}

pub(crate) fn join_to_previous(function: &mut Function, block: Block) -> bool {
    let [(jump, _)] = function.incoming(block)[..] else { return false };
    let previous = function.block_of(jump);
    if function[jump].op != Op::Br || previous == block || function.region_of(previous) != function.region_of(block) {
        return false;
    }
    for (position, parameter) in function.parameters(block).to_vec().into_iter().enumerate() {
        function.replace_uses(parameter, function[jump].targets[0].args[position]);
    }
    function.remove(jump);
    function
        .insts(block)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| function.move_to(inst, Position::End(previous)));
    function.remove_block(block);
    true
}

/// Leads past a block that only branches, on each edge that tells which way it goes.
fn bypass(function: &mut Function, block: Block) -> bool {
    let Some(last) = function.terminator(block).filter(|&last| function[last].op != Op::Try) else { return false };
    let stays_here = |value: Value| function.uses(value).iter().all(|used| used.inst == last);
    let is_bare = |inst: Inst| {
        inst == last
            || (function[inst].is_constant()
                && function.result(inst).is_some_and(|it| {
                    function.uses(it).iter().all(|used| used.inst == last && matches!(used.place, Place::Operand(_)))
                }))
    };
    if function[last].targets.is_empty()
        || !function.insts(block).all(is_bare)
        || !function.parameters(block).iter().all(|&it| stays_here(it))
    {
        return false;
    }
    let mut has_changed = false;
    for (from, index) in function.incoming(block) {
        let given = |value: Value| match function.def(value) {
            Def::Parameter(home, position) if home == block => function[from].targets[index].args[position],
            _ => value,
        };
        if function[from].op == Op::Try || from == last {
            continue;
        }
        let taken = if function[last].op == Op::Br {
            Some(0)
        } else {
            decide(&function[last], |it| constant(function, given(it)))
        };
        let Some(edge) = taken.map(|taken| &function[last].targets[taken]).filter(|edge| edge.block != block) else {
            continue;
        };
        let onward = Edge { block: edge.block, args: edge.args.iter().copied().map(given).collect() };
        if function.region_of(onward.block) == function.region_of(block) {
            function.edit(from, |data| data.targets[index] = onward);
            has_changed = true;
        }
    }
    has_changed
}
