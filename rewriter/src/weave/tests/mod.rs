//! What no pass does to a small program: growing it until its indexes widen. System.Reflection.Metadata is the judge.

mod assembler;
mod blank;
mod cases;
mod code_form;
mod extremes;

use std::collections::BTreeMap;

use testkit::{Project, Sdk};

use super::*;
use crate::il::{EncodedBody, Origin, Placement};
use crate::manifest::signature_key;
use crate::metadata::{Table, Token, col};

type TestResult<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(super) fn greeter() -> TestResult<testkit::Program> {
    let project = Project::csharp(Sdk::newest()?, "Greeter").file("tests/e2e/roundtrip/Greeter.cs");
    Ok(project.asset("greeting.txt", "hello").flag("-resource:greeting.txt").build()?)
}

fn inspect(command: &str, before: &Path, after: &Path) -> TestResult<BTreeMap<String, usize>> {
    let mut project = Project::csharp(Sdk::newest()?, "Inspector").flag("-unsafe");
    for name in ["Inspector", "Rows", "Symbols"] {
        project = project.file(format!("tests/e2e/roundtrip/{name}.cs"));
    }
    let printed = testkit::run(project.build()?.command().arg(command).arg(before).arg(after))?.success()?;
    let number = |line: &str| line.split_once('=').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)));
    Ok(printed.lines().filter_map(number).collect())
}

/// Adds static methods until there are `total`, each with a name and sequence points of its own.
fn add_methods(module: &mut Module, total: u32) {
    const NOP: u8 = 0x00;
    const RET: u8 = 0x2a;
    let main = Token(module.image.entry_point()).row();
    let metadata = &mut module.metadata;
    let [fields, methods, parameters] =
        [Table::Field, Table::MethodDef, Table::Param].map(|table| metadata.rows(table).end);
    let (name, object) = (metadata.heaps.add_string("Added"), metadata.get(col::type_def::EXTENDS, 2));
    metadata.push(Table::TypeDef, &[0x180, name, 0, object, fields, methods]);
    let signature = metadata.heaps.add_blob(&[0, 0, 1]);
    for method in methods..=total {
        let name = metadata.heaps.add_string(&format!("m{method}"));
        metadata.push(Table::MethodDef, &[0, 0, 0x13, name, signature, parameters]);
        let origin =
            |bit: u32| (bit == 17 || method >> bit & 1 == 1).then_some(Origin { method: main, offset: 20 - bit });
        let placements = (0..18).map(|offset| Placement { offset, origin: origin(offset) }).collect();
        let bytes = [&[18 << 2 | 0x2][..], &[NOP; 17], &[RET]].concat();
        module.edits.insert(method, EncodedBody { bytes, code_size: 18, locals: Token::NIL, placements });
    }
}

#[test]
fn indexes_widen_in_the_assembly_and_its_pdb() -> TestResult {
    let before = greeter()?;
    // Row sizes of CustomAttribute, TypeDef, MethodDebugInformation and LocalScope.
    let cases = [
        (100, false, [6, 14, 4, 16]),
        (2047, false, [6, 14, 6, 16]),
        (2048, true, [10, 14, 6, 16]),
        (65_534, false, [10, 18, 6, 16]),
        (65_536, true, [12, 20, 6, 18]),
    ];
    for (methods, has_large_blobs, expected) in cases {
        let after = before.copy()?;
        let mut module = load(&after.dll())?;
        let symbols = Symbols::find(&module, &mut Vec::new())?;
        add_methods(&mut module, methods);
        if has_large_blobs {
            // A blob that no row names would be dropped.
            let blob = module.metadata.heaps.add_blob(&[0; 1 << 16]);
            module.metadata.push(Table::StandAloneSig, &[blob]);
        }
        emit::emit(module, symbols, &Marker::default(), None, &after.dll())?.stage()?.commit()?;

        let (tables, pdb) =
            (inspect("grown", &before.dll(), &after.dll())?, inspect("symbols", &before.dll(), &after.dll())?);
        let found = [tables["CustomAttribute"], tables["TypeDef"], pdb["MethodDebugInformation"], pdb["LocalScope"]];
        assert_eq!(found, expected, "with {methods} methods");
        assert_eq!(after.run(&[])?.success()?, before.run(&[])?.success()?);
    }
    Ok(())
}

#[test]
fn the_signature_of_fsharp_core_is_valid_until_a_byte_changes() -> TestResult {
    let path = Sdk::newest()?.fsharp_core()?;
    let module = load(&path)?;
    let key = signature_key(&module.metadata).ok_or("no key")?;
    assert!(module.image.is_signed_by(&key));
    let mut bytes = module.image.bytes().to_vec();
    bytes[0x1000] ^= 1;
    assert!(!crate::pe::Image::parse(bytes)?.is_signed_by(&key));
    Ok(())
}

#[test]
fn a_failed_check_is_bad_input_only_if_the_input_holds_invalid_il() -> TestResult {
    const POP: u8 = 0x26;
    let program = greeter()?.copy()?;
    let blamed = || blame(Error::new(ErrorKind::CheckFailed, "it broke; a bug"), &program.dll(), &Options::default());
    assert_eq!(blamed().kind(), ErrorKind::CheckFailed);

    let module = load(&program.dll())?;
    let code = module.raw_body(Token(module.image.entry_point()).row())?.ok_or("Main has no body")?.code;
    let mut bytes = module.image.bytes().to_vec();
    let start = memchr::memmem::find(&bytes, code).ok_or("the code is not in the file")?;
    bytes[start..][..code.len()].fill(POP);
    std::fs::write(program.dll(), bytes)?;
    let error = blamed();
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert!(error.message().contains("Main") && error.message().ends_with("(it broke)"), "{error}");
    Ok(())
}
