//! The metadata root and its streams (II.24.2.1-2).

use super::cursor::Cursor;
use super::tables::Tables;
use super::{Heaps, Metadata, Table, col};
use crate::error::{Error, Result};

const SIGNATURE: &[u8] = b"BSJB";
const MAX_STREAM_NAME: usize = 32;
/// Compilers write five streams, and a PDB has six.
const MAX_STREAMS: u16 = 16;

/// What the root holds besides the streams that we understand.
#[derive(Clone)]
pub(super) struct Header {
    /// From the signature to the flags.
    prefix: Vec<u8>,
    other_streams: Vec<(Vec<u8>, Vec<u8>)>,
}

/// The `#Pdb` stream.
#[derive(Clone)]
pub(crate) struct PdbStream {
    pub id: [u8; 20],
    pub entry_point: u32,
    /// The row counts of the assembly, by table number. They decide the widths of the PDB's columns.
    pub assembly_rows: [u32; 64],
}

impl PdbStream {
    fn read(stream: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(stream);
        let mut id = [0; 20];
        id.copy_from_slice(cursor.take(20)?);
        let (entry_point, mask) = (cursor.u32()?, cursor.u64()?);
        let mut assembly_rows = [0; 64];
        for number in (0..64).filter(|number| mask >> number & 1 == 1) {
            assembly_rows[number] = cursor.u32()?.min(super::Token::MAX_ROW);
        }
        Ok(Self { id, entry_point, assembly_rows })
    }

    fn write(&self) -> Vec<u8> {
        let present = || self.assembly_rows.iter().enumerate().filter(|&(_, &count)| count > 0);
        let mut out = self.id.to_vec();
        out.extend(self.entry_point.to_le_bytes());
        out.extend(present().map(|(number, _)| 1u64 << number).sum::<u64>().to_le_bytes());
        out.extend(present().flat_map(|(_, count)| count.to_le_bytes()));
        out
    }
}

/// Written metadata, with the places of the identifiers that are derived from the finished bytes.
pub(crate) struct Written {
    pub bytes: Vec<u8>,
    pub mvid_offset: Option<usize>,
    pub pdb_id_offset: Option<usize>,
}

type Streams<'a> = Vec<(&'a [u8], &'a [u8])>;

fn read_root(bytes: &[u8]) -> Result<(Vec<u8>, Streams<'_>)> {
    let mut cursor = Cursor::new(bytes);
    if cursor.take(4)? != SIGNATURE {
        return Err(Error::malformed("does not start with the metadata signature"));
    }
    cursor.take(8)?;
    let version_length = cursor.u32()?;
    if version_length > 256 || version_length % 4 != 0 {
        return Err(Error::malformed(format!("has a version string of impossible length {version_length}")));
    }
    cursor.take(version_length as usize + 2)?;
    let prefix = bytes[..cursor.position()].to_vec();
    let count = cursor.u16()?;
    if count > MAX_STREAMS {
        return Err(Error::malformed(format!("has {count} streams, and the limit is {MAX_STREAMS}")));
    }
    let mut streams = Streams::new();
    for _ in 0..count {
        let (offset, size) = (cursor.u32()? as usize, cursor.u32()? as usize);
        let length = cursor.rest().iter().take(MAX_STREAM_NAME).position(|&byte| byte == 0);
        let name = cursor.take(length.ok_or_else(|| Error::malformed("has a stream name with no end"))?)?;
        cursor.u8()?;
        cursor.align(4)?;
        let fault = |what: &str| Error::malformed(format!("stream {} {what}", name.escape_ascii()));
        if streams.iter().any(|&(other, _)| other == name) {
            return Err(fault("appears twice"));
        }
        let data = bytes.get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(|| fault("runs past the end"))?;
        streams.push((name, data));
    }
    Ok((prefix, streams))
}

