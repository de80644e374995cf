//! Stack code to the form.

use super::function::{Function, Unfit};
use crate::model::{Code, MethodId, MethodRef, Program};

pub(crate) fn lift(program: &Program, id: MethodId) -> Result<Function, Unfit> {
    let code = program.code(id).ok().flatten().ok_or(Unfit("it has no body that can be read"))?;
    lift_code(program, &program.self_reference(id).map_err(|_| Unfit("its signature cannot be read"))?, &code)
}

pub(crate) fn lift_code(_: &Program, _: &MethodRef, _: &Code) -> Result<Function, Unfit> {
    Err(Unfit("lifting is not built"))
}
