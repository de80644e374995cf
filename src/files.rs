//! The assemblies in a folder, and their names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn is_dll(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dll"))
}

/// The .dll and .exe files directly in a folder, sorted.
pub(crate) fn assemblies_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = fs::read_dir(folder).with_context(|| format!("{}: cannot list the folder", folder.display()))?;
    let is_assembly =
        |path: &PathBuf| is_dll(path) || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("exe"));
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_assembly).collect();
    paths.retain(|path| path.is_file() && !stem(path).starts_with("._"));
    paths.sort();
    Ok(paths)
}
