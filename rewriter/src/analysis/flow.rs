//! For the rules and other readers of stack code: where each value comes from and goes to, through the stack and through variables.
//!
//! A value is named by the position of the instruction that pushed it. If a load is reached by one store alone,
//! that store dominates it, so it sees the value from the store's latest run: an older one would need a merge.

use std::ops::Range;
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::il::{Handler, Instruction, Listing, Op};
use crate::model::{Code, ModuleId, Program};

/// Stands for a stack slot that different instructions fill on different paths, or that the runtime fills.
const MERGED: u32 = u32::MAX;
/// A method with more blocks times variables than this gets no answers about its variables.
const MAX_VARIABLE_WORK: usize = 1 << 24;
/// Stack slots copied between blocks, for each instruction. Compiled code needs less than one.
const MAX_STACK_WORK: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variable {
    Argument(u16),
    Local(u16),
}

impl Variable {
    /// The variable that an instruction loads, stores or takes the address of.
    pub fn of<R>(instruction: &Instruction<R>) -> Option<Self> {
        let index = instruction.variable()?;
        Some(if matches!(instruction.op, Op::Ldarg | Op::Starg | Op::Ldarga) {
            Self::Argument(index)
        } else {
            Self::Local(index)
        })
    }
}

/// What gave a variable the value that a load sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Definition {
    /// The argument as passed, or the local's zero.
    Entry,
    Store(usize),
    /// More than one, or it cannot be told.
    Several,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Load,
    Store,
    /// Changes nothing and pushes no copy, as `ldloca; ldfld`.
    Harmless,
    Address,
}

struct Block {
    start: u32,
    successors: Range<u32>,
    ends_in_leave: bool,
}

/// A protected range, and the block where its handler or filter starts.
struct Protection {
    range: Range<usize>,
    entry: usize,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// For each instruction, its part of `producers`.
    operands: Vec<Range<u32>>,
    producers: Vec<u32>,
    /// (producer, consumer, operand), sorted.
    uses: OnceLock<Vec<(u32, u32, u32)>>,
    merged: Vec<bool>,
    blocks: Vec<Block>,
    successors: Vec<u32>,
    protections: Vec<Protection>,
    /// Finally blocks and filters, which run in the middle of other transfers of control.
    interruptions: Vec<Range<usize>>,
    /// Sorted.
    accesses: Vec<(Variable, u32, Access)>,
    /// By the index of a variable's first access: the definition that each of its accesses sees.
    definitions: Vec<OnceLock<Box<[Definition]>>>,
}

impl Flow {
    pub fn of_listing(program: &Program, module: ModuleId, listing: &Listing) -> Result<Self> {
        Self::new(listing, |instruction| program.stack_effect(module, instruction))
    }

    pub fn of_code(code: &Code) -> Result<Self> {
        Self::new(code, |instruction| Ok(instruction.stack_effect()))
    }

    fn new<R>(listing: &Listing<R>, effect: impl Fn(&Instruction<R>) -> Result<(usize, usize)>) -> Result<Self> {
        let count = listing.instructions.len();
        let mut flow = Self {
            operands: vec![0..0; count],
            producers: Vec::with_capacity(count),
            merged: vec![false; count],
            ..Self::default()
        };
        flow.find_blocks(listing);
        flow.trace_stack(listing, effect)?;
        flow.list_accesses(listing);
        Ok(flow)
    }

