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

/// A way to run a program: its name, an environment variable, and the arguments.
type Setting = (&'static str, (&'static str, &'static str), &'static [&'static str]);

const TIERING_ON: Setting = ("with tiering on", ("DOTNET_TieredCompilation", "1"), &[]);
const TIERING_OFF: Setting = ("with tiering off", ("DOTNET_TieredCompilation", "0"), &[]);
const NEVER_OPTIMISED: Setting = ("before tiering", ("DOTNET_TC_CallCountingDelayMs", "FFFFFF"), &[]);
const TIERED_UP: Setting = ("after tiering", ("DOTNET_TC_CallCountingDelayMs", "0"), &["warm"]);
const MONO: Setting = ("on Mono", ("MONO_ENV_OPTIONS", ""), &[]);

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
        let (mut fired, framework) = (Fired::new(), woven.framework_options()?);
        let inputs = if self.whole { vec![woven.dir().to_owned()] } else { woven.assemblies() };
        let result = inputs.iter().try_for_each(|input| self.rewrite(input, &framework, &mut fired));
        compiled.keeping_files_on_failure(&woven, result)?;
        compiled.compare(&woven)?;
        if self.verify {
            let mut pairs = compiled.program.assemblies().into_iter().zip(woven.assemblies());
            let result = pairs.try_for_each(|sides| {
                let sides = <[PathBuf; 2]>::from(sides);
                testkit::run(Command::new(&self.binary).arg("verify").args(sides).args(&framework))?.success().map(drop)
            });
            compiled.keeping_files_on_failure(&woven, result)?;
        }
        Ok(fired)
    }

    fn rewrite(&self, assembly: &Path, framework: &[String], fired: &mut Fired) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let report = scratch.path().join("report.json");
        let mut command = Command::new(&self.binary);
        command.arg("rewrite").arg(assembly).arg("--report").arg(&report).args(framework).args(&self.options);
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
    /// Fails unless `changed` does as the original does, in each way that the runtime can compile it.
    ///
    /// Tiering shows a lost tail call, which the optimising JIT would hide by making a jump of its own accord.
    pub fn compare(&self, changed: &Program) -> Result<()> {
        let is_measured = self.batch.kind.is_measured;
        let settings: &[Setting] = match is_measured {
            _ if self.batch.mono => &[MONO],
            true => &[NEVER_OPTIMISED, TIERED_UP, TIERING_OFF],
            false => &[TIERING_ON, TIERING_OFF],
        };
        let result = settings.iter().try_for_each(|(name, variable, arguments)| {
            let run = |it: &Program| testkit::run_within(it.command().envs([*variable]).args(*arguments), RUN_LIMIT);
            let expected = if is_measured { run(&self.program)?.success()? } else { self.expected.clone() };
            match compare::difference(&expected, &run(changed)?) {
                Some(difference) => bail!("{name}, {difference}"),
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
