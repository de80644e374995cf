//! Runs `dotnet` on the user's project so that it weaves, and writes nothing in the user's folders.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::run::{Dotnet, Limit, execute};
use crate::terminal;

const FILES: [(&str, &str); 4] = [
    ("Scratch.props", include_str!("Scratch.props.xml")),
    ("Scratch.targets", include_str!("Scratch.targets.xml")),
    ("Paths.targets", include_str!("Paths.targets.xml")),
    ("ILWeave.targets", crate::msbuild::TARGETS),
];
/// A build that says nothing for this long has hung.
const SILENCE: Duration = Duration::from_secs(3600);
const ERRORS_SHOWN: usize = 5;

pub(super) struct Scratch {
    dotnet: Dotnet,
    framework: Option<String>,
    folder: TempDir,
}

impl Side {
    fn folder(self) -> &'static str {
        if self == Side::Woven { "woven" } else { "unwoven" }
    }
}

impl Scratch {
    pub(super) fn new(dotnet: Dotnet, framework: Option<&str>) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("ilweave-").tempdir().context("cannot create a temporary folder")?;
        FILES.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
        Ok(Self { dotnet, framework: framework.map(str::to_owned), folder })
    }

    pub(super) fn command(&self, verb: &str, project: &Path, side: Side) -> Result<Command> {
        let project = path::absolute(project)?;
        let mut command = Command::new(&self.dotnet.path);
        // The folder decides which global.json counts. MSBuild would read a path for commas and per cent signs.
        command
            .current_dir(project.with_file_name(""))
            .arg(verb)
            .arg(Path::new(".").join(project.file_name().unwrap_or_default()));
        command.args(["--configuration", "Release"]);
        command.envs([
            ("MSBUILDDISABLENODEREUSE", "1"),
            ("MSBUILDTERMINALLOGGER", "off"),
            ("DOTNET_CLI_UI_LANGUAGE", "en"),
        ]);
        let properties: [(&str, OsString); 7] = [
            ("DirectoryBuildPropsPath", self.folder.path().join("Scratch.props").into()),
            ("DirectoryBuildTargetsPath", self.folder.path().join("Scratch.targets").into()),
            ("_ILWeavePackagedPath", std::env::current_exe()?.into()),
            ("ILWeaveReport", "false".into()),
            ("GeneratePackageOnBuild", "false".into()),
            ("_ILWeaveSide", side.folder().into()),
            ("_ILWeaveChosenFramework", self.framework.as_deref().unwrap_or("none").into()),
        ];
        command.args(properties.map(|(name, value)| format!("-p:{name}={}", escaped(&value.to_string_lossy()))));
        Ok(command)
    }

    /// Returns what each project's build listed about itself.
    pub(super) fn build(&self, project: &Path) -> Result<Vec<String>> {
        let _stage = terminal::stage(format_args!("Building {} in Release", project.display()));
        let finished = execute(self.command("build", project, Side::Woven)?, None, Limit::Silence(SILENCE))?;
        if !finished.ending.is_success() {
            let output = String::from_utf8_lossy(&finished.stdout);
            let mut seen = BTreeSet::new();
            let errors = output.lines().map(str::trim).filter(|line| line.contains("error ") && seen.insert(*line));
            let errors: Vec<&str> = errors.take(ERRORS_SHOWN).collect();
            let cause = if errors.is_empty() { format!("dotnet {}", finished.describe()) } else { errors.join("; ") };
            bail!("{}: does not build: {cause}", project.display());
        }
        let listings = fs::read_dir(self.folder.path().join("built"));
        let listings =
            listings.with_context(|| format!("{}: builds no .NET SDK project in Release", project.display()))?;
        listings.map(|entry| Ok(fs::read_to_string(entry?.path())?)).collect()
    }

    pub(super) fn unwoven_place(&self, woven: &Path) -> Result<PathBuf> {
        let (name, folder) =
            woven.file_name().zip(woven.parent().and_then(Path::file_name)).context("the build listed no assembly")?;
        Ok(self.folder.path().join(Side::Unwoven.folder()).join(folder).join(name))
    }
}

/// As MSBuild reads the value of a property.
fn escaped(text: &str) -> String {
    text.chars()
        .map(|it| if "%$@;,'*?\"".contains(it) { format!("%{:02X}", u32::from(it)) } else { it.into() })
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Unwoven,
    Woven,
}
