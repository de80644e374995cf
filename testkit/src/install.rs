//! Gets an SDK from conda-forge into a per-user cache.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::cache;

/// The SDKs that can be fetched. The pins matter: 8 and 9 have the closure regression, and 9 has a JIT that crashes.
const VERSIONS: [(u32, &str); 4] = [(6, "6.0.428"), (8, "8.0.408"), (9, "9.0.203"), (10, "10.0.401")];

/// The dotnet root of the cached SDK of this major version, which is fetched if need be.
pub(crate) fn cached_root(major: u32) -> Result<PathBuf> {
    let advice = format!("install the .NET {major} SDK from https://dotnet.microsoft.com/download/dotnet/{major}.0");
    let Some((_, version)) = VERSIONS.iter().find(|(known, _)| *known == major) else {
        bail!("no .NET {major} SDK was found: {advice}");
    };
    let cache = cache_dir()?;
    let prefix = cache.join(version);
    let root = prefix.join(if cfg!(windows) { "dotnet" } else { "lib/dotnet" });

    let _held = cache::lock(&cache, version)?;
    if is_complete(&prefix, version) {
        return Ok(root);
    }
    let Some(micromamba) = env::var_os("MAMBA_EXE").map(PathBuf::from).or_else(|| which::which("micromamba").ok())
    else {
        bail!(
            "no .NET {major} SDK was found: {advice} and put `dotnet` on PATH, \
             or install micromamba (https://mamba.readthedocs.io), with which this command fetches the SDK itself"
        );
    };
    eprintln!("Fetching .NET SDK {version} into {}", prefix.display());
    if prefix.exists() {
        std::fs::remove_dir_all(&prefix).with_context(|| format!("cannot clear {}", prefix.display()))?;
    }
    let output = Command::new(&micromamba)
        .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(&prefix)
        .arg(format!("dotnet-sdk={version}"))
        .output()
        .with_context(|| format!("cannot run {}", micromamba.display()))?;
    ensure!(
        output.status.success(),
        "micromamba could not fetch .NET SDK {version}; {advice} instead. It said:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(root)
}

/// conda records a package once all of its files are in place, and the SDK goes in after what it depends on.
fn is_complete(prefix: &std::path::Path, version: &str) -> bool {
    let record = format!("dotnet-sdk-{version}-");
    let records = prefix.join("conda-meta").read_dir().into_iter().flatten().flatten();
    records.into_iter().any(|entry| entry.file_name().to_string_lossy().starts_with(&record))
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
