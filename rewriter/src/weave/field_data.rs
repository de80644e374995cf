//! Gives the initial data of static fields (the FieldRVA table) its place in the new image.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::metadata::col::{class_layout, field, field_rva, type_def};
use crate::metadata::cursor::Cursor;
use crate::metadata::schema::CodedIndex;
use crate::metadata::{Metadata, Table};
use crate::pe::{Builder, Image};

/// The runtime reads spans of up to 64-bit elements straight from the image.
const LEAST_ALIGNMENT: u32 = 8;
const MAX_ALIGNMENT: u32 = 128;

/// Data that must move as one: that of a field, or of several that overlap.
struct Run {
    start: u32,
    size: usize,
    alignment: u32,
    /// FieldRVA rows.
    rows: Vec<u32>,
}

/// What a field's type says of its data.
#[derive(Default)]
struct Shape {
    least_size: usize,
    is_exact: bool,
    packing: u32,
}

pub(super) fn place<'a>(image: &'a Image, metadata: &mut Metadata, builder: &mut Builder<'a>) -> Result<()> {
    let mut runs = find_runs(image, metadata)?;
    // ReadyToRun moves field data, and the flags of its sections are for the native code's sake.
    let is_writable = |run: &Run| image.is_writable(run.start) && !image.is_ready_to_run();
    runs.sort_by_key(|run| !is_writable(run));
    let mut unclaimed = image.bytes().len();
    for run in runs {
        let overruns = || Error::malformed(format!("the field data at {:#x} runs past its section", run.start));
        let bytes = if run.size == 0 { &[] } else { image.at_rva(run.start)?.get(..run.size).ok_or_else(overruns)? };
        unclaimed = unclaimed.checked_sub(bytes.len()).ok_or_else(overruns)?;
        // Fields that overlap cannot each be aligned anew, so they keep the alignment that they had.
        let has_one_start = run.rows.iter().all(|&row| metadata.get(field_rva::RVA, row) == run.start);
        let remainder = if has_one_start { 0 } else { run.start % run.alignment };
        let add = if is_writable(&run) { Builder::add_writable } else { Builder::add };
        let start = add(builder, bytes, run.alignment, remainder);
        for row in run.rows {
            metadata.set(field_rva::RVA, row, start.wrapping_add(metadata.get(field_rva::RVA, row) - run.start));
        }
    }
    Ok(())
}

fn find_runs(image: &Image, metadata: &Metadata) -> Result<Vec<Run>> {
    let layouts = metadata.rows(Table::ClassLayout).map(|row| (metadata.get(class_layout::PARENT, row), row)).collect();
    let mut fields: Vec<(u32, u32)> =
        metadata.rows(Table::FieldRva).map(|row| (metadata.get(field_rva::RVA, row), row)).collect();
    fields.retain(|&(rva, _)| rva != 0);
    fields.sort_unstable();

    let mut runs: Vec<Run> = Vec::new();
    for &(rva, row) in &fields {
        let shape = shape_of(metadata, metadata.get(field_rva::FIELD, row), &layouts).unwrap_or_default();
        let mut size = shape.least_size;
        if !shape.is_exact {
            let next = fields.get(fields.partition_point(|&(other, _)| other <= rva));
            let room = image.at_rva(rva).map_err(|error| error.within("field data"))?.len();
            size = size.max(next.map_or(room, |&(next, _)| room.min((next - rva) as usize)));
        }
        let alignment = shape.packing.next_power_of_two().clamp(LEAST_ALIGNMENT, MAX_ALIGNMENT);
        match runs.last_mut() {
            Some(run) if ((rva - run.start) as usize) < run.size => {
                run.size = run.size.max((rva - run.start) as usize + size);
                run.alignment = run.alignment.max(alignment);
                run.rows.push(row);
            }
            _ => runs.push(Run { start: rva, size, alignment, rows: vec![row] }),
        }
    }
    Ok(runs)
}

/// `None` for a type whose size this assembly does not state.
fn shape_of(metadata: &Metadata, field: u32, layouts: &FxHashMap<u32, u32>) -> Option<Shape> {
    const VALUE_TYPE: u8 = 0x11;
    let mut signature = Cursor::new(metadata.blob(field::SIGNATURE, field).get(1..)?);
    // Element types are in II.23.1.16.
    let least_size = match signature.u8().ok()? {
        0x02 | 0x04 | 0x05 => 1,
        0x03 | 0x06 | 0x07 => 2,
        0x08 | 0x09 | 0x0c => 4,
        0x0a | 0x0b | 0x0d => 8,
        VALUE_TYPE => {
            let class = CodedIndex::TypeDefOrRef.decode(signature.compressed().ok()?)?.row_in(Table::TypeDef)?;
            let layout = *layouts.get(&class)?;
            return Some(Shape {
                least_size: metadata.get(class_layout::CLASS_SIZE, layout) as usize,
                is_exact: metadata.list(type_def::FIELDS, class).is_empty(),
                packing: metadata.get(class_layout::PACKING_SIZE, layout),
            });
        }
        _ => return None,
    };
    Some(Shape { least_size, is_exact: true, packing: 0 })
}
