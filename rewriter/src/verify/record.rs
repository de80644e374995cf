//! Whether the marker's record of edits is true: it is about this original, it is complete, and its origins fit.

use rustc_hash::FxHashSet;

use super::Check;
use super::builds::Builds;
use super::calls::{Callee, Site, sites};
use super::facts::{is_closure_class, is_emptied};
use super::lineage::foreign_method;
use crate::error::Result;
use crate::il::Op;
use crate::metadata::{Table, Token};
use crate::model::{MethodId, ModuleId, Program, Type};
use crate::pe::Marker;

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let Some(marker) = &builds.lineage.marker else {
        match builds.after.main().image.marker()? {
            None => check.notes.push("there is no ilweave marker, so methods were matched by name".to_owned()),
            Some(marker) if builds.before.main().image.marker()?.as_ref() == Some(&marker) => {
                check.notes.push("both files are woven already, so the weave itself was not checked".to_owned());
            }
            Some(_) => check.failures.push("it was woven from another build than the original given".to_owned()),
        }
        return Ok(());
    };
    let mut is_complete = true;
    for reliance in &marker.relied_on {
        let name = &reliance.name;
        match builds.after.original_mvid_of(name)? {
            Some(mvid) if mvid == reliance.mvid => continue,
            Some(_) => check.failures.push(format!("it relies on another build of {name} than the one found")),
            None => check.notes.push(format!("it relies on {name}, which was not found; give --reference")),
        }
        is_complete = false;
    }
    check_names(builds, marker, check);
    check.failures.extend(builds.for_each_method(|id| match builds.lineage.passes(id) {
        [] => unrecorded_change(builds, id).into_iter().collect(),
        _ if is_complete => unexplained_calls(builds, id),
        _ => Vec::new(),
    }));
    Ok(())
}

fn check_names(builds: &Builds, marker: &Marker, check: &mut Check) {
    let Builds { before, after, .. } = builds;
    let method = |token| {
        let row = Token(token).row_in(Table::MethodDef).filter(|_| after.main().metadata.contains(Token(token)));
        row.map(MethodId::in_main)
    };
    for edit in &marker.edits {
        let Some(id) = method(edit.method) else {
            check.failures.push(format!("it tells of an edit to {:?}, which is no method", Token(edit.method)));
            continue;
        };
        for origin in &edit.origins {
            let problem = match &origin.assembly {
                None if method(origin.token).is_none() => "which is no method".to_owned(),
                Some(name) if !marker.relied_on.iter().any(|reliance| reliance.name == *name) => {
                    format!("of {name}, which is not listed as relied on")
                }
                Some(name) if before.find_assembly(name).is_some() && foreign_method(before, origin).is_none() => {
                    format!("which is no method of {name}")
                }
                _ => continue,
            };
            let (name, origin) = (after.il_name(id), Token(origin.token));
            check.failures.push(format!("{name} is said to come from {origin:?}, {problem}"));
        }
    }
}

/// ilweave keeps tokens, so a body that it did not touch has the same bytes.
fn unrecorded_change(builds: &Builds, id: MethodId) -> Option<String> {
    fn bytes(program: &Program, id: MethodId) -> Option<&[u8]> {
        Some(program.raw_body(id).ok()??.bytes)
    }
    let (old, new) = (builds.old_method(id), bytes(&builds.after, id)?);
    let what = match old {
        Some(old) if bytes(&builds.before, old) == Some(new) => return None,
        Some(old) if is_emptied(&builds.after, id) && is_closure_class(&builds.before, builds.before.owner(old)) => {
            return None;
        }
        Some(_) => "has changed",
        None => "is new",
    };
    Some(format!("{} {what}, but the record does not tell of it", builds.after.il_name(id)))
}

/// Code that comes from its origins calls what they call.
fn unexplained_calls(builds: &Builds, id: MethodId) -> Vec<String> {
    let Builds { before, after, .. } = builds;
    let Ok(Some(listing)) = after.listing(id) else { return Vec::new() };
    let mut known = FxHashSet::default();
    for origin in builds.lineage.origins(id).all() {
        let Ok(Some(listing)) = before.listing(origin) else { continue };
        known.extend(sites(&listing).map(|site| Callee::of_site(before, origin.module, &site)));
    }
    let is_explained = |site: &Site| {
        let callees = Callee::all_of_new_site(builds, site);
        callees.is_empty() || callees.iter().any(|callee| known.contains(callee)) || is_plumbing(after, site)
    };
    let describe = |site: Site| {
        let callee = after.resolve_method(ModuleId::MAIN, site.token);
        let callee = callee.map_or_else(|_| "a function pointer".to_owned(), |callee| after.show_method(callee));
        format!("{} calls {callee}, which none of its recorded origins does", after.il_name(id))
    };
    sites(&listing).filter(|site| !is_explained(site)).map(describe).collect()
}

/// What a pass may call of its own accord, since it can lead nowhere else: the base class library without dispatch,
/// and a getter that only reads a field.
fn is_plumbing(program: &Program, site: &Site) -> bool {
    let Ok(callee) = program.resolve_uninstantiated(ModuleId::MAIN, site.token) else { return false };
    if callee.owner.name().is_none_or(|owner| program.is_in_base_library(owner)) {
        return site.op == Op::Call || callee.owner == Type::OBJECT && &*callee.name == "GetType";
    }
    let listing = callee.definition.and_then(|callee| program.listing(callee).ok()?);
    listing.is_some_and(|listing| {
        let mut ops = listing.instructions.iter().map(|instruction| instruction.op);
        ops.all(|op| matches!(op, Op::Nop | Op::Ldarg | Op::Ldfld | Op::Ldsfld | Op::Ret))
    })
}
