//! The rewrites, and the order they run in.

mod closures;
mod compile_formats;
mod expand_invoke;
mod fast_paths;
mod fuse_pipelines;
mod fuse_tail_loops;
mod guard_tail_calls;
mod inline_wrappers;
mod merge_returns;
mod native_int;
mod on_form;
mod strip_tail;
mod unbox_values;

use crate::error::Result;
use crate::findings::Findings;
use crate::model::Program;
use crate::rules::Book;
use crate::{Options, Pass};

macro_rules! declare_steps {
    ($($summary:literal $variant:ident $name:literal $is_default:literal $($step:ident)::+;)*) => {
        fn run_pass(pass: Pass, book: &mut Book<'_>) -> Result<()> {
            match pass {
                $(Pass::$variant => $($step)::+(book),)*
            }
        }
    };
}

crate::pass_list::with_passes!(declare_steps);

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<Findings> {
    let mut book = Book::new(program, options)?;
    options.passes.iter().try_for_each(|&pass| run_pass(pass, &mut book))?;
    book.finish()
}
