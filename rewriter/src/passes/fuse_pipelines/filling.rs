//! Recognises a counted loop that does nothing but fill a new array or list, with one item for each lap.

use std::collections::BTreeSet;

use super::links;
use super::stream::INT64;
use crate::analysis::escape::{Node, Web, only_source, sources};
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, item_of};
use crate::il::Op;
use crate::ir::{Block, Builder, Function, Graph, Inst, Position, Slot, Value, remove_unreachable};
use crate::model::{Program, Type};

/// In instructions after the store, and in blocks before it.
const MAX_LATCH: usize = 12;
const MAX_BODY: usize = 40;

pub(super) struct Filling {
    module: Module,
    pub item: Type,
    /// The `newarr`, or the collector's `Close`.
    pub maker: Inst,
    /// The `stelem` or `Add`, which starts a block of its own.
    pub store: Inst,
    /// The jump into the loop, and the block where it ends.
    pub entry: Inst,
    exit: Block,
    /// From the test to the store.
    pub body: Vec<Block>,
    pub count: Value,
    pub counter: Slot,
    /// What the body sees of the lap: the counter, or a number that goes with it.
    pub variable: Slot,
    pub step: i32,
}

/// The number, if it is a constant or a widened one.
pub(super) fn number(function: &Function, value: Value) -> Option<i64> {
    let widening = function.producer(value).filter(|&it| function[it].op == Op::ConvI8);
    function.integer(widening.map_or(value, |it| function[it].args[0]))
}

fn loaded(function: &Function, value: Value) -> Option<Slot> {
    function.producer(value).filter(|&it| function[it].op == Op::Ldloc).and_then(|it| function[it].slot())
}

/// The variable that a store adds a constant to, and that constant.
pub(super) fn increase(function: &Function, store: Inst) -> Option<(Slot, i64)> {
    let sum = &function[function.producer(*function[store].args.first()?).filter(|&it| function[it].op == Op::Add)?];
    let slot = function[store].slot().filter(|&slot| loaded(function, sum.args[0]) == Some(slot))?;
    Some((slot, number(function, sum.args[1])?))
}

/// The store that starts the variable, if only `increasing` sets it besides.
pub(super) fn other_store(function: &Function, slot: Slot, increasing: Inst) -> Option<Inst> {
    let others: Vec<Inst> =
        function.accesses(slot).into_iter().filter(|&it| it != increasing && function[it].op != Op::Ldloc).collect();
    let [first] = others[..] else { return None };
    (function[first].op == Op::Stloc && !function.slots[slot].may_be_unset).then_some(first)
}

fn stores_zero(function: &Function, store: Inst) -> bool {
    number(function, function[store].args[0]) == Some(0)
}

/// The array whose length the value is.
pub(super) fn measured(function: &Function, value: Value) -> Option<(Inst, Value)> {
    let narrowing = function.maker(value).filter(|&it| function[it].op == Op::ConvI4)?;
    let length = function.producer(function[narrowing].args[0]).filter(|&it| function[it].op == Op::Ldlen)?;
    Some((length, function[length].args[0]))
}

impl Filling {
    pub fn may_be(program: &Program, function: &Function, store: Inst) -> bool {
        let data = &function[store];
        let is_add =
            data.callee().is_some_and(|it| &*it.name == "Add" && Module::List.collector().is(program, &it.owner));
        let later = std::iter::successors(function.next_inst(store), |&it| function.next_inst(it));
        (is_add || data.op.name().starts_with("stelem"))
            && later.take(MAX_LATCH).any(|it| increase(function, it).is_some())
    }

