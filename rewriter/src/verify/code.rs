//! The validity of every method, less the faults that came with the input.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::builds::Builds;
use super::lineage::Lineage;
use super::validity::{Fault, Validator};
use super::verdict::Check;
use crate::Options;
use crate::error::Result;
use crate::model::{MethodId, Module, ModuleId, Program};

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let validator = Validator::new(&builds.after, ModuleId::MAIN);
    let faults: Vec<(MethodId, Fault)> =
        builds.for_each_method(|id| validator.faults(id).into_iter().map(|fault| (id, fault)).collect());
    let Inheritance { new, inherited } = Inheritance::of(&builds.before, &builds.after, &builds.lineage, &faults);
    check.failures = new;
    check.note_places("faults that the original has too", &inherited);
    Ok(())
}

/// The faults of one assembly's code, as sentences.
pub(crate) fn own_faults(assembly: &Path, references: &[PathBuf]) -> Result<Vec<String>> {
    let options = Options { references: references.to_vec(), ..Options::default() };
    let program = &Program::open(Module::read(assembly)?, &options)?;
    let validator = Validator::new(program, ModuleId::MAIN);
    let of_method = |id| validator.faults(id).into_iter().map(move |fault| fault.describe(program, id));
    Ok(program.all_methods(ModuleId::MAIN).flat_map(of_method).collect())
}

/// Faults as sentences, by whether the code that their method was made from has the like.
#[derive(Default)]
pub(super) struct Inheritance {
    pub new: Vec<String>,
    pub inherited: Vec<String>,
}

impl Inheritance {
    /// `faults` are those of `after`, with each method's together.
    pub fn of(before: &Program, after: &Program, lineage: &Lineage, faults: &[(MethodId, Fault)]) -> Self {
        let (mut sorted, mut validators) = (Self::default(), FxHashMap::default());
        let had_unfit_argument = LazyCell::new(|| {
            let validator = Validator::new(before, ModuleId::MAIN);
            before.all_methods(ModuleId::MAIN).any(|id| validator.faults(id).iter().any(Fault::is_of_type_argument))
        });
        for faults in faults.chunk_by(|a, b| a.0 == b.0) {
            let (id, mut old) = (faults[0].0, Vec::<Fault>::new());
            for origin in lineage.sources(id) {
                let validator =
                    validators.entry(origin.module).or_insert_with(|| Validator::new(before, origin.module));
                old.extend(validator.faults(origin));
            }
            for (_, fault) in faults {
                let is_old =
                    old.iter().any(|old| old.is_like(fault)) || fault.is_of_type_argument() && *had_unfit_argument;
                if is_old { &mut sorted.inherited } else { &mut sorted.new }.push(fault.describe(after, id));
            }
        }
        sorted
    }
}
