//! Changes to a function. Each keeps uses and incoming edges up to date.

use super::entity::{Block, Inst, Region, Slot, Table, Value};
use super::function::{BlockNode, Def, Function, InstNode, Mentions, RegionKind, SlotData, ValueNode};
use super::instruction::{Edge, Home, Immediate, InstData};
use crate::il::Op;
use crate::model::{Generics, MethodRef, Ref, Type};

/// Where an instruction is put.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Before(Inst),
    End(Block),
}

impl Function {
    /// A static function with an empty entry block.
    pub fn new(arguments: impl IntoIterator<Item = Type>, result_type: Type) -> Self {
        let mut blocks = Table::default();
        let entry = blocks.push(BlockNode { is_placed: true, ..BlockNode::default() });
        let mut function = Self {
            result_type,
            merged: Vec::new(),
            relies_on: Vec::new(),
            source_locals: Vec::new(),
            init_locals: true,
            slots: Table::default(),
            regions: Table::default(),
            entry,
            blocks,
            insts: Table::default(),
            values: Table::default(),
            mentions: Vec::new(),
        };
        arguments.into_iter().for_each(|held| _ = function.add_parameter(entry, held));
        function
    }

    pub fn add_slot(&mut self, held: Type) -> Slot {
        self.slots.push(SlotData { held, home: None, may_be_unset: true, mentions: None })
    }

    /// A slot that is kept where the argument came, so that a store to it lets go of that. Store the argument first.
    pub fn variable_for_argument(&mut self, index: usize) -> Slot {
        let slot = self.add_slot(self.type_of(self.arguments()[index]).clone());
        self.slots[slot].home = Some(Home::Argument(index as u16));
        slot
    }

    /// A block that is not placed yet.
    pub fn add_block(&mut self, region: Option<Region>) -> Block {
        self.blocks.push(BlockNode { region, ..BlockNode::default() })
    }

    /// Puts a block, or moves it, right after another.
    pub fn place_after(&mut self, block: Block, previous: Block) {
        self.unplace(block);
        let next = self.blocks[previous].next.replace(block);
        if let Some(next) = next {
            self.blocks[next].previous = Some(block);
        }
        let node = &mut self.blocks[block];
        (node.previous, node.next, node.is_placed) = (Some(previous), next, true);
    }

    fn unplace(&mut self, block: Block) {
        let node = &mut self.blocks[block];
        let (previous, next) = (node.previous.take(), node.next.take());
        node.is_placed = false;
        if let Some(previous) = previous {
            self.blocks[previous].next = next;
        }
        if let Some(next) = next {
            self.blocks[next].previous = previous;
        }
    }

