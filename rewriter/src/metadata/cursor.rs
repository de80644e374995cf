//! Little-endian and compressed (II.23.2) integers.

use byteorder::{ByteOrder, LittleEndian};

use crate::error::{Error, Result};

/// Reads forward through a slice, failing at its end.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    pub fn is_empty(&self) -> bool {
        self.position == self.bytes.len()
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..length).ok_or_else(|| self.cut_short())?;
        self.position += length;
        Ok(taken)
    }

    #[cold]
    fn cut_short(&self) -> Error {
        Error::malformed(format!("ends too soon (offset {:#x})", self.position))
    }

    pub fn align(&mut self, alignment: usize) -> Result<()> {
        self.take(self.position.next_multiple_of(alignment) - self.position).map(drop)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.take(2).map(LittleEndian::read_u16)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.take(4).map(LittleEndian::read_u32)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.take(8).map(LittleEndian::read_u64)
    }

    #[inline]
    pub fn compressed(&mut self) -> Result<u32> {
        let first = u32::from(self.u8()?);
        if first < 0x80 { Ok(first) } else { self.long_compressed(first) }
    }

    #[inline(never)]
    fn long_compressed(&mut self, first: u32) -> Result<u32> {
        match first {
            0x80..=0xbf => Ok((first & 0x3f) << 8 | u32::from(self.u8()?)),
            0xc0..=0xdf => Ok((first & 0x1f) << 24 | byteorder::BigEndian::read_u24(self.take(3)?)),
            _ => Err(Error::malformed(format!("holds a bad compressed integer (offset {:#x})", self.position - 1))),
        }
    }

    pub fn compressed_signed(&mut self) -> Result<i32> {
        let start = self.position;
        let rotated = self.compressed()? as i32;
        let magnitude_bits = match self.position - start {
            1 => 6,
            2 => 13,
            _ => 28,
        };
        Ok((rotated >> 1) - ((rotated & 1) << magnitude_bits))
    }
}

/// Writes the low 29 bits of `value`.
pub(crate) fn write_compressed(out: &mut Vec<u8>, value: u32) {
    match value {
        0..0x80 => out.push(value as u8),
        0x80..0x4000 => out.extend((value as u16 | 0x8000).to_be_bytes()),
        _ => out.extend((value & 0x1fff_ffff | 0xc000_0000).to_be_bytes()),
    }
}

pub(crate) fn write_compressed_signed(out: &mut Vec<u8>, value: i32) {
    let rotated = (value as u32) << 1 | u32::from(value < 0);
    match value {
        -0x40..0x40 => out.push(rotated as u8 & 0x7f),
        -0x2000..0x2000 => out.extend((rotated as u16 & 0x3fff | 0x8000).to_be_bytes()),
        _ => out.extend((rotated & 0x1fff_ffff | 0xc000_0000).to_be_bytes()),
    }
}
