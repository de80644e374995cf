//! Not written yet: changes nothing.

use super::context::Context;
use crate::error::Result;

pub(super) fn run(_: &mut Context<'_>) -> Result<()> {
    Ok(())
}
