//! A built assembly, in a folder with all that it needs to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{Finished, Sdk, mono};

/// An executable or library beside its PDB, its references and, for F#, FSharp.Core.
///
/// What [`Project::build`](crate::Project::build) returns is shared with other tests. Change only a [`Program::copy`].
#[derive(Debug, Clone)]
pub struct Program {
    pub(crate) sdk: &'static Sdk,
    pub(crate) name: String,
    pub(crate) dir: PathBuf,
    pub(crate) is_fsharp: bool,
    pub(crate) libraries: Vec<String>,
    /// The `mono` that runs it, if it was built for Mono.
    pub(crate) mono: Option<PathBuf>,
    /// Deletes a folder outside the cache when its last user goes.
    pub(crate) _temporary: Option<Arc<TempDir>>,
}

impl Program {
    /// The SDK that built it.
    pub fn sdk(&self) -> &'static Sdk {
        self.sdk
    }

    /// The assembly's simple name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The assembly.
    pub fn dll(&self) -> PathBuf {
        self.dir.join(format!("{}.dll", self.name))
    }

    /// The F# libraries that were built for it, each after those that it references. FSharp.Core is not one.
    pub fn libraries(&self) -> Vec<PathBuf> {
        self.libraries.iter().map(|name| self.dir.join(format!("{name}.dll"))).collect()
    }

    /// What a build weaves, in its order: the [libraries](Program::libraries), and then the assembly itself.
    pub fn assemblies(&self) -> Vec<PathBuf> {
        self.libraries().into_iter().chain([self.dll()]).collect()
    }

    /// The options with which a build tells `ilweave` where the base class library is.
    pub fn framework_options(&self) -> Result<Vec<String>> {
        let paths = match self.mono {
            Some(_) => mono::reference_assemblies()?,
            None => vec![self.sdk.reference_dir.clone()],
        };
        Ok(paths.iter().map(|path| format!("--reference={}", path.display())).collect())
    }

    /// The symbols beside it.
    pub fn pdb(&self) -> PathBuf {
        self.dir.join(format!("{}.pdb", self.name))
    }

    /// The whole folder in a fresh temporary place, which lasts as long as the result.
    pub fn copy(&self) -> Result<Program> {
        let temporary = tempfile::tempdir()?;
        copy_dir(&self.dir, temporary.path())?;
        Ok(Program { dir: temporary.path().to_owned(), _temporary: Some(Arc::new(temporary)), ..self.clone() })
    }

    /// `dotnet NAME.dll` or `mono NAME.dll`, to add arguments or variables to and pass to [`run`](crate::run).
    pub fn command(&self) -> Command {
        let mut command = self.mono.as_ref().map_or_else(|| self.sdk.dotnet(), Command::new);
        command.arg(self.dll());
        command
    }

    /// Runs the program with these arguments.
    pub fn run(&self, arguments: &[&str]) -> Result<Finished> {
        crate::run(self.command().args(arguments))
    }
}

/// Copies everything under `from` into `to`, which is created if need be.
pub fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in from.read_dir().with_context(|| format!("cannot list {}", from.display()))? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_dir(&source, &target)?;
        } else {
            fs::copy(&source, &target).with_context(|| format!("cannot copy {}", source.display()))?;
        }
    }
    Ok(())
}
