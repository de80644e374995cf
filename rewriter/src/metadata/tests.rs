//! The container, on metadata built by hand.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::cursor::{Cursor, write_compressed, write_compressed_signed};
use super::{Metadata, Table, Token, col};

pub(crate) fn empty() -> Metadata {
    let mut bytes = b"BSJB\x01\0\x01\0\0\0\0\0\x04\0\0\0v4\0\0\0\0\x01\0".to_vec();
    bytes.extend([36u32, 24].iter().flat_map(|number| number.to_le_bytes()));
    bytes.extend(b"#~\0\0");
    bytes.extend([0; 24]);
    Metadata::read(&bytes).unwrap()
}

fn reread(metadata: &Metadata) -> Metadata {
    Metadata::read(&metadata.write().unwrap().bytes).unwrap()
}

#[test]
fn only_the_added_locals_that_nothing_uses_are_dropped() {
    let mut metadata = empty();
    let [unused, used, pointer] = [&[7, 3, 8, 8, 8][..], &[7, 2, 8, 8], &[0, 1, 1, 8]];
    for blob in [unused, used, pointer] {
        let offset = metadata.heaps.add_blob(blob);
        metadata.push(Table::StandAloneSig, &[offset]);
    }
    metadata.compact(|token| token.row() == 2);
    let metadata = reread(&metadata);
    assert_eq!([1, 2, 3].map(|row| metadata.blob(col::stand_alone_sig::SIGNATURE, row)), [&[7, 1, 8], used, pointer]);
    assert!(memchr::memmem::find(&metadata.write().unwrap().bytes, unused).is_none());
}

#[test]
fn compressed_integers_match_the_examples_of_the_standard() {
    for (value, bytes) in [(0x7f, &[0x7f][..]), (0x80, &[0x80, 0x80]), (0x4000, &[0xc0, 0, 0x40, 0])] {
        let mut out = Vec::new();
        write_compressed(&mut out, value);
        assert_eq!(out, bytes);
    }
    for (value, bytes) in
        [(-3, &[0x7b][..]), (64, &[0x80, 0x80]), (-8192, &[0x80, 1]), (-268_435_456, &[0xc0, 0, 0, 1])]
    {
        assert_eq!(Cursor::new(bytes).compressed_signed().unwrap(), value);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn signed_integers_survive(value in -(1i32 << 28)..1 << 28, shift in 0..28) {
        let mut out = Vec::new();
        write_compressed_signed(&mut out, value >> shift);
        prop_assert_eq!(Cursor::new(&out).compressed_signed().unwrap(), value >> shift);
    }
}

#[test]
fn a_coded_index_widens_when_its_largest_table_needs_the_tag_bits() {
    let size_with = |type_refs: u32| {
        let mut metadata = empty();
        (0..type_refs).for_each(|_| _ = metadata.push(Table::TypeRef, &[0, 0, 0]));
        let last = Token::new(Table::TypeRef, type_refs);
        (0..100).for_each(|_| _ = metadata.push(Table::MemberRef, &[last.0, 0, 0]));
        assert_eq!(reread(&metadata).token(col::member_ref::CLASS, 100), last);
        metadata.write().unwrap().bytes.len()
    };
    assert!(size_with(8191) - size_with(8190) < 10);
    assert!(size_with(8192) - size_with(8191) >= 200);
}

#[test]
fn parameters_added_to_an_old_method_carry_later_rows_and_their_attributes_along() {
    let mut metadata = empty();
    for (row, name) in [(1, "a"), (2, "b")] {
        let name = metadata.heaps.add_string(name);
        metadata.push(Table::MethodDef, &[0, 0, 0, 0, 0, row]);
        metadata.push(Table::Param, &[0, 1, name]);
    }
    metadata.push(Table::CustomAttribute, &[Token::new(Table::Param, 2).0, Token::new(Table::MethodDef, 1).0, 0]);
    metadata.push_parameter(1, 2, "added");
    metadata.sort();

    let metadata = reread(&metadata);
    let names = |method| -> Vec<_> {
        metadata.list(col::method_def::PARAMS, method).map(|row| metadata.string(col::param::NAME, row)).collect()
    };
    assert_eq!((names(1), names(2)), (vec!["a", "added"], vec!["b"]));
    assert_eq!(metadata.token(col::custom_attribute::PARENT, 1), Token::new(Table::Param, 3));
}

#[test]
fn generic_parameters_are_sorted_by_owner_and_their_constraints_follow() {
    let mut metadata = empty();
    (0..3).for_each(|_| _ = metadata.push(Table::MethodDef, &[0, 0, 0, 0, 0, 1]));
    metadata.push(Table::TypeDef, &[0, 0, 0, 0, 1, 1]);
    let (method, class) = (Token::new(Table::MethodDef, 3), Token::new(Table::TypeDef, 1));
    metadata.push(Table::GenericParam, &[0, 0, method.0, 0]);
    metadata.push(Table::GenericParamConstraint, &[1, class.0]);
    metadata.push(Table::GenericParam, &[0, 0, class.0, 0]);
    metadata.sort();
    assert_eq!(metadata.token(col::generic_param::OWNER, 1), class);
    assert_eq!(metadata.get(col::generic_param_constraint::OWNER, 1), 2);
}

#[test]
fn an_index_past_its_table_is_refused() {
    let mut metadata = empty();
    metadata.push(Table::NestedClass, &[7, 0]);
    let error = Metadata::read(&metadata.write().unwrap().bytes).err().unwrap();
    assert_eq!(error.message(), "metadata tables: column 1 of NestedClass row 1 points nowhere (0x7)");
}
