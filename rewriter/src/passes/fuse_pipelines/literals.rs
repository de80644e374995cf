//! A list that is written out, such as `[ x - 1; x + 1 ]`, as a source. Its cells are never made.

use crate::analysis::calls::{Call, Calls};
use crate::analysis::escape::Web;
use crate::fsharp::CoreType;
use crate::il::Op;
use crate::ir::{Block, Builder, Edge, Function, Inst, InstData, Value};
use crate::model::{ModuleId, Program, Type};

const MAX_ITEMS: usize = 8;
const STEP: &str = "get_TailOrNull";

fn is_call_of(program: &Program, function: &Function, call: Inst, name: &str) -> bool {
    function[call].callee().is_some_and(|it| &*it.name == name && CoreType::LIST.is(program, &it.owner))
}

/// The calls that make its cells, from `first` on, and then the one that gets the empty list. Each has one use.
pub(super) fn cells(program: &Program, function: &Function, first: Inst) -> Option<Vec<Inst>> {
    let mut calls = vec![first];
    while let Some(&cell) =
        calls.last().filter(|&&it| calls.len() <= MAX_ITEMS && is_call_of(program, function, it, "Cons"))
    {
        let rest = function.maker(function[cell].args[1])?;
        (function.real_uses(function.result(rest)?).len() == 1).then(|| calls.push(rest))?;
    }
    (calls.len() > 1 && is_call_of(program, function, *calls.last()?, "get_Empty")).then_some(calls)
}

pub(super) fn items(function: &Function, cells: &[Inst]) -> Vec<Value> {
    cells.iter().filter_map(|&cell| function[cell].args.first().copied()).collect()
}

/// Once nothing uses the first cell.
pub(super) fn remove_rest(function: &mut Function, cells: &[Inst]) {
    for &cell in &cells[1..] {
        function.result(cell).into_iter().for_each(|list| function.remove_copies(list));
        function.remove(cell);
    }
}

/// Gives the item at `index`, or goes to `done`.
pub(super) fn pick(
    b: &mut Builder<'_>,
    (index, count): (Value, usize),
    held: &Type,
    done: Block,
    item: impl Fn(&mut Builder<'_>, usize) -> Value,
) -> Value {
    let (arms, join): (Vec<Block>, _) = ((0..count).map(|_| b.block()).collect(), b.block());
    b.emit(InstData::new(Op::Switch, &[index]).to(arms.iter().chain([&done]).map(|&arm| arm.into()).collect()));
    for (position, arm) in arms.into_iter().enumerate() {
        b.switch_to(arm);
        let value = item(b, position);
        let value = b.coerce(value, held);
        b.jump(Edge::new(join, &[value]));
    }
    b.switch_to(join);
    b.parameter(join, held.clone())
}

/// The list itself.
pub(super) fn make(b: &mut Builder<'_>, held: &Type, items: &[Value]) -> Option<Value> {
    let member = |name, count| CoreType::LIST.member(b.program, std::slice::from_ref(held), name, count);
    let (cons, empty) = (member("Cons", 2)?, member("get_Empty", 0)?);
    let empty = b.get(&empty, &[]);
    Some(items.iter().rev().fold(empty, |rest, &item| b.get(&cons, &[item, rest])))
}

/// Whether a method with these calls may have a loop of its own over such a list.
pub(super) fn may_be_walked(program: &Program, facts: &Calls) -> bool {
    let name = |call: &Call| program.member_name(ModuleId::MAIN, call.token);
    facts.has_loop
        && facts.calls.windows(2).any(|pair| name(&pair[0]) == "get_Empty" && name(&pair[1]) == "Cons")
        && facts.calls.iter().any(|call| name(call) == STEP)
}

/// Whether the call makes such a list, and something here steps through it.
pub(super) fn is_walked(program: &Program, function: &Function, first: Inst) -> bool {
    let steps = |&(user, _): &(Inst, usize)| is_call_of(program, function, user, STEP);
    cells(program, function, first).is_some()
        && Web::of(program, function, function.result(first)).uses.keys().any(steps)
}
