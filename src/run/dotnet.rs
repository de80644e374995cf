//! Finding .NET on this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

/// The oldest runtime that has all that the JIT probe uses.
const OLDEST_MAJOR_VERSION: u32 = 6;

/// The `dotnet` executable.
pub(crate) struct Dotnet {
    pub(crate) path: PathBuf,
}

impl Dotnet {
    pub(crate) fn find(named: Option<&Path>) -> Result<Self> {
        let path = match named {
            Some(named) => which::which(named).with_context(|| format!("{}: no such program", named.display()))?,
            None => {
                let host = env::var_os("DOTNET_HOST_PATH").map(PathBuf::from);
                let root = env::var_os("DOTNET_ROOT").map(|root| Path::new(&root).join("dotnet"));
                [host, root, Some("dotnet".into())].into_iter().flatten().find_map(|path| which::which(path).ok()).context(
                    "dotnet was not found: install the .NET SDK and put it on PATH, or name it with --dotnet or DOTNET_ROOT",
                )?
            }
        };
        Ok(Self { path })
    }

    /// The C# compiler of the newest SDK.
    pub(crate) fn csharp_compiler(&self) -> Result<PathBuf> {
        let sdks = self.installed("--list-sdks", "")?;
        let mut compilers = sdks.iter().rev().map(|sdk| sdk.join("Roslyn").join("bincore").join("csc.dll"));
        compilers.find(|compiler| compiler.is_file()).with_context(|| self.lacks("SDK"))
    }

    /// The folder of the oldest usable runtime. What is compiled against it runs on all the others.
    pub(crate) fn oldest_runtime(&self) -> Result<PathBuf> {
        let runtimes = self.installed("--list-runtimes", "Microsoft.NETCore.App ")?;
        runtimes.into_iter().next().with_context(|| self.lacks("runtime"))
    }

    fn lacks(&self, part: &str) -> String {
        format!("{}: has no .NET {part} of version {OLDEST_MAJOR_VERSION} or later", self.path.display())
    }

    fn installed(&self, option: &str, prefix: &str) -> Result<Vec<PathBuf>> {
        let output = Command::new(&self.path).arg(option).output();
        let output = output.with_context(|| format!("{}: cannot run", self.path.display()))?;
        Ok(folders(&String::from_utf8_lossy(&output.stdout), prefix))
    }
}

/// Reads lines of the form `PREFIX VERSION [PARENT]`, which dotnet lists oldest first.
fn folders(listing: &str, prefix: &str) -> Vec<PathBuf> {
    let folder = |line: &str| {
        let (version, parent) = line.strip_prefix(prefix)?.trim_end().strip_suffix(']')?.split_once(" [")?;
        let major: u32 = version.split('.').next()?.parse().ok()?;
        (major >= OLDEST_MAJOR_VERSION).then(|| Path::new(parent).join(version))
    };
    listing.lines().filter_map(folder).collect()
}

/// The file that makes an assembly a runnable program, by naming its runtime.
pub(crate) fn runtime_config(assembly: &Path) -> Option<PathBuf> {
    Some(assembly.with_extension("runtimeconfig.json")).filter(|config| config.is_file())
}

#[test]
fn listings_give_the_folders_of_usable_versions() {
    let listing = "Microsoft.AspNetCore.App 8.0.1 [/a]\r\nMicrosoft.NETCore.App 3.1.0 [/b]\r\n\
                   Microsoft.NETCore.App 10.0.0-rc.1 [/Program Files [x]/c]\r\n";
    assert_eq!(folders(listing, "Microsoft.NETCore.App "), [Path::new("/Program Files [x]/c").join("10.0.0-rc.1")]);
}
