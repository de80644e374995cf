//! The validity of every method, less the faults that came with the input.

use rustc_hash::FxHashMap;

use super::Check;
use super::builds::Builds;
use super::validity::{Fault, Validator};
use crate::error::Result;
use crate::model::ModuleId;

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let validator = Validator::new(&builds.after, ModuleId::MAIN);
    let faults = builds.for_each_method(|id| validator.faults(id).into_iter().map(|fault| (id, fault)).collect());

    let mut validators = FxHashMap::default();
    let mut inherited = Vec::new();
    for faults in faults.chunk_by(|a, b| a.0 == b.0) {
        let (id, mut old) = (faults[0].0, Vec::<Fault>::new());
        for origin in builds.lineage.origins(id).all() {
            let new_validator = || Validator::new(&builds.before, origin.module);
            old.extend(validators.entry(origin.module).or_insert_with(new_validator).faults(origin));
        }
        for (_, fault) in faults {
            let is_old = old.iter().any(|old| old.is_like(fault));
            if is_old { &mut inherited } else { &mut check.failures }.push(fault.describe(&builds.after, id));
        }
    }
    check.note_places("faults that the original has too", &inherited);
    Ok(())
}
