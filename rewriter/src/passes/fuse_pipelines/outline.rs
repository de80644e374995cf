//! Writes a pipeline that ends in a call as a method of its own, so that the caller's frame stays as it was.

use super::ending::Ending;
use super::resume;
use super::sinks::End;
use super::stream::Kind;
use super::writer::{Held, Writer};
use crate::analysis::objects::Shape;
use crate::fsharp::collections::Module;
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, InstData, Value, can_be_declared};
use crate::model::{Program, Type};
use crate::transform::simplify::simplify;

/// With more, a tail call would be no jump.
const MAX_ARGUMENTS: usize = 8;

pub(super) fn closure_maker(program: &Program, function: &Function, value: Value) -> Option<Inst> {
    function.maker(value).filter(|&it| Shape::of(program, &function[it]).is_some_and(|it| it.invoke(program).is_some()))
}

/// The instruction that gives the value anywhere: a number, or a closure that captures nothing.
pub(super) fn constant(program: &Program, function: &Function, value: Value) -> Option<InstData> {
    let closure = closure_maker(program, function, value).filter(|&it| function[it].op == Op::Ldsfld);
    let number = function.producer(value).filter(|&it| matches!(function[it].op, Op::LdcI4 | Op::LdcI8));
    closure.or(number).map(|inst| function[inst].clone().at(None))
}

/// How the new method gets an operand.
enum Passing {
    Constant(InstData),
    Argument(usize),
    /// A closure is made there, from these arguments, where later passes can see all its uses.
    Closure(InstData, Vec<usize>),
}

pub(super) struct Outlined {
    pub function: Function,
    pub arguments: Vec<Value>,
}

pub(super) fn write(program: &Program, caller: &Function, ending: &Ending, result: &Type) -> Option<Outlined> {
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
