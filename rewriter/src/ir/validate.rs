//! The rules that every function keeps. The types of operands are checked after lowering, by the validator of IL.

use super::entity::{Block, Inst};
use super::function::{Def, Function, RegionKind};
use super::graph::Graph;
use crate::il::Op;

/// Says which rule is broken. Blocks that cannot be reached do not count.
pub(crate) fn validate(function: &Function) -> Result<(), String> {
    let graph = Graph::of(function);
    let mut is_made = function.per_inst(false);
    for &block in graph.reverse_postorder() {
        let last = function.terminator(block).filter(|_| function.is_placed(block));
        let last = last.ok_or_else(|| format!("{block:?} has no place or no end"))?;
        for inst in function.insts(block) {
            let broken = |what: &str| Err(format!("{} in {block:?} {what}", function[inst].op.name()));
            if inst != last && function[inst].is_terminator() {
                return broken("is not the last");
            }
            for value in function[inst].values() {
                let is_there = match function.def(value) {
                    Def::Result(def) => is_made[def] && function.result(def) == Some(value),
                    Def::Parameter(home, position) => function.parameters(home).get(position) == Some(&value),
                };
                if !is_there || !graph.dominates(function.defining_block(value), block) {
                    return broken("uses a value that is not made on every way to it");
                }
            }
            is_made[inst] = true;
        }
        check_exits(function, block, last)
            .map_err(|what| format!("{} in {block:?} {what}", function[last].op.name()))?;
    }
    Ok(())
}

fn check_exits(function: &Function, block: Block, last: Inst) -> Result<(), &'static str> {
    let (data, region) = (&function[last], function.region_of(block));
    if (data.op == Op::Ret || data.is_tail_call()) && region.is_some() {
        return Err("returns from inside a region");
    }
    for (index, edge) in data.targets.iter().enumerate() {
        let target = function.region_of(edge.block);
        if (data.op != Op::Try || index == 0) && edge.args.len() != function.parameters(edge.block).len() {
            return Err("passes another number of values than its target takes");
        }
        if data.op == Op::Try {
            let is_child = target.is_some_and(|target| function.regions[target].parent == region);
            is_child.then_some(()).ok_or("names a region that is not directly inside its own")?;
            continue;
        }
        if target.is_some_and(|target| !function.is_inside(block, target)) {
            return Err("jumps into a region");
        }
        let mut left = function.regions_around(block).take_while(|&around| Some(around) != target);
        if left
            .any(|it| matches!(function.regions[it].kind, RegionKind::Finally | RegionKind::Fault | RegionKind::Filter))
        {
            return Err("leaves a handler that can only end");
        }
    }
    Ok(())
}
