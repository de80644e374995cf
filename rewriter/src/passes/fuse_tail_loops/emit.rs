//! Writes the loop.

use super::cycle::{Cycle, Member, Seat};
use crate::il::Op;
use crate::ir::{Block, Builder, Entity, Function, Home, Inst, InstData, Slot, Table};
use crate::model::Program;
use crate::transform::inline::Copier;
use crate::transform::jumps::{
    clear, holding, jump_instead, may_hold_reference, read_first, start_after_arguments, variable_of_argument,
};
use crate::transform::simplify::{throw_if_null, throw_null};

/// `None` if it would have more than `limit` instructions.
pub(super) fn write_loop(program: &Program, cycle: &Cycle, limit: usize) -> Option<Function> {
    let mut function = Function::new(cycle.parameters().iter().map(|it| it.unmodified().clone()), cycle.result.clone());
    let (entry, arguments) = (function.entry(), function.arguments().to_vec());
    let mut b = Builder::at_end(program, &mut function, entry);
    let variables = cycle.seats.map(|seat| {
        let variable = b.function.variable_for_argument(seat.index());
        b.store(variable, arguments[seat.index()]);
        variable
    });
    let (heads, nowhere) = (cycle.members.map(|_| b.block()), b.block());
    let targets = heads.iter().map(|(_, &head)| head).chain([nowhere]).map(Into::into).collect();
    b.emit(InstData::new(Op::Switch, &arguments[cycle.seats.len()..]).to(targets));
    b.switch_to(nowhere);
    throw_null(&mut b);

    let mut room = limit;
    for (id, member) in cycle.members.iter() {
        let (copier, locals) = add_member(program, &mut function, member, &variables, heads[id]);
        for jump in &member.jumps {
            let (call, seats) = (copier.insts[&jump.call], &cycle.members[jump.callee].seats);
            let is_left = |seat: &&Seat| !seats.contains(seat) && may_hold_reference(program, &cycle.seats[**seat]);
            let left = member.seats.iter().filter(is_left).map(|&seat| variables[seat]);
            let dead: Vec<Slot> = left.chain(locals.iter().copied()).collect();
            room = room.checked_sub(2 * dead.len() + seats.len())?;
            let passed: Vec<Option<Slot>> = seats.iter().map(|&seat| Some(variables[seat])).collect();
            jump_instead(Builder::before(program, &mut function, call), call, &passed, &dead, heads[jump.callee]);
        }
    }
    (function.size() <= limit).then_some(function)
}

/// Copies a member's code to the end of the loop. Returns its locals that may hold a reference too.
fn add_member(
    program: &Program,
    function: &mut Function,
    member: &Member,
    variables: &Table<Seat, Slot>,
    head: Block,
) -> (Copier, Vec<Slot>) {
    let mut code = member.function.clone();
    member.jumps.iter().for_each(|jump| keep_null_check(program, &mut code, jump.call));
    (0..member.seats.len()).for_each(|index| _ = variable_of_argument(program, &mut code, index));
    start_after_arguments(&mut code);

    // Its locals stay apart from those of the others, so that clearing one lets go of what it held.
    let (mut copier, first_local) = (Copier::default(), function.source_locals.len() as u16);
    function.source_locals.extend_from_slice(&code.source_locals);
    for (slot, data) in code.slots.iter() {
        if let Some(Home::Argument(index)) = data.home {
            copier.slots.insert(slot, variables[member.seats[usize::from(index)]]);
        } else if let Some(Home::Local(index)) = data.home {
            let own = copier.slot(function, &code, slot);
            function.slots[own].home = Some(Home::Local(first_local + index));
        }
    }
    let last = function.blocks().last().expect("there is an entry block");
    function.place_after(head, last);
    let start = copier.blocks(function, &code, &code.blocks().skip(1).collect::<Vec<_>>(), head);
    let mut own =
        |slots: Vec<Slot>| slots.into_iter().map(|slot| copier.slot(function, &code, slot)).collect::<Vec<_>>();
    let (unset, locals) = (own(read_first(&code)), own(holding(program, &code)));
    let mut b = Builder::at_end(program, function, head);
    clear(&mut b, &unset);
    b.jump(start);
    (copier, locals)
}

pub(super) fn keep_null_check(program: &Program, function: &mut Function, call: Inst) {
    if function[call].op == Op::Callvirt {
        throw_if_null(program, function, call, function[call].args[0]);
    }
}
