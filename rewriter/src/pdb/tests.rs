//! Sequence points, scopes and state-machine records follow code that moves.

use proptest::collection;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::points::Span;
use super::state_machines::{ASYNC_STEPPING, HOISTED_SCOPES};
use super::*;
use crate::il::{Origin, Placement};
use crate::metadata::Token;

fn point(offset: u32, document: u32, line: u32) -> SequencePoint {
    let span = Span { start_line: line, start_column: 1, end_line: line, end_column: 9 };
    SequencePoint { offset, document, span: (line != 0).then_some(span) }
}

/// A body of one-byte instructions from these methods and offsets. Method 0 stands for no origin.
fn body(origins: &[(u32, u32)]) -> EncodedBody {
    let place =
        |(&(method, offset), at)| Placement { offset: at, origin: (method != 0).then_some(Origin { method, offset }) };
    let placements = origins.iter().zip(0..).map(place).collect();
    EncodedBody { bytes: Vec::new(), code_size: origins.len() as u32, locals: Token(0x1100_0001), placements }
}

fn empty_pdb() -> Metadata {
    let root = b"BSJB\x01\0\x01\0\0\0\0\0\x04\0\0\0v1\0\0\0\0\x01\0\x24\0\0\0\x18\0\0\0#~\0\0";
    Metadata::read(&[&root[..], &[0; 24]].concat()).unwrap()
}

fn rows(pdb: &Metadata, table: Table) -> Vec<&[u32]> {
    pdb.rows(table).map(|row| pdb.row(table, row)).collect()
}

fn maps(edits: &BTreeMap<u32, EncodedBody>) -> offsets::OffsetMaps {
    edits.iter().map(|(&method, body)| (method, OffsetMap::new(method, body))).collect()
}

#[test]
fn copied_code_takes_its_own_lines_and_the_host_resumes_its_statement() {
    let old = [(1, vec![point(0, 1, 10), point(4, 1, 11)]), (2, vec![point(0, 2, 50)]), (3, Vec::new())];
    let new = body(&[(0, 0), (1, 0), (0, 0), (1, 1), (2, 0), (2, 1), (2, 0), (1, 3), (3, 0), (1, 5)]);
    assert_eq!(
        points::follow(&new.placements, &old.into_iter().collect()),
        [point(1, 1, 10), point(4, 2, 50), point(6, 2, 50), point(7, 1, 10), point(8, 1, 0), point(9, 1, 11)]
    );
}

#[test]
fn a_scope_whose_code_is_gone_takes_its_variables_and_their_records_along() {
    let mut pdb = empty_pdb();
    for cells in [[1, 7, 1, 1, 0, 9], [1, 7, 2, 1, 2, 2], [1, 7, 3, 1, 4, 5], [2, 8, 4, 1, 0, 3]] {
        pdb.push(Table::LocalScope, &cells);
    }
    for slot in 0..4 {
        let variable = pdb.push(Table::LocalVariable, &[0, slot, 0]);
        pdb.push(Table::CustomDebugInformation, &[Token::new(Table::LocalVariable, variable).0, 0, slot]);
    }
    let edits = BTreeMap::from([(1, body(&[(0, 0), (1, 0), (1, 4), (2, 0), (1, 8)])), (3, body(&[(2, 0), (2, 2)]))]);
    scopes::rewrite(&mut pdb, &edits, &maps(&edits));

    assert_eq!(
        rows(&pdb, Table::LocalScope),
        [[1, 7, 1, 1, 0, 5], [1, 7, 2, 1, 2, 3], [2, 8, 3, 1, 0, 3], [3, 8, 4, 1, 0, 2]]
    );
    assert_eq!(rows(&pdb, Table::LocalVariable), [[0, 0, 0], [0, 2, 0], [0, 3, 0]]);
    assert_eq!(
        rows(&pdb, Table::CustomDebugInformation),
        [[0x3300_0001, 0, 0], [0x3300_0002, 0, 2], [0x3300_0003, 0, 3]]
    );
}

#[test]
fn state_machine_offsets_move() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let mut pdb = empty_pdb();
    let records =
        [(ASYNC_STEPPING, [words(&[31, 10, 20]), vec![1]].concat()), (HOISTED_SCOPES, words(&[0, 0, 10, 20, 12, 3]))];
    for (kind, value) in records {
        let cells = [Token::new(Table::MethodDef, 1).0, pdb.heaps.add_guid(kind), pdb.heaps.add_blob(&value)];
        pdb.push(Table::CustomDebugInformation, &cells);
    }
    let edits = BTreeMap::from([(1, body(&[(1, 0), (0, 0), (1, 10), (1, 20), (1, 30)]))]);
    state_machines::rewrite(&mut pdb, &maps(&edits)).unwrap();
    assert_eq!(pdb.blob(col::custom_debug_information::VALUE, 1), [words(&[5, 2, 3]), vec![1]].concat());
    assert_eq!(pdb.blob(col::custom_debug_information::VALUE, 2), words(&[0, 0, 2, 2, 0, 0]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn sequence_points_read_back(
        steps in collection::vec((1..300u32, 1..3u32, proptest::option::of((1..1u32 << 24, 1..200u32, 0..3u32, 1..200u32))), 0..12),
    ) {
        let mut offset = 0;
        let written: Vec<_> = steps.into_iter().map(|(step, document, span)| {
            let span = span.map(|(start_line, start_column, lines, column)| {
                let end_column = if lines == 0 { start_column + column } else { column };
                Span { start_line, start_column, end_line: start_line + lines, end_column }
            });
            offset += step;
            SequencePoint { offset: offset - 1, document, span }
        }).collect();
        let (document, blob) = points::encode(&written, 5);
        prop_assert_eq!(points::decode(&blob, document).unwrap(), written);
    }

    #[test]
    fn ranges_still_nest_however_code_is_shuffled(
        origins in collection::vec((0..3u32, 0..20u32), 1..30),
        mut cuts in proptest::array::uniform4(0..21u32),
    ) {
        cuts.sort_unstable();
        let map = OffsetMap::new(1, &body(&origins));
        let range = |from: usize, to: usize| map.range(cuts[from], cuts[to] - cuts[from]);
        if let Some(inner) = range(1, 2) {
            let outer = range(0, 3).unwrap();
            prop_assert!(outer.start <= inner.start && inner.end <= outer.end && outer.end as usize <= origins.len());
        }
        if let Some((first, second)) = range(0, 1).zip(range(2, 3)) {
            prop_assert!(first.end <= second.start);
        }
    }
}
