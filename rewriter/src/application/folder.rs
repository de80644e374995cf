//! The files of a published application.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::output::{self, FolderLock};

/// All copies are staged under this one name, so that one look at a folder finds what a killed run left.
const COPY: &str = "copy";

pub(super) struct Folder {
    pub path: PathBuf,
    /// The .dll and .exe files directly in it, sorted.
    pub files: Vec<PathBuf>,
    /// It is known to run on .NET Core or a successor, as a runtimeconfig.json shows.
    pub ignores_signatures: bool,
    /// The assemblies under `runtimes/`, which the host prefers to their namesakes at the top.
    variants: BTreeSet<String>,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Self> {
        let entries = list(path)?;
        let ignores_signatures = entries.iter().any(|entry| stem(entry).ends_with(".runtimeconfig"));
        let runtimes = path.join("runtimes");
        let variants = if runtimes.is_dir() { walk(&runtimes, None)? } else { Vec::new() };
        Ok(Self {
            path: path.to_owned(),
            files: entries.into_iter().filter(|entry| is_assembly(entry)).collect(),
            ignores_signatures,
            variants: variants.iter().filter(|file| is_assembly(file)).map(|file| stem(file)).collect(),
        })
    }

    /// Its assemblies, and those that it lacks but the user has promised by naming them or their folder.
    pub fn files_with(&self, references: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut files = self.files.clone();
        let mut names: BTreeSet<_> = files.iter().map(|file| stem(file)).collect();
        for reference in references {
            let named = if reference.is_dir() { list(reference)? } else { vec![reference.clone()] };
            files.extend(named.into_iter().filter(|file| is_assembly(file) && names.insert(stem(file))));
        }
        Ok(files)
    }

    pub fn is_at(&self, other: &Path) -> bool {
        other.canonicalize().is_ok_and(|other| self.path.canonicalize().is_ok_and(|own| own == other))
    }

    pub fn varies_by_platform(&self, assembly: &str) -> bool {
        self.variants.contains(&assembly.to_lowercase())
    }

    /// Copies everything, at any depth. `output` may lie inside the folder, and stays locked for what is to follow.
    pub fn copy_to(&self, output: &Path) -> Result<FolderLock> {
        fs::create_dir_all(output).map_err(|cause| Error::io("create", output, &cause))?;
        let lock = FolderLock::wait_for(output);
        output::discard_leftovers(&output.join(COPY));
        for source in walk(&self.path, output.canonicalize().ok().as_deref())? {
            let target = output.join(source.strip_prefix(&self.path).unwrap_or(&source));
            let copied = if source.is_dir() {
                output::discard_leftovers(&target.join(COPY));
                fs::create_dir_all(&target)
            } else {
                replace(&source, &target)
            };
            copied.map_err(|cause| Error::io(&format!("copy {} here", source.display()), &target, &cause))?;
        }
        Ok(lock)
    }
}

/// The file name without its extension, in lower case.
pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// macOS leaves `._App.dll` beside `App.dll` in archives and on foreign disks.
fn is_assembly(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (extension.eq_ignore_ascii_case("dll") || extension.eq_ignore_ascii_case("exe"))
        && !stem(path).starts_with("._")
        && path.is_file()
}

/// The target may be read-only, or a link to the source, so it is never opened.
fn replace(source: &Path, target: &Path) -> io::Result<()> {
    let prefix = output::staging_prefix(Path::new(COPY));
    let staged = tempfile::Builder::new().prefix(&prefix).tempfile_in(output::folder_of(target))?.into_temp_path();
    fs::copy(source, &staged)?;
    Ok(staged.persist(target)?)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|cause| Error::io("list", folder, &cause))?;
    entries.sort();
    Ok(entries)
}

/// The regular files and folders under `root`, each folder before its contents. Links are followed, but not in circles.
fn walk(root: &Path, skipped: Option<&Path>) -> Result<Vec<PathBuf>> {
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::io("list", path, &cause));
    let (mut found, mut pending) = (Vec::new(), vec![(root.to_owned(), vec![real(root)?])]);
    while let Some((folder, ancestors)) = pending.pop() {
        for entry in list(&folder)? {
            if entry.is_dir() {
                let place = real(&entry)?;
                if Some(&*place) != skipped && !ancestors.iter().any(|ancestor| ancestor.starts_with(&place)) {
                    pending.push((entry.clone(), [&ancestors[..], &[place]].concat()));
                    found.push(entry);
                }
            } else if entry.is_file() {
                found.push(entry);
            }
        }
    }
    Ok(found)
}
