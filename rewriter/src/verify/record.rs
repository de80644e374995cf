//! Whether the marker's record of edits is true: it is about this original, it is complete, and its origins fit.

mod calls;

use super::builds::Builds;
use super::facts::{is_closure_class, is_emptied};
use super::lineage::foreign_method;
use super::provenance::{Provenance, Trace};
use super::verdict::Check;
use crate::error::Result;
use crate::metadata::{Table, Token};
use crate::model::MethodId;
use crate::pe::Marker;

pub(super) fn check(provenance: &Provenance<'_>, check: &mut Check) -> Result<()> {
    let builds = provenance.builds;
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
    check.failures.extend(provenance.for_each_trace(|trace| match omission(builds, marker, trace) {
        Some(omission) => vec![omission],
        None if is_complete => calls::unexplained(provenance, trace),
        None => Vec::new(),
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

fn omission(builds: &Builds, marker: &Marker, trace: &Trace) -> Option<String> {
    let Builds { before, after, lineage, .. } = builds;
    let what = match builds.old_method(trace.id) {
        _ if lineage.is_recorded(trace.id) && (trace.is_recorded || marker.calls.is_none()) => return None,
        _ if lineage.is_recorded(trace.id) => "makes other calls than those that the record lists",
        Some(old) if is_emptied(after, trace.id) && is_closure_class(before, before.owner(old)) => return None,
        Some(_) => "has changed, but the record does not tell of it",
        None => "is new, but the record does not tell of it",
    };
    Some(format!("{} {what}", after.il_name(trace.id)))
}
