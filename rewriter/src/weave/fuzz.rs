//! Entry points for the targets under fuzz/. Each checks one property and writes no file. It returns `None` for an input
//! that is refused before the property can be checked.

use std::collections::BTreeMap;
use std::path::Path;

use super::prepare_module;
use crate::il::{EncodedBody, Origin, Placement, RawBody};
use crate::metadata::{Metadata, Renumbering, Table, Token};
use crate::model::Module;
use crate::pdb::Pdb;
use crate::{Options, Pass, Report, Signing};

/// References, such as FSharp.Core, are looked for beside it: in the current folder.
const INPUT: &str = "Fuzzed.dll";

fn parse(bytes: Vec<u8>) -> Option<Module> {
    Module::parse(Path::new(INPUT), bytes).ok()
}

fn weave(bytes: &[u8], passes: &[Pass]) -> Option<(Report, Vec<u8>)> {
    let options = Options {
        passes: passes.iter().copied().collect(),
        signing: Signing::Public,
        drop_native_code: true,
        list_decisions: true,
        ..Options::default()
    };
    let prepared = prepare_module(parse(bytes.to_vec())?, Path::new(INPUT), &options).ok()?;
    Some((prepared.report, prepared.writes.assembly?.bytes))
}

/// Weaving never panics, and what it writes can be read.
pub fn all_passes(bytes: &[u8]) -> Option<Report> {
    let (report, written) = weave(bytes, Pass::ALL)?;
    assert!(parse(written).is_some());
    Some(report)
}

/// What is written can be read, and holds the same bodies.
pub fn image_round_trip(bytes: &[u8]) -> Option<()> {
    let (_, written) = weave(bytes, &[])?;
    let [before, after] = [bytes.to_vec(), written].map(|bytes| parse(bytes).unwrap());
    assert!(after.image.marker().unwrap().is_some());
    assert_eq!(before.image.managed_resources(), after.image.managed_resources());
    for method in before.metadata.rows(Table::MethodDef) {
        let [old, new] = [&before, &after].map(|module| module.raw_body(method).unwrap().map(|body| body.bytes));
        assert_eq!(old, new);
    }
    Some(())
}

/// Writing metadata and reading it again gives the same rows.
pub fn metadata_round_trip(bytes: &[u8]) -> Option<()> {
    let before = Metadata::read(bytes).ok()?;
    let after = Metadata::read(&before.write().ok()?.bytes).unwrap();
    for &table in Table::ALL {
        assert_eq!(before.rows(table), after.rows(table));
        before.rows(table).for_each(|row| assert_eq!(before.row(table, row), after.row(table, row)));
    }
    Some(())
}

/// Encoding a body and decoding it again gives as many instructions.
pub fn body_round_trip(bytes: &[u8]) -> Option<()> {
    let body = RawBody::parse(bytes).ok()?;
    let listing = body.decode(1).ok()?;
    let encoded = crate::il::encode(&listing, body.max_stack, body.locals, body.init_locals);
    let again = RawBody::parse(&encoded.bytes).unwrap().decode(1).unwrap();
    assert_eq!((listing.instructions.len(), listing.regions.len()), (again.instructions.len(), again.regions.len()));
    Some(())
}

/// Reading a PDB, and moving the code of its first methods, never panics.
pub fn pdb_rewrite(bytes: &[u8]) -> Option<()> {
    const MOVED: u32 = 32;
    let pdb = Pdb::parse(bytes).ok()?;
    let mut assembly = pdb.metadata.clone();
    let mut edits = BTreeMap::new();
    for method in pdb.metadata.rows(Table::MethodDebugInformation) {
        assembly.push(Table::MethodDef, &[0; 6]);
        if method <= MOVED {
            pdb.source_lines()(method, 0);
            let place = |offset| Placement { offset, origin: Some(Origin { method, offset: offset * 7 % 40 }) };
            let placements = (0..40).map(place).collect();
            edits.insert(method, EncodedBody { bytes: Vec::new(), code_size: 40, locals: Token::NIL, placements });
        }
    }
    pdb.checksum(bytes);
    pdb.rewrite(&assembly, &Renumbering::default(), &edits).ok().map(drop)
}

#[test]
fn a_sound_input_gets_to_the_end_of_every_target() -> Result<(), Box<dyn std::error::Error>> {
    let program = super::tests::greeter()?;
    let module = Module::read(&program.dll())?;
    let body = module.raw_body(Token(module.image.entry_point()).row())?.ok_or("Main has no body")?;
    assert_eq!(all_passes(module.image.bytes()).map(|report| report.passes.len()), Some(Pass::ALL.len()));
    assert!(image_round_trip(module.image.bytes()).is_some());
    assert!(metadata_round_trip(module.image.metadata()).is_some());
    assert!(body_round_trip(body.bytes).is_some());
    assert!(pdb_rewrite(&std::fs::read(program.pdb())?).is_some());
    Ok(())
}
