//! Turns a tail call into a jump. The arguments become variables, and the jump does what a fresh frame did.

use crate::analysis::layout::Layout;
use crate::il::Op;
use crate::ir::{Block, Builder, Function, Home, Inst, InstData, Position, Slot, Value};
use crate::model::{Program, Type};

/// The variable that an argument is kept in. All its uses load that, so the frame holds no earlier value of it.
pub(crate) fn variable_of_argument(program: &Program, function: &mut Function, index: usize) -> Slot {
    let (argument, home) = (function.arguments()[index], Some(Home::Argument(index as u16)));
    let mut users: Vec<Inst> = function.uses(argument).into_iter().map(|used| used.inst).collect();
    users.dedup();
    if let [store] = users[..]
        && let Some(slot) = function[store].slot().filter(|&slot| function.slots[slot].home == home)
    {
        return slot;
    }
    let slot = function.variable_for_argument(index);
    for user in users {
        let loaded = Builder::before(program, function, user).load(slot);
        function.edit(user, |data| data.values_mut().filter(|it| **it == argument).for_each(|it| *it = loaded));
    }
    let first = function.first_inst(function.entry()).expect("the entry block has an end");
    function.insert(Position::Before(first), InstData::new(Op::Stloc, &[argument]).with(slot.into()), None);
    slot
}

/// Parts the code from the stores of the arguments in their variables, and returns its first block.
pub(crate) fn start_after_arguments(function: &mut Function) -> Block {
    let entry = function.entry();
    let keeps_argument = |inst: &Inst| {
        let home = function[*inst].slot().and_then(|slot| function.slots[slot].home);
        matches!(home, Some(Home::Argument(index)) if function[*inst].args[..] == [function.arguments()[usize::from(index)]])
    };
    let (stores, code): (Vec<Inst>, Vec<Inst>) = function.insts(entry).partition(keeps_argument);
    stores.into_iter().for_each(|store| function.move_to(store, Position::Before(code[0])));
    let start = function.split_before(code[0]);
    function.insert(Position::End(entry), InstData::jump(start), None);
    start
}

pub(crate) fn may_hold_reference(program: &Program, held: &Type) -> bool {
    Layout::of(program, held).is_none_or(|layout| layout.may_hold_reference)
}

/// The locals that may be read before they are set, and so must be zero when a lap starts.
pub(crate) fn read_first(function: &Function) -> Vec<Slot> {
    set_locals(function).filter(|&slot| function.slots[slot].may_be_unset).collect()
}

/// One slot for each local that could keep an object of an earlier lap alive.
pub(crate) fn holding(program: &Program, function: &Function) -> Vec<Slot> {
    let mut slots: Vec<Slot> = set_locals(function).collect();
    slots.retain(|&slot| {
        let held = function.slots[slot].held.unmodified();
        !matches!(held, Type::ByRef(_)) && may_hold_reference(program, held)
    });
    slots.sort_by_key(|&slot| function.slots[slot].home.ok_or(slot));
    slots.dedup_by_key(|slot| function.slots[*slot].home.ok_or(*slot));
    slots
}

fn set_locals(function: &Function) -> impl Iterator<Item = Slot> + '_ {
    let is_set = |slot| function.accesses(slot).into_iter().any(|access| function[access].op != Op::Ldloc);
    function
        .slots
        .keys()
        .filter(move |&slot| !matches!(function.slots[slot].home, Some(Home::Argument(_))) && is_set(slot))
}

pub(crate) fn clear(b: &mut Builder<'_>, slots: &[Slot]) {
    for &slot in slots {
        let zero = b.zero(&b.function.slots[slot].held.clone());
        b.store(slot, zero);
    }
}

/// In place of a call in tail position: stores each operand that has a variable, clears `dead`, and goes to `head`.
pub(crate) fn jump_instead(mut b: Builder<'_>, call: Inst, variables: &[Option<Slot>], dead: &[Slot], head: Block) {
    let operands = b.function[call].args.clone();
    let stores = variables.iter().zip(operands).filter_map(|(slot, value)| Some(((*slot)?, value)));
    let stores: Vec<(Slot, Value)> = stores.filter(|&(slot, value)| !is_held(b.function, slot, value, call)).collect();
    // The last operand is on top of the stack.
    stores.into_iter().rev().for_each(|(slot, value)| b.store(slot, value));
    clear(&mut b, dead);
    b.function.demote_tail_call(call);
    let ret = b.function.next_inst(call).expect("a `ret` follows the call");
    b.function.remove(call);
    b.function.redirect(ret, head);
}

/// Whether the value was loaded from the variable, with nothing but loads between that and the call.
fn is_held(function: &Function, slot: Slot, value: Value, call: Inst) -> bool {
    let load = function.producer(value).filter(|&it| function[it].op == Op::Ldloc && function[it].slot() == Some(slot));
    let mut following = std::iter::successors(load, |&inst| function.next_inst(inst));
    following.find(|&inst| function[inst].op != Op::Ldloc) == Some(call)
}

/// Makes jumps of calls that a function makes to itself in tail position.
pub(crate) fn loop_back(program: &Program, function: &mut Function, calls: &[Inst]) {
    let mut dead = [read_first(function), holding(program, function)].concat();
    dead.sort_unstable();
    dead.dedup();
    let indexes = 0..function.arguments().len();
    let variable = |index: usize| {
        let changes = calls.iter().any(|&call| function[call].args[index] != function.arguments()[index]);
        changes.then(|| variable_of_argument(program, function, index))
    };
    let variables: Vec<Option<Slot>> = indexes.map(variable).collect();
    let head = start_after_arguments(function);
    calls
        .iter()
        .for_each(|&call| jump_instead(Builder::before(program, function, call), call, &variables, &dead, head));
}
