//! The rewrites, and the order they run in.

mod findings;

pub(crate) use findings::Findings;

use crate::Options;
use crate::error::Result;
use crate::model::Program;

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<Findings> {
    let findings = Findings::new(options);
    program.check_references()?;
    Ok(findings)
}
