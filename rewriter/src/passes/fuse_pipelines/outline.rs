//! Writes a pipeline that ends in a call as a method of its own, so that the caller's frame stays as it was.

use super::ending::Ending;
use super::operands::{closure_maker, constant};
use super::sinks::End;
use super::stream::{Kind, Stream};
use super::writer::{Held, Writer};
use super::{checks, resume};
use crate::fsharp::collections::Module;
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, InstData, Value, can_be_declared};
use crate::model::Ref;
use crate::model::{Program, Type};
use crate::transform::new_methods::NewMethods;
use crate::transform::simplify::simplify;

/// With more, a tail call would be no jump.
const MAX_ARGUMENTS: usize = 8;

/// How the new method gets an operand.
enum Passing {
    Constant(InstData),
    Argument(usize),
    /// A closure is made there, from these arguments, where later passes can see all its uses.
    Closure(InstData, Vec<usize>),
}

struct Outlined {
    pub function: Function,
    pub arguments: Vec<Value>,
}

impl Ending {
    /// Puts the loop in the place of the call: in a new method if it can be.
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
        match (!self.stream.all().iter().any(calls)).then(|| write(program, function, &self, &result)).flatten() {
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

fn write(program: &Program, caller: &Function, ending: &Ending, result: &Type) -> Option<Outlined> {
    let Ending { stream, end, operands, .. } = ending;
    let (mut arguments, mut types) = (Vec::new(), Vec::new());
    let mut pass = |value: Value, held: &Type| {
        arguments.push(value);
        types.push(held.clone());
        arguments.len() - 1
    };
    let mut plan = |value: Value, declared: Option<Type>| {
        let closure = closure_maker(program, caller, value).filter(|&it| is_only_for(caller, it, ending.call));
        match (constant(program, caller, value), closure) {
            (Some(data), _) => Passing::Constant(data),
            (None, Some(maker)) => {
                let parts = caller[maker].method().map(|it| it.instantiated().parameters).unwrap_or_default();
                Passing::Closure(
                    caller[maker].clone(),
                    caller[maker].args.iter().zip(&parts).map(|(&it, held)| pass(it, held)).collect(),
                )
            }
            (None, None) => Passing::Argument(pass(value, declared.as_ref().unwrap_or(caller.type_of(value)))),
        }
    };
    let mut plans = Vec::new();
    for stream in stream.all() {
        let declared = stream.operand_types(program);
        plans.extend(
            stream
                .operands
                .iter()
                .enumerate()
                .map(|(index, &it)| (Some((stream.id, index)), plan(it, declared.get(index).cloned()))),
        );
    }
    let declared = if let End::Sink(_, callee) = end { callee.argument_types() } else { Vec::new() };
    plans.extend(operands.iter().zip(declared).map(|(&it, held)| (None, plan(it, Some(held)))));
    if arguments.len() > MAX_ARGUMENTS || !types.iter().all(can_be_declared) {
        return None;
    }

    let mut function = Function::new(types, result.clone());
    let (entry, parameters) = (function.entry(), function.arguments().to_vec());
    let (mut b, mut writer, mut own) = (Builder::at_end(program, &mut function, entry), Writer::default(), Vec::new());
    for (place, passing) in plans {
        let value = match passing {
            Passing::Constant(data) => b.value(data),
            Passing::Argument(index) => parameters[index],
            Passing::Closure(data, given) => {
                b.value(InstData { args: given.iter().map(|&it| parameters[it]).collect(), ..data.at(None) })
            }
        };
        // An unoptimised frame would hold the start of a lazy source for the whole walk.
        let is_walked = |id| {
            !stream.needs_rerun()
                && stream
                    .all()
                    .iter()
                    .any(|it| it.id == id && matches!(it.kind, Kind::Whole(Module::Seq | Module::List)))
        };
        match (place, parameters.iter().position(|&it| it == value)) {
            (Some(place), Some(index)) if is_walked(place.0) => {
                let slot = b.function.variable_for_argument(index);
                b.store(slot, value);
                writer.held.insert(place, Held::Once(slot));
            }
            (Some(place), _) => _ = writer.held.insert(place, Held::Value(value)),
            (None, _) => own.push(value),
        }
    }
    let value = ending.write(&mut writer, &mut b, &own)?;
    b.ret((*result != Type::VOID).then_some(value));
    simplify(program, &mut function);
    resume::go_straight(program, &mut function);
    Some(Outlined { function, arguments })
}

/// Whether the closure is made for this one run of the pipeline.
fn is_only_for(function: &Function, maker: Inst, call: Inst) -> bool {
    function.block_of(maker) == function.block_of(call)
        && function.result(maker).is_some_and(|closure| function.real_uses(closure).len() == 1)
}
