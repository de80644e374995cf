//! Writes a method body. This is the one place where instructions get offsets.

use super::decode::{
    FAT, INIT_LOCALS, MORE_SECTIONS, NUMBERED_VARIABLE_OPS, SECTION_IS_FAT, SECTION_OF_REGIONS, SHORT_BRANCH_DISTANCE,
    SHORT_VARIABLE_OPS, TINY,
};
use super::{Handler, Instruction, Label, Listing, Op, Operand, OperandKind, Origin};
use crate::metadata::Token;

/// Each round can only shorten more branches; stopping early leaves some long, which is still correct.
const SHORTENING_ROUNDS: usize = 4;

/// Where an instruction went, and where it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placement {
    pub offset: u32,
    pub origin: Option<Origin>,
}

#[derive(Debug, Clone)]
pub(crate) struct EncodedBody {
    /// Header, code and sections. A fat header must be placed at a multiple of four.
    pub bytes: Vec<u8>,
    pub code_size: u32,
    pub locals: Token,
    /// One for each instruction, in order.
    pub placements: Vec<Placement>,
}

pub(crate) fn encode(listing: &Listing, max_stack: u16, locals: Token, init_locals: bool) -> EncodedBody {
    let instructions = &listing.instructions;
    let offsets = lay_out(instructions);
    let code_size = offsets[instructions.len()];
    let mut bytes = Vec::with_capacity(12 + code_size as usize);

    let needs_zeroing = init_locals && listing.contains(Op::Localloc);
    if code_size < 64 && max_stack <= 8 && locals.is_nil() && listing.regions.is_empty() && !needs_zeroing {
        bytes.push((code_size as u8) << 2 | TINY);
    } else {
        let sections = if listing.regions.is_empty() { 0 } else { MORE_SECTIONS };
        bytes.extend((0x3000 | u16::from(FAT) | sections | if init_locals { INIT_LOCALS } else { 0 }).to_le_bytes());
        bytes.extend(max_stack.to_le_bytes());
        bytes.extend(code_size.to_le_bytes());
        bytes.extend(locals.0.to_le_bytes());
    }
    for (instruction, span) in instructions.iter().zip(offsets.windows(2)) {
        let distance = |label: Label| offsets[label as usize].wrapping_sub(span[1]) as i32;
        write_instruction(instruction, span[1] - span[0] == 2, distance, &mut bytes);
    }
    write_regions(listing, &offsets, &mut bytes);

    let placements =
        instructions.iter().zip(offsets).map(|(instruction, offset)| Placement { offset, origin: instruction.origin });
    EncodedBody { bytes, code_size, locals, placements: placements.collect() }
}

/// The offset of each instruction, and of the end.
fn lay_out(instructions: &[Instruction<Token>]) -> Vec<u32> {
    let mut scratch = Vec::new();
    let size_of = |instruction| {
        scratch.clear();
        write_instruction(instruction, false, |_| 0, &mut scratch);
        scratch.len() as u32
    };
    let mut sizes: Vec<u32> = instructions.iter().map(size_of).collect();
    let mut offsets = vec![0; sizes.len() + 1];
    for round in 0.. {
        (0..sizes.len()).for_each(|at| offsets[at + 1] = offsets[at] + sizes[at]);
        if round == SHORTENING_ROUNDS {
            break;
        }
        let mut shortened = false;
        for (at, instruction) in instructions.iter().enumerate() {
            if let Operand::Label(label) = instruction.operand
                && sizes[at] > 2
                && i8::try_from(i64::from(offsets[label as usize]) - i64::from(offsets[at + 1])).is_ok()
            {
                sizes[at] = 2;
                shortened = true;
            }
        }
        if !shortened {
            break;
        }
    }
    offsets
}

fn write_instruction(
    instruction: &Instruction<Token>,
    short_branch: bool,
    distance: impl Fn(Label) -> i32,
    out: &mut Vec<u8>,
) {
    let op = instruction.op;
    let position_in = |ops: &[Op]| ops.iter().position(|&other| other == op).map(|at| at as u8);
    match instruction.operand {
        Operand::Variable(index @ 0..=0xff) => {
            match (position_in(&NUMBERED_VARIABLE_OPS), position_in(&SHORT_VARIABLE_OPS)) {
                (Some(group), _) if index < 4 => out.push(0x02 + 4 * group + index as u8),
                (_, short) => out.extend([0x0e + short.unwrap_or(0), index as u8]),
            }
            return;
        }
        Operand::Number(value @ -1..=8) if op == Op::LdcI4 => return out.push((0x16 + value) as u8),
        Operand::Number(value @ -128..=127) if op == Op::LdcI4 => return out.extend([0x1f, value as u8]),
        Operand::Label(label) if short_branch => {
            let code = if op == Op::Leave { 0xde } else { op.code() - SHORT_BRANCH_DISTANCE };
            return out.extend([code as u8, distance(label) as u8]);
        }
        _ => {}
    }
    if op.code() > 0xff {
        out.push(0xfe);
    }
    out.push(op.code() as u8);
    match &instruction.operand {
        Operand::None => {}
        Operand::Number(value) => match op.operand_kind() {
            OperandKind::Byte => out.push(*value as u8),
            OperandKind::Int32 => out.extend((*value as i32).to_le_bytes()),
            _ => out.extend(value.to_le_bytes()),
        },
        Operand::Variable(index) => out.extend(index.to_le_bytes()),
        Operand::Label(label) => out.extend(distance(*label).to_le_bytes()),
        Operand::Switch(labels) => {
            out.extend((labels.len() as u32).to_le_bytes());
            out.extend(labels.iter().flat_map(|&label| distance(label).to_le_bytes()));
        }
        Operand::Ref(token) => out.extend(token.0.to_le_bytes()),
    }
}

fn write_regions(listing: &Listing, offsets: &[u32], out: &mut Vec<u8>) {
    if listing.regions.is_empty() {
        return;
    }
    let offset = |label: Label| offsets[label as usize];
    let clauses: Vec<[u32; 6]> = (listing.regions.iter())
        .map(|region| {
            let (flags, extra) = match region.kind {
                Handler::Catch(class) => (0, class.0),
                Handler::Filter(start) => (1, offset(start)),
                Handler::Finally => (2, 0),
                Handler::Fault => (4, 0),
            };
            let (try_start, handler_start) = (offset(region.try_start), offset(region.handler_start));
            [
                flags,
                try_start,
                offset(region.try_end) - try_start,
                handler_start,
                offset(region.handler_end) - handler_start,
                extra,
            ]
        })
        .collect();
    const SMALL_WIDTHS: [usize; 6] = [2, 2, 1, 2, 1, 4];
    let fits =
        |clause: &[u32; 6]| clause.iter().zip(SMALL_WIDTHS).all(|(&value, width)| u64::from(value) < 1 << (8 * width));
    let is_small = clauses.len() <= 20 && clauses.iter().all(fits);
    let (kind, widths) =
        if is_small { (SECTION_OF_REGIONS, SMALL_WIDTHS) } else { (SECTION_OF_REGIONS | SECTION_IS_FAT, [4; 6]) };
    out.resize(out.len().next_multiple_of(4), 0);
    let size = 4 + clauses.len() * widths.iter().sum::<usize>();
    out.extend(((size as u32) << 8 | u32::from(kind)).to_le_bytes());
    for (value, width) in clauses.iter().flat_map(|clause| clause.iter().zip(widths)) {
        out.extend(&value.to_le_bytes()[..width]);
    }
}
