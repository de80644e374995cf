//! A copy of a solution, for real `dotnet` commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use ilweave_rewriter::Report;
use ilweave_rewriter::application::build::Facts;
use tempfile::TempDir;
use testkit::package::{self, CompressionMethod};
use testkit::{Finished, Sdk};

use crate::harness::{self, ILWEAVE};

/// How the targets get into the build.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hook {
    Package,
    Init,
    /// They do not.
    None,
}

pub struct Workspace {
    sdk: &'static Sdk,
    hook: Hook,
    temporary: TempDir,
}

impl Workspace {
    /// Of the solution beside this file.
    pub fn new(sdk: &'static Sdk, hook: Hook) -> Result<Self> {
        Self::of("tests/e2e/msbuild/solution", sdk, hook)
    }

    pub fn of(solution: &str, sdk: &'static Sdk, hook: Hook) -> Result<Self> {
        let this = Self { sdk, hook, temporary: tempfile::tempdir()? };
        let root = this.path("");
        testkit::copy_dir(&testkit::repository().join(solution), &root)?;
        sdk.pin(&root)?;
        // Only F# projects find the SDK's FSharp.Core package by themselves.
        testkit::copy_dir(&sdk.fsharp_dir().join("library-packs"), &this.path("feed"))?;
        this.replace("nuget.config", "<clear />", r#"<clear /><add key="local" value="feed" />"#)?;
        testkit::run(Command::new(testkit::strong_name_tool()?).arg("-k").arg(this.path("my key.snk")))?.success()?;
        if hook == Hook::Init {
            testkit::run(harness::ilweave().arg("init").arg(&root))?.success()?;
        }
        if hook != Hook::Package {
            return Ok(this);
        }
        package::write(&this.path("feed"), &[(package::host(), ILWEAVE.into())], CompressionMethod::Stored)?;
        let version = package::VERSION;
        let reference =
            format!(r#"<PackageReference Include="ILWeave.MSBuild" Version="{version}" PrivateAssets="all" />"#);
        this.replace("Directory.Build.props", "</Project>", &format!("<ItemGroup>{reference}</ItemGroup></Project>"))?;
        Ok(this)
    }

    /// `TFM` stands for the SDK's target framework.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.temporary.path().join("mé 日本 $HOME & co").join(relative.replace("TFM", &self.sdk.framework()))
    }

    pub fn package_cache(&self) -> PathBuf {
        self.temporary.path().join("my packages é")
    }

    pub fn replace(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let text = fs::read_to_string(self.path(file))?;
        ensure!(text.contains(from), "{file} does not hold {from}");
        Ok(fs::write(self.path(file), text.replace(from, to))?)
    }

    /// `dotnet` with the words of `line`, in the solution's folder.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(&self.sdk.dotnet_path(), line)
    }

    /// `ilweave` with the words of `line`, in the solution's folder.
    pub fn ilweave(&self, line: &str) -> Result<Finished> {
        testkit::run(&mut self.command_of(Path::new(ILWEAVE), line))
    }

    pub fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        self.sdk.configure(&mut command);
        command.args(line.split_whitespace().map(|word| word.replace("TFM", &self.sdk.framework())));
        command.current_dir(self.path("")).env("Framework", self.sdk.framework());
        command.env("NUGET_PACKAGES", self.package_cache()).env("DOTNET_CLI_HOME", self.temporary.path());
        // These halve the time of processes that last for seconds.
        command.envs([("DOTNET_gcServer", "0"), ("DOTNET_TieredPGO", "0"), ("DOTNET_TC_CallCountingDelayMs", "2000")]);
        if self.hook == Hook::Init {
            let folders = [Path::new(ILWEAVE).with_file_name(""), self.sdk.root.clone()];
            let inherited = env::var_os("PATH").unwrap_or_default();
            command.env("PATH", env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).unwrap());
        }
        command
    }

    /// Must succeed. Returns what it printed.
    pub fn dotnet(&self, line: &str) -> Result<String> {
        testkit::run(&mut self.command(line))?.success().with_context(|| format!("{}, {:?}", self.sdk, self.hook))
    }

    /// Must fail with an error in MSBuild's format that has this code and these words.
    pub fn require_error(&self, line: &str, code: &str, words: &[&str]) -> Result<()> {
        let finished: Finished = testkit::run(&mut self.command(line))?;
        let is_expected =
            |line: &str| line.contains(&format!("proj : error {code}: ")) && words.iter().all(|it| line.contains(it));
        ensure!(
            !finished.status.success() && finished.stdout.lines().any(is_expected),
            "no {code} {words:?}: {finished}"
        );
        Ok(())
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        fs::read(self.path(file)).with_context(|| format!("cannot read {file}"))
    }

    pub fn is_woven(&self, file: &str) -> Result<bool> {
        Ok(Facts::read(&self.path(file))?.is_woven())
    }

    pub fn has_valid_signature(&self, file: &str) -> Result<bool> {
        Ok(testkit::run(Command::new(testkit::strong_name_tool()?).arg("-vf").arg(self.path(file)))?.status.success())
    }

    /// The report of a project's last Release build.
    pub fn report(&self, project: &str) -> Result<Report> {
        Ok(serde_json::from_slice(&self.read(&format!("{project}/obj/Release/TFM/ilweave/report.json"))?)?)
    }
}

/// When each file under `root` was last written.
pub fn times(root: &Path) -> Result<BTreeMap<PathBuf, SystemTime>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(times(&path)?);
        } else {
            found.insert(path.clone(), path.metadata()?.modified()?);
        }
    }
    Ok(found)
}

/// Runs `action`, and returns the files under `root` that it made, wrote or deleted.
pub fn touched<T>(root: &Path, action: impl FnOnce() -> Result<T>) -> Result<Vec<PathBuf>> {
    let before = times(root)?;
    action()?;
    let after = times(root)?;
    Ok(before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).cloned().collect())
}