    /// It may change the function, also if it fails.
    pub fn read(program: &Program, function: &mut Function, store: Inst) -> Option<Self> {
        let before = function.block_of(store);
        let latch = function.split_before(store);
        Builder::at_end(program, function, before).jump(latch);
        let back = function.terminator(latch).filter(|&it| function[it].op == Op::Br)?;
        let header = function[back].targets[0].block;
        let [(one, _), (other, _)] = function.incoming(header)[..] else { return None };
        let (entry, test) = (if one == back { other } else { one }, function.terminator(header)?);
        let stays = match function[test].op {
            Op::Blt | Op::BltUn => 0,
            Op::BgeUn => 1,
            _ => return None,
        };
        let (first, exit) = (function[test].targets[stays].block, function[test].targets[1 - stays].block);
        let is_plain = |it: Inst| it == test || it == back || it == store || is_arithmetic(function[it].op);
        let is_bare = function.insts(header).all(|it| is_plain(it) && function[it].op != Op::Stloc)
            && function.insts(latch).all(is_plain);
        let has_parameters = [header, first, exit].iter().any(|&it| !function.parameters(it).is_empty());
        (is_bare && !has_parameters && function[entry].op == Op::Br && function.incoming(exit).len() == 1)
            .then_some(())?;

        let stores = function.insts(latch).filter(|&it| function[it].op == Op::Stloc);
        let steps: Vec<_> = stores.map(|it| Some((it, increase(function, it)?))).collect::<Option<_>>()?;
        let counter = loaded(function, function[test].args[0])?;
        let (counting, _) = *steps.iter().find(|it| it.1 == (counter, 1)).filter(|_| steps.len() <= 2)?;
        let &(stepping, (variable, step)) = steps.iter().find(|it| it.1.0 != counter).unwrap_or(&steps[0]);
        let start = other_store(function, counter, counting).filter(|&it| stores_zero(function, it))?;
        let starts = [start, other_store(function, variable, stepping)?];
        let body = body_between(function, first, latch)?;
        let is_in_loop = |inst: Inst| [header, latch].iter().chain(&body).any(|&it| it == function.block_of(inst));
        let is_private = |slot| function.accesses(slot).into_iter().all(|it| is_in_loop(it) || starts.contains(&it));
        let is_started = starts.iter().all(|&it| function.block_of(it) == function.block_of(entry));
        let held = &function.slots[variable].held;
        let is_integer = *held == Type::INT32 || (*held == INT64 && function[test].op != Op::Blt);
        (is_started && is_private(counter) && is_private(variable) && is_integer).then_some(())?;

        let (data, limit) = (&function[store], function[test].args[1]);
        let (module, maker, count, item) = match data.callee() {
            Some(add) => {
                let close = closing(function, store, exit)?;
                (Module::List, close, invariant(function, limit, &is_in_loop)?, add.owner.arguments().first()?.clone())
            }
            None => {
                let maker = function
                    .producer(only_source(function, data.args[0])?)
                    .filter(|&it| function[it].op == Op::Newarr)?;
                let count = array_count(program, function, (maker, store), (counter, limit), &is_in_loop)?;
                (function.block_of(maker) == function.block_of(entry)).then_some(())?;
                (Module::Array, maker, count, item_of(function.type_of(function.result(maker)?))?)
            }
        };
        let step = i32::try_from(step).ok()?;
        Some(Self { module, item, maker, store, entry, exit, body, count, counter, variable, step })
    }

    /// The collector's variable.
    pub fn collector(&self, function: &Function) -> Option<Slot> {
        function[function.producer(*function[self.maker].args.first()?).filter(|_| self.module == Module::List)?].slot()
    }

    pub fn collection_of(&self, program: &Program, item: &Type) -> Option<Type> {
        match self.module {
            Module::List => CoreType::LIST.with_arguments(program, std::slice::from_ref(item)),
            _ => Some(Type::vector(item)),
        }
    }

    /// Goes round the loop, and has what followed it use `made`.
    pub fn replace_result(&self, function: &mut Function, made: Value) {
        let Some(old) = function.demote_tail_call(self.maker) else { return };
        function.redirect(self.entry, self.exit);
        remove_unreachable(function);
        if self.module == Module::Array {
            // The array's variable was set before the loop.
            for used in function.uses(old) {
                function.move_to(used.inst, Position::Before(self.entry));
            }
            skip_empty_case(function, self.maker, self.count);
        }
        function.replace_uses(old, made);
        let address = function[self.maker]
            .args
            .first()
            .and_then(|&it| function.producer(it))
            .filter(|&it| function[it].op == Op::Ldloca);
        function.remove(self.maker);
        address.into_iter().for_each(|inst| function.remove(inst));
    }
}

fn is_arithmetic(op: Op) -> bool {
    matches!(op, Op::Ldloc | Op::Stloc | Op::LdcI4 | Op::LdcI8 | Op::ConvI4 | Op::ConvI8 | Op::Add | Op::Ldlen)
}

/// The blocks from `first` on, if they lead nowhere but to `latch` or an exception.
fn body_between(function: &Function, first: Block, latch: Block) -> Option<Vec<Block>> {
    let mut body = vec![first];
    for next in 0..MAX_BODY {
        let Some(&block) = body.get(next) else {
            let graph = Graph::of(function);
            let is_closed = |&block: &Block| {
                graph.dominates(first, block) && function.region_of(block) == function.region_of(latch)
            };
            return (body.iter().all(is_closed) && function.incoming(first).len() == 1).then_some(body);
        };
        let last = &function[function.terminator(block)?];
        (!last.targets.is_empty() || last.op == Op::Throw).then_some(())?;
        body.extend(
            function.successors(block).filter(|it| *it != latch && !body.contains(it)).collect::<BTreeSet<_>>(),
        );
    }
    None
}

