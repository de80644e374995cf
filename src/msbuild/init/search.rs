//! Finds the Directory.Build.targets files that the projects under a folder read.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::HOOK_NAME;

/// Folders of build output and of other people's code.
const SKIPPED: [&str; 5] = ["bin", "obj", "node_modules", "packages", "paket-files"];

/// `root`, and each folder under it whose own file hides `root`'s from a project, with its depth.
pub(super) fn folders_to_hook(root: &Path) -> Result<BTreeSet<(PathBuf, usize)>> {
    let top = (root.to_owned(), 0);
    let (mut found, mut pending) = (BTreeSet::from([top.clone()]), vec![(top.clone(), top)]);
    while let Some(((folder, depth), mut nearest)) = pending.pop() {
        let entries = match fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if depth > 0 && error.kind() == io::ErrorKind::PermissionDenied => continue,
            entries => entries.with_context(|| format!("{}: cannot list the folder", folder.display()))?,
        };
        if folder.join(HOOK_NAME).exists() {
            nearest = (folder.clone(), depth);
        } else if depth == 0
            && let Some(twin) = entries.iter().find(|entry| entry.file_name().eq_ignore_ascii_case(HOOK_NAME))
        {
            bail!("{}: would clash with {HOOK_NAME} on Windows and macOS; give it that name", twin.path().display());
        }
        for entry in entries {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            if name.ends_with(".fsproj") || name.ends_with(".csproj") {
                found.insert(nearest.clone());
            } else if entry.file_type()?.is_dir() && !name.starts_with('.') && !SKIPPED.contains(&&*name) {
                pending.push(((entry.path(), depth + 1), nearest.clone()));
            }
        }
    }
    Ok(found)
}
