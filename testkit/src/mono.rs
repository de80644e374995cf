//! Mono: a runtime with no tail-call helper, and tools that owe nothing to us.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::install;

/// The path of `mono`, `sn` or `ilasm`: the one on `PATH`, else that of a Mono fetched by micromamba.
pub fn tool(name: &str) -> Result<PathBuf> {
    if let Ok(path) = which::which(name) {
        return Ok(path);
    }
    let advice = format!("`{name}` was not found: install Mono (https://www.mono-project.com) and put it on PATH");
    Ok(install::mono_programs().context(advice)?.join(name))
}

/// A command that runs a [`tool`].
pub fn command(name: &str) -> Result<Command> {
    Ok(Command::new(tool(name)?))
}

/// Assembles the IL in `source` with `ilasm`, to which `flags` go, such as `-dll`.
pub fn assemble(source: &Path, output: &Path, flags: &[&str]) -> Result<()> {
    let output = format!("-output:{}", output.display());
    crate::run(command("ilasm")?.args(flags).arg(source).arg(output))?.success().map(drop)
}

/// What a program for Mono is compiled against. FSharp.Core reaches the rest through `netstandard`.
pub(crate) fn reference_assemblies() -> Result<Vec<PathBuf>> {
    let mono = tool("mono")?.canonicalize()?;
    let dir = mono.ancestors().nth(2).context("`mono` is in no `bin` folder")?.join("lib/mono/4.5");
    let names = ["mscorlib", "System", "System.Core", "System.Numerics", "Facades/netstandard"];
    Ok(names.map(|name| dir.join(format!("{name}.dll"))).into())
}
