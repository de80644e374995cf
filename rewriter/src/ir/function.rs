//! A function, and the questions that it answers. `edit` changes one.

use std::iter::successors;
use std::ops::Index;

use smallvec::SmallVec;

use super::entity::{Block, Inst, Region, Slot, Table, Value};
use super::instruction::{Edge, Home, InstData};
use crate::Reason;
use crate::il::Op;
use crate::model::{MethodRef, ModuleId, Ref, Type};

/// Why code cannot be lifted or lowered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unfit(pub &'static str);

impl From<Unfit> for Reason {
    fn from(_: Unfit) -> Self {
        Reason::UnsupportedShape
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Def {
    Result(Inst),
    /// With its position. Those of the entry block are the function's arguments.
    Parameter(Block, usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Use {
    pub inst: Inst,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// A position in `args`.
    Operand(usize),
    /// An edge passes the value to this parameter of its target.
    Passed(Value),
}

#[derive(Debug, Clone)]
pub(crate) struct SlotData {
    /// It may be `pinned`.
    pub held: Type,
    pub home: Option<Home>,
    /// False if every load is known to follow a store. [`super::split_slots`] works that out.
    pub may_be_unset: bool,
    pub(super) mentions: Mentions,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum RegionKind {
    /// The protected body.
    Try,
    /// Its first block has the exception as its parameter, as have those of `Filter` and `Filtered`.
    Catch(Type),
    Filter,
    /// The handler of the filter before it.
    Filtered,
    Finally,
    Fault,
}

/// A body and its handlers have the same parent: the region of the [`Op::Try`] that names them all.
#[derive(Debug, Clone)]
pub(crate) struct RegionData {
    pub kind: RegionKind,
    pub parent: Option<Region>,
}

/// The start of a list in [`Function::mentions`].
pub(super) type Mentions = Option<u32>;

#[derive(Debug, Clone)]
pub(super) struct ValueNode {
    pub def: Def,
    pub held: Type,
    pub mentions: Mentions,
}

#[derive(Debug, Clone)]
pub(super) struct InstNode {
    pub data: InstData,
    pub result: Option<Value>,
    /// `None` once removed.
    pub block: Option<Block>,
    pub previous: Option<Inst>,
    pub next: Option<Inst>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct BlockNode {
    pub parameters: Vec<Value>,
    pub region: Option<Region>,
    pub first: Option<Inst>,
    pub last: Option<Inst>,
    pub is_placed: bool,
    pub previous: Option<Block>,
    pub next: Option<Block>,
    pub mentions: Mentions,
}

/// The code of one method. Indexes stay valid through every edit, and in a clone.
///
/// A value of a narrow type, such as `bool` or `float32`, is always within that type's range. A value whose type
/// could not be told has the type `void`.
#[derive(Debug, Clone)]
pub(crate) struct Function {
    /// `void` if it returns nothing.
    pub result_type: Type,
    /// The other methods whose code it holds.
    pub merged: Vec<MethodRef>,
    /// The modules whose code was read to change it.
    pub relies_on: Vec<ModuleId>,
    /// The locals of the method that was lifted. They keep their numbers, since the PDB names them so.
    pub source_locals: Vec<Type>,
    pub init_locals: bool,
    pub slots: Table<Slot, SlotData>,
    pub regions: Table<Region, RegionData>,
    pub(super) entry: Block,
    pub(super) blocks: Table<Block, BlockNode>,
    pub(super) insts: Table<Inst, InstNode>,
    pub(super) values: Table<Value, ValueNode>,
    /// Linked lists of the instructions that name, or once named, a value or a block.
    pub(super) mentions: Vec<(Inst, Mentions)>,
}

impl Index<Inst> for Function {
    type Output = InstData;

    #[inline(always)]
    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst].data
    }
}

impl Function {
    /// Nothing jumps to it.
    pub fn entry(&self) -> Block {
        self.entry
    }

    /// `this` first.
    pub fn arguments(&self) -> &[Value] {
        self.parameters(self.entry)
    }

    pub fn returns_value(&self) -> bool {
        *self.result_type.unmodified() != Type::VOID
    }

    /// In the order that they will be written in, except that lowering gathers each region.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        successors(Some(self.entry), |&block| self.blocks[block].next)
    }

    /// Whether the block is among [`Self::blocks`].
    pub fn is_placed(&self, block: Block) -> bool {
        self.blocks[block].is_placed
    }

    pub fn parameters(&self, block: Block) -> &[Value] {
        &self.blocks[block].parameters
    }

    /// With the terminator.
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        successors(self.blocks[block].first, |&inst| self.insts[inst].next)
    }

    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + '_ {
        self.blocks().flat_map(|block| self.insts(block))
    }

    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].first
    }

    /// `None` while the block is being built.
    pub fn terminator(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.filter(|&last| self[last].is_terminator())
    }

    /// Within its block.
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next
    }

    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].previous
    }

    /// Whether an exception, or the end of a `try`, leads to the block.
    pub fn is_handler(&self, block: Block) -> bool {
        self.incoming(block).iter().any(|&(from, index)| self[from].op == Op::Try && index > 0)
    }

    pub fn is_removed(&self, inst: Inst) -> bool {
        self.insts[inst].block.is_none()
    }

    pub fn block_of(&self, inst: Inst) -> Block {
        self.insts[inst].block.expect("a removed instruction is in no block")
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.all_insts().count()
    }

    pub fn result(&self, inst: Inst) -> Option<Value> {
        self.insts[inst].result
    }

    /// Whether the function returns this call's result at once, with or without `tail.`.
    pub fn is_in_tail_position(&self, call: Inst) -> bool {
        let returns_it = |next: Inst| self[next].op == Op::Ret && self[next].args.first().copied() == self.result(call);
        self[call].is_tail_call() || self.next_inst(call).is_some_and(returns_it)
    }

    pub fn def(&self, value: Value) -> Def {
        self.values[value].def
    }

    /// The instruction whose result this is.
    pub fn producer(&self, value: Value) -> Option<Inst> {
        if let Def::Result(inst) = self.def(value) { Some(inst) } else { None }
    }

    pub fn defining_block(&self, value: Value) -> Block {
        match self.def(value) {
            Def::Result(inst) => self.block_of(inst),
            Def::Parameter(block, _) => block,
        }
    }

    /// As its producer gives it: a constant that is passed as a `bool` is still an `int32`.
    pub fn type_of(&self, value: Value) -> &Type {
        &self.values[value].held
    }

    /// The value of an integer constant.
    pub fn integer(&self, value: Value) -> Option<i64> {
        let data = &self[self.producer(value)?];
        data.number().filter(|_| matches!(data.op, Op::LdcI4 | Op::LdcI8))
    }

    pub fn is_null(&self, value: Value) -> bool {
        self.producer(value).is_some_and(|inst| self[inst].op == Op::Ldnull)
    }

    fn still_there(&self, first: Mentions) -> impl Iterator<Item = Inst> + '_ {
        let at = |link: Mentions| link.map(|link| self.mentions[link as usize]);
        successors(at(first), move |&(_, next)| at(next)).map(|(inst, _)| inst).filter(|&inst| !self.is_removed(inst))
    }

    fn each_once(&self, first: Mentions) -> SmallVec<[Inst; 8]> {
        let mut insts: SmallVec<_> = self.still_there(first).collect();
        insts.sort_unstable();
        insts.dedup();
        insts
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.still_there(self.values[value].mentions).any(|inst| self[inst].values().any(|used| used == value))
    }

    /// Always up to date. They are in the order that the instructions were made, which need not be that of the code.
    pub fn uses(&self, value: Value) -> Vec<Use> {
        let mut uses = Vec::new();
        for inst in self.each_once(self.values[value].mentions) {
            let operands = self[inst].args.iter().enumerate().filter(|&(_, &used)| used == value);
            uses.extend(operands.map(|(index, _)| Use { inst, place: Place::Operand(index) }));
            for edge in &self[inst].targets {
                let passed = edge.args.iter().zip(self.parameters(edge.block)).filter(|&(&used, _)| used == value);
                uses.extend(passed.map(|(_, &parameter)| Use { inst, place: Place::Passed(parameter) }));
            }
        }
        uses
    }

    /// The instructions that load or store a slot, or take its address.
    pub fn accesses(&self, slot: Slot) -> Vec<Inst> {
        self.each_once(self.slots[slot].mentions).into_iter().filter(|&inst| self[inst].slot() == Some(slot)).collect()
    }

    /// The same in any order, and some perhaps twice.
    fn some_accesses(&self, slot: Slot) -> impl Iterator<Item = Inst> + '_ {
        self.still_there(self.slots[slot].mentions).filter(move |&inst| self[inst].slot() == Some(slot))
    }

    pub fn is_addressed(&self, slot: Slot) -> bool {
        self.some_accesses(slot).any(|inst| self[inst].op == Op::Ldloca)
    }

    /// The store whose value every load of the slot gives. It dominates them.
    pub fn only_store(&self, slot: Slot) -> Option<Inst> {
        let mut others = self.some_accesses(slot).filter(|&inst| self[inst].op != Op::Ldloc);
        let store = others.next().filter(|&store| self[store].op == Op::Stloc)?;
        (!self.slots[slot].may_be_unset && others.all(|other| other == store)).then_some(store)
    }

    /// The value that this one is a copy of, through variables that are set once. A narrow variable may have cut it down.
    pub fn source(&self, mut value: Value) -> Value {
        let load = |value| self.producer(value).filter(|&inst| self[inst].op == Op::Ldloc);
        while let Some(store) = load(value).and_then(|load| self.only_store(self[load].slot()?)) {
            value = self[store].args[0];
        }
        value
    }

    /// The instruction that made the [source](Self::source) of a value.
    pub fn maker(&self, value: Value) -> Option<Inst> {
        self.producer(self.source(value))
    }

    /// The uses of a value and of its copies in variables that are set once, apart from the copying.
    pub fn real_uses(&self, value: Value) -> Vec<Use> {
        let (mut found, mut copies) = (Vec::new(), vec![value]);
        while let Some(copy) = copies.pop() {
            for used in self.uses(copy) {
                match self[used.inst].slot().filter(|&slot| self.only_store(slot) == Some(used.inst)) {
                    Some(slot) => copies.extend(self.accesses(slot).into_iter().filter_map(|load| self.result(load))),
                    None => found.push(used),
                }
            }
        }
        found
    }

    /// The edges out of a block. Those of a `try` include its handlers.
    pub fn edges(&self, block: Block) -> &[Edge] {
        self.blocks[block].last.map_or(&[], |last| &self[last].targets)
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges(block).iter().map(|edge| edge.block)
    }

    /// Each edge into a block, as a terminator and a position in its `targets`. Always up to date.
    pub fn incoming(&self, block: Block) -> Vec<(Inst, usize)> {
        let mut edges = Vec::new();
        for inst in self.each_once(self.blocks[block].mentions) {
            let targets = self[inst].targets.iter().enumerate();
            edges.extend(targets.filter(|(_, edge)| edge.block == block).map(|(index, _)| (inst, index)));
        }
        edges
    }

    /// What each edge passes for a parameter. Empty for an argument, a caught exception or a result.
    pub fn passed_to(&self, parameter: Value) -> Vec<Value> {
        let Def::Parameter(block, position) = self.def(parameter) else { return Vec::new() };
        let passed = |(inst, index): (Inst, usize)| self[inst].targets[index].args.get(position).copied();
        self.incoming(block).into_iter().filter_map(passed).collect()
    }

    /// The innermost region around a block.
    pub fn region_of(&self, block: Block) -> Option<Region> {
        self.blocks[block].region
    }

    /// Innermost first.
    pub fn regions_around(&self, block: Block) -> impl Iterator<Item = Region> + '_ {
        successors(self.region_of(block), |&region| self.regions[region].parent)
    }

    /// Every type that its code may come to name.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let values = self.blocks().flat_map(|block| self.parameters(block).iter().copied());
        let values =
            values.chain(self.all_insts().filter_map(|inst| self.result(inst))).map(|value| self.type_of(value));
        let named = self.all_insts().flat_map(|inst| {
            let data = &self[inst];
            let (one, more): (_, &[Type]) = match data.reference() {
                Some(Ref::Method(method)) if !method.is_planned() => (Some(&method.owner), &method.arguments),
                Some(Ref::Method(method)) => (Some(&method.signature.result), &method.signature.parameters),
                Some(Ref::Field(field)) => (Some(&field.owner), &[]),
                _ => (data.named_type().or(data.slot().map(|slot| &self.slots[slot].held)), &[]),
            };
            one.into_iter().chain(more).chain(data.prefixes.constrained.as_deref())
        });
        let caught = self
            .regions
            .keys()
            .filter_map(|it| if let RegionKind::Catch(class) = &self.regions[it].kind { Some(class) } else { None });
        values.chain(named).chain(caught).chain([&self.result_type])
    }

    pub fn is_inside(&self, block: Block, region: Region) -> bool {
        self.regions_around(block).any(|around| around == region)
    }

    pub fn per_value<T: Clone>(&self, fill: T) -> Table<Value, T> {
        self.values.parallel(fill)
    }

    pub fn per_inst<T: Clone>(&self, fill: T) -> Table<Inst, T> {
        self.insts.parallel(fill)
    }

    pub fn per_block<T: Clone>(&self, fill: T) -> Table<Block, T> {
        self.blocks.parallel(fill)
    }
}
