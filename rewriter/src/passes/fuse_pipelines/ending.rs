//! Puts a loop in the place of the call that ends a pipeline.

use super::checks;
use super::outline::{self, Outlined, closure_maker};
use super::sinks::{self, End};
use super::stream::{Kind, Stream};
use super::writer::Writer;
use crate::analysis::effects::{self, Effects};
use crate::analysis::world::{DEPTH, World};
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, InstData, Value};
use crate::model::{Program, Ref};
use crate::transform::new_methods::NewMethods;

pub(super) struct Ending {
    pub call: Inst,
    pub stream: Stream,
    pub end: End,
    /// A sink's other arguments.
    pub operands: Vec<Value>,
    /// The stages after which nothing shows until the call, in order. Their checks are made with the loop.
    prompt: Vec<Inst>,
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
        sinks::write(writer, b, &self.stream, &self.end, operands)
    }

    pub fn replace(
        mut self,
        program: &Program,
        function: &mut Function,
        new_methods: &mut NewMethods,
        changes_frame: bool,
    ) -> Option<()> {
        let (call, result) = (self.call, function[self.call].callee()?.result_type());
        let operands = self.stream.all().into_iter().flat_map(|it| &it.operands).chain(&self.operands);
        let closures: Vec<Inst> = operands.filter_map(|&it| closure_maker(program, function, it)).collect();
        // What the body of one of the caller's loops calls, the caller goes on calling.
        let calls = |stream: &&Stream| matches!(&stream.kind, Kind::Body(code) if code.all_insts().any(|it| code[it].method().is_some()));
        match (!self.stream.all().iter().any(calls))
            .then(|| outline::write(program, function, &self, &result))
            .flatten()
        {
            Some(Outlined { function: code, arguments }) => {
                let name = new_methods.name("pipeline");
                let new =
                    InstData::new(Op::Call, &arguments).naming(Ref::Method(new_methods.add(name, code, None).into()));
                function.edit(call, |data| {
                    *data = InstData { prefixes: data.prefixes.clone(), origin: data.origin, ..new }
                });
            }
            None => {
                let mut b = Builder::before(program, function, changes_frame.then_some(call)?);
                let value = self.write(&mut Writer::default(), &mut b, &self.operands)?;
                b.replace(call, Some(value));
            }
        }
        self.stream.call.take_if(|last| *last == call);
        checks::take_out(program, function, &self.stream, &self.prompt)?;
        for maker in closures {
            let closure =
                function.result(maker).filter(|&it| !function.is_removed(maker) && function.real_uses(it).is_empty());
            closure.into_iter().for_each(|closure| function.remove_copies(closure));
            closure.into_iter().for_each(|_| function.remove(maker));
        }
        Some(())
    }
}