    fn find_blocks<R>(&mut self, listing: &Listing<R>) {
        let labelled = listing.labelled();
        let ends_block =
            |instruction: &Instruction<R>| !instruction.op.falls_through() || !instruction.targets().is_empty();
        let starts_block = |&at: &usize| at == 0 || labelled[at] || ends_block(&listing.instructions[at - 1]);
        let starts = (0..listing.instructions.len()).filter(starts_block);
        self.blocks = starts.map(|at| Block { start: at as u32, successors: 0..0, ends_in_leave: false }).collect();
        for block in 0..self.blocks.len() {
            let (last, first) = (self.extent(block).end - 1, self.successors.len() as u32);
            for next in listing.successors(last) {
                self.successors.push(self.block_of(next) as u32);
            }
            self.blocks[block].successors = first..self.successors.len() as u32;
            self.blocks[block].ends_in_leave = listing.op(last) == Some(Op::Leave);
        }
        for region in &listing.regions {
            for (entry, _) in region.entries() {
                let range = region.try_start as usize..region.try_end as usize;
                self.protections.push(Protection { range, entry: self.block_of(entry as usize) });
            }
            match region.kind {
                Handler::Finally => self.interruptions.push(region.handler_start as usize..region.handler_end as usize),
                Handler::Filter(start) => self.interruptions.push(start as usize..region.handler_start as usize),
                _ => {}
            }
        }
    }

    fn block_of(&self, at: usize) -> usize {
        self.blocks.partition_point(|block| block.start as usize <= at).saturating_sub(1)
    }

    fn extent(&self, block: usize) -> Range<usize> {
        self.blocks[block].start as usize
            ..self.blocks.get(block + 1).map_or(self.operands.len(), |next| next.start as usize)
    }

