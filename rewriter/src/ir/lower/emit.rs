//! Writes scheduled blocks out as instructions and exception clauses.

use super::locals::Places;
use super::stack::Step;
use crate::il::{self, Handler, Label, Op, Operand, Origin};
use crate::ir::instruction::Home;
use crate::ir::typing::{Kind, kind_of};
use crate::ir::{Block, Function, Immediate, Inst, InstData, RegionKind, Slot, Table};
use crate::model::{Code, Instr, Primitive, Program, Ref, Type};

struct Emitter<'a> {
    program: &'a Program,
    function: &'a Function,
    places: Places,
    /// Their labels are positions in `targets`.
    out: Vec<Instr>,
    targets: Vec<Block>,
    /// For each type whose default value is needed: a local that is never set.
    zeros: Vec<u16>,
    /// Where the current block starts.
    start: usize,
}

pub(super) fn emit(
    program: &Program,
    function: &Function,
    order: &[Block],
    steps: &Table<Block, Vec<Step>>,
    places: Places,
) -> Code {
    let mut emitter =
        Emitter { program, function, places, out: Vec::new(), targets: Vec::new(), zeros: Vec::new(), start: 0 };
    let (mut starts, mut ends) = (function.per_block(0), function.regions.parallel(0));
    for (index, &block) in order.iter().enumerate() {
        emitter.start = emitter.out.len();
        starts[block] = emitter.start as Label;
        let next = order.get(index + 1).copied().filter(|&next| function.region_of(next) == function.region_of(block));
        steps[block].iter().for_each(|&step| emitter.step(step, next));
        function.regions_around(block).for_each(|region| ends[region] = emitter.out.len() as Label);
    }
    let Emitter { mut out, targets, places, zeros, .. } = emitter;
    out.iter_mut().flat_map(Instr::targets_mut).for_each(|label| *label = starts[targets[*label as usize]]);
    // Approved code waits in memory until its pass ends.
    out.shrink_to_fit();
    let init_locals = function.init_locals || places.needs_zeroing || !zeros.is_empty();
    let mut code = Code { locals: places.locals, init_locals, ..Code::new(out) };
    // An inner `try` is entered later, and its clauses must come first.
    for enter in order.iter().rev().filter_map(|&it| function.terminator(it)).filter(|&it| function[it].op == Op::Try) {
        let mut parts = function[enter]
            .targets
            .iter()
            .filter_map(|edge| Some((starts[edge.block], function.region_of(edge.block)?)));
        let (Some((try_start, body)), mut filter) = (parts.next(), 0) else { continue };
        for (handler_start, region) in parts {
            let kind = match &function.regions[region].kind {
                RegionKind::Catch(class) => Handler::Catch(Ref::Type(class.clone().into())),
                RegionKind::Filtered => Handler::Filter(filter),
                RegionKind::Finally => Handler::Finally,
                RegionKind::Fault => Handler::Fault,
                RegionKind::Filter | RegionKind::Try => {
                    filter = handler_start;
                    continue;
                }
            };
            code.regions.push(il::Region {
                kind,
                try_start,
                try_end: ends[body],
                handler_start,
                handler_end: ends[region],
            });
        }
    }
    code
}

