//! Remembers, beside an unwoven assembly, what was woven from it.
//!
//! Another tool may change the woven file later in the build. Starting again from the unwoven one would lose that work.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub(super) fn record(unwoven: &Path, woven: &Path) -> Result<()> {
    let path = path_for(unwoven);
    fs::write(&path, digest(woven)?).with_context(|| format!("{}: cannot write", path.display()))
}

/// Whether `woven` is, byte for byte, what was woven from `unwoven`.
pub(crate) fn matches(unwoven: &Path, woven: &Path) -> bool {
    fs::read_to_string(path_for(unwoven)).is_ok_and(|recorded| digest(woven).is_ok_and(|found| found == recorded))
}

fn digest(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("{}: cannot read", path.display()))?;
    Ok(format!("{:x}\n", Sha256::digest(bytes)))
}

fn path_for(unwoven: &Path) -> PathBuf {
    let mut path = unwoven.as_os_str().to_owned();
    path.push(".digest");
    path.into()
}
