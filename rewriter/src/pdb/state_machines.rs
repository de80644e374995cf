//! The custom debug records that hold IL offsets: async stepping, and the scopes of hoisted locals.

use super::offsets::{OffsetMap, OffsetMaps};
use crate::error::Result;
use crate::metadata::col::custom_debug_information::{KIND, PARENT, VALUE};
use crate::metadata::cursor::{Cursor, write_compressed};
use crate::metadata::{Metadata, Table};

/// 54FD2AC5-E925-401A-9C2A-F94F171072F8
pub(super) const ASYNC_STEPPING: [u8; 16] = *b"\xc5\x2a\xfd\x54\x25\xe9\x1a\x40\x9c\x2a\xf9\x4f\x17\x10\x72\xf8";
/// 6DA9A61E-F8C7-4874-BE62-68BC5630DF71
pub(super) const HOISTED_SCOPES: [u8; 16] = *b"\x1e\xa6\xa9\x6d\xc7\xf8\x74\x48\xbe\x62\x68\xbc\x56\x30\xdf\x71";

pub(super) fn rewrite(pdb: &mut Metadata, maps: &OffsetMaps) -> Result<()> {
    for row in pdb.rows(Table::CustomDebugInformation) {
        let Some(method) = pdb.token(PARENT, row).row_in(Table::MethodDef) else { continue };
        let Some(map) = maps.get(&method) else { continue };
        let record = Cursor::new(pdb.blob(VALUE, row));
        let rewritten = match pdb.heaps.guid(pdb.get(KIND, row)) {
            ASYNC_STEPPING => async_stepping(record, method, maps),
            HOISTED_SCOPES => hoisted_scopes(record, map),
            _ => continue,
        };
        let rewritten = rewritten.map_err(|error| error.within(format!("state-machine record of method {method}")))?;
        let blob = pdb.heaps.add_blob(&rewritten);
        pdb.set(VALUE, row, blob);
    }
    Ok(())
}

fn async_stepping(mut record: Cursor<'_>, method: u32, maps: &OffsetMaps) -> Result<Vec<u8>> {
    let moved = |method, offset| maps.get(&method).map_or(Some(offset), |map| map.instruction(offset));
    // The handler's offset is stored plus one, so that 0 can mean none.
    let handler = record.u32()?.checked_sub(1).and_then(|offset| moved(method, offset));
    let mut out = handler.map_or(0, |offset| offset + 1).to_le_bytes().to_vec();
    while !record.is_empty() {
        let (suspends, resumes, resumed_method) = (record.u32()?, record.u32()?, record.compressed()?);
        if let Some((suspends, resumes)) = moved(method, suspends).zip(moved(resumed_method, resumes)) {
            out.extend([suspends, resumes].into_iter().flat_map(u32::to_le_bytes));
            write_compressed(&mut out, resumed_method);
        }
    }
    Ok(out)
}

/// Entries are found by position, so one whose code is gone stays, as an empty range.
fn hoisted_scopes(mut record: Cursor<'_>, map: &OffsetMap) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    while !record.is_empty() {
        let range = map.range(record.u32()?, record.u32()?).unwrap_or_default();
        out.extend([range.start, range.end - range.start].into_iter().flat_map(u32::to_le_bytes));
    }
    Ok(out)
}
