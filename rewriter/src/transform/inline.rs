//! Puts a callee's code in place of a call.
#![allow(dead_code)]

use crate::ir::{Function, Inst, Unfit};
use crate::model::Program;

pub(crate) fn inline(_: &Program, _: &mut Function, _: Inst, _: &Function) -> Result<Vec<Inst>, Unfit> {
    Err(Unfit("inlining is not built"))
}
