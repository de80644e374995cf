//! Checks that one assembly is a sound rewrite of another, without running either.
//!
//! It shares no decision with the passes, and works on another tool's output too.
//!
//! ```no_run
//! use ilweave_rewriter::verify::{Options, verify};
//!
//! let verdict = verify("App.dll".as_ref(), "woven/App.dll".as_ref(), &Options::default())?;
//! assert!(verdict.passed(), "{verdict}");
//! # Ok::<(), ilweave_rewriter::Error>(())
//! ```

mod api;
mod builds;
mod callee;
mod calls;
mod code;
mod cycles;
mod edits;
mod facts;
mod frames;
mod lineage;
mod moved;
mod originals;
mod pairs;
mod provenance;
mod record;
mod resources;
mod signature;
mod symbols;
mod tables;
pub(crate) mod validity;
mod verdict;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub(crate) use code::own_faults;
pub(crate) use edits::check_edits;
pub use verdict::{Check, Verdict};

use crate::error::{Error, Result};
use builds::Builds;
use provenance::Provenance;

/// The settings of one verification. Start from `Options::default()` and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Assemblies, or folders of them, searched before the folders of the two builds.
    pub references: Vec<PathBuf>,
}

type Checker = fn(&Provenance<'_>, &mut Check) -> Result<()>;

const CHECKS: &[(&str, Checker)] = &[
    ("metadata", |it, check| tables::check(it.builds, check)),
    ("il", |it, check| code::check(it.builds, check)),
    ("api", |it, check| api::check(it.builds, check)),
    ("resources", |it, check| resources::check(it.builds, check)),
    ("pdb", |it, check| symbols::check(it.builds, check)),
    ("signature", |it, check| signature::check(it.builds, check)),
    ("record", record::check),
    ("tail-cycles", cycles::check),
    ("moved-code", moved::check),
    ("frames", frames::check),
];

/// Runs every check on `after`, a rewrite of `before`. A fault that `before` has too is no failure.
///
/// # Errors
///
/// If either file, or a reference that was named and is needed, cannot be read as an assembly.
pub fn verify(before: &Path, after: &Path, options: &Options) -> Result<Verdict, Error> {
    let builds = Builds::open(before, after, before, &options.references)?;
    let verdict = check_all(&builds)?;
    let edits = builds.lineage.marker.iter().flat_map(|marker| &marker.edits);
    let has_copies = edits.flat_map(|edit| &edit.origins).any(|origin| origin.assembly.is_some());
    if faults_in_record(&verdict) == 0 || !has_copies {
        return Ok(verdict);
    }
    // A dependency that was woven first has other bodies, and the copies were then made from those.
    drop(builds);
    let second = check_all(&Builds::open(before, after, after, &options.references)?)?;

    Ok(if faults_in_record(&second) < faults_in_record(&verdict) { second } else { verdict })
}

fn faults_in_record(verdict: &Verdict) -> usize {
    verdict.checks.iter().filter(|check| check.name == "record").map(|check| check.failures.len()).sum()
}

fn check_all(builds: &Builds) -> Result<Verdict, Error> {
    let provenance = Provenance::new(builds);
    let run = |&(name, checker): &(&'static str, Checker)| {
        let mut check = Check { name, failures: Vec::new(), notes: Vec::new() };
        if let Err(error) = checker(&provenance, &mut check) {
            check.failures.push(error.to_string());
        }
        check
    };
    let checks = CHECKS.par_iter().map(run).collect();
    builds.before.check_references()?;
    builds.after.check_references()?;
    Ok(Verdict { checks })
}
