//! `ilweave verify`: checks that one assembly is a sound rewrite of another.

mod behaviour;
mod compiles;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::verify;
use regex_lite::Regex;
use serde::Serialize;

use super::FORMAT_VERSION;
use crate::CHECK_FAILED;
use crate::run::RunArgs;
use crate::terminal::{self, BAD, FAINT, GOOD, PLAIN, Page, count};
use crate::weave_args::References;

const EXAMPLES: &str = "\
Examples:
  ilweave verify App.dll woven/App.dll
  ilweave verify App.dll woven/App.dll --run -- input.txt
  ilweave verify Lib.dll woven/Lib.dll --run --app tests/bin/Release/net8.0/Tests.dll \\
      --status-only --command dotnet -- test {}";

/// Check that AFTER is a sound rewrite of BEFORE
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("running").multiple(true).requires("run")
    .args(["app", "command", "input", "arguments", "ignore", "status_only"]))]
pub(crate) struct Args {
    /// The assembly as the compiler wrote it
    before: PathBuf,
    /// The rewritten assembly
    after: PathBuf,
    #[command(flatten)]
    references: References,
    /// Print every check as JSON
    #[arg(long)]
    json: bool,
    /// Also put each changed method through the optimising JIT, then run both and compare output and exit status
    #[arg(long, help_heading = "Running")]
    run: bool,
    /// Text that may differ between runs, such as a time; may be repeated
    #[arg(long, value_name = "REGEX", help_heading = "Running")]
    ignore: Vec<Regex>,
    /// Compare no output, and require both runs to exit with status 0
    #[arg(long, help_heading = "Running", conflicts_with = "ignore")]
    status_only: bool,
    #[command(flatten)]
    run_args: RunArgs,
}

#[derive(Serialize)]
struct Verdict<'a> {
    format_version: u32,
    before: &'a Path,
    after: &'a Path,
    passed: bool,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    failures: Vec<String>,
    /// What could not be checked, and what else the reader should know.
    notes: Vec<String>,
}

impl Check {
    fn new(name: &'static str) -> Self {
        Self { name, failures: Vec::new(), notes: Vec::new() }
    }
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut checks = self.check_files()?;
        if self.run {
            let is_sound = checks.iter().all(|check| check.failures.is_empty());
            match self.check_running() {
                Ok(more) => checks.extend(more),
                Err(error) if is_sound => return Err(error),
                // The faults already found are the likely cause, and must not be lost.
                Err(error) => checks.push(Check { failures: vec![format!("{error:#}")], ..Check::new("run") }),
            }
        }
        let passed = checks.iter().all(|check| check.failures.is_empty());
        let verdict =
            Verdict { format_version: FORMAT_VERSION, before: &self.before, after: &self.after, passed, checks };
        if self.json { terminal::print_json(&verdict) } else { verdict.page().print() }?;
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::from(CHECK_FAILED) })
    }

    fn check_files(&self) -> Result<Vec<Check>> {
        let _spinner = terminal::spinner(format_args!("Checking {}", self.after.display()));
        let mut options = verify::Options::default();
        options.references = self.references.paths.clone();
        let checks = verify::verify(&self.before, &self.after, &options)?.checks.into_iter();
        Ok(checks.map(|check| Check { name: check.name, failures: check.failures, notes: check.notes }).collect())
    }

    fn check_running(&self) -> Result<[Check; 2]> {
        let builds = self.run_args.host.stage(&self.before, &self.after)?;
        let runner = self.run_args.runner(&builds)?;
        Ok([compiles::check(self, &builds)?, behaviour::check(self, &builds, &runner)?])
    }
}

impl Verdict<'_> {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for check in &self.checks {
            let (style, word) = if check.failures.is_empty() { (GOOD, "ok") } else { (BAD, "FAILED") };
            page.span(style, format_args!("{word:<8}")).line(PLAIN, check.name);
            for failure in &check.failures {
                page.line(PLAIN, format_args!("          {failure}"));
            }
            for note in &check.notes {
                page.line(FAINT, format_args!("          note: {note}"));
            }
        }
        let (after, all) = (self.after.display(), count(self.checks.len(), "check"));
        match self.checks.iter().filter(|check| !check.failures.is_empty()).count() {
            0 => page.line(GOOD.bold(), format_args!("{after} passes all {all} against {}", self.before.display())),
            failed => page.line(BAD.bold(), format_args!("{after} fails {failed} of {all}")),
        };
        page
    }
}
