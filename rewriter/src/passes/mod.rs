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

macro_rules! declare_steps {
    ($($summary:literal $variant:ident $name:literal $is_default:literal $($step:ident)::+;)*) => {
        fn run_pass(pass: Pass, context: &mut Context<'_>) -> Result<()> {
            match pass {
                $(Pass::$variant => $($step)::+(context),)*
            }
        }
    };
}

crate::pass_list::with_passes!(declare_steps);

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<Findings> {
    let mut context = Context::new(program, options)?;
    options.passes.iter().try_for_each(|&pass| run_pass(pass, &mut context))?;
    context.finish()
}
