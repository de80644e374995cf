//! What the runtime requires of the tables as a whole (II.22), and of each type. Indexes were checked on reading.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::builds::Builds;
use super::validity::type_faults;
use super::verdict::Check;
use crate::error::Result;
use crate::metadata::flags::Access;
use crate::metadata::schema::Kind;
use crate::metadata::{Column, Metadata, Table, col};
use crate::model::{ModuleId, Program, TypeId};

/// The runtime finds rows by binary search on these.
const SORT_KEYS: [Column; 14] = [
    col::class_layout::PARENT,
    col::constant::PARENT,
    col::custom_attribute::PARENT,
    col::decl_security::PARENT,
    col::field_layout::FIELD,
    col::field_marshal::PARENT,
    col::field_rva::FIELD,
    col::generic_param::OWNER,
    col::generic_param_constraint::OWNER,
    col::impl_map::MEMBER,
    col::interface_impl::CLASS,
    col::method_impl::CLASS,
    col::method_semantics::ASSOCIATION,
    col::nested_class::NESTED,
];

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let (old, new) = rayon::join(|| faults(&builds.before), || faults(&builds.after));
    let old: FxHashSet<String> = old.into_iter().collect();
    let (inherited, new): (Vec<_>, Vec<_>) = new.into_iter().partition(|fault| old.contains(fault));
    check.failures = new;
    check.note_places("faults that the original has too", &inherited);
    Ok(())
}

fn faults(program: &Program) -> Vec<String> {
    let metadata = &program.main().metadata;
    let unsorted = SORT_KEYS.into_iter().filter(|&key| !is_sorted(metadata, key));
    let mut faults: Vec<String> = unsorted.map(|key| format!("the {:?} table is out of order", key.table)).collect();
    if !are_generic_parameters_numbered(metadata) {
        faults.push("generic parameters are not numbered from 0 in order".to_owned());
    }
    let mut names = FxHashSet::default();
    for id in program.types(ModuleId::MAIN) {
        if !names.insert((program.enclosing(id), program.type_namespace(id), program.type_simple_name(id))) {
            faults.push(format!("{} is defined twice", program.type_full_name(id)));
        }
    }
    let of_type = |id| type_faults(program, id).into_iter().chain(repeated_methods(program, id));
    faults.par_extend(metadata.rows(Table::TypeDef).into_par_iter().map(TypeId::in_main).flat_map_iter(of_type));
    faults
}

fn is_sorted(metadata: &Metadata, key: Column) -> bool {
    metadata.rows(key.table).is_sorted_by_key(|row| match key.kind() {
        Kind::Coded(index) => index.encode(metadata.token(key, row)),
        _ => metadata.get(key, row),
    })
}

fn are_generic_parameters_numbered(metadata: &Metadata) -> bool {
    use col::generic_param::{NUMBER, OWNER};
    metadata.rows(Table::GenericParam).all(|row| {
        let continues = metadata.get(OWNER, row) == metadata.get(OWNER, row - 1);
        metadata.get(NUMBER, row) == if continues { metadata.get(NUMBER, row - 1) + 1 } else { 0 }
    })
}

fn repeated_methods(program: &Program, class: TypeId) -> Vec<String> {
    let (metadata, mut seen) = (&program.main().metadata, FxHashSet::default());
    program
        .methods(class)
        .filter(|&id| program.method_flags(id).access() != Access::CompilerControlled)
        .filter(|&id| !seen.insert((program.method_name(id), metadata.blob(col::method_def::SIGNATURE, id.row))))
        .map(|id| format!("{} is defined twice", program.il_name(id)))
        .collect()
}
