//! The four heaps (II.24.2.3-5). What was read keeps its offsets; new entries go at the end.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, write_compressed};
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Heaps {
    pub(super) strings: String,
    pub(super) guids: Vec<u8>,
    pub(super) blobs: BlobHeap,
    pub(super) user_strings: BlobHeap,
    added_strings: FxHashMap<Box<str>, u32>,
}

#[derive(Clone, Default)]
pub(super) struct BlobHeap {
    pub bytes: Vec<u8>,
    added: FxHashMap<Box<[u8]>, u32>,
}

impl BlobHeap {
    fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), added: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, offset: u32) -> Option<&[u8]> {
        let mut cursor = Cursor::new(self.bytes.get(offset as usize..)?);
        let length = cursor.compressed().ok()?;
        cursor.take(length as usize).ok()
    }

    fn add(&mut self, blob: &[u8]) -> u32 {
        if let Some(&offset) = self.added.get(blob) {
            return offset;
        }
        if self.bytes.is_empty() {
            self.bytes.push(0);
        }
        let offset = self.bytes.len() as u32;
        write_compressed(&mut self.bytes, blob.len() as u32);
        self.bytes.extend_from_slice(blob);
        self.added.insert(blob.into(), offset);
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
            added_strings: FxHashMap::default(),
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
        if let Some(&offset) = self.added_strings.get(text) {
            return offset;
        }
        if self.strings.is_empty() {
            self.strings.push('\0');
        }
        let offset = self.strings.len() as u32;
        self.strings.push_str(text);
        self.strings.push('\0');
        self.added_strings.insert(text.into(), offset);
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