/// The value from before the loop that this one is a copy of.
fn invariant(function: &Function, value: Value, is_in_loop: &dyn Fn(Inst) -> bool) -> Option<Value> {
    Some(function.source(value)).filter(|&it| function.producer(it).is_none_or(|inst| !is_in_loop(inst)))
}

/// The `Close` that follows the loop, if the collector is used for nothing else.
fn closing(function: &Function, add: Inst, exit: Block) -> Option<Inst> {
    let slot = function[function.producer(only_source(function, function[add].args[0])?)?].slot()?;
    let close = function.insts(exit).find(|&it| !is_arithmetic(function[it].op) && function[it].op != Op::Ldloca)?;
    let closed = function.producer(*function[close].args.first()?).filter(|&it| function[it].slot() == Some(slot));
    let is_close = function[close].callee().is_some_and(|it| &*it.name == "Close") && closed.is_some();
    let addresses = function.accesses(slot).into_iter().filter(|&it| function[it].op == Op::Ldloca);
    // In a loop, it is cleared first.
    let is_cleared = |&it: &Inst| {
        function.result(it).is_some_and(|it| function.uses(it).iter().all(|used| function[used.inst].op == Op::Initobj))
    };
    (is_close && addresses.filter(|it| !is_cleared(it)).count() == 2).then_some(close)
}

/// The length of the new array, if the loop stores each item of it and does nothing else with it.
fn array_count(
    program: &Program,
    function: &Function,
    (maker, store): (Inst, Inst),
    (counter, limit): (Slot, Value),
    is_in_loop: &dyn Fn(Inst) -> bool,
) -> Option<Value> {
    let without = |value: Value, op: Op| {
        function.producer(value).filter(|&it| function[it].op == op).map_or(value, |it| function[it].args[0])
    };
    let (array, count) = (function.result(maker)?, function.source(without(function[maker].args[0], Op::ConvOvfIUn)));
    let length = measured(function, limit).filter(|it| only_source(function, it.1) == Some(array)).map(|it| it.0);
    let index = function.source(only_cast(function, function[store].args[1]));
    let is_counter = sources(function, vec![Node::Value(index)]) == sources(function, vec![Node::Slot(counter)]);
    let web = Web::of(program, function, [array]);
    let is_idle = |(inst, operand): (Inst, usize)| {
        (inst == store && operand == 0)
            || Some(inst) == length
            || (!is_in_loop(inst) && function.block_of(inst) != function.block_of(maker))
    };
    let is_only_stored = function.uses(array).iter().all(|it| {
        function[it.inst].op == Op::Stloc
            && function[it.inst].slot().is_some_and(|slot| function.only_store(slot).is_some())
    });
    let is_whole = length.is_some() || function.source(limit) == count;
    (is_whole && is_counter && is_only_stored && function.uses(array).len() == 1 && links::real_uses(&web).all(is_idle))
        .then_some(count)
}

fn only_cast(function: &Function, index: Value) -> Value {
    let source = only_source(function, index).unwrap_or(index);
    function.producer(source).filter(|&it| function[it].op == Op::ConvI).map_or(index, |it| function[it].args[0])
}

/// `[| a..b |]` is `Array.Empty()` if the count is zero, which the stand-in covers too.
fn skip_empty_case(function: &mut Function, maker: Inst, count: Value) {
    let [(branch, 0)] = function.incoming(function.block_of(maker))[..] else { return };
    let data = &function[branch];
    if data.op != Op::Brtrue || function.source(data.args[0]) != count {
        return;
    }
    let other: Vec<Inst> = function.insts(data.targets[1].block).collect();
    let ends = |last: Inst| function[last].targets.first().map(|edge| edge.block);
    let own_end = function
        .terminator(function.block_of(maker))
        .and_then(ends)
        .filter(|&exit| function.insts(exit).all(|it| matches!(function[it].op, Op::Ldloc | Op::Br)));
    let joined = own_end.and_then(|exit| ends(function.terminator(exit)?));
    if let [empty, jump] = other[..]
        && function[empty].callee().is_some_and(|it| &*it.name == "Empty" && it.signature.parameters.is_empty())
        && joined.is_some()
        && ends(jump) == joined
        && function[jump].targets[0].args[..] == *function.result(empty).as_slice()
    {
        function.redirect(branch, data.targets[0].clone());
    }
}
