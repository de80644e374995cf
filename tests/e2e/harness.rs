//! Runs the `ilweave` binary on built programs, and compares them before and after.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use ilweave_rewriter::{Decision, Pass, Report};
use testkit::{Finished, Program, Project, Sdk};

/// The binary under test.
pub const ILWEAVE: &str = env!("CARGO_BIN_EXE_ilweave");

/// An `ilweave` command, for [`testkit::run`].
pub fn ilweave() -> Command {
    Command::new(ILWEAVE)
}

/// An `ilweave` command that finds this SDK's `dotnet`.
pub fn ilweave_with(sdk: &Sdk) -> Command {
    let mut command = ilweave();
    sdk.configure(&mut command);
    command
}

/// Runs `ilweave` with these arguments, whether or not it succeeds.
pub fn run_ilweave(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Finished> {
    testkit::run(ilweave().args(arguments))
}

/// Weaves one assembly in place, which must succeed, and returns the report.
pub fn rewrite(assembly: &Path, options: &[&str]) -> Result<Report> {
    let scratch = tempfile::tempdir()?;
    let report = scratch.path().join("report.json");
    testkit::run(ilweave().arg("rewrite").arg(assembly).args(options).arg("--report").arg(&report))?.success()?;
    Ok(serde_json::from_slice(&std::fs::read(report)?)?)
}

/// Weaves a copy of `program` as a build does: its libraries one by one, and then the assembly that is reported on.
pub fn weave(program: &Program, options: &[&str]) -> Result<Woven> {
    let after = program.copy()?;
    for library in after.libraries() {
        rewrite(&library, options)?;
    }
    let report = rewrite(&after.dll(), options)?;
    Ok(Woven { before: program.clone(), after, report })
}

/// Weaves only the main assembly of a copy of `program`, as if its libraries came from packages.
pub fn weave_without_libraries(program: &Program, options: &[&str]) -> Result<Woven> {
    let after = program.copy()?;
    let report = rewrite(&after.dll(), options)?;
    Ok(Woven { before: program.clone(), after, report })
}

/// Weaves a copy of `program` as a whole application, FSharp.Core included.
pub fn weave_folder(program: &Program, options: &[&str]) -> Result<Program> {
    let after = program.copy()?;
    testkit::run(ilweave().arg("rewrite").arg(after.dir()).args(options))?.success()?;
    Ok(after)
}

/// Runs both programs, which must succeed and print the same, and returns what they print.
pub fn same_output(before: &Program, after: &Program, arguments: &[&str]) -> Result<String> {
    let expected = before.run(arguments)?.success()?;
    let found = after.run(arguments)?.success()?;
    ensure!(!expected.is_empty(), "{} prints nothing to compare", before.name());
    let diff = similar::TextDiff::from_lines(&expected, &found);
    ensure!(expected == found, "weaving changed the output with {}:\n{}", before.sdk(), diff.unified_diff());
    Ok(found)
}

/// A program before and after weaving.
pub struct Woven {
    pub before: Program,
    pub after: Program,
    pub report: Report,
}

impl Woven {
    /// See [`same_output`].
    pub fn same_output(&self, arguments: &[&str]) -> Result<String> {
        same_output(&self.before, &self.after, arguments)
    }

    /// `ilweave verify` must accept the weave.
    pub fn verify(&self) -> Result<String> {
        self.verify_libraries()?;
        testkit::run(&mut self.verify_command(&self.before.dll(), &self.after.dll()))?.success()
    }

    /// `ilweave verify --run` must accept the weave: each changed method compiles, and both programs print the same.
    pub fn verify_run(&self, arguments: &[&str]) -> Result<String> {
        self.verify_libraries()?;
        let mut command = self.verify_command(&self.before.dll(), &self.after.dll());
        testkit::run(command.args(["--run", "--"]).args(arguments))?.success()
    }

    fn verify_libraries(&self) -> Result<()> {
        let pairs = self.before.libraries().into_iter().zip(self.after.libraries());
        let mut pairs = pairs.filter(|(before, after)| std::fs::read(before).ok() != std::fs::read(after).ok());
        pairs.try_for_each(|(before, after)| {
            testkit::run(&mut self.verify_command(&before, &after))?.success().map(drop)
        })
    }

    fn verify_command(&self, before: &Path, after: &Path) -> Command {
        let mut command = ilweave_with(self.before.sdk());
        command.arg("verify").arg(before).arg(after);
        command
    }

    /// What `pass` decided about the places whose F# or IL name contains `name`.
    pub fn decisions(&self, pass: Pass, name: &str) -> Vec<&Decision> {
        let is_named =
            |decision: &Decision| decision.place.name.contains(name) || decision.place.il_name.contains(name);
        self.report.decisions.iter().filter(|decision| decision.pass == pass && is_named(decision)).collect()
    }

    /// How many changes `pass` made.
    pub fn changed(&self, pass: Pass) -> usize {
        self.report.passes.iter().filter(|summary| summary.pass == pass).map(|summary| summary.changed).sum()
    }
}

/// An executable of one file under `tests/e2e`, which uses `Checks.fs`.
pub fn with_checks(sdk: &'static Sdk, file: &str) -> Project {
    Project::fsharp(sdk, "App").file("tests/e2e/Checks.fs").file(format!("tests/e2e/{file}")).flag("--warn:0")
}

impl Woven {
    /// For a program of [`with_checks`]: it prints the same, and each thrifty case has stopped allocating.
    pub fn assert_thrifty(&self) -> Result<()> {
        self.same_output(&[])?;
        self.verify()?;
        let [before, after] = [&self.before, &self.after].map(|program| program.run(&["bytes"])?.success());
        let (before, after, sdk) = (before?, after?, self.before.sdk());
        let idle: Vec<_> = before.lines().filter(|line| line.ends_with(" 0")).collect();
        ensure!(idle.len() < before.lines().count() / 2, "{sdk}: these allocate nothing unwoven: {idle:?}");
        let wasteful: Vec<_> = after.lines().filter(|line| !line.ends_with(" 0")).collect();
        ensure!(wasteful.is_empty(), "{sdk}: these still allocate: {wasteful:?}");
        Ok(())
    }
}
