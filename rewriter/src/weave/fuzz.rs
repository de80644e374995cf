//! Entry points for the targets under fuzz/. Each checks one property, and touches no file.

use std::collections::BTreeMap;
use std::path::Path;

use super::prepare_module;
use crate::il::{EncodedBody, Origin, Placement, RawBody};
use crate::metadata::{Metadata, Renumbering, Table, Token};
use crate::model::Module;
use crate::pdb::Pdb;
use crate::{Options, Signing};

const NOWHERE: &str = "no such folder/Fuzzed.dll";

fn weave(bytes: &[u8], options: Options) -> Option<Vec<u8>> {
    let options = Options { signing: Signing::Public, drop_native_code: true, ..options };
    let module = Module::parse(Path::new(NOWHERE), bytes.to_vec()).ok()?;
    Some(prepare_module(module, Path::new(NOWHERE), &options).ok()?.writes.assembly?.bytes)
}

/// Weaving never panics.
pub fn all_passes(bytes: &[u8]) {
    weave(
        bytes,
        Options { passes: crate::Pass::ALL.iter().copied().collect(), list_decisions: true, ..Options::default() },
    );
}

/// What is written can be read, and holds the same bodies.
pub fn image_round_trip(bytes: &[u8]) {
    let Some(written) = weave(bytes, Options { passes: Default::default(), ..Options::default() }) else { return };
    let [before, after] = [bytes.to_vec(), written].map(|bytes| Module::parse(Path::new(NOWHERE), bytes).unwrap());
    assert!(after.image.marker().unwrap().is_some());
    assert_eq!(before.image.managed_resources(), after.image.managed_resources());
    for method in before.metadata.rows(Table::MethodDef) {
        let [old, new] = [&before, &after].map(|module| module.raw_body(method).unwrap().map(|body| body.bytes));
        assert_eq!(old, new);
    }
}

/// Writing metadata and reading it again gives the same rows.
pub fn metadata_round_trip(bytes: &[u8]) {
    let Ok(before) = Metadata::read(bytes) else { return };
    let Ok(written) = before.write() else { return };
    let after = Metadata::read(&written.bytes).unwrap();
    for &table in Table::ALL {
        assert_eq!(before.rows(table), after.rows(table));
        before.rows(table).for_each(|row| assert_eq!(before.row(table, row), after.row(table, row)));
    }
}

/// Encoding a body and decoding it again gives as many instructions.
pub fn body_round_trip(bytes: &[u8]) {
    let Ok(body) = RawBody::parse(bytes) else { return };
    let Ok(listing) = body.decode(1) else { return };
    let encoded = crate::il::encode(&listing, body.max_stack, body.locals, body.init_locals);
    let again = RawBody::parse(&encoded.bytes).unwrap().decode(1).unwrap();
    assert_eq!((listing.instructions.len(), listing.regions.len()), (again.instructions.len(), again.regions.len()));
}

/// Reading a PDB, and moving the code of its first methods, never panics.
pub fn pdb_rewrite(bytes: &[u8]) {
    let Ok(pdb) = Pdb::parse(bytes) else { return };
    let methods = pdb.metadata.row_count(Table::MethodDebugInformation).min(32);
    let mut assembly = pdb.metadata.clone();
    let mut edits = BTreeMap::new();
    for method in 1..=methods {
        pdb.source_lines()(method, 0);
        assembly.push(Table::MethodDef, &[0; 6]);
        let place = |offset| Placement { offset, origin: Some(Origin { method, offset: offset * 7 % 40 }) };
        let placements = (0..40).map(place).collect();
        edits.insert(method, EncodedBody { bytes: Vec::new(), code_size: 40, locals: Token::NIL, placements });
    }
    pdb.checksum(bytes);
    let _ = pdb.rewrite(&assembly, &Renumbering::default(), &edits);
}
