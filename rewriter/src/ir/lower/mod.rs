//! The form to stack code.
//!
//! [`stack`] leaves on the stack each value that can stay there, [`locals`] finds the rest a place, and [`emit`] writes
//! the blocks out. Nothing changes its order.

mod emit;
mod locals;
mod reloads;
mod stack;

use super::edit::Position;
use super::entity::Block;
use super::function::{Function, Unfit, Use};
use super::graph::Graph;
use super::instruction::Home;
use super::liveness::split_slots;
use super::typing::can_be_declared;
use super::validate::validate;
use crate::il::Op;
use crate::model::{Code, Program};

pub(crate) fn lower(program: &Program, function: &Function) -> Result<Code, Unfit> {
    let checked = validate(function);
    debug_assert_eq!(checked, Ok(()));
    checked.map_err(|_| Unfit("a transform broke it"))?;
    let mut function = function.clone();
    remove_unreachable(&mut function);
    isolate_edges(&mut function);
    split_slots(&mut function);
    adopt_arguments(&mut function);
    complete_slot_types(&mut function);
    let order = layout(&function);
    let steps = stack::schedule(&mut function, &order)?;
    let places = locals::assign(&function, &order, &steps);
    let code = emit::emit(program, &function, &order, &steps, places);
    match code.locals.iter().all(can_be_declared) {
        true => Ok(code),
        false => Err(Unfit("a value of unknown type would need a local")),
    }
}

/// A pass may take the type of a new variable from a bare token.
fn complete_slot_types(function: &mut Function) {
    for slot in function.slots.keys() {
        if !can_be_declared(&function.slots[slot].held)
            && let Some(held) = stack::declarable(function, &function.slots[slot].held)
        {
            function.slots[slot].held = held;
        }
    }
}

/// Says whether there was any such block.
pub(crate) fn remove_unreachable(function: &mut Function) -> bool {
    let graph = Graph::of(function);
    let dead: Vec<Block> = function.blocks().filter(|&block| !graph.is_reachable(block)).collect();
    dead.iter().for_each(|&block| function.remove_block(block));
    !dead.is_empty()
}

/// A new variable that starts as an argument becomes that argument, so that the frame does not hold the first value.
fn adopt_arguments(function: &mut Function) {
    let entry = function.entry();
    for (argument, index) in function.arguments().to_vec().into_iter().zip(0..) {
        let [Use { inst, .. }] = function.uses(argument)[..] else { continue };
        let Some(slot) = function[inst].slot().filter(|_| function.block_of(inst) == entry) else { continue };
        let is_first = function.insts(entry).find(|&other| function[other].slot() == Some(slot)) == Some(inst);
        let home = Some(Home::Argument(index));
        let data = &function.slots[slot];
        if is_first && data.held == *function.type_of(argument) && (data.home.is_none() || data.home == home) {
            function.slots[slot].home = home;
            if let Some(first) = function.first_inst(entry).filter(|&first| first != inst) {
                function.move_to(inst, Position::Before(first));
            }
        }
    }
}

/// Only a plain jump can pass values or leave a region.
fn isolate_edges(function: &mut Function) {
    for last in function.blocks().filter_map(|block| function.terminator(block)).collect::<Vec<_>>() {
        let (op, region) = (function[last].op, function.region_of(function.block_of(last)));
        for index in 0..function[last].targets.len() {
            let edge = &function[last].targets[index];
            if op != Op::Br && (!edge.args.is_empty() || (op != Op::Try && function.region_of(edge.block) != region)) {
                function.split_edge((last, index));
            }
        }
    }
}

/// The blocks in their order, except that the regions of a `try` come directly after it, each with its first block first.
fn layout(function: &Function) -> Vec<Block> {
    let (mut outside, mut inside) = (Vec::new(), function.regions.parallel(Vec::new()));
    for block in function.blocks() {
        function.region_of(block).map_or(&mut outside, |region| &mut inside[region]).push(block);
    }
    let (mut order, mut pending) = (Vec::new(), outside);
    pending.reverse();
    while let Some(block) = pending.pop() {
        order.push(block);
        if function.terminator(block).is_some_and(|last| function[last].op == Op::Try) {
            for first in function.successors(block).rev() {
                let rest = function.region_of(first).into_iter().flat_map(|region| inside[region].iter().rev());
                pending.extend(rest.filter(|&&other| other != first).chain([&first]));
            }
        }
    }
    order
}
