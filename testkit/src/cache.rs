//! Folders that are made once and then shared between threads, processes and runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The folder called `key`, which `fill` makes if nobody has yet. It appears whole or not at all.
pub(crate) fn folder(key: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = root();
    let entry = root.join(key);
    let _held = lock(&root, key)?;
    if !entry.exists() {
        let staging = scratch()?;
        fill(staging.path())?;
        fs::rename(staging.keep(), &entry).with_context(|| format!("cannot create {}", entry.display()))?;
    }
    Ok(entry)
}

/// A temporary folder beside the cached ones. All have paths of one length, which shows in fsc's output as padding.
pub(crate) fn scratch() -> Result<tempfile::TempDir> {
    fs::create_dir_all(root())?;
    Ok(tempfile::tempdir_in(root())?)
}

fn root() -> PathBuf {
    crate::target_dir().join("testkit")
}

/// Waits for the lock called `name` in `dir`, which is held until the file is dropped.
pub(crate) fn lock(dir: &Path, name: &str) -> Result<File> {
    let path = dir.join(format!("{name}.lock"));
    let take = || {
        fs::create_dir_all(dir)?;
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}
