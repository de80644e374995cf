//! Giving each build a folder that it can run in.
//!
//! `rewrite -o` writes a lone assembly, and a library has no program of its own. Then both builds run in copies of a
//! folder that does hold a program, so that the assembly is all that differs between them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::runtime_config;

/// A folder with more is not a build's output, and copying it would take too long.
const MOST_FILES: usize = 20_000;
const MOST_GIB: u64 = 2;

/// One of the two builds, ready to run.
pub(crate) struct Build {
    /// The assembly as the user named it.
    pub(crate) given: PathBuf,
    /// The assembly that a run loads.
    pub(crate) assembly: PathBuf,
    /// The assembly that a run starts.
    pub(crate) entry: PathBuf,
    _copy: Option<TempDir>,
}

pub(crate) struct Builds {
    pub(crate) before: Build,
    pub(crate) after: Build,
}

impl Builds {
    pub(super) fn stage(before: &Path, after: &Path, app: Option<&Path>) -> Result<Self> {
        [before, after].into_iter().chain(app).try_for_each(expect_image)?;
        let (entry, slot) = match (app, runtime_config(before), runtime_config(after)) {
            (Some(app), ..) => {
                let mut slots =
                    [before, after].into_iter().filter_map(Path::file_name).map(|name| app.with_file_name(name));
                let slot = slots.find(|slot| slot.is_file()).with_context(|| {
                    let name = before.file_name().unwrap_or_default();
                    format!("{}: has no {} beside it to replace", app.display(), name.display())
                })?;
                (app, slot)
            }
            (None, Some(_), None) => (before, before.to_owned()),
            (None, None, Some(_)) => (after, after.to_owned()),
            _ => return Ok(Self { before: Build::in_place(before)?, after: Build::in_place(after)? }),
        };
        let home = Home::list(entry, &slot)?;
        Ok(Self { before: home.copy_with(before)?, after: home.copy_with(after)? })
    }

    /// For assemblies that lie among all that they need, with the program that each belongs to.
    pub(crate) fn whole(assemblies: [&Path; 2], entries: [&Path; 2], [before, after]: [PathBuf; 2]) -> Result<Self> {
        let build = |side: usize, given| {
            expect_image(entries[side])?;
            anyhow::Ok(Build { given, entry: path::absolute(entries[side])?, ..Build::in_place(assemblies[side])? })
        };
        Ok(Self { before: build(0, before)?, after: build(1, after)? })
    }
}

pub(crate) fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let home = Home::list(&from.join("any"), Path::new(""))?;
    home.files.iter().try_for_each(|file| copy_file(&from.join(file), &to.join(file)))
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copied = fs::create_dir_all(to.with_file_name("")).and_then(|()| fs::copy(from, to));
    copied.map(drop).with_context(|| format!("{}: cannot copy to {}", from.display(), to.display()))
}

impl Build {
    fn in_place(given: &Path) -> Result<Self> {
        let assembly = path::absolute(given)?;
        Ok(Self { given: given.to_owned(), entry: assembly.clone(), assembly, _copy: None })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.assembly.parent().expect("the path of a file is absolute")
    }
}

/// A program's folder. The other paths are relative to it.
struct Home {
    folder: PathBuf,
    files: Vec<PathBuf>,
    entry: PathBuf,
    /// The assembly to replace.
    slot: PathBuf,
}

impl Home {
    fn list(entry: &Path, slot: &Path) -> Result<Self> {
        let folder = path::absolute(entry)?.with_file_name("");
        let (mut files, mut bytes, mut pending) = (Vec::new(), 0, vec![PathBuf::new()]);
        while let Some(relative) = pending.pop() {
            let here = folder.join(&relative);
            for item in fs::read_dir(&here).with_context(|| format!("{}: cannot read", here.display()))? {
                let item = item?;
                // Links are followed to files but not to folders, which could lead in a circle.
                if item.file_type()?.is_dir() {
                    pending.push(relative.join(item.file_name()));
                } else if let Some(file) = fs::metadata(item.path()).ok().filter(fs::Metadata::is_file) {
                    bytes += file.len();
                    files.push(relative.join(item.file_name()));
                }
                ensure!(
                    files.len() <= MOST_FILES && bytes <= MOST_GIB << 30,
                    "{}: holds over {MOST_FILES} files or {MOST_GIB} GiB, too much to copy for a run; \
                     give the program a folder of its own",
                    folder.display()
                );
            }
        }
        let name = |path: &Path| PathBuf::from(path.file_name().unwrap_or_default());
        Ok(Self { folder, files, entry: name(entry), slot: name(slot) })
    }

    fn copy_with(&self, given: &Path) -> Result<Build> {
        let copy = tempfile::Builder::new().prefix("ilweave-").tempdir().context("cannot create a temporary folder")?;
        let put = |from: &Path, relative: &Path| copy_file(from, &copy.path().join(relative));
        let symbols = self.slot.with_extension("pdb");
        for file in self.files.iter().filter(|file| **file != self.slot && **file != symbols) {
            put(&self.folder.join(file), file)?;
        }
        put(given, &self.slot)?;
        if given.with_extension("pdb").is_file() {
            put(&given.with_extension("pdb"), &symbols)?;
        }
        let (assembly, entry) = (copy.path().join(&self.slot), copy.path().join(&self.entry));
        Ok(Build { given: given.to_owned(), assembly, entry, _copy: Some(copy) })
    }
}

/// Says plainly what dotnet would say obscurely.
fn expect_image(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{}: is a folder; name the program's .dll in it", path.display());
    let mut magic = Vec::new();
    let read = File::open(path).and_then(|file| file.take(2).read_to_end(&mut magic));
    read.with_context(|| format!("{}: cannot read", path.display()))?;
    ensure!(magic == b"MZ", "{}: is not a .NET assembly; name the program's .dll", path.display());
    Ok(())
}