    fn successors_of(&self, block: usize) -> impl Iterator<Item = usize> + '_ {
        let Range { start, end } = self.blocks[block].successors;
        self.successors[start as usize..end as usize].iter().map(|&next| next as usize)
    }

    fn trace_stack<R>(
        &mut self,
        listing: &Listing<R>,
        effect: impl Fn(&Instruction<R>) -> Result<(usize, usize)>,
    ) -> Result<()> {
        let unbalanced = || Error::malformed("the stack is unbalanced");
        let mut entry_stacks: Vec<Option<Vec<u32>>> = vec![None; self.blocks.len()];
        let mut pending = Vec::new();
        let handlers = listing.regions.iter().flat_map(|region| region.entries());
        for (label, depth) in handlers.chain([(0, 0)]) {
            let block = self.block_of(label as usize);
            *entry_stacks.get_mut(block).ok_or_else(unbalanced)? = Some(vec![MERGED; depth.into()]);
            pending.push(block);
        }
        let (mut stack, mut work) = (Vec::new(), MAX_STACK_WORK * listing.instructions.len());
        while let Some(block) = pending.pop() {
            stack.clear();
            stack.extend(entry_stacks[block].iter().flatten());
            for at in self.extent(block) {
                let instruction = &listing.instructions[at];
                let (pops, pushes) =
                    if matches!(instruction.op, Op::Ret | Op::Leave) { (stack.len(), 0) } else { effect(instruction)? };
                let rest = stack.len().checked_sub(pops).ok_or_else(unbalanced)?;
                if self.operands[at].is_empty() {
                    self.operands[at] = self.producers.len() as u32..(self.producers.len() + pops) as u32;
                    self.producers.extend(stack.drain(rest..));
                } else {
                    let start = self.operands[at].start as usize;
                    self.producers[start..start + pops].copy_from_slice(&stack[rest..]);
                    stack.truncate(rest);
                }
                stack.resize(rest + pushes, at as u32);
            }
            let Range { start, end } = self.blocks[block].successors;
            let cost = self.extent(block).len() + (1 + (end - start) as usize) * stack.len();
            work = work.checked_sub(cost).ok_or_else(|| Error::malformed("the stack is too deep across branches"))?;
            for &next in self.successors[start as usize..end as usize].iter().rev() {
                let Some(known) = &mut entry_stacks[next as usize] else {
                    entry_stacks[next as usize] = Some(stack.clone());
                    pending.push(next as usize);
                    continue;
                };
                if known.len() != stack.len() {
                    return Err(unbalanced());
                }
                let mut changed = false;
                for (slot, &arriving) in known.iter_mut().zip(&stack).filter(|(slot, arriving)| **slot != **arriving) {
                    [*slot, arriving]
                        .into_iter()
                        .filter(|&value| value != MERGED)
                        .for_each(|value| self.merged[value as usize] = true);
                    changed |= std::mem::replace(slot, MERGED) != MERGED;
                }
                if changed {
                    pending.push(next as usize);
                }
            }
        }
        Ok(())
    }

    fn list_accesses<R>(&mut self, listing: &Listing<R>) {
        for (at, instruction) in listing.instructions.iter().enumerate() {
            let Some(variable) = Variable::of(instruction) else { continue };
            let access = match instruction.op {
                Op::Ldarg | Op::Ldloc => Access::Load,
                // A loop written as a self call stores each unchanged argument back.
                Op::Starg if self.is_copy_to_itself(listing, at) => Access::Harmless,
                Op::Starg | Op::Stloc => Access::Store,
                _ if listing.op(at + 1) == Some(Op::Ldfld) => Access::Harmless,
                _ => Access::Address,
            };
            self.accesses.push((variable, at as u32, access));
        }
        self.accesses.sort_unstable_by_key(|&(variable, at, _)| (variable, at));
        // Storing back an old value is a real store if the argument can have changed since it was loaded.
        for run in self
            .accesses
            .chunk_by_mut(|a, b| a.0 == b.0)
            .filter(|run| run.iter().any(|access| access.2 == Access::Store))
        {
            let stores = run.iter_mut().filter(|access| listing.op(access.1 as usize) == Some(Op::Starg));
            stores.for_each(|access| access.2 = Access::Store);
        }
        self.definitions.resize_with(self.accesses.len(), OnceLock::new);
    }

    fn is_copy_to_itself<R>(&self, listing: &Listing<R>, store: usize) -> bool {
        self.operand(store, 0)
            .map(|load| &listing.instructions[load])
            .is_some_and(|load| load.op == Op::Ldarg && load.variable() == listing.instructions[store].variable())
    }

    /// What pushed each value that an instruction pops, deepest first. Empty where the code cannot be reached.
    pub fn operands(&self, at: usize) -> impl ExactSizeIterator<Item = Option<usize>> + DoubleEndedIterator + '_ {
        let Range { start, end } = self.operands[at];
        self.producers[start as usize..end as usize].iter().map(|&value| (value != MERGED).then_some(value as usize))
    }

    pub fn operand(&self, at: usize, index: usize) -> Option<usize> {
        self.operands(at).nth(index).flatten()
    }

    /// Whether the value meets another on the stack, past which [`Flow::consumers`] does not follow it.
    pub fn is_merged(&self, producer: usize) -> bool {
        self.merged[producer]
    }

    /// Each instruction that pops the value, with its place among that instruction's operands.
    pub fn consumers(&self, producer: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let uses = self.uses.get_or_init(|| {
            let of = |at: usize| {
                self.operands(at).zip(0..).filter_map(move |(value, index)| Some((value? as u32, at as u32, index)))
            };
            let mut uses: Vec<_> = (0..self.operands.len()).flat_map(of).collect();
            uses.sort_unstable();
            uses
        });
        let first = uses.partition_point(|&(value, ..)| (value as usize) < producer);
        let own = uses[first..].iter().take_while(move |&&(value, ..)| value as usize == producer);
        own.map(|&(_, at, index)| (at as usize, index as usize))
    }

    fn accesses_of(&self, variable: Variable) -> Range<usize> {
        self.accesses.partition_point(|access| access.0 < variable)
            ..self.accesses.partition_point(|access| access.0 <= variable)
    }

    /// What the load at `at` sees.
    fn definition(&self, variable: Variable, at: usize) -> Definition {
        let range = self.accesses_of(variable);
        let index = self.accesses[range.clone()].binary_search_by_key(&(at as u32), |access| access.1);
        index.map_or(Definition::Several, |index| self.definitions_of(range)[index])
    }

    /// Follows a value back through `dup` and variables, to what made it or to a load that goes no further.
    pub fn source<R>(&self, listing: &Listing<R>, mut producer: usize) -> usize {
        const MAX_COPIES: usize = 32;
        for _ in 0..MAX_COPIES {
            let instruction = &listing.instructions[producer];
            let copied = match (instruction.op, Variable::of(instruction)) {
                (Op::Dup, _) => self.operand(producer, 0),
                (Op::Ldloc | Op::Ldarg, Some(variable)) => match self.definition(variable, producer) {
                    Definition::Store(store) => self.operand(store, 0),
                    _ => None,
                },
                _ => None,
            };
            let Some(earlier) = copied else { break };
            producer = earlier;
        }
        producer
    }

    fn definitions_of(&self, range: Range<usize>) -> &[Definition] {
        let Some(slot) = self.definitions.get(range.start).filter(|_| !range.is_empty()) else { return &[] };
        slot.get_or_init(|| {
            let accesses = &self.accesses[range];
            let stores: Vec<usize> =
                accesses.iter().filter(|access| access.2 == Access::Store).map(|access| access.1 as usize).collect();
            let too_large = (self.blocks.len() + self.protections.len()).saturating_mul(self.accesses.len() / 8)
                > MAX_VARIABLE_WORK;
            if accesses.iter().any(|access| access.2 == Access::Address) || (too_large && !stores.is_empty()) {
                return vec![Definition::Several; accesses.len()].into();
            }
            if stores.is_empty() {
                return vec![Definition::Entry; accesses.len()].into();
            }
            let at_entry = self.definitions_at_blocks(&stores);
            let seen_by = |at: usize| {
                let block = self.block_of(at);
                last_store(&stores, self.blocks[block].start as usize..at)
                    .or(at_entry[block])
                    .unwrap_or(Definition::Several)
            };
            accesses.iter().map(|access| seen_by(access.1 as usize)).collect()
        })
    }

    fn definitions_at_blocks(&self, stores: &[usize]) -> Vec<Option<Definition>> {
        let stores_in = |range: &Range<usize>| last_store(stores, range.clone()).is_some();
        let interrupted = self.interruptions.iter().any(stores_in);
        let mut protections: Vec<_> =
            self.protections.iter().map(|protection| (self.block_of(protection.range.start), protection)).collect();
        protections.sort_by_key(|&(block, _)| block);
        let mut at_entry = vec![None; self.blocks.len()];
        let mut pending = vec![(0, Definition::Entry)];
        while let Some((block, arriving)) = pending.pop() {
            let joined =
                if at_entry[block].is_none_or(|known| known == arriving) { arriving } else { Definition::Several };
            if at_entry[block].replace(joined) == Some(joined) {
                continue;
            }
            let starting_here = protections[protections.partition_point(|&(start, _)| start < block)..].iter();
            for (_, protection) in starting_here.take_while(|&&(start, _)| start == block) {
                let changes = interrupted || stores_in(&protection.range);
                pending.push((protection.entry, if changes { Definition::Several } else { joined }));
            }
            let leaving = match last_store(stores, self.extent(block)) {
                _ if interrupted && self.blocks[block].ends_in_leave => Definition::Several,
                stored => stored.unwrap_or(joined),
            };
            pending.extend(self.successors_of(block).map(|next| (next, leaving)));
        }
        at_entry
    }
}

fn last_store(stores: &[usize], within: Range<usize>) -> Option<Definition> {
    let before_end = &stores[..stores.partition_point(|&store| store < within.end)];
    before_end.last().filter(|&&store| store >= within.start).map(|&store| Definition::Store(store))
}

/// Whether the call at `at` is followed by `ret`, with nothing but `nop` between.
pub(crate) fn is_before_return<R>(listing: &Listing<R>, at: usize) -> bool {
    listing.instructions[at + 1..].iter().find(|next| next.op != Op::Nop).is_some_and(|next| next.op == Op::Ret)
}
