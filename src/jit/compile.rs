//! Building the probe from its C# source, once for each user and runtime.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::run::{Dotnet, Limit, execute};

const SOURCES: [(&str, &str); 3] = [
    ("Program.cs", include_str!("probe/Program.cs")),
    ("InertContext.cs", include_str!("probe/InertContext.cs")),
    ("Instantiator.cs", include_str!("probe/Instantiator.cs")),
];

/// The runtime's own assemblies stand in for reference assemblies, which an SDK has for its own version only.
const REFERENCES: [&str; 7] = [
    "System.Private.CoreLib",
    "System.Runtime",
    "System.Console",
    "System.Linq",
    "System.Collections",
    "System.Collections.Immutable",
    "System.Reflection.Metadata",
];

const PROBE: &str = "ilweave-probe.dll";
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// Puts the compiled probe in `folder`, and returns its path.
pub(super) fn probe_into(folder: &Path, dotnet: &Dotnet) -> Result<PathBuf> {
    let runtime = dotnet.oldest_runtime()?;
    let probe = folder.join(PROBE);
    let cached = cache_folder().map(|cache| {
        let mut hasher = DefaultHasher::new();
        (SOURCES, runtime.file_name()).hash(&mut hasher);
        cache.join(format!("probe-{:016x}.dll", hasher.finish()))
    });
    if cached.as_ref().is_none_or(|cached| fs::copy(cached, &probe).is_err()) {
        compile(folder, &runtime, dotnet)?;
        // A cache that cannot be written only costs time.
        let _ = cached.map(|cached| store(&probe, &cached));
    }
    Ok(probe)
}

fn compile(folder: &Path, runtime: &Path, dotnet: &Dotnet) -> Result<()> {
    let mut command = Command::new(&dotnet.path);
    command.current_dir(folder).arg(dotnet.csharp_compiler()?);
    command.args(["-nologo", "-noconfig", "-nostdlib", "-optimize", "-deterministic"]).arg(format!("-out:{PROBE}"));
    command
        .arg(format!("-lib:\"{}\"", runtime.display()))
        .args(REFERENCES.map(|name| format!("-reference:{name}.dll")));
    for (name, source) in SOURCES {
        fs::write(folder.join(name), source).with_context(|| format!("{}: cannot write", folder.display()))?;
        command.arg(name);
    }
    let finished = execute(command, None, Limit::Total(TIME_LIMIT))?;
    ensure!(
        finished.ending.is_success(),
        "cannot build the JIT probe: the C# compiler {} {}",
        finished.describe(),
        String::from_utf8_lossy(&finished.stdout).trim()
    );
    Ok(())
}

/// Renames into place, since other runs may be reading the cache.
fn store(probe: &Path, cached: &Path) -> Result<()> {
    let cache = cached.with_file_name("");
    fs::create_dir_all(&cache)?;
    let temporary = tempfile::NamedTempFile::new_in(cache)?;
    fs::write(&temporary, fs::read(probe)?)?;
    temporary.persist(cached)?;
    Ok(())
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let caches =
        variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA")).or_else(|| Some(variable("HOME")?.join(usual)));
    Some(caches?.join("ilweave"))
}
