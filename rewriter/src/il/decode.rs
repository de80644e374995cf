//! Reads a method body (II.25.4).

use super::{Handler, Instruction, Label, Listing, Op, Operand, OperandKind, Origin, Region};
use crate::error::{Error, Result};
use crate::metadata::Token;
use crate::metadata::cursor::Cursor;

pub(super) const TINY: u8 = 0x2;
pub(super) const FAT: u8 = 0x3;
pub(super) const MORE_SECTIONS: u16 = 0x08;
pub(super) const INIT_LOCALS: u16 = 0x10;
pub(super) const SECTION_OF_REGIONS: u8 = 0x01;
pub(super) const SECTION_IS_FAT: u8 = 0x40;
const SECTION_IS_FOLLOWED: u8 = 0x80;

/// A body whose header is read and whose instructions are not.
#[derive(Clone)]
pub(crate) struct RawBody<'a> {
    pub max_stack: u16,
    pub init_locals: bool,
    pub locals: Token,
    pub code: &'a [u8],
    /// The whole body: header, code and sections.
    pub bytes: &'a [u8],
    /// The kind byte and the clauses of each section.
    sections: Vec<(u8, &'a [u8])>,
}

/// The size of the body that `bytes` starts with.
pub(crate) fn body_size(bytes: &[u8]) -> Result<usize> {
    Ok(RawBody::parse(bytes)?.bytes.len())
}

impl<'a> RawBody<'a> {
    /// Reads the body that `bytes` starts with.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let first = cursor.clone().u8()?;
        let (flags, max_stack, code_size, locals) = match first & 0x3 {
            TINY => (0, 8, u32::from(cursor.u8()? >> 2), 0),
            FAT => (cursor.u16()?, cursor.u16()?, cursor.u32()?, cursor.u32()?),
            _ => return Err(Error::malformed(format!("has an unknown header ({first:#04x})"))),
        };
        if first & 0x3 == FAT && flags >> 12 != 3 {
            return Err(Error::malformed("has a header of the wrong size"));
        }
        let code = cursor.take(code_size as usize)?;
        let mut sections = Vec::new();
        let mut more = flags & MORE_SECTIONS != 0;
        while more {
            cursor.align(4)?;
            let header = cursor.u32()?;
            let kind = header as u8;
            let (size, clause_size) =
                if kind & SECTION_IS_FAT != 0 { (header >> 8, 24) } else { (header >> 8 & 0xff, 12) };
            // Some compilers leave the header out of the size; the runtime counts whole clauses, as this does.
            let size =
                if kind & SECTION_OF_REGIONS != 0 { size / clause_size * clause_size } else { size.saturating_sub(4) };
            sections.push((kind, cursor.take(size as usize)?));
            more = kind & SECTION_IS_FOLLOWED != 0;
        }
        let bytes = &bytes[..cursor.position()];
        Ok(Self { max_stack, init_locals: flags & INIT_LOCALS != 0, locals: Token(locals), code, bytes, sections })
    }

    /// Calls `visit` with each instruction's offset, opcode and operand. Labels here are byte offsets.
    #[inline]
    pub fn scan(&self, mut visit: impl FnMut(u32, Op, Operand<Token>)) -> Result<()> {
        let mut cursor = Cursor::new(self.code);
        while !cursor.is_empty() {
            let offset = cursor.position() as u32;
            let (op, operand) = read_instruction(&mut cursor)
                .map_err(|_| Error::malformed(format!("has a cut or unknown instruction (offset {offset:#x})")))?;
            visit(offset, op, operand);
        }
        Ok(())
    }

    /// Each instruction's origin is its own offset in `method`.
    pub fn decode(&self, method: u32) -> Result<Listing> {
        let mut instructions = Vec::with_capacity(self.code.len() / 2);
        let mut index_at = vec![Label::MAX; self.code.len() + 1];
        self.scan(|offset, op, operand| {
            index_at[offset as usize] = instructions.len() as Label;
            instructions.push(Instruction { op, operand, origin: Some(Origin { method, offset }) });
        })?;
        let end = instructions.len() as Label;
        index_at[self.code.len()] = end;
        let resolve = |label: &mut Label, limit: Label| {
            let index = index_at.get(*label as usize).filter(|&&index| index < limit);
            *label = *index.ok_or_else(|| Error::malformed(format!("points at no instruction (offset {label:#x})")))?;
            Ok(())
        };
        for instruction in &mut instructions {
            instruction.targets_mut().iter_mut().try_for_each(|label| resolve(label, end))?;
        }
        let mut regions = self.regions()?;
        for region in &mut regions {
            region.labels_mut().try_for_each(|label| resolve(label, end + 1))?;
            if region.try_start >= region.try_end || region.entries().any(|(entry, _)| entry >= region.handler_end) {
                return Err(Error::malformed("has an empty exception region"));
            }
        }
        Ok(Listing { instructions, regions })
    }

    fn regions(&self) -> Result<Vec<Region<Token>>> {
        let mut regions = Vec::new();
        for &(kind, clauses) in self.sections.iter().filter(|(kind, _)| kind & SECTION_OF_REGIONS != 0) {
            let mut cursor = Cursor::new(clauses);
            while !cursor.is_empty() {
                let mut read = |small_size: u8| match small_size {
                    _ if kind & SECTION_IS_FAT != 0 => cursor.u32(),
                    1 => cursor.u8().map(u32::from),
                    _ => cursor.u16().map(u32::from),
                };
                let (flags, try_start, try_size, handler_start, handler_size) =
                    (read(2)?, read(2)?, read(1)?, read(2)?, read(1)?);
                let kind = match (flags, cursor.u32()?) {
                    (0, class) => Handler::Catch(Token(class)),
                    (1, start) => Handler::Filter(start),
                    (2, _) => Handler::Finally,
                    (4, _) => Handler::Fault,
                    _ => return Err(Error::malformed(format!("has an unknown kind of exception handler ({flags})"))),
                };
                let (try_end, handler_end) =
                    (try_start.saturating_add(try_size), handler_start.saturating_add(handler_size));
                regions.push(Region { kind, try_start, try_end, handler_start, handler_end });
            }
        }
        Ok(regions)
    }
}

