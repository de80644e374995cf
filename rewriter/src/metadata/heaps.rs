//! The four heaps (II.24.2.3-5). What was read keeps its offsets; new entries go at the end.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cursor::{Cursor, write_compressed};
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Heaps {
    pub(super) strings: String,
    pub(super) guids: Vec<u8>,
    pub(super) blobs: BlobHeap,
    pub(super) user_strings: BlobHeap,
    known_strings: Known,
}

#[derive(Clone, Default)]
pub(super) struct BlobHeap {
    pub bytes: Vec<u8>,
    /// How many of the bytes were read.
    original: usize,
    known: Known,
}

/// The entries of a heap by the hash of their content, so that none is added twice. It is filled when first needed.
#[derive(Clone, Default)]
struct Known(Option<FxHashMap<u64, u32>>);

impl Known {
    /// Where an entry with the same hash is. `next` is noted for it, if there is none.
    fn candidate<'a, I: Iterator<Item = (u32, &'a [u8])>>(
        &mut self,
        entry: &[u8],
        next: u32,
        all: impl FnOnce() -> I,
    ) -> u32 {
        let hash = |entry: &[u8]| FxBuildHasher.hash_one(entry);
        let known = self.0.get_or_insert_with(|| all().map(|(offset, entry)| (hash(entry), offset)).collect());
        *known.entry(hash(entry)).or_insert(next)
    }
}

fn blob_at(heap: &[u8], offset: u32) -> Option<(&[u8], u32)> {
    let mut cursor = Cursor::new(heap.get(offset as usize..)?);
    let length = cursor.compressed().ok()?;
    Some((cursor.take(length as usize).ok()?, offset + cursor.position() as u32))
}

impl BlobHeap {
    fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), original: bytes.len(), known: Known::default() }
    }

    #[inline]
    pub fn get(&self, offset: u32) -> Option<&[u8]> {
        blob_at(&self.bytes, offset).map(|(blob, _)| blob)
    }

    /// Where the blobs that were added start.
    pub fn first_added(&self) -> Option<u32> {
        (self.bytes.len() > self.original).then_some(self.original.max(1) as u32)
    }

    /// Drops them, and gives the heap as it was.
    pub fn forget_added(&mut self) -> Self {
        let original = Self::new(&self.bytes[..self.original]);
        std::mem::replace(self, original)
    }

    fn add(&mut self, blob: &[u8]) -> u32 {
        if self.bytes.is_empty() {
            self.bytes.push(0);
        }
        let (bytes, offset) = (&self.bytes, self.bytes.len() as u32);
        let offsets = || std::iter::successors(Some(0), |&at| Some(blob_at(bytes, at)?.1));
        let known = self.known.candidate(blob, offset, || offsets().map_while(|at| Some((at, blob_at(bytes, at)?.0))));
        if self.get(known) == Some(blob) {
            return known;
        }
        write_compressed(&mut self.bytes, blob.len() as u32);
        self.bytes.extend_from_slice(blob);
        offset
    }
}

impl Heaps {
    pub(super) fn new(strings: &[u8], guids: &[u8], blobs: &[u8], user_strings: &[u8]) -> Result<Self> {
        let strings = std::str::from_utf8(strings).map_err(|error| {
            Error::malformed(format!("a name is not UTF-8 (#Strings offset {:#x})", error.valid_up_to()))
        })?;
        if !strings.is_empty() && !strings.ends_with('\0') {
            return Err(Error::malformed("the last name in #Strings has no end"));
        }
        Ok(Self {
            strings: strings.to_owned(),
            guids: guids[..guids.len() / 16 * 16].to_vec(),
            blobs: BlobHeap::new(blobs),
            user_strings: BlobHeap::new(user_strings),
            known_strings: Known::default(),
        })
    }

    pub fn string(&self, offset: u32) -> &str {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest.as_bytes()).unwrap_or(0)]
    }

    pub fn blob(&self, offset: u32) -> &[u8] {
        self.blobs.get(offset).unwrap_or_default()
    }

    /// GUIDs are counted from 1; 0 is the zero GUID.
    pub fn guid(&self, index: u32) -> [u8; 16] {
        let guid = index.checked_sub(1).and_then(|index| self.guids.as_chunks().0.get(index as usize));
        guid.copied().unwrap_or_default()
    }

    /// UTF-16 and one flag byte. Offsets come from IL, so they have not been checked.
    pub fn user_string(&self, offset: u32) -> Option<&[u8]> {
        self.user_strings.get(offset)
    }

    pub fn add_string(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        if self.strings.is_empty() {
            self.strings.push('\0');
        }
        let (bytes, offset) = (self.strings.as_bytes(), self.strings.len() as u32);
        let place = |at: &mut u32, name: &[u8]| std::mem::replace(at, *at + name.len() as u32 + 1);
        let all = || bytes.split(|&byte| byte == 0).scan(0, |at, name| Some((place(at, name), name)));
        let known = self.known_strings.candidate(text.as_bytes(), offset, all);
        if self.string(known) == text {
            return known;
        }
        self.strings.push_str(text);
        self.strings.push('\0');
        offset
    }

    pub fn add_blob(&mut self, blob: &[u8]) -> u32 {
        if blob.is_empty() { 0 } else { self.blobs.add(blob) }
    }

    pub fn add_user_string(&mut self, entry: &[u8]) -> u32 {
        self.user_strings.add(entry)
    }

    #[cfg(test)]
    pub fn add_guid(&mut self, guid: [u8; 16]) -> u32 {
        self.guids.extend(guid);
        (self.guids.len() / 16) as u32
    }
}
