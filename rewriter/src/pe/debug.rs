//! The debug directory, and the entries that tie an image to its PDB.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use object::LittleEndian as LE;
use object::pe::{self, ImageDebugDirectory};

use super::Image;
use crate::error::{Error, Result};

const MAX_ENTRIES: usize = 64;

/// The minor version that marks a CodeView entry as naming a portable PDB.
const PORTABLE_MINOR_VERSION: u16 = 0x504d;

/// One entry of the debug directory, with its data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DebugEntry<'a> {
    pub kind: u32,
    pub stamp: u32,
    pub major_version: u16,
    pub minor_version: u16,
    pub data: Cow<'a, [u8]>,
}

/// The entry that names a PDB.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CodeView {
    /// The GUID and the stamp, as the `#Pdb` stream holds them.
    pub id: [u8; 20],
    /// As the compiler recorded it, with the separators of its system.
    pub path: String,
    pub is_portable: bool,
}

impl Image {
    /// Every entry of the debug directory, in order.
    pub fn debug_entries(&self) -> Result<Vec<DebugEntry<'_>>> {
        let Some(directory) = self.headers.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG) else {
            return Ok(Vec::new());
        };
        let table = self.directory_data(directory, "the debug directory")?;
        let entries = object::pod::slice_from_all_bytes::<ImageDebugDirectory>(table)
            .map_err(|()| Error::malformed("the debug directory ends inside an entry"))?;
        if entries.len() > MAX_ENTRIES {
            return Err(Error::malformed(format!("the debug directory is past the limit of {MAX_ENTRIES} entries")));
        }
        let mut unclaimed = self.bytes().len();
        let read = |entry: &ImageDebugDirectory| {
            let (start, size) = (entry.pointer_to_raw_data.get(LE) as usize, entry.size_of_data.get(LE) as usize);
            unclaimed = unclaimed.checked_sub(size)?;
            Some(DebugEntry {
                kind: entry.typ.get(LE),
                stamp: entry.time_date_stamp.get(LE),
                major_version: entry.major_version.get(LE),
                minor_version: entry.minor_version.get(LE),
                data: Cow::Borrowed(if size == 0 { &[] } else { self.bytes().get(start..)?.get(..size)? }),
            })
        };
        let entries: Option<_> = entries.iter().map(read).collect();
        entries.ok_or_else(|| Error::malformed("a debug directory entry runs past the end of the file"))
    }

    /// The entries that name, check or embed the PDB of the IL. A ReadyToRun image has others for its native code.
    pub fn symbol_entries(&self) -> Result<Vec<DebugEntry<'_>>> {
        let mut entries = self.debug_entries()?;
        let is_native = |entry: &DebugEntry<'_>| {
            entry.kind == DebugEntry::CODE_VIEW
                && self.is_ready_to_run()
                && CodeView::parse(entry).is_some_and(|view| view.path.ends_with(".ni.pdb"))
        };
        entries.retain(|entry| DebugEntry::SYMBOL_KINDS.contains(&entry.kind) && !is_native(entry));
        Ok(entries)
    }

    /// The entries that say nothing of symbols, of native code or of how the file was made.
    pub fn foreign_debug_entries(&self) -> Result<Vec<DebugEntry<'_>>> {
        let mut entries = self.debug_entries()?;
        entries.retain(|entry| {
            !DebugEntry::SYMBOL_KINDS.contains(&entry.kind)
                && ![DebugEntry::REPRODUCIBLE, DebugEntry::PERF_MAP].contains(&entry.kind)
        });
        Ok(entries)
    }

    /// The PDB that the image names.
    pub fn code_view(&self) -> Result<Option<CodeView>> {
        let entries = self.symbol_entries()?;
        let views = entries.iter().filter(|entry| entry.kind == DebugEntry::CODE_VIEW).filter_map(CodeView::parse);
        Ok(views.min_by_key(|view| !view.is_portable))
    }

    pub fn has_embedded_pdb(&self) -> Result<bool> {
        Ok(self.debug_entries()?.iter().any(|entry| entry.kind == DebugEntry::EMBEDDED_PDB))
    }

    /// The embedded portable PDB, inflated.
    pub fn embedded_pdb(&self) -> Result<Option<Vec<u8>>> {
        let entries = self.debug_entries()?;
        let Some(entry) = entries.iter().find(|entry| entry.kind == DebugEntry::EMBEDDED_PDB) else {
            return Ok(None);
        };
        let damaged = || Error::malformed("the embedded PDB is damaged");
        let (size, deflated) =
            entry.data.strip_prefix(b"MPDB").and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        let size = u64::from(u32::from_le_bytes(*size));
        // Real PDBs inflate two to five times.
        if size > Image::MAX_SIZE.min((deflated.len() as u64 * 100).max(16 << 20)) {
            return Err(Error::malformed(format!("the embedded PDB claims {size} bytes, which is past the limit")));
        }
        let mut pdb = Vec::new();
        DeflateDecoder::new(deflated).take(size + 1).read_to_end(&mut pdb).map_err(|_| damaged())?;
        if pdb.len() as u64 == size { Ok(Some(pdb)) } else { Err(damaged()) }
    }

    /// The name of the hash algorithm and the checksum that the image records for its PDB.
    pub fn pdb_checksum(&self) -> Result<Option<(String, Vec<u8>)>> {
        let entries = self.debug_entries()?;
        let Some(entry) = entries.iter().find(|entry| entry.kind == DebugEntry::PDB_CHECKSUM) else {
            return Ok(None);
        };
        let end = memchr::memchr(0, &entry.data).ok_or_else(|| Error::malformed("the PDB checksum is damaged"))?;
        Ok(Some((String::from_utf8_lossy(&entry.data[..end]).into_owned(), entry.data[end + 1..].to_vec())))
    }
}

