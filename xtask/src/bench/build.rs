//! One build of the samples, unwoven and woven.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testkit::{Config, Program, Sdk};

pub struct Build {
    /// Such as `SDK 9 realsig+`.
    pub label: String,
    pub cases: Vec<String>,
    pub before: Program,
    pub after: Program,
    /// Woven as a whole application, FSharp.Core included.
    whole: Program,
    /// With `--by-pass`, a weave for each pass.
    pub by_pass: Vec<(String, Weave)>,
    /// For a `--realsig+` build, the same source built without.
    pub without_realsig: Option<Program>,
}

pub struct Weave {
    pub program: Program,
    /// The IL names of the places that changed.
    changed: Vec<String>,
    /// The passes that ran.
    passes: Vec<String>,
}

impl Build {
    pub fn new(ilweave: &Path, sdk: &'static Sdk, realsig: bool, arguments: &super::Arguments) -> Result<Self> {
        let label = format!("SDK {}{}", sdk.major, if realsig { " realsig+" } else { "" });
        eprintln!("Building and weaving the samples: {label}");
        let project = testkit::samples::shapes(sdk, Config::Release)?;
        let plain = project.build()?;
        let (before, without_realsig) =
            if realsig { (project.realsig(true).build()?, Some(plain)) } else { (plain, None) };
        let expected = before.run(&[])?.success()?;
        let weave = |passes: Option<&str>| {
            let woven = Weave::new(ilweave, &before, passes, arguments.runtime.as_deref())?;
            ensure!(woven.program.run(&[])?.success()? == expected, "{label}: the woven program prints something else");
            Ok(woven)
        };
        let passes = if arguments.by_pass { weave(Some("all"))?.passes } else { Vec::new() };
        let whole = before.copy()?;
        let mut command = Command::new(ilweave);
        command.arg("rewrite").arg(whole.dir()).args(arguments.passes.iter().flat_map(|list| ["--passes", list]));
        testkit::run(command.args(whole.framework_options()?))?.success()?;
        Ok(Self {
            whole,
            cases: expected.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect(),
            after: weave(arguments.passes.as_deref())?.program,
            by_pass: passes
                .into_iter()
                .map(|pass| weave(Some(&pass)).map(|woven| (pass, woven)))
                .collect::<Result<_>>()?,
            label,
            before,
            without_realsig,
        })
    }

    pub fn woven_for(&self, case: &str) -> &Program {
        if super::goals::WHOLE_APPLICATION_SAMPLES.contains(&sample_of(case)) { &self.whole } else { &self.after }
    }
}

impl Weave {
    pub fn new(ilweave: &Path, unwoven: &Program, passes: Option<&str>, runtime: Option<&str>) -> Result<Self> {
        let program = unwoven.copy()?;
        let report = program.dir().join("report.json");
        let (mut changed, mut ran) = (Vec::new(), Vec::new());
        for assembly in program.assemblies() {
            let mut command = Command::new(ilweave);
            command.arg("rewrite").arg(assembly).arg("--report").arg(&report).args(program.framework_options()?);
            command.args(passes.iter().flat_map(|list| ["--passes", list]));
            command.args(runtime.iter().flat_map(|rid| ["--runtime", rid]));
            testkit::run(&mut command)?.success()?;

            let report: serde_json::Value = serde_json::from_slice(&std::fs::read(&report)?)?;
            let changes =
                report["decisions"].as_array().into_iter().flatten().filter(|decision| decision["changed"] == true);
            changed.extend(changes.filter_map(|decision| decision["place"]["il_name"].as_str()).map(str::to_owned));
            let summaries = report["passes"].as_array().into_iter().flatten();
            ran = summaries.filter_map(|summary| summary["pass"].as_str()).map(str::to_owned).collect();
        }
        Ok(Self { program, changed, passes: ran })
    }

    /// Whether anything changed in the module that holds `case`.
    pub fn touches(&self, case: &str) -> bool {
        self.changed.iter().any(|place| place.contains(sample_of(case)))
    }
}

/// `Lists` for `Lists.fold`.
pub fn sample_of(case: &str) -> &str {
    case.split_once('.').map_or(case, |(sample, _)| sample)
}
