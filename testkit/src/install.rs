//! Gets an SDK or Mono from conda-forge into a per-user cache.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::cache;

/// The SDKs that can be fetched. The pins matter: 8 and 9 have the closure regression, and 9 has a JIT that crashes.
const SDK_VERSIONS: [(u32, &str); 4] = [(6, "6.0.428"), (8, "8.0.408"), (9, "9.0.203"), (10, "10.0.401")];

const MONO_VERSION: &str = "6.12.0.199";

/// The dotnet root of the cached SDK of this major version, which is fetched if need be.
pub(crate) fn sdk_root(major: u32) -> Result<PathBuf> {
    let advice = format!(
        "no .NET {major} SDK was found: install it from https://dotnet.microsoft.com/download/dotnet/{major}.0 \
         and put `dotnet` on PATH"
    );
    let Some((_, version)) = SDK_VERSIONS.iter().find(|(known, _)| *known == major) else { bail!(advice) };
    let prefix = fetch("dotnet-sdk", version, version).context(advice)?;
    Ok(prefix.join(if cfg!(windows) { "dotnet" } else { "lib/dotnet" }))
}

/// The folder of the cached Mono's programs, which is fetched if need be.
pub(crate) fn mono_programs() -> Result<PathBuf> {
    Ok(fetch("mono", MONO_VERSION, &format!("mono-{MONO_VERSION}"))?.join("bin"))
}

/// The cache's `folder`, with this package installed in it.
fn fetch(package: &str, version: &str, folder: &str) -> Result<PathBuf> {
    let cache = cache_dir()?;
    let prefix = cache.join(folder);
    let _held = cache::lock(&cache, folder)?;
    if is_complete(&prefix, &format!("{package}-{version}-")) {
        return Ok(prefix);
    }
    let micromamba = env::var_os("MAMBA_EXE").map(PathBuf::from).or_else(|| which::which("micromamba").ok());
    let micromamba = micromamba
        .context("or install micromamba (https://mamba.readthedocs.io), with which this command fetches it")?;
    eprintln!("Fetching {package} {version} into {}", prefix.display());
    if prefix.exists() {
        std::fs::remove_dir_all(&prefix).with_context(|| format!("cannot clear {}", prefix.display()))?;
    }
    let output = Command::new(&micromamba)
        .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(&prefix)
        .arg(format!("{package}={version}"))
        .output()
        .with_context(|| format!("cannot run {}", micromamba.display()))?;
    ensure!(
        output.status.success(),
        "micromamba could not fetch {package} {version}. It said:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(prefix)
}

/// conda records a package once all of its files are in place, and a package goes in after what it depends on.
fn is_complete(prefix: &Path, record: &str) -> bool {
    let records = prefix.join("conda-meta").read_dir().into_iter().flatten().flatten();
    records.into_iter().any(|entry| entry.file_name().to_string_lossy().starts_with(record))
}

fn cache_dir() -> Result<PathBuf> {
    if let Some(dir) = env::var_os("ILWEAVE_SDK_DIR") {
        return Ok(std::path::absolute(dir)?);
    }
    let user_cache = env::var_os(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" })
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder to keep SDKs in: set ILWEAVE_SDK_DIR")?;
    Ok(user_cache.join("ilweave").join("sdk"))
}
