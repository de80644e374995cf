//! Tokens: a table and a row in one number.

use std::fmt;

pub(crate) use super::schema::Table;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Token(pub u32);

impl Token {
    pub const NIL: Token = Token(0);
    /// Rows, and offsets in the `#US` heap, have 24 bits.
    pub const MAX_ROW: u32 = 0x00ff_ffff;
    const USER_STRING: u32 = 0x70;

    pub const fn new(table: Table, row: u32) -> Self {
        Self((table as u32) << 24 | row)
    }

    pub const fn user_string(offset: u32) -> Self {
        Self(Self::USER_STRING << 24 | offset)
    }

    #[inline]
    pub fn table(self) -> Option<Table> {
        Table::from_number((self.0 >> 24) as u8)
    }

    pub const fn row(self) -> u32 {
        self.0 & Self::MAX_ROW
    }

    pub const fn is_nil(self) -> bool {
        self.row() == 0
    }

    /// The row, if this names one in `table`.
    pub fn row_in(self, table: Table) -> Option<u32> {
        (self.0 >> 24 == table as u32 && !self.is_nil()).then_some(self.row())
    }

    pub const fn is_user_string(self) -> bool {
        self.0 >> 24 == Self::USER_STRING
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}
