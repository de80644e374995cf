//! The assembly being edited, the files that it may refer to, and whose bodies may be relied on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::assembly_name::AssemblyName;
use super::index::{HashedRows, Indexed};
use super::{Module, ModuleId, TypeName};
use crate::error::{Error, Result};
use crate::metadata::{Metadata, Table, Token, col, guid_text};
use crate::{Options, Reliance};

/// Whether decisions may be based on a module's method bodies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Availability {
    Reliable,
    /// Its metadata may be read. Its bodies hold no `tail.`, and are never read or copied.
    BaseLibrary,
    /// Another build of it may be the one that runs.
    NotTrusted,
    /// Its bodies are `throw null`.
    ReferenceAssembly,
}

/// A file that is read when something first refers to it.
struct Candidate {
    path: PathBuf,
    named_by_user: bool,
    loaded: OnceLock<Result<Box<Indexed>>>,
}

/// The rows of the main module that name other things, so that each is added once.
#[derive(Default)]
pub(super) struct Imports {
    pub core_library: OnceLock<Option<Arc<AssemblyName>>>,
    pub type_refs: Option<FxHashMap<TypeName, Token>>,
    pub original_rows: FxHashMap<Table, HashedRows>,
    pub added_rows: FxHashMap<(Table, Vec<u32>), u32>,
}

pub(crate) struct Program {
    pub(super) main: Indexed,
    pub(super) imports: Imports,
    candidates: Vec<Candidate>,
    /// By file stem in lower case, in search order.
    by_name: FxHashMap<String, Vec<ModuleId>>,
    /// `None` trusts everything, as an executable does.
    trusted: Option<Vec<String>>,
}

impl Program {
    pub fn open(module: Module, options: &Options) -> Result<Self> {
        let mut files = Vec::new();
        for reference in &options.references {
            let kind = std::fs::metadata(reference).map_err(|cause| Error::io("read", reference, &cause))?;
            if kind.is_dir() {
                files.extend(assemblies_in(reference)?.into_iter().map(|path| (path, false)));
            } else {
                files.push((reference.clone(), true));
            }
        }
        let folder = module.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        files.extend(assemblies_in(folder)?.into_iter().map(|path| (path, false)));

        let mut by_name = FxHashMap::<String, Vec<ModuleId>>::default();
        let mut candidates = Vec::new();
        for (path, named_by_user) in files {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            candidates.push(Candidate { path, named_by_user, loaded: OnceLock::new() });
            by_name.entry(stem).or_default().push(ModuleId(candidates.len() as u32));
        }
        let is_executable = module.image.entry_point() != 0;
        let trusted = (!is_executable).then(|| options.trust.clone());
        Ok(Self { main: Indexed::new(module)?, imports: Imports::default(), candidates, by_name, trusted })
    }

    pub fn into_module(self) -> Module {
        let Self { main: Indexed { module, mut caches, .. }, candidates, imports, .. } = self;
        // Freeing a large program's caches takes a while, and leaves room to write it in.
        let half = (std::mem::take(&mut caches.method_refs), std::mem::take(&mut caches.method_specs));
        rayon::join(move || drop(half), move || drop((caches, candidates, imports)));
        module
    }

    pub fn main(&self) -> &Module {
        &self.main.module
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.indexed(id).module
    }

    #[inline]
    pub fn metadata(&self, id: ModuleId) -> &Metadata {
        &self.indexed(id).module.metadata
    }

    #[inline]
    pub(super) fn indexed(&self, id: ModuleId) -> &Indexed {
        if id == ModuleId::MAIN {
            return &self.main;
        }
        self.load(id).as_ref().expect("an id is given out only for a module that loaded")
    }

    fn load(&self, id: ModuleId) -> &Result<Box<Indexed>> {
        let candidate = &self.candidates[id.0 as usize - 1];
        candidate.loaded.get_or_init(|| Module::read_reference(&candidate.path).and_then(Indexed::new).map(Box::new))
    }

    /// The assembly with this simple name. One with bodies is preferred to a reference assembly.
    pub fn find_assembly(&self, name: &str) -> Option<ModuleId> {
        if self.main().name().eq_ignore_ascii_case(name) {
            return Some(ModuleId::MAIN);
        }
        let is_named =
            |&id: &ModuleId| self.load(id).as_ref().is_ok_and(|found| found.module.name().eq_ignore_ascii_case(name));
        let mut found = self.by_name.get(&name.to_lowercase())?.iter().copied().filter(is_named);
        found.clone().find(|&id| !self.is_reference_assembly(id)).or_else(|| found.next())
    }

    /// Fails if a file that the user named was needed and could not be read.
    pub fn check_references(&self) -> Result<()> {
        let named = self.candidates.iter().filter(|candidate| candidate.named_by_user);
        named.filter_map(|candidate| candidate.loaded.get()?.as_ref().err()).next().cloned().map_or(Ok(()), Err)
    }

    pub fn availability(&self, id: ModuleId) -> Availability {
        let name = self.module(id).name();
        let names = |trusted: &String| trusted == "*" || trusted.eq_ignore_ascii_case(name);
        if id == ModuleId::MAIN {
            Availability::Reliable
        } else if self.indexed(id).in_base_library {
            Availability::BaseLibrary
        } else if self.trusted.as_ref().is_some_and(|trusted| !trusted.iter().any(names)) {
            Availability::NotTrusted
        } else if self.is_reference_assembly(id) {
            Availability::ReferenceAssembly
        } else {
            Availability::Reliable
        }
    }

    pub fn is_reference_assembly(&self, id: ModuleId) -> bool {
        let metadata = self.metadata(id);
        let assembly = Token::new(Table::Assembly, 1);
        *self.indexed(id).is_reference_assembly.get_or_init(|| {
            let mut rows = metadata.rows(Table::CustomAttribute);
            rows.any(|row| {
                metadata.token(col::custom_attribute::PARENT, row) == assembly
                    && self.attribute_name(id, row) == "ReferenceAssemblyAttribute"
            })
        })
    }

    /// Whether a type belongs to the base class library.
    pub fn is_in_base_library(&self, name: &TypeName) -> bool {
        matches!(name, TypeName::External(external) if external.in_base_library)
    }

    pub fn reliance_on(&self, id: ModuleId) -> Result<Reliance> {
        let module = self.module(id);
        let woven_from = module.image.original_mvid().map_err(|error| error.in_file(&module.path))?;
        Ok(Reliance { name: module.name().to_owned(), mvid: guid_text(&woven_from.unwrap_or(module.metadata.mvid())) })
    }

    /// The MVID that the named assembly had before any weaving, if it can be found.
    pub fn original_mvid_of(&self, name: &str) -> Result<Option<String>> {
        self.find_assembly(name).map(|id| Ok(self.reliance_on(id)?.mvid)).transpose()
    }
}

fn assemblies_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(|cause| Error::io("list", folder, &cause))?;
    let is_assembly = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("dll") || extension.eq_ignore_ascii_case("exe"))
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_assembly).collect();
    paths.sort();
    Ok(paths)
}
