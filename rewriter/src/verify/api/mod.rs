//! Whether what other code can see of the assembly is the same. Closure classes are no part of that.

mod describe;
mod retired;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::builds::Builds;
use super::facts::{is_closure_class, is_exported, is_outward};
use super::verdict::Check;
use crate::error::Result;
use crate::metadata::Table;
use crate::metadata::flags::Access;
use crate::model::{ModuleId, TypeId};
use describe::{Describer, Item};

/// A sentence, and whether it is about something private.
type Difference = (String, bool);

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let Builds { before, after, .. } = builds;
    let (old, new) = rayon::join(|| Describer::new(before), || Describer::new(after));
    let mut differences = compare("", old.assembly(), new.assembly(), true);
    let of_type = |id: TypeId| {
        let is_private =
            before.self_and_enclosing(id).any(|level| before.type_flags(level).access() == Access::Private);
        let name = before.type_full_name(id);
        match builds.new_type(id) {
            Some(renewed) => {
                let found = compare(&name, old.class(id), new.class(renewed), is_exported(before, id));
                found.into_iter().map(|(text, is_private_member)| (text, is_private || is_private_member)).collect()
            }
            None => vec![(format!("the type {name} is gone"), is_private)],
        }
    };
    let types = before.main().metadata.rows(Table::TypeDef).into_par_iter().map(TypeId::in_main);
    differences.par_extend(types.filter(|&id| !is_closure_class(before, id)).flat_map_iter(of_type));
    let was_exported = |id| builds.old_type(id).is_some_and(|old| is_exported(before, old));
    let exposed = after.types(ModuleId::MAIN).filter(|&id| is_exported(after, id) && !was_exported(id));
    differences.extend(exposed.map(|id| (format!("the type {} is newly public", after.type_full_name(id)), false)));

    // ilweave keeps private members too, since quotations and reflection name them. Another tool need not.
    let mut private = Vec::new();
    for (text, is_private) in differences {
        if is_private && builds.lineage.marker.is_none() { &mut private } else { &mut check.failures }.push(text);
    }
    check.note_places("private members differ", &private);
    check.failures.extend(retired::faults(builds));
    Ok(())
}

/// `owner` is empty for the items of the assembly itself.
fn compare(owner: &str, old: Vec<Item>, new: Vec<Item>, is_exported: bool) -> Vec<Difference> {
    if old == new {
        return Vec::new();
    }
    let place = if owner.is_empty() { String::new() } else { format!("{owner}: ") };
    let mut unmatched = FxHashMap::<&str, Vec<&Item>>::default();
    new.iter().rev().for_each(|item| unmatched.entry(&item.title).or_default().push(item));
    let mut differences = Vec::new();
    for Item { title, access, traits } in &old {
        let mut report = |what: &str| differences.push((format!("{place}{title} {what}"), *access == Access::Private));
        let Some(found) = unmatched.get_mut(title.as_str()).and_then(Vec::pop) else {
            report("is gone");
            continue;
        };
        traits.iter().filter(|it| !found.traits.contains(it)).for_each(|lost| report(&format!("has lost {lost}")));
        found.traits.iter().filter(|it| !traits.contains(it)).for_each(|added| report(&format!("has gained {added}")));
    }
    let is_unmatched = |item: &&Item| unmatched[item.title.as_str()].contains(item);
    let added = new.iter().filter(|item| is_exported && is_outward(item.access)).filter(is_unmatched);
    differences.extend(added.map(|item| (format!("{place}{} is new", item.title), false)));
    differences
}
