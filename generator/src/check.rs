//! Weaving a compiled batch with the `ilweave` binary, and checking the result.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use testkit::Program;

use crate::batch::Compiled;
use crate::compare;

/// A batch runs in seconds, so one that takes this long has been given an endless loop.
const RUN_LIMIT: Duration = Duration::from_secs(180);

/// How many changes each pass made, by its name.
pub type Fired = BTreeMap<String, u64>;

/// How to weave.
#[derive(Debug, Clone)]
pub struct Weaver {
    /// The `ilweave` binary.
    pub binary: PathBuf,
    /// Options of `rewrite`. Without `--passes` among them, every pass runs.
    pub options: Vec<OsString>,
    /// Whether `ilweave verify` must accept the result too.
    pub verify: bool,
    /// Whether to weave the folder as a whole application, FSharp.Core included, rather than as a build does.
    pub whole: bool,
}

impl Weaver {
    /// Weaves with every pass, the library first, and verifies.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self { binary: binary.into(), options: Vec::new(), verify: true, whole: false }
    }

    /// Weaves a copy of the batch, and fails unless it is sound and prints what the original does.
    pub fn check(&self, compiled: &Compiled) -> Result<Fired> {
        let woven = compiled.program.copy()?;
        let mut fired = Fired::new();
        let inputs = if self.whole { vec![woven.dir().to_owned()] } else { woven.assemblies() };
        let result = inputs.iter().try_for_each(|input| self.rewrite(input, &mut fired));
        compiled.keeping_files_on_failure(&woven, result)?;
        compiled.compare(&woven)?;
        if self.verify {
            let mut pairs = compiled.program.assemblies().into_iter().zip(woven.assemblies());
            let result = pairs.try_for_each(|sides| {
                let sides = <[PathBuf; 2]>::from(sides);
                testkit::run(Command::new(&self.binary).arg("verify").args(sides))?.success().map(drop)
            });
            compiled.keeping_files_on_failure(&woven, result)?;
        }
        Ok(fired)
    }

    fn rewrite(&self, assembly: &Path, fired: &mut Fired) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let report = scratch.path().join("report.json");
        let mut command = Command::new(&self.binary);
        command.arg("rewrite").arg(assembly).arg("--report").arg(&report).args(&self.options);
        if !self.options.iter().any(|option| option.to_string_lossy().split('=').next() == Some("--passes")) {
            command.args(["--passes", "all"]);
        }
        if self.whole {
            command.arg("--public-sign");
        }
        testkit::run(&mut command)?.success()?;
        add_counts(&report, fired).with_context(|| format!("cannot read {}", report.display()))
    }
}

fn add_counts(report: &Path, fired: &mut Fired) -> Result<()> {
    let report: serde_json::Value = serde_json::from_slice(&fs::read(report)?)?;
    // The report of a folder holds one for each assembly.
    let reports = report["assemblies"].as_array().map_or(std::slice::from_ref(&report), Vec::as_slice);
    for summary in reports.iter().filter_map(|report| report["passes"].as_array()).flatten() {
        let (name, changed) =
            summary["pass"].as_str().zip(summary["changed"].as_u64()).context("a count is missing")?;
        *fired.entry(name.to_owned()).or_default() += changed;
    }
    Ok(())
}

impl Compiled {
    /// Fails unless `changed` prints what the original does, both with tiering and all optimised.
    ///
    /// Tiering shows a lost tail call, which the optimising JIT would hide by making a jump of its own accord.
    pub fn compare(&self, changed: &Program) -> Result<()> {
        let result = [("1", "on"), ("0", "off")].into_iter().try_for_each(|(setting, tiering)| {
            let run = testkit::run_within(changed.command().env("DOTNET_TieredCompilation", setting), RUN_LIMIT)?;
            match compare::difference(&self.expected, &run) {
                Some(difference) => bail!("with tiering {tiering}, {difference}"),
                None => Ok(()),
            }
        });
        self.keeping_files_on_failure(changed, result)
    }

    fn keeping_files_on_failure(&self, changed: &Program, result: Result<()>) -> Result<()> {
        let Err(error) = result else { return Ok(()) };
        let kept = self.batch.keep(&[("before", self.program.dir()), ("after", changed.dir())])?;
        bail!("{error:#}\nfiles: {}\nagain: cargo xtask generate {}", kept.display(), self.batch)
    }
}
