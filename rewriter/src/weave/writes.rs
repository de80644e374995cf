//! Puts an assembly and its PDB in place.
//!
//! Two renames cannot be one step. Both files are staged first, and the assembly goes before the PDB. A kill between the
//! two leaves a working woven assembly, an old PDB that the runtime ignores, and the staged PDB, which the next run
//! recognises by its id and checksum.

use std::path::{Path, PathBuf};

use super::symbols::{self, PdbFile};
use crate::error::Result;
use crate::model::Module;
use crate::output::{self, Staged};
use crate::pe::CodeView;

/// One file to write.
pub(super) struct Write {
    pub target: PathBuf,
    pub bytes: Vec<u8>,
    /// The file that it was made from, whose permissions it takes.
    pub source: PathBuf,
}

#[derive(Default)]
pub(super) struct Writes {
    pub assembly: Option<Write>,
    pub pdb: Option<Write>,
}

pub(super) struct StagedWrites {
    assembly: Option<Staged>,
    pdb: Option<Staged>,
}

impl Writes {
    /// What is left to do for an assembly that is woven already: nothing, a copy, or the second rename of a killed run.
    pub fn for_woven(module: &Module, target: &Path) -> Result<Self> {
        let input = &module.path;
        let copy = || Write { target: target.to_owned(), bytes: module.image.bytes().to_vec(), source: input.clone() };
        Ok(Self { assembly: (!output::is_same_place(input, target)).then(copy), pdb: pending_pdb(module, target)? })
    }

    pub fn stage(self) -> Result<StagedWrites> {
        let stage = |write: Write| Staged::write(&write.target, &write.bytes, &write.source);
        // Not on the shared pool: waiting there could take up another weave, which would wait for the lock we hold.
        let (assembly, pdb) = std::thread::scope(|scope| {
            let pdb = self.pdb.map(|write| scope.spawn(move || stage(write)));
            (
                self.assembly.map(stage),
                pdb.map(|thread| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))),
            )
        });
        Ok(StagedWrites { assembly: assembly.transpose()?, pdb: pdb.transpose()? })
    }
}

impl StagedWrites {
    pub fn commit(self) -> Result<()> {
        self.assembly.map_or(Ok(()), Staged::commit)?;
        self.pdb.map_or(Ok(()), |mut pdb| {
            pdb.keep_on_failure();
            pdb.commit()
        })
    }
}

/// The PDB of a woven assembly, unless it is beside `target` already. It keeps the name that the assembly records.
fn pending_pdb(module: &Module, target: &Path) -> Result<Option<Write>> {
    let (input, image) = (&module.path, &module.image);
    let view = if image.has_embedded_pdb()? { None } else { image.code_view()? };
    let Some((destination, view)) = view.and_then(|view| Some((symbols::recorded_path(target, &view)?, view))) else {
        return Ok(None);
    };
    let file = match symbols::path_beside(input, Some(&view)).map(|path| PdbFile::read(&path, &view)).transpose() {
        Ok(Some(file)) if output::is_same_place(input, target) || output::is_same_place(&file.path, &destination) => {
            None
        }
        Ok(Some(file)) => Some(file),
        missing_or_stale => match left_by_killed_run(module, &view)? {
            Some(file) => Some(file),
            None => missing_or_stale?,
        },
    };
    if file.is_some() && input.file_name() != target.file_name() && destination.exists() {
        // Under another name, the copy has no claim to a PDB that is there for some other assembly.
        PdbFile::read(&destination, &view)?;
    }
    Ok(file.map(|file| Write { target: destination, bytes: file.bytes, source: file.path }))
}

fn left_by_killed_run(module: &Module, view: &CodeView) -> Result<Option<PdbFile>> {
    let (_, checksum) = module.image.pdb_checksum()?.unwrap_or_default();
    let Some(home) = symbols::recorded_path(&module.path, view) else { return Ok(None) };
    let mut readable = output::leftovers(&home).into_iter().flat_map(|path| PdbFile::read(&path, view));
    // Another run may have put it in place, or cleared it away, by the time that this one writes.
    let path = if home.is_file() { home } else { module.path.clone() };
    Ok(readable.find(|file| file.pdb.checksum(&file.bytes) == checksum[..]).map(|file| PdbFile { path, ..file }))
}

/// The files that a killed run of the same job may have staged, whether or not this one writes them.
pub(super) fn places(module: &Module, target: &Path) -> Vec<PathBuf> {
    let view = module.image.code_view().ok().flatten().filter(|_| module.path.file_name() == target.file_name());
    view.and_then(|view| symbols::recorded_path(target, &view)).into_iter().chain([target.to_owned()]).collect()
}
