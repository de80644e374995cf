//! The form to stack code.

use super::function::{Function, Unfit};
use crate::model::{Code, Program};

pub(crate) fn lower(_: &Program, _: &Function) -> Result<Code, Unfit> {
    Err(Unfit("lowering is not built"))
}