impl DebugEntry<'_> {
    /// The type that the PE specification tells every tool to ignore.
    pub const UNKNOWN: u32 = pe::IMAGE_DEBUG_TYPE_UNKNOWN;
    pub const CODE_VIEW: u32 = pe::IMAGE_DEBUG_TYPE_CODEVIEW;
    pub const REPRODUCIBLE: u32 = pe::IMAGE_DEBUG_TYPE_REPRO;
    pub const EMBEDDED_PDB: u32 = 17;
    pub const PDB_CHECKSUM: u32 = 19;
    const PERF_MAP: u32 = 21;
    const SYMBOL_KINDS: [u32; 3] = [Self::CODE_VIEW, Self::EMBEDDED_PDB, Self::PDB_CHECKSUM];

    pub fn new(kind: u32, data: Vec<u8>) -> Self {
        Self { kind, stamp: 0, major_version: 0, minor_version: 0, data: data.into() }
    }

    pub fn pdb_checksum(sha256: &[u8; 32]) -> Self {
        Self { major_version: 1, ..Self::new(Self::PDB_CHECKSUM, [b"SHA256\0", &sha256[..]].concat()) }
    }

    pub fn embedded_pdb(pdb: &[u8]) -> Self {
        let data = [b"MPDB", &(pdb.len() as u32).to_le_bytes(), &deflate(pdb)[..]].concat();
        Self { major_version: 0x100, minor_version: 0x100, ..Self::new(Self::EMBEDDED_PDB, data) }
    }

    pub fn portable_code_view(id: &[u8; 20], path: &str) -> Self {
        let age = 1u32.to_le_bytes();
        Self {
            kind: Self::CODE_VIEW,
            stamp: u32::from_le_bytes([id[16], id[17], id[18], id[19]]),
            major_version: 0x100,
            minor_version: PORTABLE_MINOR_VERSION,
            data: [b"RSDS", &id[..16], &age, path.as_bytes(), b"\0"].concat().into(),
        }
    }
}

impl CodeView {
    fn parse(entry: &DebugEntry<'_>) -> Option<Self> {
        let (guid, rest) = entry.data.strip_prefix(b"RSDS")?.split_at_checked(16)?;
        let path = rest.get(4..)?.split(|&byte| byte == 0).next()?;
        Some(Self {
            id: [guid, &entry.stamp.to_le_bytes()].concat().try_into().ok()?,
            path: String::from_utf8_lossy(path).into_owned(),
            is_portable: entry.minor_version == PORTABLE_MINOR_VERSION,
        })
    }

    /// The last part of the path, which is what the runtime looks for beside the assembly.
    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

/// A version 4 GUID and a time stamp from a hash. The stamp's top bit keeps it apart from any real time of building.
pub(crate) fn content_id(hash: &[u8; 32]) -> [u8; 20] {
    let mut id: [u8; 20] = std::array::from_fn(|index| hash[index]);
    id[7] = id[7] & 0x0f | 0x40;
    id[8] = id[8] & 0x3f | 0x80;
    id[19] |= 0x80;
    id
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    // At the usual level, packing a large PDB would take longer than writing all the rest.
    const LARGE: usize = 1 << 20;
    let level = if bytes.len() > LARGE { Compression::fast() } else { Compression::default() };
    let mut encoder = DeflateEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
