//! A module with the look-ups that its tables do not give directly, and caches of what its tokens mean.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::assembly_name::AssemblyName;
use super::{FieldRef, MethodRef, Module, Type, TypeName};
use crate::error::{Error, Result};
use crate::metadata::{Column, Metadata, Table, Token, col};

/// How deeply types may be nested in each other. With `--realsig+`, each bind of a computation expression adds a level.
pub(crate) const MAX_NESTING: u32 = 2048;

/// A type with more members than this is searched through an index.
const FEW_MEMBERS: usize = 32;

/// What each row of one table means, worked out on first use.
pub(super) struct Cache<T>(OnceLock<Vec<OnceLock<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Cache<T> {
    /// `compute` runs outside any lock, so it may use this cache for other rows.
    #[inline]
    pub fn get(&self, metadata: &Metadata, token: Token, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
        let rows = || token.table().map_or(0, |table| metadata.row_count(table));
        let slots = self.0.get_or_init(|| (0..rows()).map(|_| OnceLock::new()).collect());
        let slot = slots.get((token.row() as usize).wrapping_sub(1)).ok_or_else(|| names_nothing(token))?;
        match slot.get() {
            Some(known) => Ok(known),
            None => compute().map(|computed| slot.get_or_init(|| computed)),
        }
    }

    pub fn forget_where(&mut self, is_stale: impl Fn(&T) -> bool) {
        let slots = self.0.get_mut().into_iter().flatten();
        slots.filter(|slot| slot.get().is_some_and(&is_stale)).for_each(|slot| *slot = OnceLock::new());
    }

    /// Forgets a row that has changed, or makes room for one that is new.
    pub fn reset(&mut self, row: u32) {
        if let Some(slots) = self.0.get_mut() {
            slots.resize_with(slots.len().max(row as usize), OnceLock::new);
            slots[row as usize - 1] = OnceLock::new();
        }
    }
}

pub(super) fn names_nothing(token: Token) -> Error {
    Error::malformed(format!("token {token:?} names nothing of the kind expected"))
}

/// Rows by the hash of a key. The caller checks each row that it is given.
#[derive(Default)]
pub(super) struct HashedRows(Vec<(u64, u32)>);

impl HashedRows {
    pub fn new<K: Hash>(rows: impl Iterator<Item = u32>, key: impl Fn(u32) -> K) -> Self {
        let mut entries: Vec<_> = rows.map(|row| (FxBuildHasher.hash_one(key(row)), row)).collect();
        entries.sort_unstable();
        Self(entries)
    }

    pub fn candidates<K: Hash>(&self, key: K) -> impl Iterator<Item = u32> + use<'_, K> {
        let hash = FxBuildHasher.hash_one(key);
        let first = self.0.partition_point(|&(other, _)| other < hash);
        self.0[first..].iter().take_while(move |&&(other, _)| other == hash).map(|&(_, row)| row)
    }
}

/// The methods or the fields of a module's types.
pub(super) struct Members {
    list: Column,
    name: Column,
    /// The TypeDef row of each member.
    pub owners: Vec<u32>,
    by_name: OnceLock<HashedRows>,
}

impl Members {
    fn new(metadata: &Metadata, list: Column, name: Column) -> Self {
        let mut owners = vec![0; metadata.row_count(name.table) as usize + 1];
        for owner in metadata.rows(Table::TypeDef) {
            metadata.list(list, owner).for_each(|row| owners[row as usize] = owner);
        }
        Self { list, name, owners, by_name: OnceLock::new() }
    }

    pub fn owner(&self, row: u32) -> u32 {
        self.owners.get(row as usize).copied().unwrap_or(0)
    }

    pub fn push(&mut self, owner: u32) {
        self.owners.push(owner);
    }

    /// The first member of `owner` with this name that `accept` takes.
    pub fn find(
        &self,
        metadata: &Metadata,
        owner: u32,
        name: &str,
        mut accept: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let mut matches =
            |&row: &u32| self.owner(row) == owner && metadata.string(self.name, row) == name && accept(row);
        let mut members = metadata.list(self.list, owner);
        if members.len() <= FEW_MEMBERS {
            return members.find(matches);
        }
        let by_name = self.by_name.get_or_init(|| {
            let large = metadata
                .rows(Table::TypeDef)
                .map(|row| metadata.list(self.list, row))
                .filter(|run| run.len() > FEW_MEMBERS);
            HashedRows::new(large.flatten(), |row| (self.owner(row), metadata.string(self.name, row)))
        });
        // A type added since the index was built is not in it.
        by_name.candidates((owner, name)).find(&mut matches).or_else(|| members.find(matches))
    }
}

/// The rows of a table by the value in one column.
pub(super) struct Grouped {
    key: Column,
    rows: OnceLock<FxHashMap<u32, Vec<u32>>>,
}

impl Grouped {
    fn by(key: Column) -> Self {
        Self { key, rows: OnceLock::new() }
    }

