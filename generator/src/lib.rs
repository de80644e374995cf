//! Seeded F# programs that must behave the same before and after weaving. See docs/generator.md.

mod batch;
mod bounds;
mod check;
mod compare;
mod comparisons;
mod formats;
mod grammar;
mod kind;
mod pipelines;
mod source;
mod traced;
mod values;

pub use batch::{Batch, Compiled, Mode};
pub use check::{Fired, Weaver};
pub use kind::{Kind, Order, Source};

/// Every kind of generated program.
#[rustfmt::skip]
pub const KINDS: &[&Kind] = &[
    &source::FUNCTIONS,
    &bounds::BOUNDS,
    &values::VALUES,
    &formats::FORMATS,
    &pipelines::PIPELINES,
    &comparisons::COMPARISONS,
];

/// The kind of this name.
pub fn kind(name: &str) -> anyhow::Result<&'static Kind> {
    let names = || KINDS.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ");
    KINDS.iter().copied().find(|kind| kind.name == name).ok_or_else(|| anyhow::anyhow!("the kinds are {}", names()))
}
