//! `ilweave verify`: checks that one build is a sound rewrite of another.

mod behaviour;
mod check;
mod compiles;
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::verify;
use serde::Serialize;

use super::FORMAT_VERSION;
use crate::CHECK_FAILED;
use crate::run::{Builds, RunArgs};
use crate::subject::{Pair, Subject, SubjectArgs, differing};
use crate::terminal::{self, BAD, GOOD, PLAIN, Page, count};
use crate::weave_args::References;
use behaviour::Tolerance;
use check::Check;

const EXAMPLES: &str = "\
Examples:
  ilweave verify MyApp.sln --test
  ilweave verify App.fsproj --run -- input.txt
  ilweave verify unwoven/ woven/ --run
  ilweave verify App.dll woven/App.dll
  ilweave verify Lib.dll woven/Lib.dll --run --app tests/bin/Release/net8.0/Tests.dll \\
      --status-only --command dotnet -- test {}";

/// Check that the woven build of a project, a folder or an assembly is a sound rewrite of the unwoven one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("running").multiple(true).requires("run")
    .args(["app", "command", "input", "arguments", "ignore", "status_only"]))]
pub(crate) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    references: References,
    /// Print every check as JSON
    #[arg(long)]
    json: bool,
    /// Also put each changed method through the optimising JIT, then run both and compare output and exit status
    #[arg(long, help_heading = "Running")]
    run: bool,
    /// Also run the project's tests on both builds, and compare how each test ends
    #[arg(long, help_heading = "Running", conflicts_with = "after")]
    test: bool,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    run_args: RunArgs,
}

#[derive(Serialize)]
struct Verdict {
    format_version: u32,
    before: PathBuf,
    after: PathBuf,
    passed: bool,
    checks: Vec<Check>,
    /// For a project or two folders: each assembly that differs. The checks above are then those of the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    assemblies: Option<Vec<Verdict>>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let subject = self.subject.open(&self.run_args.host)?;
        let verdict = self.judge(&subject)?;
        if self.json { terminal::print_json(&verdict) } else { verdict.page().print() }?;
        Ok(if verdict.passed { ExitCode::SUCCESS } else { ExitCode::from(CHECK_FAILED) })
    }

    fn judge(&self, subject: &Subject) -> Result<Verdict> {
        // What cannot be run is told before the slow work.
        let program =
            (self.run && !subject.is_one_assembly()).then(|| subject.program(&self.run_args.host)).transpose()?;
        let tested = match subject {
            Subject::Project(built) if self.test => tests::require_tests(built).map(|()| Some(built))?,
            _ => None,
        };
        let pairs = subject.pairs(&self.references.paths)?;
        let (mut assemblies, mut checks) = (Vec::new(), Vec::new());
        for pair in &pairs {
            let mut own = check_files(pair)?;
            if self.run {
                let is_sound = own.iter().all(Check::has_passed);
                match self.check_running(subject, pair) {
                    Ok(more) => own.extend(more),
                    Err(error) if is_sound => return Err(error),
                    // The faults already found are the likely cause, and must not be lost.
                    Err(error) => own.push(Check::failed("run", format!("{error:#}"))),
                }
            }
            assemblies.push(Verdict::new(subject.paths_of(pair), own, None));
        }
        if subject.is_one_assembly() {
            return Ok(assemblies.remove(0));
        }
        checks.extend(check_presence(subject, &pairs)?);
        if !pairs.is_empty() {
            checks.extend(program.map(|builds| self.check_program(&builds)).transpose()?);
            checks.extend(tested.map(|built| tests::check(built, self.run_args.host.timeout)).transpose()?);
        }
        Ok(Verdict::new(subject.sides(), checks, Some(assemblies)))
    }

    fn check_running(&self, subject: &Subject, pair: &Pair) -> Result<Vec<Check>> {
        let (host, builds) = (&self.run_args.host, subject.hosts_of(pair, &self.run_args.host)?);
        let runner = subject.is_one_assembly().then(|| self.run_args.runner(&builds.before)).transpose()?;
        let compiles = compiles::check(host, pair, &builds)?;
        let behaviour = runner.map(|runner| behaviour::check(&self.tolerance, &builds, &runner)).transpose()?;
        Ok([compiles].into_iter().chain(behaviour).collect())
    }

    fn check_program(&self, builds: &Builds) -> Result<Check> {
        if differing(builds.before.folder(), builds.after.folder(), &[])?.is_empty() {
            return Ok(Check::failed("run", "nothing differs: the program uses no assembly that is woven".to_owned()));
        }
        behaviour::check(&self.tolerance, builds, &self.run_args.runner(&builds.before)?)
    }
}

fn check_files(pair: &Pair) -> Result<Vec<Check>> {
    let _spinner = terminal::spinner(format_args!("Checking {}", pair.name));
    let mut options = verify::Options::default();
    options.references = pair.references.clone();
    let checks = verify::verify(&pair.before, &pair.after, &options)?.checks.into_iter();
    let mistake = match () {
        _ if pair.is_identical() => {
            "nothing differs: the two files are identical; give the unwoven file and then the woven one"
        }
        _ if pair.is_reversed() => "the two are in the wrong order: the first was woven from the second",
        _ => {
            return Ok(checks
                .map(|check| Check { name: check.name, failures: check.failures, notes: check.notes })
                .collect());
        }
    };
    Ok(vec![Check::failed("inputs", mistake.to_owned())])
}

/// `None` if there is nothing to say.
fn check_presence(subject: &Subject, pairs: &[Pair]) -> Result<Option<Check>> {
    let mut check = Check::new("inputs");
    check.notes.extend(subject.unpaired()?.iter().map(|path| format!("{} is in one folder only", path.display())));
    let cause = match subject {
        _ if !pairs.is_empty() => return Ok(Some(check).filter(|check| !check.notes.is_empty())),
        Subject::Project(_) => {
            "nothing differs: no project is woven in Release; is ILWeaveEnabled false, or is there no F# project?"
        }
        _ => "nothing differs: every assembly that both folders have is identical",
    };
    check.failures.push(cause.to_owned());
    Ok(Some(check))
}

impl Verdict {
    fn new([before, after]: [PathBuf; 2], checks: Vec<Check>, assemblies: Option<Vec<Self>>) -> Self {
        let passed = checks.iter().all(Check::has_passed) && assemblies.iter().flatten().all(|it| it.passed);
        Self { format_version: FORMAT_VERSION, before, after, passed, checks, assemblies }
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        for assembly in self.assemblies.iter().flatten() {
            check::verdict(&mut page, assembly.passed)
                .line(PLAIN, assembly.after.file_name().unwrap_or_default().display());
            assembly.checks.iter().for_each(|check| check.show_details(&mut page, &format!("{}: ", check.name)));
        }
        self.checks.iter().for_each(|check| check.show(&mut page));
        let checks = || self.checks.iter().chain(self.assemblies.iter().flatten().flat_map(|it| &it.checks));
        let (after, all) = (self.after.display(), count(checks().count(), "check"));
        match checks().filter(|check| !check.has_passed()).count() {
            0 => page.line(GOOD.bold(), format_args!("{after} passes all {all} against {}", self.before.display())),
            failed => page.line(BAD.bold(), format_args!("{after} fails {failed} of {all}")),
        };
        page
    }
}
