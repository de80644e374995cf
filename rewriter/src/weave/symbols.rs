//! Finds the PDB that belongs to an assembly, and says where the woven one goes.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::model::Module;
use crate::output;
use crate::pdb::Pdb;
use crate::pe::{CodeView, Image};

pub(super) enum Symbols {
    Absent,
    /// It is inflated only when needed, by [`open_embedded`].
    Embedded,
    Beside(Box<PdbFile>),
}

pub(super) struct PdbFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub pdb: Pdb,
}

impl Symbols {
    pub fn find(module: &Module, warnings: &mut Vec<String>) -> Result<Self> {
        if module.image.has_embedded_pdb()? {
            return Ok(Self::Embedded);
        }
        let view = module.image.code_view()?;
        let Some(path) = path_beside(&module.path, view.as_ref()) else {
            return Ok(Self::Absent);
        };
        let Some(view) = view else {
            warnings.push(format!("{} belongs to another build, and was left alone", path.display()));
            return Ok(Self::Absent);
        };
        Ok(Self::Beside(PdbFile::read(&path, &view)?.into()))
    }

    /// Lends the PDB, if there is one that can be read.
    pub fn with_pdb<T>(&self, image: &Image, read: impl FnOnce(Option<&Pdb>) -> T) -> T {
        match self {
            Self::Absent => read(None),
            Self::Embedded => read(open_embedded(image).ok().as_ref()),
            Self::Beside(file) => read(Some(&file.pdb)),
        }
    }
}

pub(super) fn open_embedded(image: &Image) -> Result<Pdb> {
    Pdb::parse(&image.embedded_pdb()?.unwrap_or_default()).map_err(|error| error.within("embedded PDB"))
}

impl PdbFile {
    /// Fails unless the file is the portable PDB that `view` names.
    pub fn read(path: &Path, view: &CodeView) -> Result<Self> {
        let bytes = output::read(path)?;
        let pdb = Pdb::parse(&bytes).map_err(|error| error.in_file(path))?;
        if pdb.id()[..16] != view.id[..16] {
            let cause = "belongs to another build of the assembly; rebuild, or remove the file";
            return Err(Error::refused(cause).in_file(path));
        }
        Ok(Self { path: path.to_owned(), bytes, pdb })
    }
}

/// The file that is named as the assembly is, if it matches; else the one of the name that the assembly records.
pub(super) fn path_beside(assembly: &Path, view: Option<&CodeView>) -> Option<PathBuf> {
    let namesake = Some(assembly.with_extension("pdb")).filter(|path| path.is_file() && path != assembly);
    let recorded = view.and_then(|view| recorded_path(assembly, view)).filter(|path| path.is_file());
    match (namesake, recorded, view) {
        (Some(namesake), Some(recorded), Some(view)) if namesake != recorded => {
            Some(if PdbFile::read(&namesake, view).is_ok() { namesake } else { recorded })
        }
        (namesake, recorded, _) => namesake.or(recorded),
    }
}

/// Where the runtime looks for the PDB of `assembly`.
pub(super) fn recorded_path(assembly: &Path, view: &CodeView) -> Option<PathBuf> {
    let name = Path::new(view.file_name());
    (name.file_name() == Some(name.as_os_str())).then(|| assembly.with_file_name(name))
}

/// Where the PDB of `target` goes, when `target` is made from `input` and its PDB `source`.
pub(super) fn target_path(input: &Path, source: &Path, target: &Path) -> PathBuf {
    let kept_name = target.with_file_name(source.file_name().unwrap_or_default());
    // A renamed copy of an assembly must not take the PDB from under the original.
    let original = source.with_extension(input.extension().unwrap_or_default());
    let is_its_own = !original.exists() || output::is_same_place(&original, input);
    if is_its_own && (input.file_name() == target.file_name() || output::is_same_place(input, target)) {
        return kept_name;
    }
    let namesake = target.with_extension("pdb");
    if namesake == target || output::is_same_place(&namesake, source) {
        let mut longer = target.as_os_str().to_owned();
        longer.push(".pdb");
        return longer.into();
    }
    namesake
}
