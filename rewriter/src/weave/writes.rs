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
        let assembly = (!output::is_same_place(input, target)).then(copy);
        let Some(view) = module.image.code_view()? else {
            return Ok(Self { assembly, pdb: None });
        };
        let (Some(home), Some(destination)) =
            (symbols::recorded_path(input, &view), symbols::recorded_path(target, &view))
        else {
            return Ok(Self { assembly, pdb: None });
        };
        if module.image.has_embedded_pdb()? {
            return Ok(Self { assembly, pdb: None });
        }

        let found = symbols::path_beside(input, Some(&view)).map(|path| PdbFile::read(&path, &view)).transpose();
        let file = match found {
            Ok(Some(_)) if assembly.is_none() => None,
            Ok(Some(file)) => Some(file).filter(|file| !output::is_same_place(&file.path, &destination)),
            Ok(None) | Err(_) => {
                let checksum = module.image.pdb_checksum()?.unwrap_or_default().1;
                let mut staged = output::leftovers(&home).into_iter().flat_map(|path| PdbFile::read(&path, &view));
                match staged.find(|file| file.pdb.checksum(&file.bytes) == checksum[..]) {
                    Some(file) => Some(file),
                    None => found?,
                }
            }
        };
        Ok(Self { assembly, pdb: file.map(|file| Write { target: destination, bytes: file.bytes, source: file.path }) })
    }

    pub fn stage(self) -> Result<StagedWrites> {
        let stage = |write: Write| Staged::write(&write.target, &write.bytes, &write.source);
        let (assembly, pdb) = rayon::join(|| self.assembly.map(stage), || self.pdb.map(stage));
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
