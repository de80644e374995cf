//! The validity of every type and method, less the faults that came with the input.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Check;
use super::builds::Builds;
use super::validity::{Fault, Validator, type_faults};
use crate::error::Result;
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, TypeId};

pub(super) fn check_types(builds: &Builds, check: &mut Check) -> Result<()> {
    let new_faults = |id: TypeId| {
        let mut faults = type_faults(&builds.after, id);
        if let Some(old) = builds.old_type(id).filter(|_| !faults.is_empty()) {
            let old = type_faults(&builds.before, old);
            faults.retain(|fault| !old.contains(fault));
        }
        faults
    };
    let types: Vec<TypeId> = builds.after.types(ModuleId::MAIN).collect();
    check.failures.par_extend(types.into_par_iter().flat_map_iter(new_faults));
    Ok(())
}

pub(super) fn check_methods(builds: &Builds, check: &mut Check) -> Result<()> {
    let validator = Validator::new(&builds.after, ModuleId::MAIN);
    let methods: Vec<MethodId> = builds.after.all_methods(ModuleId::MAIN).collect();
    let faults = methods.into_par_iter().map(|id| (id, validator.faults(id)));
    let faulty: Vec<(MethodId, Vec<Fault>)> = faults.filter(|(_, faults)| !faults.is_empty()).collect();

    let mut origins = FxHashMap::<u32, Vec<MethodId>>::default();
    for edit in builds.after.main().image.marker().ok().flatten().map(|marker| marker.edits).unwrap_or_default() {
        let own = edit.origins.iter().filter(|origin| origin.assembly.is_none()).map(|origin| Token(origin.token));
        let own = own.filter(|&token| builds.before.main().metadata.contains(token));
        origins.entry(edit.method).or_default().extend(own.map(|token| MethodId::in_main(token.row())));
    }
    let validator = Validator::new(&builds.before, ModuleId::MAIN);
    for (id, faults) in faulty {
        let sources = origins.get(&id.token().0).into_iter().flatten().copied().chain(builds.old_method(id));
        let old: Vec<Fault> = sources.flat_map(|source| validator.faults(source)).collect();
        for fault in faults {
            let text = fault.describe(&builds.after, id);
            if old.iter().any(|old| old.is_like(&fault)) {
                check.notes.push(format!("as in the original, {text}"));
            } else {
                check.failures.push(text);
            }
        }
    }
    Ok(())
}
