//! Every method of the F# compiler goes into the form of code and back.

use rayon::prelude::*;
use testkit::{Config, Sdk};

use super::*;
use crate::ir::text::{Names, parse, print};
use crate::ir::{Function, lift, lower};
use crate::model::{MethodId, ModuleId};
use crate::pe::EditRecord;
use crate::{Pass, Signing};

/// Returns the bytes of IL before and after.
fn lift_and_lower(input: &Path, output: &Path) -> TestResult<[usize; 2]> {
    let options = Options { signing: Signing::Public, ..Options::default() };
    let module = load(input)?;
    let signer = Signer::choose(&module, &options.signing, &mut Vec::new())?;
    let mut program = Program::open(module, &options)?;
    let methods: Vec<MethodId> =
        program.all_methods(ModuleId::MAIN).filter(|&id| program.il_bytes(id).is_some()).collect();
    let total = |program: &Program| methods.iter().filter_map(|&id| program.il_bytes(id)).sum();
    let (before, mut record) = (total(&program), Vec::new());
    for batch in methods.chunks(4096) {
        let lowered: Vec<_> =
            batch.par_iter().map(|&id| lift(&program, id).and_then(|it| lower(&program, &it))).collect();
        for (&id, code) in batch.iter().zip(lowered) {
            let code = code.map_err(|unfit| format!("{}: {}", program.il_name(id), unfit.0))?;
            program.set_code(id, &code)?;
            record.push(EditRecord { pass: Pass::UnboxValues, method: id.token().0, origins: Vec::new() });
        }
    }
    verify::check_edits(&program, &record)?;
    let after = total(&program);
    emit::emit(program.into_module(), Symbols::Absent, &Marker::default(), signer.as_ref(), output)?
        .stage()?
        .commit()?;
    Ok([before, after])
}

#[test]
fn the_compiler_lifted_and_lowered_writes_the_same_bytes() -> TestResult {
    let (sdk, compiler) = (Sdk::newest()?, tempfile::tempdir()?);
    testkit::copy_dir(&sdk.fsharp_dir(), compiler.path())?;
    for name in ["FSharp.Core.dll", "FSharp.Compiler.Service.dll"] {
        let [before, after] = lift_and_lower(&sdk.fsharp_dir().join(name), &compiler.path().join(name))?;
        println!("{name}: {before} bytes of IL became {after}");
        assert!(after * 100 <= before * 103, "{name} grew from {before} bytes of IL to {after}");
    }
    let project = testkit::samples::some_shapes(sdk, Config::Release, |name| name == "Lists")?;
    let (expected, found) = (project.build()?, project.build_with(&compiler.path().join("fsc.dll"))?);
    assert!(std::fs::read(expected.dll())? == std::fs::read(found.dll())?);
    Ok(())
}

#[test]
fn every_method_of_fsharp_core_is_the_same_after_printing_and_parsing() -> TestResult {
    let program = Program::open(load(&Sdk::newest()?.fsharp_core()?)?, &Options::default())?;
    let (names, mut count) = (Names::new(&program), 0);
    for (id, function) in program.all_methods(ModuleId::MAIN).filter_map(|id| Some((id, lift(&program, id).ok()?))) {
        let text = print(&names, &function);
        let parsed = parse(&names, &text).map_err(|fault| format!("{}: {fault}", program.il_name(id)))?;
        let again = print(&names, &parsed);
        assert!(again == text, "{}", similar::TextDiff::from_lines(&text, &again).unified_diff());
        let members = |it: &Function| -> Vec<_> {
            it.all_insts()
                .filter(|&inst| it[inst].class().is_some())
                .map(|inst| it[inst].reference().cloned())
                .collect()
        };
        assert!(members(&parsed) == members(&function), "{} names other members", program.il_name(id));
        count += 1;
    }
    assert!(count > 9_000, "only {count} methods were lifted");
    Ok(())
}
