//! Lets one run at a time replace files in a folder.

use std::fs::File;
use std::io;
use std::path::Path;

/// Held until it is dropped, or its process dies. While it is held, every staged file of another run is a leftover.
pub(crate) struct FolderLock {
    _locked: Option<File>,
}

impl FolderLock {
    /// Goes on without the lock where the file system has none. A folder that is not there fails later, by name.
    pub fn wait_for(folder: &Path) -> Self {
        let lock = |file: File| loop {
            match file.lock() {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                locked => return locked.map(|()| file),
            }
        };
        Self { _locked: lockable(folder).and_then(lock).ok() }
    }
}

#[cfg(unix)]
fn lockable(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Windows locks only files, and one in the folder itself would be shipped with the program.
#[cfg(not(unix))]
fn lockable(folder: &Path) -> io::Result<File> {
    use sha2::{Digest, Sha256};
    let digest = Sha256::digest(folder.canonicalize()?.as_os_str().as_encoded_bytes());
    // A fixed set of files serves all folders, since none can be deleted safely.
    let path = std::env::temp_dir().join(format!("ilweave-{:02x}.lock", digest[0]));
    File::options().write(true).create(true).truncate(false).open(path)
}
