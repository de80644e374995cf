//! The call that ends a pipeline, and the checks and the loop that stand for it.

use super::checks;
use super::rerun;
use super::sinks::{self, End};
use super::stream::Stream;
use super::writer::Writer;
use crate::analysis::effects::{self, Effects};
use crate::analysis::world::{DEPTH, World};
use crate::ir::{Builder, Function, Inst, Value};

pub(super) struct Ending {
    pub call: Inst,
    pub stream: Stream,
    pub end: End,
    /// A sink's other arguments.
    pub operands: Vec<Value>,
    /// The stages after which nothing shows until the call, in order. Their checks are made with the loop.
    pub prompt: Vec<Inst>,
}

impl Ending {
    pub fn new(
        world: &World<'_>,
        function: &Function,
        call: Inst,
        stream: Stream,
        end: End,
        operands: Vec<Value>,
    ) -> Self {
        let stages: Vec<Inst> = stream.all().into_iter().filter_map(|it| it.call).collect();
        let earlier: Vec<Inst> = function.insts(function.block_of(call)).take_while(|&it| it != call).collect();
        let is_idle = |inst: &Inst| {
            stages.contains(inst) || Effects::READS.contains(effects::of_inst(world, function, *inst, DEPTH))
        };
        let mut prompt: Vec<Inst> =
            earlier.into_iter().rev().take_while(is_idle).filter(|it| stages.contains(it)).collect();
        prompt.reverse();
        prompt.push(call);
        Self { call, stream, end, operands, prompt }
    }

    /// The checks and the loop. Gives the result.
    pub fn write(&self, writer: &mut Writer, b: &mut Builder<'_>, operands: &[Value]) -> Option<Value> {
        for stream in
            self.prompt.iter().filter_map(|&call| self.stream.all().into_iter().find(|it| it.call == Some(call)))
        {
            checks::of_stage(b, writer, stream)?;
        }
        if let End::Sink(_, callee) = &self.end {
            checks::of_sink(b, writer, callee, &self.stream)?;
        }
        sinks::write(writer, b, &self.stream, &self.end, operands, rerun::write)
    }
}
