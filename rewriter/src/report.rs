//! What a rewrite did, and why. This is also the JSON that `--report` writes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Pass, Reason};

/// The result of weaving or explaining one assembly.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format_version: u32,
    /// The version of ilweave.
    pub tool_version: String,
    /// The file that was read.
    pub input: PathBuf,
    /// What became of it.
    pub outcome: Outcome,
    /// A count for each pass that ran.
    pub passes: Vec<PassSummary>,
    /// The other assemblies whose bodies the edits depend on.
    pub relied_on: Vec<Reliance>,
    /// Things that the user should know, such as a dropped Authenticode signature.
    pub warnings: Vec<String>,
    /// Every decision in the order it was made, when [`Options::list_decisions`](crate::Options::list_decisions) is set.
    pub decisions: Vec<Decision>,
}

impl Report {
    pub(crate) const FORMAT_VERSION: u32 = 1;
}

/// What became of the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The woven assembly was written.
    Woven,
    /// The input was woven before, by this version with these options.
    AlreadyWoven,
    /// Nothing was written, as asked.
    Explained,
}

/// How often one pass fired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PassSummary {
    /// The pass.
    pub pass: Pass,
    /// Decisions to change something.
    pub changed: usize,
    /// Decisions to leave something alone.
    pub kept: usize,
}

/// An assembly whose bodies were relied on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reliance {
    /// Its simple name.
    pub name: String,
    /// Its MVID as the compiler wrote it, before any weaving.
    pub mvid: String,
}

/// One thing that a pass changed or left alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The pass that decided.
    pub pass: Pass,
    /// Whether the code changed.
    pub changed: bool,
    /// Why.
    pub reason: Reason,
    /// The edit that the change is part of, counted from 1 as the bisect limit counts.
    pub edit: Option<usize>,
    /// The call or closure that the decision is about.
    pub place: Place,
    /// The evidence: the methods of a cycle in order, the place where a closure escapes, or the callee.
    pub related: Vec<Place>,
    /// The assembly that was missing or not trusted.
    pub dependency: Option<String>,
}

/// A method, or an instruction in one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The name as F# source has it, such as `Parser.next`, or `(unknown function)`.
    pub name: String,
    /// The name as the metadata has it, such as `Parser+next@12::Invoke`.
    pub il_name: String,
    /// The offset in the unwoven body.
    pub il_offset: Option<u32>,
    /// Where the PDB says it is.
    pub source: Option<SourceLine>,
}

/// A line of source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path that the compiler recorded.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}
