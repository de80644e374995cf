//! Spares F#'s generic `=`, `<`, `compare` and `Array.copy` their general route, where the answer does not need it.
//!
//! [`calls`] edits calls, in any assembly. [`numbers`] and [`array_copy`] edit FSharp.Core, when that is woven.
//!
//! All rest on what these functions are documented to do, and none reads another assembly's bodies, so no reliance is
//! recorded. None adds a frame, or a call that could be on a cycle.

mod array_copy;
mod calls;
mod numbers;
mod prologue;

use crate::error::Result;
use crate::rules::Book;
use prologue::TypeTests;

const CORE: &str = "FSharp.Core";

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    calls::run(book)?;
    if book.program().main().name() == CORE
        && let Some(tests) = TypeTests::new(book.program())
    {
        numbers::run(book, &tests)?;
        array_copy::run(book, &tests)?;
    }
    Ok(())
}
