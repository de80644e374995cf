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

/// The library goes first, so that the program relies on the bodies that it will run with.
const ASSEMBLIES: [&str; 2] = ["Library.dll", "App.dll"];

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
}

impl Weaver {
    /// Weaves a copy of the batch, and fails unless it is sound and prints what the original does.
    pub fn check(&self, compiled: &Compiled) -> Result<Fired> {
        let woven = compiled.program.copy()?;
        let mut fired = Fired::new();
        let result = ASSEMBLIES.iter().try_for_each(|name| self.rewrite(&woven.dir().join(name), &mut fired));
        compiled.keeping_files_on_failure(&woven, result)?;
        compiled.compare(&woven)?;
        if self.verify {
            let result = ASSEMBLIES.iter().try_for_each(|name| {
                let sides = [&compiled.program, &woven].map(|side| side.dir().join(name));
                testkit::run(Command::new(&self.binary).arg("verify").args(sides))?.success().map(drop)
            });
            compiled.keeping_files_on_failure(&woven, result)?;
        }
        Ok(fired)
    }

    fn rewrite(&self, assembly: &Path, fired: &mut Fired) -> Result<()> {
        let report = assembly.with_extension("report.json");
        let mut command = Command::new(&self.binary);
        command.arg("rewrite").arg(assembly).arg("--report").arg(&report).args(&self.options);
        if !self.options.iter().any(|option| option.to_string_lossy().split('=').next() == Some("--passes")) {
            command.args(["--passes", "all"]);
        }
        testkit::run(&mut command)?.success()?;
        add_counts(&report, fired).with_context(|| format!("cannot read {}", report.display()))
    }
}

fn add_counts(report: &Path, fired: &mut Fired) -> Result<()> {
    let report: serde_json::Value = serde_json::from_slice(&fs::read(report)?)?;
    for summary in report["passes"].as_array().context("it lists no passes")? {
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
            match compare::difference(self.batch.seeds.clone(), &self.expected, &run) {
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
