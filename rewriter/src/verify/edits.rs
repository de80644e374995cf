//! The validity checks that a weave must pass before it is written.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::code::Inheritance;
use super::lineage::Lineage;
use super::validity::{Fault, Validator, type_faults};
use crate::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::il::{Op, RawBody};
use crate::metadata::flags::MethodFlags;
use crate::metadata::{Table, col};
use crate::model::{MethodId, Module, ModuleId, Program, TypeId};
use crate::pe::EditRecord;

/// Fails if an edited method has a fault that the code it was made from does not.
pub(crate) fn check_edits(program: &Program, record: &[EditRecord]) -> Result<()> {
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
    // A second edit may have changed the declaration as well as the body.
    let mut seen = FxHashSet::default();
    let reworked: FxHashSet<u32> = record.iter().map(|it| it.method).filter(|&method| !seen.insert(method)).collect();
    let is_as_valid =
        |id: MethodId| !reworked.contains(&id.token().0) && only_drops_prefixes(program, id) == Some(true);
    let doubtful = methods.par_iter().filter(|&&id| !is_as_valid(id));
    let of_methods: Vec<(MethodId, Fault)> = doubtful.flat_map_iter(faults_of).collect();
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
    let existed = |token| unwoven.main().metadata.contains(token);
    let lineage = Lineage::of_edits(&unwoven, program, record);
    let mut new_faults = Inheritance::of(&unwoven, program, &lineage, &of_methods).new;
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

/// Whether the body is the input's without some `tail.` prefixes, which is far quicker to see than its validity.
fn only_drops_prefixes(program: &Program, id: MethodId) -> Option<bool> {
    let module = program.main();
    let rva = module.metadata.get(col::method_def::RVA, id.row);
    let (old, new) = (RawBody::parse(module.image.at_rva(rva).ok()?).ok()?, module.raw_body(id.row).ok()??);
    if old.locals != new.locals || old.max_stack > new.max_stack || old.code.len() < new.code.len() {
        return Some(false);
    }
    let (mut old, new) = (old.decode(id.row).ok()?, new.decode(id.row).ok()?);
    // Where each of the old instructions is now.
    let mut places = Vec::with_capacity(old.instructions.len() + 1);
    let mut next = 0;
    old.instructions.retain(|instruction| {
        let stays = instruction.op != Op::Tail || new.op(next as usize) == Some(Op::Tail);
        places.push(next);
        next += u32::from(stays);
        stays
    });
    places.push(next);
    let branches = old.instructions.iter_mut().flat_map(|instruction| instruction.targets_mut());
    let labels = branches.chain(old.regions.iter_mut().flat_map(|region| region.labels_mut()));
    labels.for_each(|label| *label = places[*label as usize]);
    let [was, is] = [&old, &new].map(|listing| listing.instructions.iter().map(|it| (it.op, &it.operand)));
    Some(was.eq(is) && old.regions == new.regions)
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

#[cfg(test)]
mod tests {
    use testkit::{Project, Sdk};

    use super::*;
    use crate::Pass;
    use crate::il::Operand;
    use crate::model::{Code, Instr};
    use crate::pe::MethodOrigin;

    /// `Faulty` returns a float as an integer.
    fn program() -> Program {
        let source = "public static class C { static int Sound() => 100000; static int Faulty() => 0x12345678; }";
        let project = Project::csharp(Sdk::newest().unwrap(), "Edited").library().source("C.cs", source);
        let path = project.build().unwrap().dll();
        let mut bytes = std::fs::read(&path).unwrap();
        let load = memchr::memmem::find(&bytes, &[0x20, 0x78, 0x56, 0x34, 0x12]).unwrap();
        bytes[load] = 0x22;
        Program::open(Module::parse(&path, bytes).unwrap(), &Options::default()).unwrap()
    }

    #[test]
    fn only_the_same_code_is_spared_the_check() {
        let mut program = program();
        let id = program.all_methods(ModuleId::MAIN).find(|&id| program.method_name(id) == "Sound").unwrap();
        for (value, is_same) in [(100_000, true), (100_001, false)] {
            program.set_code(id, &Code::new(vec![Instr::int(value), Instr::plain(Op::Ret)])).unwrap();
            assert_eq!(only_drops_prefixes(&program, id), Some(is_same));
        }
    }

    /// Makes the method `target` return a float, and says that this came from `origin`.
    fn check(target: &str, origin: &str) -> Result<()> {
        let mut program = program();
        let named = |name| program.all_methods(ModuleId::MAIN).find(|&id| program.method_name(id) == name).unwrap();
        let (target, origin) = (named(target), MethodOrigin { assembly: None, token: named(origin).token().0 });
        let code = [Instr::new(Op::LdcR4, Operand::Number(0)), Instr::plain(Op::Ret)];
        program.set_code(target, &Code::new(code.into())).unwrap();
        let record = EditRecord { pass: Pass::StripTail, method: target.token().0, origins: vec![origin] };
        check_edits(&program, &[record])
    }

    #[test]
    fn a_new_fault_is_refused() {
        let error = check("Sound", "Sound").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CheckFailed);
        assert!(
            error.message().contains("C::Sound at IL_0005 (ret): found a float where int32 is expected"),
            "{error}"
        );
    }

    #[test]
    fn a_fault_of_the_input_may_stay_or_be_copied() {
        check("Faulty", "Faulty").unwrap();
        check("Sound", "Faulty").unwrap();
    }
}