    pub fn get(&self, metadata: &Metadata, key: u32) -> &[u32] {
        let groups = self.rows.get_or_init(|| {
            let mut groups = FxHashMap::<u32, Vec<u32>>::default();
            metadata
                .rows(self.key.table)
                .for_each(|row| groups.entry(metadata.get(self.key, row)).or_default().push(row));
            groups
        });
        groups.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn add(&mut self, key: u32, row: u32) {
        if let Some(groups) = self.rows.get_mut() {
            groups.entry(key).or_default().push(row);
        }
    }
}

#[derive(Default)]
pub(super) struct Caches {
    pub type_refs: Cache<TypeName>,
    pub type_specs: Cache<Type>,
    pub method_defs: Cache<Arc<MethodRef>>,
    pub method_refs: Cache<Arc<MethodRef>>,
    pub method_specs: Cache<Arc<MethodRef>>,
    pub field_defs: Cache<Arc<FieldRef>>,
    pub field_refs: Cache<Arc<FieldRef>>,
    pub assembly_refs: Cache<Arc<AssemblyName>>,
}

pub(super) struct Indexed {
    pub module: Module,
    pub identity: Arc<AssemblyName>,
    pub in_base_library: bool,
    /// The enclosing TypeDef row of each type, or 0.
    pub enclosing: Vec<u32>,
    pub methods: Members,
    pub fields: Members,
    pub generic_parameters: Grouped,
    pub constraints: Grouped,
    pub interfaces: Grouped,
    pub overrides: Grouped,
    pub attributes: Grouped,
    pub layouts: Grouped,
    pub caches: Caches,
    pub is_reference_assembly: OnceLock<bool>,
    types_by_name: OnceLock<HashedRows>,
    forwarders: OnceLock<HashedRows>,
}

impl Indexed {
    pub fn new(module: Module) -> Result<Self> {
        let metadata = &module.metadata;
        let identity = Arc::new(AssemblyName::of_definition(metadata));
        Ok(Self {
            in_base_library: identity.is_base_library(),
            identity,
            enclosing: enclosing_types(metadata).map_err(|error| error.in_file(&module.path))?,
            methods: Members::new(metadata, col::type_def::METHODS, col::method_def::NAME),
            fields: Members::new(metadata, col::type_def::FIELDS, col::field::NAME),
            generic_parameters: Grouped::by(col::generic_param::OWNER),
            constraints: Grouped::by(col::generic_param_constraint::OWNER),
            interfaces: Grouped::by(col::interface_impl::CLASS),
            overrides: Grouped::by(col::method_impl::CLASS),
            attributes: Grouped::by(col::custom_attribute::PARENT),
            layouts: Grouped::by(col::class_layout::PARENT),
            caches: Caches::default(),
            is_reference_assembly: OnceLock::new(),
            types_by_name: OnceLock::new(),
            forwarders: OnceLock::new(),
            module,
        })
    }

    /// A type of the input; `enclosing` is 0 for a top-level one.
    pub fn find_type(&self, enclosing: u32, namespace: &str, name: &str) -> Option<u32> {
        let metadata = &self.module.metadata;
        let key = |row: u32| {
            (
                self.enclosing[row as usize],
                metadata.string(col::type_def::NAMESPACE, row),
                metadata.string(col::type_def::NAME, row),
            )
        };
        let by_name = self.types_by_name.get_or_init(|| HashedRows::new(metadata.rows(Table::TypeDef), key));
        by_name.candidates((enclosing, namespace, name)).find(|&row| key(row) == (enclosing, namespace, name))
    }

    /// The AssemblyRef row that a top-level type is forwarded to.
    pub fn find_forwarder(&self, namespace: &str, name: &str) -> Option<u32> {
        use col::exported_type::{IMPLEMENTATION, NAME, NAMESPACE};
        let metadata = &self.module.metadata;
        let key = |row: u32| (metadata.string(NAMESPACE, row), metadata.string(NAME, row));
        let by_name = self.forwarders.get_or_init(|| HashedRows::new(metadata.rows(Table::ExportedType), key));
        let mut rows = by_name.candidates((namespace, name)).filter(|&row| key(row) == (namespace, name));
        rows.find_map(|row| metadata.token(IMPLEMENTATION, row).row_in(Table::AssemblyRef))
    }
}

/// Refuses cycles too, so that every walk outwards ends.
fn enclosing_types(metadata: &Metadata) -> Result<Vec<u32>> {
    let mut enclosing = vec![0; metadata.row_count(Table::TypeDef) as usize + 1];
    for row in metadata.rows(Table::NestedClass) {
        enclosing[metadata.get(col::nested_class::NESTED, row) as usize] =
            metadata.get(col::nested_class::ENCLOSING, row);
    }
    enclosing[0] = 0;
    let mut depths = vec![0; enclosing.len()];
    for row in 1..enclosing.len() {
        let (mut outer, mut steps) = (row, 0);
        while outer != 0 && depths[outer] == 0 && steps <= MAX_NESTING {
            (outer, steps) = (enclosing[outer] as usize, steps + 1);
        }
        depths[row] = depths[outer] + steps;
        if depths[row] > MAX_NESTING {
            return Err(Error::malformed(format!("types are nested in a circle, or more than {MAX_NESTING} deep")));
        }
    }
    Ok(enclosing)
}
