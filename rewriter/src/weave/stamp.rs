//! The sign of a weave that outlasts other rewriters.
//!
//! Mono.Cecil, and so Fody, coverlet and ILRepack, drop the marker along with every debug directory entry that they do
//! not know. They keep module references. One that nothing uses costs a row, and neither the runtime nor reflection
//! looks at it.

use sha2::{Digest, Sha256};

use crate::metadata::flags::TypeFlags;
use crate::metadata::{Metadata, Table, col};

const PREFIX: &str = "ilweave-";
/// The compiler sets it on every class that it makes for a closure or a delegate.
const SPECIAL_NAME: TypeFlags = TypeFlags::from_bits_retain(0x400);

/// `options` are in the marker's form.
pub(super) fn add(metadata: &mut Metadata, options: &str) {
    let name = own_prefix(metadata) + &digest(options);
    let name = metadata.heaps.add_string(&name);
    metadata.push(Table::ModuleRef, &[name]);
}

/// Whether this very assembly was woven with these options; `None` if it has no stamp of its own.
pub(super) fn tells_of(metadata: &Metadata, options: &str) -> Option<bool> {
    let prefix = own_prefix(metadata);
    module_references(metadata).find_map(|name| name.strip_prefix(&prefix)).map(|found| found == digest(options))
}

/// Whether it holds woven code: its own, or that of an assembly which was merged into it.
pub(crate) fn has_woven_code(metadata: &Metadata) -> bool {
    let is_stamp =
        |name: &str| name.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == 17 && rest.find('-') == Some(8));
    module_references(metadata).any(is_stamp) || metadata.rows(Table::TypeDef).any(|row| is_made_by_pass(metadata, row))
}

/// Marker format 1 came with no stamp, and `fsc --standalone` copies classes but no module reference.
fn is_made_by_pass(metadata: &Metadata, class: u32) -> bool {
    let flags = TypeFlags::from_bits_retain(metadata.get(col::type_def::FLAGS, class));
    if !flags.contains(TypeFlags::ABSTRACT | TypeFlags::SEALED) {
        return false;
    }
    let name = metadata.string(col::type_def::NAME, class);
    if flags.contains(SPECIAL_NAME) {
        // Only a closure class that was retired can have no instances, and yet a constructor.
        let mut methods = metadata.list(col::type_def::METHODS, class);
        return name.contains('@') && methods.any(|row| metadata.string(col::method_def::NAME, row) == ".ctor");
    }
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let is_of_pass = || crate::Pass::ALL.iter().any(|pass| stem.strip_suffix('@') == Some(pass.name()));
    name == "<TailCallBudget>" || stem != name && (stem == "specialized@" || stem.ends_with("@loop") || is_of_pass())
}

fn module_references(metadata: &Metadata) -> impl Iterator<Item = &str> {
    metadata.rows(Table::ModuleRef).map(|row| metadata.string(col::module_ref::NAME, row))
}

fn own_prefix(metadata: &Metadata) -> String {
    format!("{PREFIX}{}-", digest(metadata.string(col::assembly::NAME, 1)))
}

/// Tools take the name for a file's, so it holds nothing that a path may not.
fn digest(text: &str) -> String {
    format!("{:.8}", format!("{:x}", Sha256::digest(text)))
}
