//! Encoding, decoding and splicing.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn shapes(listing: &Listing) -> Vec<(Op, Operand<Token>)> {
    listing.instructions.iter().map(|instruction| (instruction.op, instruction.operand.clone())).collect()
}

fn instruction(code: u16, number: i64, length: u32) -> Instruction<Token> {
    let op = Op::from_code(code & 0xff).or(Op::from_code(0xfe00 | code & 0x1f)).unwrap_or(Op::Br);
    let label = (number as u32) % length;
    let operand = match op.operand_kind() {
        OperandKind::None => Operand::None,
        OperandKind::Byte => Operand::Number(number & 0xff),
        OperandKind::Int32 => Operand::Number((number as i32).into()),
        OperandKind::Bits64 => Operand::Number(number),
        OperandKind::Variable => Operand::Variable(number as u16),
        OperandKind::Label => Operand::Label(label),
        OperandKind::Switch => Operand::Switch([label, 0].into()),
        _ => Operand::Ref(Token(number as u32)),
    };
    Instruction::new(op, operand)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn decoding_undoes_encoding(parts in prop::collection::vec((any::<u16>(), any::<i64>(), 0..64), 2..300)) {
        let length = parts.len() as u32;
        let mut listing = Listing::new(parts.iter().map(|&(code, number, shift)| instruction(code, number >> shift, length)).collect());
        let middle = length / 2;
        listing.regions.push(Region { kind: Handler::Finally, try_start: 0, try_end: middle, handler_start: middle, handler_end: length });
        let encoded = encode(&listing, 3, Token::NIL, true);
        let raw = RawBody::parse(&encoded.bytes).unwrap();
        let decoded = raw.decode(1).unwrap();
        prop_assert_eq!(raw.bytes.len(), encoded.bytes.len());
        prop_assert_eq!(shapes(&decoded), shapes(&listing));
        prop_assert_eq!(decoded.regions, listing.regions);
    }
}

#[test]
fn the_shortest_forms_are_written() {
    let code = vec![
        Instruction::on_variable(Op::Ldarg, 1),
        Instruction::int(-1),
        Instruction::branch(Op::Blt, 0),
        Instruction::on_variable(Op::Ldloca, 0),
        Instruction::plain(Op::Ret),
    ];
    assert_eq!(
        encode(&Listing::new(code), 2, Token::NIL, true).bytes,
        [0x1e, 0x03, 0x15, 0x32, 0xfc, 0x12, 0x00, 0x2a]
    );
}

#[test]
fn a_branch_into_an_instruction_is_refused() {
    let error = RawBody::parse(&[0x0e, 0x2b, 0xff, 0x2a]).unwrap().decode(1).unwrap_err();
    assert_eq!(error.message(), "points at no instruction (offset 0x1)");
}

#[test]
fn branches_follow_a_splice() {
    let mut listing: Listing = Listing::new(vec![
        Instruction::branch(Op::Brtrue, 1),
        Instruction::plain(Op::Nop),
        Instruction::plain(Op::Pop),
        Instruction::branch(Op::Br, 0),
    ]);
    let mut splice = Splice::new();
    splice.prepend([Instruction::int(1)]);
    splice.remove(1);
    splice.replace(2, [Instruction::branch(Op::Brfalse, Splice::<Token>::inner(2)), Instruction::plain(Op::Ret)]);
    splice.apply(&mut listing);
    let targets: Vec<_> = listing.instructions.iter().flat_map(|instruction| instruction.targets().to_vec()).collect();
    assert_eq!(targets, [2, 4, 1]);
}
