//! ECMA-335 metadata (II.24): tables and heaps that can be read, edited and written.
//!
//! Portable PDBs use the same container. Every index is checked once, while reading, so accessors cannot fail.

mod compact;
pub(crate) mod cursor;
pub(crate) mod flags;
mod heaps;
mod renumber;
mod root;
pub(crate) mod schema;
mod tables;
mod token;

#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

pub(crate) use heaps::Heaps;
pub(crate) use renumber::Renumbering;
pub(crate) use root::PdbStream;
pub(crate) use schema::{Column, col};
pub(crate) use token::{Table, Token};

use tables::Tables;

/// The metadata of one module or portable PDB. Rows are counted from 1, and 0 is "none".
#[derive(Clone)]
pub(crate) struct Metadata {
    pub heaps: Heaps,
    /// Present in a portable PDB.
    pub pdb: Option<PdbStream>,
    tables: Tables,
    header: root::Header,
    /// The method of each Param row added since reading; `sort` moves the rows into that method's run.
    added_parameter_owners: Vec<u32>,
}

impl Metadata {
    pub fn row_count(&self, table: Table) -> u32 {
        self.tables[table].len()
    }

    pub fn rows(&self, table: Table) -> Range<u32> {
        1..self.row_count(table) + 1
    }

    pub fn contains(&self, token: Token) -> bool {
        token.table().is_some_and(|table| self.rows(table).contains(&token.row()))
    }

    /// The cells of a row in schema order, with coded indexes as tokens. Empty if there is no such row.
    pub fn row(&self, table: Table, row: u32) -> &[u32] {
        self.tables[table].row(row)
    }

    /// One cell, or 0 if there is no such row.
    #[inline]
    pub fn get(&self, column: Column, row: u32) -> u32 {
        self.row(column.table, row).get(column.index).copied().unwrap_or(0)
    }

    /// A coded index.
    pub fn token(&self, column: Column, row: u32) -> Token {
        Token(self.get(column, row))
    }

    pub fn string(&self, column: Column, row: u32) -> &str {
        self.heaps.string(self.get(column, row))
    }

    pub fn blob(&self, column: Column, row: u32) -> &[u8] {
        self.heaps.blob(self.get(column, row))
    }

    /// The run of rows that a list column, such as a type's methods, owns.
    pub fn list(&self, column: Column, row: u32) -> Range<u32> {
        let start = self.get(column, row);
        match column.kind() {
            schema::Kind::List(_) if start > 0 && row < self.row_count(column.table) => {
                start..self.get(column, row + 1)
            }
            schema::Kind::List(target) if start > 0 => start..self.row_count(target) + 1,
            _ => 0..0,
        }
    }

    pub fn set(&mut self, column: Column, row: u32, value: u32) {
        self.tables[column.table].set(row, column.index, value);
    }

    /// Appends a row and returns its number. Call [`Metadata::sort`] before writing.
    pub fn push(&mut self, table: Table, cells: &[u32]) -> u32 {
        self.tables[table].push(cells)
    }

    /// Adds a Param row to any method, old or new. It joins the method's list in [`Metadata::sort`].
    pub fn push_parameter(&mut self, method: u32, sequence: u16, name: &str) {
        let name = self.heaps.add_string(name);
        self.push(Table::Param, &[0, sequence.into(), name]);
        self.added_parameter_owners.push(method);
    }

    /// The Param rows that a method had when it was read.
    pub fn original_parameters(&self, method: u32) -> Range<u32> {
        let run = self.list(col::method_def::PARAMS, method);
        run.start..run.end.min(self.end_of_original_parameters())
    }

    pub fn end_of_original_parameters(&self) -> u32 {
        self.row_count(Table::Param) + 1 - self.added_parameter_owners.len() as u32
    }

    pub fn mvid(&self) -> [u8; 16] {
        self.heaps.guid(self.get(col::module::MVID, 1))
    }
}

/// A GUID as .NET prints it.
pub(crate) fn guid_text(guid: &[u8; 16]) -> String {
    let hex = |order: &[usize]| -> String { order.iter().map(|&at| format!("{:02x}", guid[at])).collect() };
    [hex(&[3, 2, 1, 0]), hex(&[5, 4]), hex(&[7, 6]), hex(&[8, 9]), hex(&[10, 11, 12, 13, 14, 15])].join("-")
}