impl Metadata {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Self::read_with(bytes, true)
    }

    /// A caller that holds a lock must not be `parallel`: a waiting worker runs other jobs, which may want that lock.
    pub fn read_with(bytes: &[u8], parallel: bool) -> Result<Self> {
        let (prefix, mut streams) = read_root(bytes).map_err(|error| error.within("metadata root"))?;
        let mut take =
            |wanted: &[u8]| streams.iter().position(|&(name, _)| name == wanted).map(|at| streams.remove(at).1);
        let table_stream =
            take(b"#~").or_else(|| take(b"#-")).ok_or_else(|| Error::malformed("has no metadata tables"))?;
        let pdb = take(b"#Pdb").map(PdbStream::read).transpose().map_err(|error| error.within("#Pdb stream"))?;
        let [strings, guids, blobs, user_strings] =
            [&b"#Strings"[..], b"#GUID", b"#Blob", b"#US"].map(|name| take(name).unwrap_or_default());
        let heaps = Heaps::new(strings, guids, blobs, user_strings)?;
        let external_rows = pdb.as_ref().map_or([0; 64], |pdb| pdb.assembly_rows);
        let tables = Tables::read(table_stream, &heaps, external_rows, parallel)
            .map_err(|error| error.within("metadata tables"))?;
        let other_streams = streams.into_iter().map(|(name, data)| (name.to_vec(), data.to_vec())).collect();
        Ok(Self { heaps, pdb, tables, header: Header { prefix, other_streams }, added_parameter_owners: Vec::new() })
    }

    /// Row counts by table number, as a PDB records them.
    pub fn row_counts(&self) -> [u32; 64] {
        std::array::from_fn(|number| Table::from_number(number as u8).map_or(0, |table| self.row_count(table)))
    }

    pub fn clear(&mut self, table: Table) {
        self.tables[table].clear();
    }

    /// The size is a multiple of four, and does not depend on the values in fixed-width columns such as RVAs.
    pub fn write(&self) -> Result<Written> {
        let layout = self.tables.layout(&self.heaps, self.pdb.as_ref().map_or([0; 64], |pdb| pdb.assembly_rows));
        let pdb = self.pdb.as_ref().map(PdbStream::write);
        let heaps: [(&[u8], &[u8]); 4] = [
            (b"#Strings", self.heaps.strings.as_bytes()),
            (b"#US", &self.heaps.user_strings.bytes),
            (b"#GUID", &self.heaps.guids),
            (b"#Blob", &self.heaps.blobs.bytes),
        ];
        let streams: Streams<'_> = (pdb.iter().map(|data| (&b"#Pdb"[..], &data[..])))
            .chain([(&b"#~"[..], &[][..])])
            .chain(heaps)
            .chain(self.header.other_streams.iter().map(|(name, data)| (&name[..], &data[..])))
            .collect();
        let size_of =
            |name: &[u8], data: &[u8]| if name == b"#~" { layout.size() } else { data.len() }.next_multiple_of(4);

        let headers_size: usize = streams.iter().map(|(name, _)| 8 + (name.len() + 1).next_multiple_of(4)).sum();
        let mut offset = self.header.prefix.len() + 2 + headers_size;
        let mut bytes =
            Vec::with_capacity(offset + streams.iter().map(|(name, data)| size_of(name, data)).sum::<usize>());
        bytes.extend(&self.header.prefix);
        bytes.extend((streams.len() as u16).to_le_bytes());
        for (name, data) in &streams {
            bytes.extend((offset as u32).to_le_bytes());
            bytes.extend((size_of(name, data) as u32).to_le_bytes());
            bytes.extend(*name);
            bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
            offset += size_of(name, data);
        }

        let (mut mvid_offset, mut pdb_id_offset) = (None, None);
        for (name, data) in streams {
            let start = bytes.len();
            bytes.extend_from_slice(data);
            bytes.resize(start + size_of(name, data), 0);
            match name {
                b"#~" => self.tables.write(&layout, &mut bytes[start..])?,
                b"#Pdb" => pdb_id_offset = Some(start),
                b"#GUID" => {
                    mvid_offset =
                        self.get(col::module::MVID, 1).checked_sub(1).map(|index| start + 16 * index as usize);
                }
                _ => {}
            }
        }
        Ok(Written { bytes, mvid_offset, pdb_id_offset })
    }
}
