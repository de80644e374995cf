//! Drops the signatures that one pass added and a later one had no more use for.

use super::schema::Kind;
use super::{Column, Metadata, Table, Token, col};

/// II.23.2.6: one local, an `int32`.
const SMALLEST_LOCALS: [u8; 3] = [0x07, 1, 0x08];

impl Metadata {
    /// No row moves: an added list of locals that is not in use stays as the smallest there is.
    pub fn compact(&mut self, is_in_use: impl Fn(Token) -> bool) {
        let Some(first_added) = self.heaps.blobs.first_added() else { return };
        for row in self.rows(Table::StandAloneSig).filter(|&row| !is_in_use(Token::new(Table::StandAloneSig, row))) {
            let offset = self.get(col::stand_alone_sig::SIGNATURE, row);
            if offset >= first_added && self.heaps.blob(offset).starts_with(&SMALLEST_LOCALS[..1]) {
                let smallest = self.heaps.add_blob(&SMALLEST_LOCALS);
                self.set(col::stand_alone_sig::SIGNATURE, row, smallest);
            }
        }
        let old = self.heaps.blobs.forget_added();
        for table in (0..64).filter_map(Table::from_number) {
            let blobs = table.columns().iter().enumerate().filter(|(_, kind)| matches!(kind, Kind::Blob));
            for column in blobs.map(|(index, _)| Column { table, index }) {
                for row in self.rows(table) {
                    if let Some(blob) =
                        Some(self.get(column, row)).filter(|&it| it >= first_added).and_then(|it| old.get(it))
                    {
                        let offset = self.heaps.add_blob(blob);
                        self.set(column, row, offset);
                    }
                }
            }
        }
    }
}
