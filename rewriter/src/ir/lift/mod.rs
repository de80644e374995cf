//! Stack code to the form.

mod merges;
mod regions;

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Position;
use super::entity::{Block, Slot, Value};
use super::function::{Function, RegionKind, Unfit};
use super::instruction::{Edge, Home, Immediate, InstData, Prefixes};
use super::{liveness, typing};
use crate::il::{Label, Op, Operand};
use crate::model::{Code, Instr, MethodId, Program, Storage, Type};
pub(crate) use merges::remove_trivial_parameters;
pub(super) use merges::wanted_type;
use regions::Regions;

const INVALID: Unfit = Unfit("its IL is not valid");

pub(crate) fn lift(program: &Program, id: MethodId) -> Result<Function, Unfit> {
    let mut code = program.code(id).ok().flatten().ok_or(Unfit("it has no body that can be read"))?;
    let method = program.self_reference(id).map_err(|_| Unfit("its signature cannot be read"))?;
    if method.signature.convention != 0 || code.contains(Op::Jmp) || code.contains(Op::No) {
        return Err(Unfit("it takes variable arguments, or holds jmp or no."));
    }
    let mut arguments = method.argument_types();
    // The core library's own `Int32` is a struct like any other.
    if method.signature.has_this && program.is_value_type(program.owner(id)) {
        arguments[0] = Type::ByRef(Arc::new(method.owner.clone()));
    }
    read_fields_by_value(&mut code, &arguments);
    let mut function =
        Function::new(arguments.iter().map(|it| it.unmodified().clone()), method.signature.result.clone());
    (function.source_locals, function.init_locals) = (code.locals.clone(), code.init_locals);
    function.insts.reserve(code.instructions.len());
    function.values.reserve(code.instructions.len() * 3 / 4);
    function.mentions.reserve(code.instructions.len() * 3 / 2);
    let regions = regions::read(&mut function, &code)?;
    let mut lifter = Lifter {
        program,
        code: &code,
        function,
        regions,
        blocks: FxHashMap::default(),
        entrances: FxHashMap::default(),
        slots: FxHashMap::default(),
        pending: Vec::new(),
        is_reached: FxHashSet::default(),
    };
    lifter.lay_out();
    lifter.translate()?;
    let mut function = lifter.function;
    forward_unchanged_arguments(&mut function);
    remove_trivial_parameters(&mut function);
    merges::infer_types(program, &mut function);
    liveness::split_slots(&mut function);
    super::validate::validate(&function).map_err(|_| INVALID)?;
    Ok(function)
}

/// An address that is taken only to read a field would make the variable look as if anything could change it.
fn read_fields_by_value(code: &mut Code, arguments: &[Type]) {
    let labelled = OnceCell::new();
    for at in 1..code.instructions.len() {
        let (address, read) = (&code.instructions[at - 1], &code.instructions[at]);
        let (load, types) = match (address.op, read.op) {
            (Op::Ldloca, Op::Ldfld) => (Op::Ldloc, &code.locals[..]),
            (Op::Ldarga, Op::Ldfld) => (Op::Ldarg, arguments),
            _ => continue,
        };
        let held = address.variable().and_then(|index| types.get(usize::from(index))).filter(|it| it.is_struct());
        if held == read.field().map(|field| &field.owner) && !labelled.get_or_init(|| code.labelled())[at] {
            code.instructions[at - 1].op = load;
        }
    }
}

/// A loop that was a tail call assigns every argument, also those that it only passes on.
fn forward_unchanged_arguments(function: &mut Function) {
    for slot in function.slots.keys() {
        let Some(Home::Argument(index)) = function.slots[slot].home else { continue };
        let (argument, accesses) = (function.arguments()[usize::from(index)], function.accesses(slot));
        let is_own = |value: Value| {
            value == argument || function.producer(value).is_some_and(|load| function[load].slot() == Some(slot))
        };
        if accesses.iter().all(|&it| function[it].op != Op::Ldloca && function[it].values().all(is_own)) {
            accesses.into_iter().for_each(|access| function.replace_with_value(access, argument));
            function.slots[slot].home = None;
        }
    }
}

