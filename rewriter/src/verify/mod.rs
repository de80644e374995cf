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
mod calls;
mod code;
mod cycles;
mod edits;
mod facts;
mod lineage;
mod record;
mod resources;
mod signature;
mod symbols;
mod tables;
pub(crate) mod validity;

use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub(crate) use edits::check_edits;

use crate::error::{Error, Result};
use builds::Builds;

/// The settings of one verification. Start from `Options::default()` and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Assemblies, or folders of them, searched before the folders of the two builds.
    pub references: Vec<PathBuf>,
}

/// What every check found. It prints as one line for each failure.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verdict {
    /// Every check, whether it passed or not.
    pub checks: Vec<Check>,
}

/// What one check found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Check {
    /// One word, such as `il` or `api`.
    pub name: &'static str,
    /// A sentence for each fault; none if the check passed.
    pub failures: Vec<String>,
    /// What could not be checked, and what else the reader should know.
    pub notes: Vec<String>,
}

impl Check {
    /// One note for many places of one kind.
    fn note_places(&mut self, what: &str, places: &[String]) {
        const SHOWN: usize = 3;
        let Some(shown) = places.chunks(SHOWN).next() else { return };
        let others = if places.len() > SHOWN { format!("; and {} more", places.len() - SHOWN) } else { String::new() };
        self.notes.push(format!("{what}: {}{others}", shown.join("; ")));
    }
}

impl Verdict {
    /// Whether no check has a failure.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.failures.is_empty())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut failures = self.checks.iter().flat_map(|check| check.failures.iter().map(|text| (check.name, text)));
        failures.try_for_each(|(name, text)| writeln!(f, "{name}: {}", text.replace(char::is_control, "\u{fffd}")))
    }
}

type Checker = fn(&Builds, &mut Check) -> Result<()>;

const CHECKS: &[(&str, Checker)] = &[
    ("metadata", tables::check),
    ("il", code::check),
    ("api", api::check),
    ("resources", resources::check),
    ("pdb", symbols::check),
    ("signature", signature::check),
    ("record", record::check),
    ("tail-cycles", cycles::check),
];

/// Runs every check on `after`, a rewrite of `before`. A fault that `before` has too is no failure.
///
/// # Errors
///
/// If either file, or a reference that was named and is needed, cannot be read as an assembly.
pub fn verify(before: &Path, after: &Path, options: &Options) -> Result<Verdict, Error> {
    let builds = Builds::open(before, after, before, options)?;
    let verdict = check_all(&builds)?;
    let edits = builds.lineage.marker.iter().flat_map(|marker| &marker.edits);
    let has_copies = edits.flat_map(|edit| &edit.origins).any(|origin| origin.assembly.is_some());
    if has_true_record(&verdict) || !has_copies {
        return Ok(verdict);
    }
    // A dependency that was woven first has other bodies, and the copies were then made from those.
    drop(builds);
    let second = check_all(&Builds::open(before, after, after, options)?)?;

    Ok(if has_true_record(&second) { second } else { verdict })
}

fn has_true_record(verdict: &Verdict) -> bool {
    verdict.checks.iter().all(|check| check.name != "record" || check.failures.is_empty())
}

fn check_all(builds: &Builds) -> Result<Verdict, Error> {
    let run = |&(name, checker): &(&'static str, Checker)| {
        let mut check = Check { name, failures: Vec::new(), notes: Vec::new() };
        if let Err(error) = checker(builds, &mut check) {
            check.failures.push(error.to_string());
        }
        check
    };
    let checks = CHECKS.par_iter().map(run).collect();
    builds.before.check_references()?;
    builds.after.check_references()?;
    Ok(Verdict { checks })
}