    /// Removes its instructions too.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(inst) = self.blocks[block].last {
            self.remove(inst);
        }
        self.unplace(block);
    }

    /// Moves `first` and all after it to a new block, which is placed next. The old block is left with no terminator.
    pub fn split_before(&mut self, first: Inst) -> Block {
        let old = self.block_of(first);
        let new = self.add_block(self.region_of(old));
        self.place_after(new, old);
        let mut moving = Some(first);
        while let Some(inst) = moving {
            moving = self.next_inst(inst);
            self.move_to(inst, Position::End(new));
        }
        new
    }

    /// The caller adds an argument to each edge.
    pub fn add_parameter(&mut self, block: Block, held: Type) -> Value {
        let value = self.add_value(Def::Parameter(block, self.parameters(block).len()), held);
        self.blocks[block].parameters.push(value);
        value
    }

    /// Drops the other parameters, with what each edge passes for them.
    pub fn retain_parameters(&mut self, block: Block, keep: impl FnMut(Value) -> bool) {
        let kept: Vec<bool> = self.parameters(block).iter().copied().map(keep).collect();
        for (inst, index) in if kept.contains(&false) { self.incoming(block) } else { Vec::new() } {
            let mut kept = kept.iter();
            self.insts[inst].data.targets[index].args.retain(|_| kept.next() == Some(&true));
        }
        let mut kept = kept.iter();
        self.blocks[block].parameters.retain(|_| kept.next() == Some(&true));
        for (position, &parameter) in self.blocks[block].parameters.iter().enumerate() {
            self.values[parameter].def = Def::Parameter(block, position);
        }
    }

    fn add_value(&mut self, def: Def, held: Type) -> Value {
        self.values.push(ValueNode { def, held, mentions: None })
    }

    pub fn set_type(&mut self, value: Value, held: Type) {
        self.values[value].held = held;
    }

    /// Adds an instruction, with a result if it is given a type. A builder works the type out.
    pub fn insert(&mut self, position: Position, data: InstData, result: Option<Type>) -> Inst {
        let inst = self.insts.push(InstNode { data, result: None, block: None, previous: None, next: None });
        self.insts[inst].result = result.map(|held| self.add_value(Def::Result(inst), held));
        self.move_to(inst, position);
        self.note_mentions(inst);
        inst
    }

    /// A removed instruction may be put back so.
    pub fn move_to(&mut self, inst: Inst, position: Position) {
        self.remove(inst);
        let (block, previous, next) = match position {
            Position::Before(next) => (self.block_of(next), self.insts[next].previous, Some(next)),
            Position::End(block) => (block, self.blocks[block].last, None),
        };
        let node = &mut self.insts[inst];
        (node.block, node.previous, node.next) = (Some(block), previous, next);
        self.link(block, previous, Some(inst));
        self.link(block, Some(inst), next);
    }

    /// Its data can still be read. The caller sees to the uses of its result.
    pub fn remove(&mut self, inst: Inst) {
        let node = &mut self.insts[inst];
        if let (Some(block), previous, next) = (node.block.take(), node.previous.take(), node.next.take()) {
            self.link(block, previous, next);
        }
    }

    fn link(&mut self, block: Block, previous: Option<Inst>, next: Option<Inst>) {
        match previous {
            Some(previous) => self.insts[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.insts[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }

    /// Changes an instruction in place. Its result stays, with its type.
    pub fn edit(&mut self, inst: Inst, change: impl FnOnce(&mut InstData)) {
        change(&mut self.insts[inst].data);
        self.note_mentions(inst);
    }

    /// Adds an argument to one edge.
    pub fn pass(&mut self, (inst, index): (Inst, usize), value: Value) {
        self.insts[inst].data.targets[index].args.push(value);
        note(&mut self.mentions, &mut self.values[value].mentions, inst);
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        let mut link = self.values[old].mentions.take();
        while let Some((inst, next)) = link.map(|link| self.mentions[link as usize]) {
            self.insts[inst].data.values_mut().filter(|used| **used == old).for_each(|used| *used = new);
            note(&mut self.mentions, &mut self.values[new].mentions, inst);
            link = next;
        }
    }

    /// Removes an instruction, and has `value` stand for its result.
    pub fn replace_with_value(&mut self, inst: Inst, value: Value) {
        if let Some(result) = self.result(inst) {
            self.replace_uses(result, value);
        }
        self.remove(inst);
    }

    /// Makes a tail call an ordinary call and a `ret`, and gives the call's result. Any other call stays as it is.
    pub fn demote_tail_call(&mut self, call: Inst) -> Option<Value> {
        if std::mem::take(&mut self.insts[call].data.prefixes.tail) {
            let declared = self[call].callee().map(|callee| callee.signature.result.substitute(callee.generics()));
            let held = declared.unwrap_or_else(|| self.result_type.clone()).unmodified().clone();
            let result = self.returns_value().then(|| self.add_value(Def::Result(call), held));
            self.insts[call].result = result;
            let ret = InstData::new(Op::Ret, result.as_slice()).at(self[call].origin);
            self.insert(Position::End(self.block_of(call)), ret, None);
        }
        self.result(call)
    }

    pub fn demote_tail_calls(&mut self) {
        self.all_insts().collect::<Vec<_>>().into_iter().for_each(|inst| _ = self.demote_tail_call(inst));
    }

    /// Gives `tail.` to a call that [is in tail position](Self::is_in_tail_position).
    pub fn promote_to_tail_call(&mut self, call: Inst) {
        if let Some(ret) = self.next_inst(call) {
            self.remove(ret);
        }
        let node = &mut self.insts[call];
        (node.data.prefixes.tail, node.result) = (true, None);
    }

    /// Gives another type to a slot that nothing uses, and to the local that it stands for.
    pub fn redeclare(&mut self, slot: Slot, held: Type) {
        if let Some(Home::Local(index)) = self.slots[slot].home {
            self.source_locals[usize::from(index)] = held.clone();
            self.slots[slot].held = held;
        }
    }

    /// For code that moves to another method, whose variables are others.
    pub fn forget_homes(&mut self) {
        self.source_locals.clear();
        self.slots.keys().for_each(|slot| self.slots[slot].home = None);
    }

    /// Removes the variables that only copy a value which has no [real use](Self::real_uses) left.
    pub fn remove_copies(&mut self, value: Value) {
        let mut copies = vec![value];
        while let Some(copy) = copies.pop() {
            for slot in self.uses(copy).into_iter().filter_map(|used| self[used.inst].slot()).collect::<Vec<_>>() {
                for access in self.accesses(slot) {
                    copies.extend(self.result(access));
                    self.remove(access);
                }
            }
        }
    }

    /// Makes a terminator a jump.
    pub fn redirect(&mut self, terminator: Inst, edge: impl Into<Edge>) {
        self.edit(terminator, |data| *data = InstData::jump(edge).at(data.origin));
    }

    /// Puts a block of its own on an edge, and returns it.
    pub fn split_edge(&mut self, (inst, index): (Inst, usize)) -> Block {
        let (from, edge) = (self.block_of(inst), self[inst].targets[index].clone());
        let between = self.add_block(self.region_of(if self[inst].op == Op::Try { edge.block } else { from }));
        self.place_after(between, from);
        self.insert(Position::End(between), InstData::jump(edge).at(self[inst].origin), None);
        self.edit(inst, |data| data.targets[index] = between.into());
        between
    }

    /// Fills in type parameters, wherever they are named.
    pub fn substitute(&mut self, generics: Generics<'_>) {
        if generics.of_type.is_empty() && generics.of_method.is_empty() {
            return;
        }
        let fill = |held: &mut Type| {
            if held.is_open() {
                *held = held.substitute(generics);
            }
        };
        self.source_locals.iter_mut().chain([&mut self.result_type]).for_each(fill);
        self.values.keys().for_each(|value| fill(&mut self.values[value].held));
        self.slots.keys().for_each(|slot| fill(&mut self.slots[slot].held));
        self.merged.iter_mut().for_each(|method| *method = method.substitute(generics));
        for region in self.regions.keys() {
            if let RegionKind::Catch(class) = &mut self.regions[region].kind {
                fill(class);
            }
        }
        for inst in self.insts.keys() {
            let data = &mut self.insts[inst].data;
            if let Immediate::Ref(named) = &mut data.immediate {
                *named = named.substitute(generics);
            }
            data.prefixes.constrained.iter_mut().for_each(|named| *named = named.substitute(generics).into());
        }
    }

    /// Adds an argument after the others.
    pub fn add_argument(&mut self, held: Type) -> Value {
        self.add_parameter(self.entry, held)
    }

    /// Has an instruction name another method, with other operands. Its result and its `tail.` stay.
    pub fn retarget(&mut self, call: Inst, op: Op, method: MethodRef, args: &[Value]) {
        self.edit(call, |data| {
            (data.op, data.args) = (op, args.into());
            data.immediate = Immediate::Ref(Ref::Method(method.into()));
        });
    }

    /// Puts new arguments in the place of one. The caller sees to the uses of the old one.
    pub fn replace_argument(&mut self, index: usize, new: &[Type]) -> Vec<Value> {
        let entry = self.entry;
        let values: Vec<Value> =
            new.iter().map(|held| self.add_value(Def::Parameter(entry, 0), held.clone())).collect();
        self.blocks[entry].parameters.splice(index..=index, values.iter().copied());
        self.retain_parameters(entry, |_| true);
        for slot in self.slots.keys() {
            if let Some(Home::Argument(old)) = self.slots[slot].home.filter(|&it| it >= Home::Argument(index as u16)) {
                self.slots[slot].home = (usize::from(old) > index).then(|| Home::Argument(old + new.len() as u16 - 1));
            }
        }
        values
    }

    pub fn set_region(&mut self, block: Block, region: Option<Region>) {
        self.blocks[block].region = region;
    }

    fn note_mentions(&mut self, inst: Inst) {
        let data = &self.insts[inst].data;
        if let Some(slot) = data.slot() {
            note(&mut self.mentions, &mut self.slots[slot].mentions, inst);
        }
        for &value in &data.args {
            note(&mut self.mentions, &mut self.values[value].mentions, inst);
        }
        for edge in &data.targets {
            note(&mut self.mentions, &mut self.blocks[edge.block].mentions, inst);
            for &value in &edge.args {
                note(&mut self.mentions, &mut self.values[value].mentions, inst);
            }
        }
    }
}

fn note(mentions: &mut Vec<(Inst, Mentions)>, list: &mut Mentions, inst: Inst) {
    if list.is_none_or(|first| mentions[first as usize].0 != inst) {
        mentions.push((inst, list.replace(mentions.len() as u32)));
    }
}
