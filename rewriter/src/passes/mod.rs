//! The rewrites, and the order they run in.

mod closures;
mod context;
mod expand_invoke;
mod fast_paths;
mod findings;
mod fuse_tail_loops;
mod guard_tail_calls;
mod inline_wrappers;
mod merge_returns;
mod native_int;
mod strip_tail;

pub(crate) use findings::Findings;

use crate::error::Result;
use crate::model::Program;
use crate::{Options, Pass};
use context::Context;

type Step = fn(&mut Context<'_>) -> Result<()>;

/// Each step, with the passes that ask for it.
const STEPS: &[(&[Pass], Step)] = &[
    (&[Pass::LiftClosures, Pass::Specialize], closures::run),
    (&[Pass::FastPaths], fast_paths::run),
    (&[Pass::FuseTailLoops], fuse_tail_loops::run),
    (&[Pass::StripTail], strip_tail::run),
    (&[Pass::StripTail], inline_wrappers::run),
    (&[Pass::ExpandInvoke], expand_invoke::run),
    (&[Pass::GuardTailCalls], guard_tail_calls::run),
    (&[Pass::NativeInt], native_int::run),
    (&[Pass::MergeReturns], merge_returns::run),
];

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<Findings> {
    let mut context = Context::new(program, options)?;
    for (passes, step) in STEPS {
        if passes.iter().any(|&pass| context.is_on(pass)) {
            step(&mut context)?;
        }
    }
    context.finish()
}
