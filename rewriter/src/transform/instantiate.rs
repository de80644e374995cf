//! Fills in a function's type arguments.
#![allow(dead_code)]

use crate::ir::{Function, Unfit};
use crate::model::{Generics, MethodRef, Program};

pub(crate) fn instantiate(_: &mut Function, _: Generics<'_>) {}

/// The code of a method as a call names it.
pub(crate) fn lift_instance(program: &Program, method: &MethodRef) -> Result<Function, Unfit> {
    let mut function = crate::ir::lift(program, method.definition.ok_or(Unfit("its definition was not found"))?)?;
    instantiate(&mut function, method.generics());
    Ok(function)
}
