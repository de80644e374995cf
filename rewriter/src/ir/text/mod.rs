//! The form as text, for tests and for looking at a function. docs/code-form.md describes it.
//!
//! It holds the code, and neither origins nor which local a variable came from.

mod names;
mod parse;
mod print;
mod tokens;

pub(crate) use names::Names;
pub(crate) use parse::{header, parse};
pub(crate) use print::print;
pub(crate) use tokens::Tokens;
