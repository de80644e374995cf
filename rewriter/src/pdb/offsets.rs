//! Where the offsets of a method's old body lie in its new one.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::il::EncodedBody;

/// By MethodDef row.
pub(super) type OffsetMaps = FxHashMap<u32, OffsetMap>;

/// Counts only the instructions that the method had itself: code copied in from others uses other locals.
pub(super) struct OffsetMap {
    /// In order of old offset.
    entries: Vec<Entry>,
    code_size: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    old: u32,
    new: u32,
    /// The least new offset of this instruction and all that followed it.
    earliest: u32,
}

impl OffsetMap {
    pub fn new(method: u32, body: &EncodedBody) -> Self {
        let own = body.placements.iter().filter_map(|placement| {
            let origin = placement.origin.filter(|origin| origin.method == method)?;
            Some(Entry { old: origin.offset, new: placement.offset, earliest: 0 })
        });
        let mut entries: Vec<Entry> = own.collect();
        entries.sort_unstable();
        let mut earliest = body.code_size;
        for entry in entries.iter_mut().rev() {
            earliest = earliest.min(entry.new);
            entry.earliest = earliest;
        }
        Self { entries, code_size: body.code_size }
    }

    /// The first copy of the instruction at `old`, or of the next one that is left.
    pub fn instruction(&self, old: u32) -> Option<u32> {
        self.at_or_after(old).map(|entry| entry.new)
    }

    /// Keeps the order of boundaries even where code has moved, so ranges that nested still do. `None` if nothing is left.
    pub fn range(&self, start: u32, length: u32) -> Option<Range<u32>> {
        let boundary = |old| self.at_or_after(old).map_or(self.code_size, |entry| entry.earliest);
        let range = boundary(start)..boundary(start.saturating_add(length));
        // What began with the method still does, whatever was put in front.
        (!range.is_empty()).then_some(if start == 0 { 0..range.end } else { range })
    }

    fn at_or_after(&self, old: u32) -> Option<&Entry> {
        self.entries.get(self.entries.partition_point(|entry| entry.old < old))
    }
}
