//! Method bodies as instructions with labels.
//!
//! Instructions are generic in what their operands name: a [`Token`] in a file, a resolved member in a pass.

mod decode;
mod encode;
mod op;
mod splice;

#[cfg(test)]
mod tests;

pub(crate) use decode::{RawBody, body_size};
pub(crate) use encode::{EncodedBody, Placement, encode};
pub(crate) use op::{Op, OperandKind};
pub(crate) use splice::Splice;

use crate::metadata::Token;

/// The index of an instruction in its listing. The end of a region can be one past the last.
pub(crate) type Label = u32;

/// The instruction of the input that an instruction stands for, which decides its source line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    /// A MethodDef row.
    pub method: u32,
    pub offset: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Operand<R> {
    None,
    /// An integer, or the bits of a float.
    Number(i64),
    /// An argument or a local.
    Variable(u16),
    Label(Label),
    Switch(Box<[Label]>),
    Ref(R),
}

/// Prefixes are instructions of their own.
#[derive(Debug, Clone)]
pub(crate) struct Instruction<R> {
    pub op: Op,
    pub operand: Operand<R>,
    pub origin: Option<Origin>,
}

impl<R> Instruction<R> {
    pub fn new(op: Op, operand: Operand<R>) -> Self {
        Self { op, operand, origin: None }
    }

    pub fn plain(op: Op) -> Self {
        Self::new(op, Operand::None)
    }

    pub fn on_variable(op: Op, index: u16) -> Self {
        Self::new(op, Operand::Variable(index))
    }

    pub fn branch(op: Op, target: Label) -> Self {
        Self::new(op, Operand::Label(target))
    }

    pub fn int(value: i32) -> Self {
        Self::new(Op::LdcI4, Operand::Number(value.into()))
    }

    pub fn at(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    pub fn variable(&self) -> Option<u16> {
        if let Operand::Variable(index) = self.operand { Some(index) } else { None }
    }

    pub fn reference(&self) -> Option<&R> {
        if let Operand::Ref(reference) = &self.operand { Some(reference) } else { None }
    }

    pub fn targets(&self) -> &[Label] {
        match &self.operand {
            Operand::Label(label) => std::slice::from_ref(label),
            Operand::Switch(labels) => labels,
            _ => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [Label] {
        match &mut self.operand {
            Operand::Label(label) => std::slice::from_mut(label),
            Operand::Switch(labels) => labels,
            _ => &mut [],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Handler<R> {
    Catch(R),
    /// With the start of the filter, which ends where the handler starts.
    Filter(Label),
    Finally,
    Fault,
}

/// An exception region. Ends are exclusive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Region<R> {
    pub kind: Handler<R>,
    pub try_start: Label,
    pub try_end: Label,
    pub handler_start: Label,
    pub handler_end: Label,
}

impl<R> Region<R> {
    pub fn labels_mut(&mut self) -> impl Iterator<Item = &mut Label> {
        let filter = if let Handler::Filter(start) = &mut self.kind { Some(start) } else { None };
        [&mut self.try_start, &mut self.try_end, &mut self.handler_start, &mut self.handler_end]
            .into_iter()
            .chain(filter)
    }

    /// Where control enters the handler and its filter, with the stack depth there.
    pub fn entries(&self) -> impl Iterator<Item = (Label, u16)> {
        let depth = u16::from(matches!(self.kind, Handler::Catch(_) | Handler::Filter(_)));
        let filter = if let Handler::Filter(start) = self.kind { Some((start, 1)) } else { None };
        filter.into_iter().chain([(self.handler_start, depth)])
    }
}

/// The instructions and exception regions of one method.
#[derive(Debug, Clone)]
pub(crate) struct Listing<R = Token> {
    pub instructions: Vec<Instruction<R>>,
    pub regions: Vec<Region<R>>,
}

impl<R> Listing<R> {
    pub fn new(instructions: Vec<Instruction<R>>) -> Self {
        Self { instructions, regions: Vec::new() }
    }

    /// The same code with every reference converted. A catch type is converted as the operand of `isinst`.
    pub fn try_map<S, E>(&self, mut convert: impl FnMut(Op, &R) -> Result<S, E>) -> Result<Listing<S>, E> {
        let mut instructions = Vec::with_capacity(self.instructions.len());
        for Instruction { op, operand, origin } in &self.instructions {
            let operand = match operand {
                Operand::None => Operand::None,
                Operand::Number(number) => Operand::Number(*number),
                Operand::Variable(index) => Operand::Variable(*index),
                Operand::Label(label) => Operand::Label(*label),
                Operand::Switch(labels) => Operand::Switch(labels.clone()),
                Operand::Ref(reference) => Operand::Ref(convert(*op, reference)?),
            };
            instructions.push(Instruction { op: *op, operand, origin: *origin });
        }
        let mut regions = Vec::with_capacity(self.regions.len());
        for &Region { ref kind, try_start, try_end, handler_start, handler_end } in &self.regions {
            let kind = match kind {
                Handler::Catch(class) => Handler::Catch(convert(Op::Isinst, class)?),
                Handler::Filter(start) => Handler::Filter(*start),
                Handler::Finally => Handler::Finally,
                Handler::Fault => Handler::Fault,
            };
            regions.push(Region { kind, try_start, try_end, handler_start, handler_end });
        }
        Ok(Listing { instructions, regions })
    }

    pub fn op(&self, at: usize) -> Option<Op> {
        self.instructions.get(at).map(|instruction| instruction.op)
    }

    pub fn contains(&self, op: Op) -> bool {
        self.instructions.iter().any(|instruction| instruction.op == op)
    }

    /// Where the prefixes of the instruction at `at` start; `at` itself if it has none.
    pub fn start_of_prefixes(&self, at: usize) -> usize {
        at - self.instructions[..at].iter().rev().take_while(|instruction| instruction.op.is_prefix()).count()
    }

    /// Where the instruction at `at` has the given prefix.
    pub fn prefix(&self, at: usize, prefix: Op) -> Option<usize> {
        (self.start_of_prefixes(at)..at).find(|&index| self.instructions[index].op == prefix)
    }

    /// The instructions that can run next, exception handlers apart.
    pub fn successors(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        let instruction = &self.instructions[at];
        let next = (instruction.op.falls_through() && at + 1 < self.instructions.len()).then_some(at + 1);
        next.into_iter().chain(instruction.targets().iter().map(|&label| label as usize))
    }

    /// For each instruction, and one past the end: whether a branch or a region's edge points at it.
    pub fn labelled(&self) -> Vec<bool> {
        let mut labelled = vec![false; self.instructions.len() + 1];
        let branches = self.instructions.iter().flat_map(|instruction| instruction.targets().iter().copied());
        let edges = self.regions.iter().flat_map(|region| {
            region.entries().map(|(label, _)| label).chain([region.try_start, region.try_end, region.handler_end])
        });
        branches.chain(edges).for_each(|label| labelled[label as usize] = true);
        labelled
    }
}
