//! Spares F#'s generic `=`, `<`, `compare` and `Array.copy` their general route, where the answer does not need it.
//!
//! [`calls`], [`string_matches`] and [`typed`] edit calls, in any assembly. [`numbers`] and [`array_copy`] edit
//! FSharp.Core, when that is woven. All rest on what these functions are documented to do, and none reads another
//! assembly's bodies.

mod array_copy;
mod calls;
mod numbers;
mod prologue;
mod string_matches;
mod typed;

use crate::error::Result;
use crate::rules::Book;
use prologue::TypeTests;

const CORE: &str = "FSharp.Core";

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    calls::run(book)?;
    string_matches::run(book)?;
    if book.program().main().name() != CORE {
        return typed::run(book);
    }
    if let Some(tests) = TypeTests::new(book.program()) {
        numbers::run(book, &tests)?;
        array_copy::run(book, &tests)?;
    }
    typed::accept_offers(book)
}