impl Emitter<'_> {
    fn step(&mut self, step: Step, next: Option<Block>) {
        match step {
            Step::Run(inst) => self.run(inst, next),
            Step::Argument(index, origin) => self.out.push(Instr::on_variable(Op::Ldarg, index).at(origin)),
            Step::Load(slot, origin) => self.access(Op::Ldloc, slot, origin),
            Step::Store(slot, origin) => self.access(Op::Stloc, slot, origin),
            Step::Pop(origin) => self.out.push(Instr::plain(Op::Pop).at(origin)),
        }
    }

    fn access(&mut self, op: Op, slot: Slot, origin: Option<Origin>) {
        let place = self.places.of_slot[slot].expect("a slot that is used has a place");
        let instruction = |op| match (place, op) {
            (Home::Local(index), _) => Instr::on_variable(op, index),
            (Home::Argument(index), Op::Ldloc) => Instr::on_variable(Op::Ldarg, index),
            (Home::Argument(index), Op::Stloc) => Instr::on_variable(Op::Starg, index),
            (Home::Argument(index), _) => Instr::on_variable(Op::Ldarga, index),
        };
        let load = instruction(Op::Ldloc);
        match self.out[self.start..].last() {
            Some(last) if op == Op::Stloc && (last.op, &last.operand) == (load.op, &load.operand) => _ = self.out.pop(),
            _ => self.out.push(instruction(op).at(origin)),
        }
    }

    fn label(&mut self, block: Block) -> Label {
        self.targets.push(block);
        self.targets.len() as Label - 1
    }

    fn zero(&mut self, held: &Type) -> u16 {
        let locals = &mut self.places.locals;
        self.zeros.iter().copied().find(|&local| locals[usize::from(local)] == *held).unwrap_or_else(|| {
            self.zeros.push(locals.len() as u16);
            locals.push(held.clone());
            locals.len() as u16 - 1
        })
    }

    fn run(&mut self, inst: Inst, next: Option<Block>) {
        let function = self.function;
        let data = &function[inst];
        let operand = match &data.immediate {
            // A `leave` to the first instruction of its own `try` would not leave it.
            _ if data.op == Op::Try => {
                return self.out.extend((self.out.len() == self.start).then(|| Instr::plain(Op::Nop)));
            }
            _ if !data.targets.is_empty() => return self.branch(inst, next),
            Immediate::Slot(slot) => return self.access(data.op, *slot, data.origin),
            Immediate::Number(number) => Operand::Number(*number),
            Immediate::Ref(named) => Operand::Ref(named.clone()),
            Immediate::None => Operand::None,
        };
        if data.op == Op::Ldfld && data.prefixes == Default::default() && function.type_of(data.args[0]).is_struct() {
            self.load_address_instead();
        }
        let prefixes = &data.prefixes;
        let main = match function.result(inst).filter(|_| data.op == Op::Zero) {
            Some(result) => Instr::on_variable(Op::Ldloc, self.zero(function.type_of(result))),
            None => Instr::new(data.op, operand),
        };
        let written = [
            prefixes.unaligned.map(|alignment| Instr::new(Op::Unaligned, Operand::Number(alignment.into()))),
            prefixes.volatile.then(|| Instr::plain(Op::Volatile)),
            prefixes.readonly.then(|| Instr::plain(Op::Readonly)),
            prefixes.tail.then(|| Instr::plain(Op::Tail)),
            prefixes.constrained.as_ref().map(|named| Instr::on_type(Op::Constrained, (**named).clone())),
            Some(main),
            prefixes.tail.then(|| Instr::plain(Op::Ret)),
        ];
        self.out.extend(written.into_iter().flatten().map(|instruction| instruction.at(data.origin)));
    }

    /// Reading a field through the variable's address spares an interpreter a copy of the struct.
    fn load_address_instead(&mut self) {
        if let Some(last) = self.out[self.start..].last_mut() {
            last.op = match last.op {
                Op::Ldloc => Op::Ldloca,
                Op::Ldarg => Op::Ldarga,
                other => other,
            };
        }
    }

    fn branch(&mut self, inst: Inst, next: Option<Block>) {
        let (function, data) = (self.function, &self.function[inst]);
        let Some((last, taken)) = data.targets.split_last() else { return };
        let (mut otherwise, mut op) = (last.block, data.op);
        let mut taken: Vec<Block> = taken.iter().map(|edge| edge.block).collect();
        if let Some(opposite) = self.opposite(data).filter(|_| Some(taken[0]) == next) {
            op = opposite;
            std::mem::swap(&mut taken[0], &mut otherwise);
        }
        let labels: Box<[Label]> = taken.into_iter().map(|block| self.label(block)).collect();
        match op {
            Op::Br => {}
            Op::Switch => self.out.push(Instr::new(op, Operand::Switch(labels)).at(data.origin)),
            _ => self.out.push(Instr::branch(op, labels[0]).at(data.origin)),
        }
        if Some(otherwise) != next {
            let stays = function.region_of(otherwise) == function.region_of(function.block_of(inst));
            let label = self.label(otherwise);
            self.out.push(Instr::branch(if stays { Op::Br } else { Op::Leave }, label).at(data.origin));
        }
    }

    fn opposite(&self, data: &InstData) -> Option<Op> {
        use Op::*;
        const PLAIN: [(Op, Op); 2] = [(Brtrue, Brfalse), (Beq, BneUn)];
        const OF_INTEGERS: [(Op, Op); 4] = [(Blt, Bge), (Bgt, Ble), (BltUn, BgeUn), (BgtUn, BleUn)];
        const OF_FLOATS: [(Op, Op); 4] = [(Blt, BgeUn), (Bgt, BleUn), (BltUn, Bge), (BgtUn, Ble)];
        let ordering: &[(Op, Op)] = match kind_of(self.program, self.function.type_of(*data.args.first()?)) {
            Kind::Number(Primitive::Single | Primitive::Double) => &OF_FLOATS,
            Kind::Number(_) => &OF_INTEGERS,
            _ => &[],
        };
        let mut both_ways = PLAIN.iter().chain(ordering).flat_map(|&(one, other)| [(one, other), (other, one)]);
        both_ways.find(|&(one, _)| one == data.op).map(|(_, other)| other)
    }
}
