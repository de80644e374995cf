//! Seeded F# programs that must behave the same before and after weaving. See docs/generator.md.

mod batch;
mod check;
mod compare;
mod source;

pub use batch::{Batch, Compiled, Mode};
pub use check::{Fired, Weaver};
pub use source::Source;
