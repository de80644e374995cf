//! Win32 resources. The tree is copied as it is; only its leaves hold addresses, which must follow it.

use byteorder::{ByteOrder, LE};
use object::pe;

use super::Image;
use crate::error::{Error, Result};

const TABLE_HEADER: usize = 16;
const ENTRY: usize = 8;
const LEAF: usize = 16;
/// In a name, marks the offset of a string; in a target, that of another table.
const INDIRECT: u32 = 0x8000_0000;

pub(super) struct Win32Resources {
    bytes: Vec<u8>,
    /// The offset of each leaf, and of its data.
    leaves: Vec<(usize, u32)>,
}

impl Win32Resources {
    pub fn read(image: &Image) -> Result<Option<Self>> {
        let Some(directory) = image.headers.directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE) else {
            return Ok(None);
        };
        let (rva, size) = directory.address_range();
        if size == 0 {
            return Ok(None);
        }
        Self::copy(image, rva, size).map(Some).ok_or_else(|| Error::malformed("the Win32 resources are damaged"))
    }

    fn copy(image: &Image, rva: u32, size: u32) -> Option<Self> {
        let section = image.at_rva(rva).ok()?;
        let (leaves, extent) = walk(section)?;
        let mut bytes = section[..extent.max(size as usize).min(section.len())].to_vec();
        let copied = bytes.len();
        let mut placed = Vec::new();
        for leaf in leaves {
            let (address, length) = (LE::read_u32(&section[leaf..]), LE::read_u32(&section[leaf + 4..]) as usize);
            let inside = address.checked_sub(rva).filter(|&offset| offset as usize + length <= copied);
            let offset = match inside {
                Some(offset) => offset,
                None => {
                    let data = if length == 0 { &[] } else { image.at_rva(address).ok()?.get(..length)? };
                    let offset = bytes.len().next_multiple_of(8);
                    if offset + length > image.bytes().len() {
                        return None;
                    }
                    bytes.resize(offset, 0);
                    bytes.extend_from_slice(data);
                    offset as u32
                }
            };
            placed.push((leaf, offset));
        }
        Some(Self { bytes, leaves: placed })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The content of a section that starts at `rva`.
    pub fn place_at(mut self, rva: u32) -> Vec<u8> {
        for (leaf, offset) in self.leaves {
            LE::write_u32(&mut self.bytes[leaf..], rva + offset);
        }
        self.bytes
    }
}

/// Finds the leaves, and how far the tables, names and leaves reach.
fn walk(section: &[u8]) -> Option<(Vec<usize>, usize)> {
    let mut extent = 0;
    let mut take = |offset: usize, length: usize| {
        extent = extent.max(offset + length);
        section.get(offset..offset + length)
    };
    // A tree has no more entries than fit in its bytes; a cycle would.
    let mut budget = section.len() / ENTRY;
    let mut leaves = Vec::new();
    let mut tables = vec![0];
    while let Some(table) = tables.pop() {
        let header = take(table, TABLE_HEADER)?;
        let count = usize::from(LE::read_u16(&header[12..])) + usize::from(LE::read_u16(&header[14..]));
        budget = budget.checked_sub(count)?;
        for entry in take(table + TABLE_HEADER, count * ENTRY)?.chunks_exact(ENTRY) {
            let (name, target) = (LE::read_u32(entry), LE::read_u32(&entry[4..]));
            if name & INDIRECT != 0 {
                let name = (name & !INDIRECT) as usize;
                let characters = usize::from(LE::read_u16(take(name, 2)?));
                take(name + 2, characters * 2)?;
            }
            if target & INDIRECT != 0 {
                tables.push((target & !INDIRECT) as usize);
            } else {
                take(target as usize, LEAF)?;
                leaves.push(target as usize);
            }
        }
    }
    leaves.sort_unstable();
    leaves.dedup();
    Some((leaves, extent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_with_one_entry(target: u32) -> Vec<u8> {
        [0, 0, 0, 1 << 16, 1, target, 0, 0, 0, 0].into_iter().flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn finds_a_leaf() {
        assert_eq!(walk(&table_with_one_entry(24)), Some((vec![24], 40)));
    }

    #[test]
    fn refuses_a_cycle_and_a_leaf_past_the_end() {
        assert_eq!(walk(&table_with_one_entry(INDIRECT)), None);
        assert_eq!(walk(&table_with_one_entry(28)), None);
    }
}
