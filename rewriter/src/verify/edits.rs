//! The validity checks that a weave must pass before it is written.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::validity::{Fault, Validator, type_faults};
use crate::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::flags::MethodFlags;
use crate::metadata::{Table, col};
use crate::model::{MethodId, Module, ModuleId, Program, TypeId};

/// Fails if an edited method has a fault that the code it was made from does not.
pub(crate) fn check_edits(program: &Program) -> Result<()> {
    let edits = &program.main().edits;
    if edits.is_empty() {
        return Ok(());
    }
    // New methods come last, and have no address yet.
    let rows = program.main().metadata.rows(Table::MethodDef).rev();
    let added = rows.take_while(|&row| program.main().metadata.get(col::method_def::RVA, row) == 0);
    let rows = edits.keys().copied().chain(added.filter(|row| !edits.contains_key(row)));
    let methods: Vec<MethodId> = rows.map(MethodId::in_main).collect();

    let validator = Validator::new(program, ModuleId::MAIN);
    let faults_of = |&id: &MethodId| validator.faults(id).into_iter().map(move |fault| (id, fault));
    let of_methods: Vec<(MethodId, Fault)> = methods.par_iter().flat_map_iter(faults_of).collect();
    // A class is new or redeclared only along with a static method.
    let statics = methods.iter().filter(|&&id| program.method_flags(id).contains(MethodFlags::STATIC));
    let mut classes: Vec<TypeId> = statics.map(|&id| program.owner(id)).collect();
    classes.dedup();
    let faults_of = |&id: &TypeId| type_faults(program, id).into_iter().map(move |fault| (id, fault));
    let of_types: Vec<(TypeId, String)> = classes.par_iter().flat_map_iter(faults_of).collect();
    if of_methods.is_empty() && of_types.is_empty() {
        return Ok(());
    }

    let unwoven = unwoven(program)?;
    let validator = Validator::new(&unwoven, ModuleId::MAIN);
    let existed = |token| unwoven.main().metadata.contains(token);
    let mut new_faults = Vec::new();
    for faults in of_methods.chunk_by(|a, b| a.0 == b.0) {
        let id = faults[0].0;
        let placements = edits.get(&id.row).into_iter().flat_map(|body| &body.placements);
        let origins: BTreeSet<u32> = placements.filter_map(|at| Some(at.origin?.method)).chain([id.row]).collect();
        let origins = origins.into_iter().map(MethodId::in_main).filter(|origin| existed(origin.token()));
        let old: Vec<Fault> = origins.flat_map(|origin| validator.faults(origin)).collect();
        let new = faults.iter().filter(|(_, fault)| !old.iter().any(|old| old.is_like(fault)));
        new_faults.extend(new.map(|(_, fault)| fault.describe(program, id)));
    }
    let is_old = |(id, fault): &(TypeId, String)| existed(id.token()) && type_faults(&unwoven, *id).contains(fault);
    new_faults.extend(of_types.into_iter().filter(|fault| !is_old(fault)).map(|(_, fault)| fault));

    let Some(first) = new_faults.first() else { return Ok(()) };
    let others = if new_faults.len() > 1 { format!(" (and {} more)", new_faults.len() - 1) } else { String::new() };
    let message = format!(
        "the rewritten code is not valid, so nothing was written: {first}{others}; \
         this is a bug in ilweave, which --exclude can work round"
    );
    Err(Error::new(ErrorKind::CheckFailed, message).in_file(&program.main().path))
}

/// The input once more, with the same dependencies. Edits change declarations too, so its bodies alone would not do.
fn unwoven(program: &Program) -> Result<Program> {
    let mut modules = vec![ModuleId::MAIN];
    let mut next = 0;
    while let Some(&module) = modules.get(next) {
        let metadata = program.metadata(module);
        for row in metadata.rows(Table::AssemblyRef) {
            let found = program.find_assembly(metadata.string(col::assembly_ref::NAME, row));
            modules.extend(found.filter(|found| !modules.contains(found)));
        }
        next += 1;
    }
    let references = modules[1..].iter().map(|&module| program.module(module).path.clone()).collect();
    let main = program.main();
    Program::open(
        Module::parse(&main.path, main.image.bytes().to_vec())?,
        &Options { references, ..Options::default() },
    )
}
