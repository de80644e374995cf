//! Puts a callee's code in place of a call.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Reason;
use crate::analysis::world::World;
use crate::il::Op;
use crate::ir::{
    Block, Builder, Edge, Function, Graph, Immediate, Inst, InstData, Position, Region, RegionData, Slot, Unfit, Value,
    lift,
};
use crate::model::{MethodRef, Program, TypeId};
use crate::reason::require;

/// The code of a method as a call names it, with its type arguments filled in.
pub(crate) fn instantiate(program: &Program, method: &MethodRef) -> Result<Function, Unfit> {
    let mut function = lift(program, method.definition.ok_or(Unfit("its definition was not found"))?)?;
    function.substitute(method.generics());
    function.forget_homes();
    Ok(function)
}

/// The same for code that is to run in `host`, if it may move there and has no more than `limit` instructions.
pub(crate) fn instantiate_for(
    world: &World<'_>,
    host: TypeId,
    method: MethodRef,
    limit: usize,
) -> Result<Function, Reason> {
    world.check_movable(method.definition.ok_or(Reason::DependencyMissing)?, host)?;
    let mut code = instantiate(world.program, &method)?;
    code.merged.push(method);
    require(code.size() <= limit, Reason::OverBudget).map(|()| code)
}

/// Returns the values that the callee's code gives back.
///
/// The callee's tail calls stay such only if the call was one. The caller sees to the null check of a `callvirt`.
pub(crate) fn inline(program: &Program, function: &mut Function, call: Inst, callee: &Function) -> Vec<Value> {
    let (mut callee, is_last) = (callee.clone(), function.is_in_tail_position(call));
    if !function[call].is_tail_call() {
        callee.demote_tail_calls();
    }
    let mut copy = Copier::default();
    let mut b = Builder::before(program, function, call);
    for (position, &parameter) in callee.arguments().iter().enumerate() {
        let given = b.function[call].args[position];
        copy.values.insert(parameter, b.coerce(given, callee.type_of(parameter)));
    }
    // The call may be in a loop.
    for slot in callee.slots.keys().filter(|&slot| callee.slots[slot].may_be_unset && !callee.accesses(slot).is_empty())
    {
        let zero = b.zero(&callee.slots[slot].held);
        let own = copy.slot(b.function, &callee, slot);
        b.store(own, zero);
    }
    let start = b.current_block();
    let rest = function.split_before(call);
    let entry = copy.blocks(function, &callee, &callee.blocks().collect::<Vec<_>>(), start);
    function.insert(Position::End(start), InstData::jump(entry), None);
    let result = function.result(call).map(|old| {
        let new = function.add_parameter(rest, function.type_of(old).clone());
        function.replace_uses(old, new);
        new
    });
    let (mut returned, keeps_returns) = (Vec::new(), is_last && callee.returns_value() == function.returns_value());
    for ret in copy.insts.into_values().filter(|&inst| function[inst].op == Op::Ret).collect::<Vec<_>>() {
        let value = function[ret].args.first().copied();
        let value = value.map(|value| Builder::before(program, function, ret).coerce(value, &callee.result_type));
        returned.extend(value);
        match keeps_returns {
            true => function.edit(ret, |data| data.args = value.into_iter().collect()),
            false => function.redirect(ret, Edge::new(rest, value.filter(|_| result.is_some()).as_slice())),
        }
    }
    function.remove(call);
    if keeps_returns {
        function.remove_block(rest);
    }
    function.merged.extend(callee.merged);
    function.relies_on.extend(callee.relies_on);
    returned
}

/// Copies code from one function to another.
#[derive(Default)]
pub(crate) struct Copier {
    /// Fill in beforehand the values that are made outside the code.
    pub values: FxHashMap<Value, Value>,
    /// Likewise for the blocks that it jumps out to.
    pub blocks: FxHashMap<Block, Block>,
    pub slots: FxHashMap<Slot, Slot>,
    regions: FxHashMap<Region, Region>,
    /// The copy of each instruction.
    pub insts: BTreeMap<Inst, Inst>,
}

impl Copier {
    pub fn slot(&mut self, to: &mut Function, from: &Function, slot: Slot) -> Slot {
        *self.slots.entry(slot).or_insert_with(|| to.add_slot(from.slots[slot].held.clone()))
    }

    /// Places copies of the blocks after `after` and in its region, and returns that of the first.
    pub fn blocks(&mut self, to: &mut Function, from: &Function, blocks: &[Block], after: Block) -> Block {
        let (outer, host, mut previous) = (from.region_of(blocks[0]), to.region_of(after), after);
        for &block in blocks {
            let around: Vec<Region> = from.regions_around(block).take_while(|&it| Some(it) != outer).collect();
            let region = around.into_iter().rev().fold(host, |parent, old| {
                let add = || to.regions.push(RegionData { kind: from.regions[old].kind.clone(), parent });
                Some(*self.regions.entry(old).or_insert_with(add))
            });
            let new = to.add_block(region);
            to.place_after(new, std::mem::replace(&mut previous, new));
            self.blocks.insert(block, new);
            for &parameter in from.parameters(block) {
                self.values.entry(parameter).or_insert_with(|| to.add_parameter(new, from.type_of(parameter).clone()));
            }
        }
        let graph = Graph::of(from);
        let mut ordered = blocks.to_vec();
        ordered.sort_by_key(|&block| graph.rank(block));
        for block in ordered.into_iter().filter(|&block| graph.is_reachable(block)) {
            from.insts(block).for_each(|inst| self.inst(to, from, inst, Position::End(self.blocks[&block])));
        }
        self.blocks[&blocks[0]]
    }

    pub fn inst(&mut self, to: &mut Function, from: &Function, inst: Inst, position: Position) {
        let mut data = from[inst].clone();
        data.values_mut().for_each(|value| *value = self.values[value]);
        data.targets.iter_mut().for_each(|edge| edge.block = self.blocks[&edge.block]);
        if let Immediate::Slot(slot) = &mut data.immediate {
            *slot = self.slot(to, from, *slot);
        }
        let new = to.insert(position, data, from.result(inst).map(|result| from.type_of(result).clone()));
        self.values.extend(from.result(inst).zip(to.result(new)));
        self.insts.insert(inst, new);
    }
}