struct Lifter<'a> {
    program: &'a Program,
    code: &'a Code,
    function: Function,
    regions: Regions,
    blocks: FxHashMap<Label, Block>,
    /// For each label: the `try`s that start there, outermost first, each with the block that enters it.
    entrances: FxHashMap<Label, Vec<(usize, Block)>>,
    slots: FxHashMap<Home, Slot>,
    pending: Vec<Work>,
    is_reached: FxHashSet<Block>,
}

enum Work {
    Code(Label),
    /// A position in [`Regions::tries`].
    Enter(usize, Block),
}

impl Lifter<'_> {
    fn lay_out(&mut self) {
        let (labelled, mut last) = (self.code.labelled(), self.function.entry());
        let mut tries = self.regions.tries.iter().enumerate().peekable();
        let mut ended = true;
        for (instruction, label) in self.code.instructions.iter().zip(0..) {
            let mut add = |region| {
                let block = self.function.add_block(region);
                self.function.place_after(block, std::mem::replace(&mut last, block));
                block
            };
            let mut entering = Vec::new();
            while let Some((index, _)) = tries.next_if(|(_, found)| found.start == label) {
                entering.push((index, add(None)));
            }
            if ended || labelled[label as usize] {
                self.blocks.insert(label, add(self.regions.of_instruction[label as usize]));
            }
            for &(index, block) in &entering {
                self.function.set_region(block, self.function.regions[self.regions.tries[index].body].parent);
            }
            if !entering.is_empty() {
                self.entrances.insert(label, entering);
            }
            ended = !instruction.op.falls_through() || !instruction.targets().is_empty();
        }
    }

    fn translate(&mut self) -> Result<(), Unfit> {
        let entry = self.function.entry();
        for instruction in self.code.instructions.iter().filter(|it| matches!(it.op, Op::Starg | Op::Ldarga)) {
            let index = instruction.variable().ok_or(INVALID)?;
            if !self.slots.contains_key(&Home::Argument(index)) {
                let argument = *self.function.arguments().get(usize::from(index)).ok_or(INVALID)?;
                let slot = self.slot(Home::Argument(index), self.function.type_of(argument).clone());
                self.emit(entry, InstData::new(Op::Stloc, &[argument]).with(Immediate::Slot(slot)));
            }
        }
        let start = self.edge(entry, 0, &[])?;
        self.emit(entry, InstData::jump(start));
        while let Some(work) = self.pending.pop() {
            match work {
                Work::Code(label) => self.translate_block(label)?,
                Work::Enter(index, block) => self.enter(index, block)?,
            }
        }
        let unreached = self.function.blocks().filter(|&block| self.function.first_inst(block).is_none());
        unreached.collect::<Vec<_>>().into_iter().for_each(|block| self.function.remove_block(block));
        Ok(())
    }

    fn slot(&mut self, home: Home, held: Type) -> Slot {
        *self.slots.entry(home).or_insert_with(|| {
            let slot = self.function.add_slot(held);
            self.function.slots[slot].home = Some(home);
            slot
        })
    }

    fn emit(&mut self, block: Block, data: InstData) -> Option<Value> {
        let result = typing::result_type(self.program, &self.function, &data);
        let inst = self.function.insert(Position::End(block), data, result);
        self.function.result(inst)
    }

    /// An edge to the code at `label`, by way of each `try` that starts there and that `from` is not in yet.
    fn edge(&mut self, from: Block, label: Label, stack: &[Value]) -> Result<Edge, Unfit> {
        let mut entrances = self.entrances.get(&label).into_iter().flatten();
        let (block, work) = match entrances.find(|it| !self.function.is_inside(from, self.regions.tries[it.0].body)) {
            Some(_) if !stack.is_empty() => return Err(INVALID),
            Some(&(index, block)) => (block, Work::Enter(index, block)),
            None => (*self.blocks.get(&label).ok_or(INVALID)?, Work::Code(label)),
        };
        if self.is_reached.insert(block) {
            for &value in stack {
                self.function.add_parameter(block, self.function.type_of(value).clone());
            }
            self.pending.push(work);
        }
        (self.function.parameters(block).len() == stack.len()).then(|| Edge::new(block, stack)).ok_or(INVALID)
    }

    /// The body and each handler start with a block of their own, since their code may start with a loop.
    fn enter(&mut self, index: usize, block: Block) -> Result<(), Unfit> {
        let found = &self.regions.tries[index];
        let parts: Vec<_> = [(found.body, found.start)].into_iter().chain(found.handlers.iter().copied()).collect();
        let mut targets = Vec::new();
        for (region, label) in parts {
            let first = self.function.add_block(Some(region));
            self.function.place_after(first, block);
            let caught = match &self.function.regions[region].kind {
                RegionKind::Catch(class) => Some(class.stored_as(Storage::Class)),
                RegionKind::Filter | RegionKind::Filtered => Some(Type::OBJECT),
                _ => None,
            };
            let caught = caught.map(|class| self.function.add_parameter(first, class));
            let edge = self.edge(first, label, caught.as_slice())?;
            self.emit(first, InstData::jump(edge));
            targets.push(first.into());
        }
        self.emit(block, InstData::new(Op::Try, &[]).to(targets));
        Ok(())
    }

    fn translate_block(&mut self, start: Label) -> Result<(), Unfit> {
        let (block, code) = (self.blocks[&start], self.code);
        let (mut stack, mut prefixes) = (self.function.parameters(block).to_vec(), Prefixes::default());
        for at in start.. {
            if at != start && self.blocks.contains_key(&at) {
                let edge = self.edge(block, at, &stack)?;
                self.emit(block, InstData::jump(edge));
                break;
            }
            let instruction = code.instructions.get(at as usize).ok_or(INVALID)?;
            match (instruction.op, &instruction.operand) {
                (Op::Nop, _) => {}
                (Op::Pop, _) => _ = stack.pop().ok_or(INVALID)?,
                (Op::Dup, _) => stack.push(*stack.last().ok_or(INVALID)?),
                (Op::Tail, _) => prefixes.tail = true,
                (Op::Volatile, _) => prefixes.volatile = true,
                (Op::Readonly, _) => prefixes.readonly = true,
                (Op::Unaligned, Operand::Number(alignment)) => prefixes.unaligned = Some(*alignment as u8),
                (Op::Constrained, _) => prefixes.constrained = instruction.named_type().cloned().map(Arc::new),
                (Op::Ldarg, &Operand::Variable(index)) if !self.slots.contains_key(&Home::Argument(index)) => {
                    stack.push(*self.function.arguments().get(usize::from(index)).ok_or(INVALID)?);
                }
                _ => {
                    let mut data = self.instruction(block, instruction, at, &mut stack)?;
                    data.prefixes = std::mem::take(&mut prefixes);
                    if data.prefixes.tail && (code.op(at as usize + 1) != Some(Op::Ret) || !stack.is_empty()) {
                        return Err(INVALID);
                    }
                    let is_last = data.is_terminator();
                    stack.extend(self.emit(block, data));
                    if is_last {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn instruction(&mut self, block: Block, old: &Instr, at: Label, stack: &mut Vec<Value>) -> Result<InstData, Unfit> {
        let pops = if old.op == Op::Ret { self.function.returns_value().into() } else { old.stack_effect().0 };
        let args = stack.split_off(stack.len().checked_sub(pops).ok_or(INVALID)?);
        let op = match old.op {
            Op::Ldarg => Op::Ldloc,
            Op::Starg => Op::Stloc,
            Op::Ldarga => Op::Ldloca,
            Op::Leave => Op::Br,
            same => same,
        };
        let immediate = match &old.operand {
            Operand::Number(number) => Immediate::Number(*number),
            Operand::Ref(named) => Immediate::Ref(named.clone()),
            &Operand::Variable(index) if op != old.op => Immediate::Slot(self.slots[&Home::Argument(index)]),
            &Operand::Variable(index) => {
                let held = self.code.locals.get(usize::from(index)).ok_or(INVALID)?;
                Immediate::Slot(self.slot(Home::Local(index), held.clone()))
            }
            _ => Immediate::None,
        };
        if old.op == Op::Leave {
            stack.clear();
        }
        let goes_on = op != Op::Br && matches!(old.operand, Operand::Label(_) | Operand::Switch(_));
        let labels = old.targets().iter().copied().chain(goes_on.then_some(at + 1));
        let targets = labels.map(|label| self.edge(block, label, stack)).collect::<Result<_, _>>()?;
        Ok(InstData::new(op, &args).with(immediate).to(targets).at(old.origin))
    }
}
