//! One file for each command: its arguments, what it does, and what it prints.

pub(crate) mod bench;

/// The version of the JSON that the commands define. A rewrite's report has a version of its own.
const FORMAT_VERSION: u32 = 1;
