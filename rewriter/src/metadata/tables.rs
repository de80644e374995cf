//! The `#~` stream (II.24.2.6).

use std::ops::{Index, IndexMut};

use byteorder::{ByteOrder, LittleEndian};
use rayon::prelude::*;

use super::cursor::Cursor;
use super::schema::{Kind, Sizes};
use super::{Heaps, Table, Token};
use crate::error::{Error, Result};

const WIDE_STRINGS: u8 = 0x01;
const WIDE_GUIDS: u8 = 0x02;
const WIDE_BLOBS: u8 = 0x04;
const EXTRA_DATA: u8 = 0x40;

/// One table, a `u32` to a cell.
#[derive(Clone, Default)]
pub(super) struct Rows {
    pub cells: Vec<u32>,
    pub columns: usize,
    count: u32,
    /// Rows were added or changed, so the table may be out of order.
    pub edited: bool,
}

impl Rows {
    pub fn len(&self) -> u32 {
        self.count
    }

    #[inline]
    pub fn row(&self, row: u32) -> &[u32] {
        let end = row as usize * self.columns;
        self.cells.get(end.wrapping_sub(self.columns)..end).unwrap_or_default()
    }

    pub fn set(&mut self, row: u32, column: usize, value: u32) {
        self.cells[(row as usize - 1) * self.columns + column] = value;
        self.edited = true;
    }

    pub fn push(&mut self, cells: &[u32]) -> u32 {
        assert_eq!(cells.len(), self.columns, "a row has one cell for each column of the schema");
        self.cells.extend_from_slice(cells);
        self.edited = true;
        self.count += 1;
        self.count
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.count = 0;
    }
}

#[derive(Clone)]
pub(super) struct Tables {
    by_number: Vec<Rows>,
    version: [u8; 2],
    sorted_mask: u64,
}

impl Index<Table> for Tables {
    type Output = Rows;

    #[inline]
    fn index(&self, table: Table) -> &Rows {
        &self.by_number[table as usize]
    }
}

impl IndexMut<Table> for Tables {
    fn index_mut(&mut self, table: Table) -> &mut Rows {
        &mut self.by_number[table as usize]
    }
}

impl Tables {
    /// `external_rows` are the row counts of the assembly that a PDB belongs to.
    pub fn read(stream: &[u8], heaps: &Heaps, external_rows: [u32; 64], parallel: bool) -> Result<Self> {
        let mut cursor = Cursor::new(stream);
        let header = cursor.take(8)?;
        let (version, heap_sizes) = ([header[4], header[5]], header[6]);
        let (present_mask, sorted_mask) = (cursor.u64()?, cursor.u64()?);
        let mut sizes = Sizes {
            rows: external_rows,
            wide_strings: heap_sizes & WIDE_STRINGS != 0,
            wide_guids: heap_sizes & WIDE_GUIDS != 0,
            wide_blobs: heap_sizes & WIDE_BLOBS != 0,
        };
        let mut present = Vec::new();
        for number in (0..64).filter(|number| present_mask >> number & 1 == 1) {
            let count = cursor.u32()?;
            match Table::from_number(number) {
                _ if count == 0 => {}
                Some(table) if count <= Token::MAX_ROW => {
                    sizes.rows[table as usize] = count;
                    present.push(table);
                }
                Some(table) => return Err(Error::malformed(format!("{table:?} has more rows than a token can name"))),
                None => {
                    return Err(Error::malformed(format!(
                        "table {number:#04x} is not part of a finished assembly (is this edit-and-continue metadata?)"
                    )));
                }
            }
        }
        if heap_sizes & EXTRA_DATA != 0 {
            cursor.u32()?;
        }
        let mut extents = Vec::new();
        for table in present {
            let size = sizes.rows[table as usize] as usize * sizes.row_size(table);
            extents.push((table, cursor.take(size).map_err(|error| error.within(format!("{table:?}")))?));
        }
        let decode = |&(table, bytes): &(Table, &[u8])| read_table(table, bytes, &sizes, heaps);
        let decoded: Vec<_> =
            if parallel { extents.par_iter().map(decode).collect() } else { extents.iter().map(decode).collect() };

        let mut tables = Self { by_number: vec![Rows::default(); 64], version, sorted_mask };
        for &table in Table::ALL {
            tables[table].columns = table.columns().len();
        }
        for ((table, _), cells) in extents.into_iter().zip(decoded) {
            tables[table].cells = cells?;
            tables[table].count = sizes.rows[table as usize];
        }
        Ok(tables)
    }

    pub fn layout(&self, heaps: &Heaps, external_rows: [u32; 64]) -> Layout {
        let present: Vec<Table> = Table::ALL.iter().copied().filter(|&table| self[table].count > 0).collect();
        let mut sizes = Sizes {
            rows: external_rows,
            wide_strings: heaps.strings.len() >= 1 << 16,
            wide_guids: heaps.guids.len() >= 1 << 16,
            wide_blobs: heaps.blobs.bytes.len() >= 1 << 16,
        };
        for &table in &present {
            sizes.rows[table as usize] = self[table].count;
        }
        Layout { present, sizes }
    }

