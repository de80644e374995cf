//! The arguments of a stage that can be made again where they are needed.

use crate::analysis::objects::Shape;
use crate::il::Op;
use crate::ir::{Function, Inst, InstData, Value};
use crate::model::Program;

pub(super) fn closure_maker(program: &Program, function: &Function, value: Value) -> Option<Inst> {
    function.maker(value).filter(|&it| Shape::of(program, &function[it]).is_some_and(|it| it.invoke(program).is_some()))
}

/// The instruction that gives the value anywhere: a number, or a closure that captures nothing.
pub(super) fn constant(program: &Program, function: &Function, value: Value) -> Option<InstData> {
    let closure = closure_maker(program, function, value).filter(|&it| function[it].op == Op::Ldsfld);
    let number = function.producer(value).filter(|&it| matches!(function[it].op, Op::LdcI4 | Op::LdcI8));
    closure.or(number).map(|inst| function[inst].clone().at(None))
}
