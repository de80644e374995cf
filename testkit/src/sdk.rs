//! A .NET SDK, and where its parts are.

use std::collections::BTreeMap;
use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use anyhow::{Context, Result};

use crate::{cache, install};

/// The environment variable that lists the major versions to test with, such as `8,9,10`.
pub const SDKS_VARIABLE: &str = "ILWEAVE_TEST_SDKS";

/// The major versions that will do when any SDK will, best first.
const PREFERRED: [u32; 3] = [10, 9, 8];

/// One SDK, with the runtime and the reference pack of the same major version.
#[derive(Debug)]
pub struct Sdk {
    /// 6, 8, 9 or 10.
    pub major: u32,
    /// The full version, such as `9.0.203`.
    pub version: String,
    /// The folder that holds the `dotnet` executable.
    pub root: PathBuf,
    /// `sdk/<version>`, which holds MSBuild and the compilers.
    pub sdk_dir: PathBuf,
    /// `shared/Microsoft.NETCore.App/<version>`, which holds the implementation of the base class library.
    pub runtime_dir: PathBuf,
    /// The folder of the base class library's reference assemblies.
    pub reference_dir: PathBuf,
}

impl Sdk {
    /// The SDK of this major version: an installed one, else one fetched by micromamba.
    pub fn get(major: u32) -> Result<&'static Sdk> {
        static FOUND: Mutex<BTreeMap<u32, &'static Sdk>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sdk) = found.get(&major) {
            return Ok(sdk);
        }
        let sdk = match Self::installed(major) {
            Some(sdk) => sdk,
            None => {
                let root = install::sdk_root(major)?;
                Self::in_root(&root, major)
                    .with_context(|| format!("{} holds no whole .NET {major} SDK: delete it", root.display()))?
            }
        };
        Ok(found.entry(major).or_insert(Box::leak(Box::new(sdk))))
    }

    /// The SDKs listed in [`SDKS_VARIABLE`], oldest first. Without it: the newest installed one, else SDK 10.
    pub fn under_test() -> Result<Vec<&'static Sdk>> {
        let Ok(list) = env::var(SDKS_VARIABLE) else {
            let installed = PREFERRED.into_iter().find(|&major| Self::installed(major).is_some());
            return Ok(vec![Self::get(installed.unwrap_or(PREFERRED[0]))?]);
        };
        let majors: Result<std::collections::BTreeSet<u32>, _> = list.split(',').map(|m| m.trim().parse()).collect();
        let majors = majors.with_context(|| format!("{SDKS_VARIABLE} is `{list}`, not a list such as 8,9,10"))?;
        majors.into_iter().map(Self::get).collect()
    }

    /// The newest SDK under test, for work that any SDK can do.
    pub fn newest() -> Result<&'static Sdk> {
        Self::under_test()?.pop().context("no SDK is under test")
    }

    fn installed(major: u32) -> Option<Sdk> {
        // PATH often holds a link. Windows has none, and dotnet misreads the form that canonical paths take there.
        let on_path =
            which::which("dotnet").ok().and_then(|exe| if cfg!(windows) { Some(exe) } else { exe.canonicalize().ok() });
        let roots = [env::var_os("DOTNET_ROOT").map(PathBuf::from), on_path.and_then(|exe| Some(exe.parent()?.into()))];
        roots.into_iter().flatten().find_map(|root| Self::in_root(&root, major))
    }

    fn in_root(root: &Path, major: u32) -> Option<Sdk> {
        let version = newest_version(&root.join("sdk"), major)?;
        let newest_in = |dir: PathBuf| Some(dir.join(newest_version(&dir, major)?));
        let pack = newest_in(root.join("packs").join("Microsoft.NETCore.App.Ref"))?;
        Some(Sdk {
            major,
            root: root.to_owned(),
            sdk_dir: root.join("sdk").join(&version),
            runtime_dir: newest_in(root.join("shared").join("Microsoft.NETCore.App"))?,
            reference_dir: pack.join("ref").join(format!("net{major}.0")),
            version,
        })
    }

    /// The target framework, such as `net9.0`.
    pub fn framework(&self) -> String {
        format!("net{}.0", self.major)
    }

    /// The `dotnet` executable.
    pub fn dotnet_path(&self) -> PathBuf {
        self.root.join(format!("dotnet{EXE_SUFFIX}"))
    }

    /// A `dotnet` command in the environment of [`Sdk::configure`].
    pub fn dotnet(&self) -> Command {
        let mut command = Command::new(self.dotnet_path());
        self.configure(&mut command);
        command
    }

    /// Makes `command` and its children find this SDK first, run with the runtime's default settings, print no
    /// banners, and leave no server behind.
    pub fn configure(&self, command: &mut Command) {
        for (name, _) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["DOTNET_", "COMPLUS_", "MSBUILD"].iter().any(|prefix| upper.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let inherited = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) = env::join_paths([self.root.clone()].into_iter().chain(env::split_paths(&inherited))) {
            command.env("PATH", path);
        }
        command.env("DOTNET_ROOT", &self.root).envs([
            ("DOTNET_NOLOGO", "1"),
            ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
            ("DOTNET_CLI_UI_LANGUAGE", "en"),
            ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
            ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
            ("DOTNET_ADD_GLOBAL_TOOLS_TO_PATH", "0"),
            ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "0"),
            ("DOTNET_MULTILEVEL_LOOKUP", "0"),
            ("DOTNET_LTTNG", "0"),
            ("DOTNET_EnableDiagnostics", "0"),
            ("MSBUILDDISABLENODEREUSE", "1"),
            ("MSBUILDTERMINALLOGGER", "off"),
            ("UseSharedCompilation", "false"),
        ]);
    }

    /// Writes the `global.json` and `nuget.config` with which projects under `dir` build offline with this very SDK.
    pub fn pin(&self, dir: &Path) -> Result<()> {
        let global = serde_json::json!({ "sdk": { "version": self.version, "rollForward": "disable" } });
        fs::write(dir.join("global.json"), global.to_string())?;
        fs::write(
            dir.join("nuget.config"),
            "<configuration><packageSources><clear /></packageSources></configuration>",
        )?;
        Ok(())
    }

    /// The folder of the F# compiler. Its assemblies, FSharp.Core among them, are ReadyToRun images.
    pub fn fsharp_dir(&self) -> PathBuf {
        self.sdk_dir.join("FSharp")
    }

    /// The FSharp.Core that `dotnet build` ships with a program: plain IL, from the package that the SDK bundles.
    pub fn fsharp_core(&self) -> Result<PathBuf> {
        let dir = cache::folder(&format!("FSharp.Core-{}", self.version), |dir| {
            let packs = self.fsharp_dir().join("library-packs");
            let package = files_in(&packs, "nupkg")?
                .into_iter()
                .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("FSharp.Core.")))
                .with_context(|| format!("{} holds no FSharp.Core package", packs.display()))?;
            let mut archive = zip::ZipArchive::new(File::open(package)?)?;
            let mut packed = archive.by_name("lib/netstandard2.1/FSharp.Core.dll")?;
            io::copy(&mut packed, &mut File::create(dir.join("FSharp.Core.dll"))?)?;
            Ok(())
        })?;
        Ok(dir.join("FSharp.Core.dll"))
    }

    /// The reference assemblies of the base class library, sorted.
    pub fn reference_assemblies(&self) -> Result<Vec<PathBuf>> {
        files_in(&self.reference_dir, "dll")
    }
}

impl fmt::Display for Sdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SDK {}", self.version)
    }
}

/// The files of `dir` with this extension, sorted.
pub(crate) fn files_in(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = dir.read_dir().with_context(|| format!("cannot list {}", dir.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// The name of the folder in `dir` for the highest release of this major version. Previews do not count.
fn newest_version(dir: &Path, major: u32) -> Option<String> {
    let releases = dir.read_dir().ok()?.filter_map(|entry| {
        let name = entry.ok()?.file_name().into_string().ok()?;
        let numbers: Vec<u32> = name.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        (numbers[0] == major).then_some((numbers, name))
    });
    releases.max().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_within_one_major() -> Result<()> {
        let dir = tempfile::tempdir()?;
        for name in ["8.0.9", "8.0.15", "8.0.20-preview.1", "9.0.1", "NuGetFallbackFolder"] {
            fs::create_dir(dir.path().join(name))?;
        }
        assert_eq!(newest_version(dir.path(), 8).as_deref(), Some("8.0.15"));
        assert_eq!(newest_version(dir.path(), 10), None);
        Ok(())
    }
}