    /// Fills `out`, which is [`Layout::size`] zero bytes.
    pub fn write(&self, layout: &Layout, out: &mut [u8]) -> Result<()> {
        let Layout { present, sizes } = layout;
        let (header, mut rest) = out.split_at_mut(layout.header_size());
        header[4..6].copy_from_slice(&self.version);
        header[6] = u8::from(sizes.wide_strings) * WIDE_STRINGS
            + u8::from(sizes.wide_guids) * WIDE_GUIDS
            + u8::from(sizes.wide_blobs) * WIDE_BLOBS;
        header[7] = 1;
        LittleEndian::write_u64(&mut header[8..], present.iter().map(|&table| 1 << table as u8).sum());
        LittleEndian::write_u64(&mut header[16..], self.sorted_mask);
        let mut extents = Vec::new();
        for (&table, count) in present.iter().zip(header[24..].chunks_exact_mut(4)) {
            LittleEndian::write_u32(count, self[table].count);
            let (extent, after) = rest.split_at_mut(layout.table_size(table));
            extents.push((table, extent));
            rest = after;
        }
        let results: Vec<_> =
            extents.into_par_iter().map(|(table, extent)| write_table(table, &self[table], sizes, extent)).collect();
        results.into_iter().collect()
    }
}

pub(super) struct Layout {
    present: Vec<Table>,
    sizes: Sizes,
}

impl Layout {
    fn header_size(&self) -> usize {
        24 + 4 * self.present.len()
    }

    fn table_size(&self, table: Table) -> usize {
        self.sizes.rows[table as usize] as usize * self.sizes.row_size(table)
    }

    /// Includes a spare byte, as readers that load four bytes at a time expect.
    pub fn size(&self) -> usize {
        self.header_size() + self.present.iter().map(|&table| self.table_size(table)).sum::<usize>() + 1
    }
}

fn read_table(table: Table, bytes: &[u8], sizes: &Sizes, heaps: &Heaps) -> Result<Vec<u32>> {
    let (columns, row_size) = (table.columns(), sizes.row_size(table));
    let mut cells = vec![0; bytes.len() / row_size * columns.len()];
    let mut offset = 0;
    for (index, &kind) in columns.iter().enumerate() {
        let wide = sizes.is_wide(kind);
        let mut previous = 0;
        for (number, (row, source)) in
            cells.chunks_exact_mut(columns.len()).zip(bytes.chunks_exact(row_size)).enumerate()
        {
            let source = &source[offset..];
            let raw = if wide { LittleEndian::read_u32(source) } else { LittleEndian::read_u16(source).into() };
            previous = checked_cell(kind, raw, previous, sizes, heaps).ok_or_else(|| {
                Error::malformed(format!(
                    "column {} of {table:?} row {} points nowhere ({raw:#x})",
                    index + 1,
                    number + 1
                ))
            })?;
            row[index] = previous;
        }
        offset += sizes.width(kind);
    }
    Ok(cells)
}

#[inline(always)]
fn checked_cell(kind: Kind, raw: u32, cell_above: u32, sizes: &Sizes, heaps: &Heaps) -> Option<u32> {
    let valid = match kind {
        Kind::U16 | Kind::U32 => true,
        Kind::Str => raw == 0 || (raw as usize) < heaps.strings.len() && heaps.strings.is_char_boundary(raw as usize),
        Kind::Guid => raw as usize <= heaps.guids.len() / 16,
        Kind::Blob => raw == 0 || heaps.blobs.get(raw).is_some(),
        Kind::Row(table) => raw <= sizes.rows[table as usize],
        Kind::List(table) => (cell_above..=sizes.rows[table as usize] + 1).contains(&raw),
        Kind::Coded(index) => {
            return index
                .decode(raw)
                .filter(|token| token.row() <= sizes.rows[token.0 as usize >> 24])
                .map(|token| token.0);
        }
    };
    valid.then_some(raw)
}

fn write_table(table: Table, rows: &Rows, sizes: &Sizes, out: &mut [u8]) -> Result<()> {
    if rows.count > Token::MAX_ROW {
        return Err(Error::refused(format!("{table:?} would have more rows than a token can name")));
    }
    let row_size = sizes.row_size(table);
    let mut offset = 0;
    for (index, &kind) in table.columns().iter().enumerate() {
        let wide = sizes.is_wide(kind);
        for (row, target) in rows.cells.chunks_exact(rows.columns).zip(out.chunks_exact_mut(row_size)) {
            let value = if let Kind::Coded(coded) = kind { coded.encode(Token(row[index])) } else { row[index] };
            if wide {
                LittleEndian::write_u32(&mut target[offset..], value);
            } else {
                // The format cannot end a list after a table of exactly 65,535 rows.
                let value = u16::try_from(value).map_err(|_| {
                    Error::refused(format!("column {} of {table:?} cannot hold the value {value}", index + 1))
                })?;
                LittleEndian::write_u16(&mut target[offset..], value);
            }
        }
        offset += sizes.width(kind);
    }
    Ok(())
}
