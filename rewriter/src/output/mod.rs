//! Reads input files, and replaces output files so that a failure at any moment leaves working ones.
//!
//! Every file is written whole under a hidden name beside its target, and then renamed, both under a [`FolderLock`].

mod lock;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

pub(crate) use lock::FolderLock;

use crate::error::{Error, Result};
use crate::pe::Image;

/// Reads a regular file that is within the size limit.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    read_with(path, read_in_parallel)
}

/// Like [`read`], for a caller that holds a lock and so must not wait on other threads.
pub(crate) fn read_on_this_thread(path: &Path) -> Result<Vec<u8>> {
    read_with(path, |path| fs::read(path))
}

fn read_with(path: &Path, read_whole: fn(&Path) -> io::Result<Vec<u8>>) -> Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        require_regular(&metadata)?;
        if metadata.len() > Image::MAX_SIZE {
            return Ok(None);
        }
        read_whole(path).map(Some)
    };
    read()
        .map_err(|cause| Error::io("read", path, &cause))?
        .ok_or_else(|| Error::malformed("the file is past the size limit of 1 GiB").in_file(path))
}

/// Most of the cost of a large read is in page faults, which spread well over cores.
#[cfg(unix)]
fn read_in_parallel(path: &Path) -> io::Result<Vec<u8>> {
    use rayon::prelude::*;
    use std::os::unix::fs::FileExt;

    const PIECE: usize = 2 << 20;
    let file = File::open(path)?;
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    let pieces = bytes.par_chunks_mut(PIECE).enumerate();
    pieces.try_for_each(|(number, piece)| file.read_exact_at(piece, (number * PIECE) as u64))?;
    Ok(bytes)
}

#[cfg(not(unix))]
fn read_in_parallel(path: &Path) -> io::Result<Vec<u8>> {
    fs::read(path)
}

/// Whether two paths name one place in a folder, however they are spelt. Neither file need exist.
pub(crate) fn is_same_place(a: &Path, b: &Path) -> bool {
    let place = |path: &Path| match fs::symlink_metadata(path) {
        // This also gives the true letter case, where the file system ignores it.
        Ok(metadata) if !metadata.is_symlink() => path.canonicalize().ok(),
        _ => Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?)),
    };
    a == b || place(a).is_some_and(|a| Some(a) == place(b))
}

/// A complete file that waits beside its target. Dropping it deletes it.
pub(crate) struct Staged {
    file: TempPath,
    target: PathBuf,
}

impl Staged {
    /// Writes `bytes` beside `target`, with the permissions of `source`, the file that they were made from.
    pub fn write(target: &Path, bytes: &[u8], source: &Path) -> Result<Self> {
        let original = fs::metadata(source).map_err(|cause| Error::io("read", source, &cause))?;
        Self::try_write(target, bytes, &original, is_same_place(source, target))
            .map_err(|cause| Error::io("write", target, &cause))
    }

    fn try_write(target: &Path, bytes: &[u8], original: &fs::Metadata, replaces_source: bool) -> io::Result<Self> {
        if let Ok(existing) = fs::metadata(target) {
            require_regular(&existing)?;
        }
        if replaces_source {
            // A rename would get round a file's being read-only.
            File::options().write(true).open(target)?;
        }
        let folder = folder_of(target);
        if !folder.try_exists()? {
            return Err(io::Error::other("its folder does not exist"));
        }
        let (mut file, path) =
            tempfile::Builder::new().prefix(&staging_prefix(target)).tempfile_in(folder)?.into_parts();
        file.write_all(bytes)?;
        #[cfg(unix)]
        if replaces_source {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Not everyone who may replace a file may also give it away.
            let _ = fchown(&file, Some(original.uid()), Some(original.gid()));
        }
        file.set_permissions(original.permissions())?;
        if replaces_source {
            // The only other copy is about to go, so this one must outlast a power cut.
            file.sync_all()?;
        }
        Ok(Self { file: path, target: target.to_owned() })
    }

    /// Puts the file in place, and clears away what killed runs left there.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.target).map_err(|failure| Error::io("write", &self.target, &failure.error))?;
        discard_leftovers(&self.target);
        Ok(())
    }

    /// Makes the file stay if [`Self::commit`] fails, so that the next run finds it.
    pub fn keep_on_failure(&mut self) {
        self.file.disable_cleanup(true);
    }
}

/// The files that killed runs had staged for `target`. They may be incomplete.
pub(crate) fn leftovers(target: &Path) -> Vec<PathBuf> {
    let prefix = staging_prefix(target);
    let entries = fs::read_dir(folder_of(target)).into_iter().flatten().flatten();
    let staged = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()));
    staged.map(|entry| entry.path()).collect()
}

pub(crate) fn discard_leftovers(target: &Path) {
    for path in leftovers(target) {
        // One that stays does no harm.
        let _ = fs::remove_file(path);
    }
}

pub(crate) fn staging_prefix(target: &Path) -> OsString {
    let mut prefix = OsString::from(".");
    prefix.push(target.file_name().unwrap_or_default());
    prefix.push(".ilweave-");
    prefix
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn require_regular(metadata: &fs::Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}