/// The opcodes 0x0e-0x13, in order.
pub(super) const SHORT_VARIABLE_OPS: [Op; 6] = [Op::Ldarg, Op::Ldarga, Op::Starg, Op::Ldloc, Op::Ldloca, Op::Stloc];
/// The opcodes 0x02-0x0d, four to each.
pub(super) const NUMBERED_VARIABLE_OPS: [Op; 3] = [Op::Ldarg, Op::Ldloc, Op::Stloc];
/// From `br.s` to `br`, and likewise for the conditional branches.
pub(super) const SHORT_BRANCH_DISTANCE: u16 = 0x0d;

#[inline(always)]
fn read_instruction(cursor: &mut Cursor<'_>) -> Result<(Op, Operand<Token>)> {
    let known = |code: u16| Op::from_code(code).ok_or_else(|| Error::malformed("unknown opcode"));
    let target = |cursor: &Cursor<'_>, distance: i32| (cursor.position() as u32).wrapping_add_signed(distance);
    let code = u16::from(cursor.u8()?);
    let op = match code {
        0x02..=0x0d => return Ok((NUMBERED_VARIABLE_OPS[(code as usize - 2) / 4], Operand::Variable((code - 2) % 4))),
        0x0e..=0x13 => return Ok((SHORT_VARIABLE_OPS[code as usize - 0x0e], Operand::Variable(cursor.u8()?.into()))),
        0x15..=0x1e => return Ok((Op::LdcI4, Operand::Number(i64::from(code) - 0x16))),
        0x1f => return Ok((Op::LdcI4, Operand::Number((cursor.u8()? as i8).into()))),
        0x2b..=0x37 | 0xde => {
            let op = if code == 0xde { Op::Leave } else { known(code + SHORT_BRANCH_DISTANCE)? };
            let distance = cursor.u8()? as i8;
            return Ok((op, Operand::Label(target(cursor, distance.into()))));
        }
        0xfe => known(0xfe00 | u16::from(cursor.u8()?))?,
        _ => known(code)?,
    };
    let operand = match op.operand_kind() {
        OperandKind::None => Operand::None,
        OperandKind::Byte => Operand::Number(cursor.u8()?.into()),
        OperandKind::Int32 => Operand::Number((cursor.u32()? as i32).into()),
        OperandKind::Bits64 => Operand::Number(cursor.u64()? as i64),
        OperandKind::Variable => Operand::Variable(cursor.u16()?),
        OperandKind::Label => {
            let distance = cursor.u32()? as i32;
            Operand::Label(target(cursor, distance))
        }
        OperandKind::Switch => {
            let count = cursor.u32()? as usize;
            let distances = cursor.take(count.saturating_mul(4))?.as_chunks().0;
            Operand::Switch(distances.iter().map(|&distance| target(cursor, i32::from_le_bytes(distance))).collect())
        }
        _ => Operand::Ref(Token(cursor.u32()?)),
    };
    Ok((op, operand))
}
