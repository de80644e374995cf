//! A kind of generated program: how seeds become F# source.

use std::ops::Range;

/// A family of generated cases, one for each seed.
///
/// Its program runs the cases in the order of their seeds. Each prints one line or more, whose first word is its
/// [`case_name`]. A line that holds `FAULT` says that the case itself is wrong.
#[derive(Debug)]
pub struct Kind {
    /// What `cargo xtask generate --kind` calls it.
    pub name: &'static str,
    pub source: fn(&Order) -> Source,
    /// Its cases also print `NAME stack BYTES` or `NAME held 0|1`, which depend on how the runtime compiles them. With an
    /// argument, its program has all its code optimised first.
    pub is_measured: bool,
}

/// What a [`Kind`] is asked to write.
#[derive(Debug, Clone)]
pub struct Order {
    /// A case's text should depend on its own seed alone, so that it can be repeated by itself.
    pub seeds: Range<u64>,
    /// The major version of the SDK, and so of FSharp.Core.
    pub sdk: u32,
    /// Whether the compiler will emit tail calls.
    pub tail_calls: bool,
}

/// The source of one program and its library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The library's files in order, by name. Without any there is no library.
    pub library: Vec<(&'static str, String)>,
    /// The program's files in order, by name.
    pub app: Vec<(&'static str, String)>,
}

/// The name of the case of this seed, such as `F12`.
pub(crate) fn case_name(seed: u64) -> String {
    format!("F{seed}")
}
