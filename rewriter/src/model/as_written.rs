//! A library's methods as they were before weaving, kept in the woven file for the weave of its users.
//!
//! They are in a debug directory entry: `ILWO`, the size of the metadata that their tokens refer to, and then, deflated,
//! each method's row, its implementation flags, the size of its body and the body. All numbers have 32 bits.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};

use crate::error::{Error, Result};
use crate::il::{EncodedBody, RawBody};
use crate::metadata::cursor::Cursor;
use crate::metadata::{Metadata, Table, Token, col};
use crate::pe::{DebugEntry, Image};

const MAGIC: &[u8] = b"ILWO";

/// By MethodDef row: the flags and the body.
#[derive(Default)]
pub(crate) struct AsWritten {
    pub(super) methods: BTreeMap<u32, (u32, Vec<u8>)>,
}

impl AsWritten {
    pub fn is_entry(entry: &DebugEntry<'_>) -> bool {
        entry.kind == DebugEntry::UNKNOWN && entry.data.starts_with(MAGIC)
    }

    pub fn to_entry(&self, metadata_size: usize) -> Option<DebugEntry<'static>> {
        let mut plain = Vec::new();
        for (&row, (flags, body)) in &self.methods {
            plain.extend([row, *flags, body.len() as u32].map(u32::to_le_bytes).as_flattened());
            plain.extend(body);
        }
        let header = [MAGIC, &(metadata_size as u32).to_le_bytes()].concat();
        let mut encoder = DeflateEncoder::new(header, Compression::fast());
        let data = encoder.write_all(&plain).and_then(|()| encoder.finish()).expect("writing to memory cannot fail");
        (!self.methods.is_empty()).then(|| DebugEntry::new(DebugEntry::UNKNOWN, data))
    }

    /// Empty if another tool has rewritten the metadata since.
    pub(super) fn read(image: &Image) -> Result<Self> {
        let header = [MAGIC, &(image.metadata().len() as u32).to_le_bytes()].concat();
        let (entries, mut plain) = (image.debug_entries()?, Vec::new());
        if let Some(deflated) =
            entries.iter().filter(|it| Self::is_entry(it)).find_map(|it| it.data.strip_prefix(&*header))
        {
            let inflated = DeflateDecoder::new(deflated).take(Image::MAX_SIZE).read_to_end(&mut plain);
            inflated.map_err(|_| Error::malformed("the record of its unwoven methods is damaged"))?;
        }
        let (mut cursor, mut methods) = (Cursor::new(&plain), BTreeMap::new());
        while !cursor.is_empty() {
            let (row, flags, size) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
            methods.insert(row, (flags, cursor.take(size as usize)?.to_vec()));
        }
        Ok(Self { methods })
    }

    /// The lists of locals that the bodies have.
    pub fn locals(&self) -> impl Iterator<Item = Token> {
        self.methods.values().filter_map(|(_, body)| Some(RawBody::parse(body).ok()?.locals))
    }

    /// Puts the flags back, and returns the bodies.
    pub(super) fn restore(self, metadata: &mut Metadata) -> BTreeMap<u32, EncodedBody> {
        let rows = metadata.rows(Table::MethodDef);
        let restore = |(row, (flags, bytes))| {
            metadata.set(col::method_def::IMPL_FLAGS, row, flags);
            (row, EncodedBody { bytes, code_size: 0, locals: Token::NIL, placements: Vec::new() })
        };
        self.methods.into_iter().filter(|(row, _)| rows.contains(row)).map(restore).collect()
    }
}
