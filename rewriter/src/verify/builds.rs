//! The two builds.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::lineage::Lineage;
use super::pairs::{Pairs, pair_methods, pair_types};
use crate::Options;
use crate::error::Result;
use crate::metadata::Table;
use crate::model::{MethodId, Module, Program, TypeId};
use crate::output::folder_of;

pub(super) struct Builds {
    pub before: Program,
    pub after: Program,
    types: Pairs,
    methods: Pairs,
    pub lineage: Lineage,
}

impl Builds {
    /// The original takes its dependencies from beside `neighbour`, which is one of the two files, where it can.
    pub fn open(before: &Path, after: &Path, neighbour: &Path, references: &[PathBuf]) -> Result<Self> {
        // `rewrite -o` leaves the dependencies behind, so each build also looks beside the other.
        let open = |path: &Path, neighbour: &Path| {
            let module = Module::read(path)?;
            let folders = [neighbour, before, after].into_iter().map(folder_of).filter(|folder| folder.is_dir());
            let references = references.iter().cloned().chain(folders.map(Path::to_owned)).collect();
            Program::open(module, &Options { references, ..Options::default() })
        };
        let (before, after) = rayon::join(|| open(before, neighbour), || open(after, after));
        let (before, after) = (before?, after?);
        let types = pair_types(&before, &after);
        let methods = pair_methods(&before, &after, &types);
        let lineage = Lineage::new(&before, &after, &methods);
        Ok(Self { before, after, types, methods, lineage })
    }

    pub fn old_type(&self, new: TypeId) -> Option<TypeId> {
        self.types.old(new.row).map(TypeId::in_main)
    }

    pub fn old_method(&self, new: MethodId) -> Option<MethodId> {
        self.methods.old(new.row).map(MethodId::in_main)
    }

    pub fn new_type(&self, old: TypeId) -> Option<TypeId> {
        self.types.renewed(old.row).map(TypeId::in_main)
    }

    pub fn new_method(&self, old: MethodId) -> Option<MethodId> {
        self.methods.renewed(old.row).map(MethodId::in_main)
    }

    /// What `find` gives for each method of the rewritten build, in order.
    pub fn for_each_method<T: Send>(&self, find: impl Fn(MethodId) -> Vec<T> + Sync) -> Vec<T> {
        let rows = self.after.main().metadata.rows(Table::MethodDef);
        rows.into_par_iter().flat_map_iter(|row| find(MethodId::in_main(row))).collect()
    }
}
