//! What the `ilweave` binary's MSBuild steps ask about assemblies. No part of the stable interface.

use std::path::{Path, PathBuf};

use super::assembly::{self, Assembly};
use super::folder::Folder;
use super::reliances;
use crate::analysis::opt_out;
use crate::model::{Module, Program};
use crate::pe::KeyPair;
use crate::{Error, Options, Report, output};

/// What a build must know of an assembly.
pub struct Facts(Assembly);

impl Facts {
    /// Fails unless the file is a sound assembly.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Assembly::read(path).map(Self)
    }

    /// `None` unless the file is a sound assembly from the F# compiler.
    pub fn of_fsharp(path: &Path) -> Option<Self> {
        Assembly::read_if_relevant(path).ok().flatten().filter(|assembly| assembly.is_fsharp).map(Self)
    }

    /// Whether it has been woven, whatever rewrote it since.
    pub fn is_woven(&self) -> bool {
        self.0.is_woven
    }

    /// Whether both come from one run of the compiler, however either was woven since.
    pub fn is_same_build_as(&self, other: &Self) -> bool {
        self.0.original_mvid == other.0.original_mvid
    }

    /// The names of the assemblies that it refers to, in lower case.
    pub fn references(&self) -> &[String] {
        &self.0.references
    }

    /// Whether it holds native code beside its IL.
    pub fn is_ready_to_run(&self) -> bool {
        self.0.is_ready_to_run
    }

    /// Whether it has a strong-name signature that is not blank.
    pub fn is_fully_signed(&self) -> bool {
        self.0.is_fully_signed
    }

    /// What its `AssemblyKeyFile` attribute names.
    pub fn key_file(&self) -> Option<&Path> {
        self.0.key_file.as_deref()
    }

    /// Whether the file holds the key pair that signs it.
    pub fn has_key(&self, file: &Path) -> bool {
        output::read(file).and_then(|bytes| KeyPair::parse(&bytes)).is_ok_and(|pair| self.0.has_key(&pair))
    }
}

/// [`rewrite_directory`](super::rewrite_directory) in place, for copies whose signatures the caller knows may go.
pub fn rewrite_copies(dir: &Path, options: &Options) -> Result<Vec<Report>, Error> {
    let mut folder = Folder::read(dir)?;
    folder.ignores_signatures = true;
    super::rewrite_folder(&folder, None, options)
}

/// Every name in the assembly that a pattern of [`Options::exclude`] is matched against.
pub fn excludable_names(path: &Path) -> Result<Vec<String>, Error> {
    Ok(opt_out::names(&Program::open(Module::read(path)?, &Options::default())?))
}

/// Fails if a marker among these files names a dependency that is not among them. Other files may be of any kind.
pub fn check_reliances(shipped: &[PathBuf]) -> Result<(), Error> {
    let mut markers = Vec::new();
    for path in shipped {
        let Ok(image) = assembly::read_image(path) else { continue };
        if image.original_mvid().is_ok_and(|mvid| mvid.is_some()) {
            markers.extend(image.marker().map_err(|error| error.in_file(path))?.map(|marker| (path, marker)));
        }
    }
    reliances::check(markers.iter().map(|(path, marker)| (path.as_path(), marker)), shipped)
}
