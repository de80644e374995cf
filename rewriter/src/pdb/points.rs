//! The sequence points blob, and the points of a body made from other bodies' instructions.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::il::Placement;
use crate::metadata::cursor::{Cursor, write_compressed, write_compressed_signed};

/// The source of the code from `offset` to the next point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SequencePoint {
    pub offset: u32,
    /// A Document row.
    pub document: u32,
    /// `None` for a hidden point.
    pub span: Option<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start_line: u32,
    pub start_column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

/// `document` is the column beside the blob, which is 0 for a method that spans several.
pub(super) fn decode(blob: &[u8], mut document: u32) -> Result<Vec<SequencePoint>> {
    let mut points: Vec<SequencePoint> = Vec::new();
    if blob.is_empty() {
        return Ok(points);
    }
    let mut cursor = Cursor::new(blob);
    let _local_signature = cursor.compressed()?;
    if document == 0 {
        document = cursor.compressed()?;
    }
    let mut previous_span = None;
    while !cursor.is_empty() {
        let offset = match (points.last(), cursor.compressed()?) {
            (None, offset) => offset,
            (Some(_), 0) => {
                document = cursor.compressed()?;
                continue;
            }
            (Some(last), step) => {
                last.offset.checked_add(step).ok_or_else(|| Error::malformed("an offset is out of range"))?
            }
        };
        let span = decode_span(&mut cursor, previous_span)?;
        previous_span = span.or(previous_span);
        points.push(SequencePoint { offset, document, span });
    }
    Ok(points)
}

fn decode_span(cursor: &mut Cursor<'_>, previous: Option<Span>) -> Result<Option<Span>> {
    let lines = cursor.compressed()?;
    let columns = if lines == 0 { cursor.compressed()? as i32 } else { cursor.compressed_signed()? };
    if lines == 0 && columns == 0 {
        return Ok(None);
    }
    let (start_line, start_column) = match previous {
        None => (cursor.compressed()?, cursor.compressed()?),
        Some(previous) => (
            previous.start_line.wrapping_add_signed(cursor.compressed_signed()?),
            previous.start_column.wrapping_add_signed(cursor.compressed_signed()?),
        ),
    };
    let (end_line, end_column) = (start_line.wrapping_add(lines), start_column.wrapping_add_signed(columns));
    Ok(Some(Span { start_line, start_column, end_line, end_column }))
}

/// Returns the Document column and the blob.
pub(super) fn encode(points: &[SequencePoint], local_signature: u32) -> (u32, Vec<u8>) {
    let Some(first) = points.first() else {
        return (0, Vec::new());
    };
    let mut out = Vec::new();
    write_compressed(&mut out, local_signature);
    let has_one_document = points.iter().all(|point| point.document == first.document);
    if !has_one_document {
        write_compressed(&mut out, first.document);
    }
    let (mut offset, mut document, mut previous_span) = (0, first.document, None);
    for point in points {
        if point.document != document {
            out.push(0);
            write_compressed(&mut out, point.document);
        }
        write_compressed(&mut out, point.offset - offset);
        match point.span {
            Some(span) => encode_span(&mut out, span, previous_span.replace(span)),
            None => out.extend([0, 0]),
        }
        (offset, document) = (point.offset, point.document);
    }
    (if has_one_document { first.document } else { 0 }, out)
}

fn encode_span(out: &mut Vec<u8>, span: Span, previous: Option<Span>) {
    let (lines, columns) =
        (span.end_line.wrapping_sub(span.start_line), span.end_column.wrapping_sub(span.start_column));
    write_compressed(out, lines);
    if lines == 0 {
        write_compressed(out, columns);
    } else {
        write_compressed_signed(out, columns as i32);
    }
    match previous {
        None => [span.start_line, span.start_column].into_iter().for_each(|value| write_compressed(out, value)),
        Some(previous) => {
            write_compressed_signed(out, span.start_line.wrapping_sub(previous.start_line) as i32);
            write_compressed_signed(out, span.start_column.wrapping_sub(previous.start_column) as i32);
        }
    }
}

/// Gives each instruction the point that its origin had. One with no origin continues the point before it.
pub(super) fn follow(placements: &[Placement], old: &FxHashMap<u32, Vec<SequencePoint>>) -> Vec<SequencePoint> {
    let mut points: Vec<SequencePoint> = Vec::new();
    let mut previous = None;
    let (mut method, mut candidates) = (0, &[][..]);
    for (offset, origin) in placements.iter().filter_map(|placement| Some((placement.offset, placement.origin?))) {
        if method != origin.method {
            (method, candidates) = (origin.method, old.get(&origin.method).map_or(&[][..], Vec::as_slice));
        }
        let source = candidates[..candidates.partition_point(|point| point.offset <= origin.offset)].last();
        let statement = source.map(|point| (origin.method, point.offset));
        // Going back within one statement is the start of a second copy of it.
        let continues = previous.is_some_and(|(last, at)| last == statement && at <= origin.offset);
        previous = Some((statement, origin.offset));
        match (source, points.last()) {
            _ if continues => {}
            (Some(&point), _) => points.push(SequencePoint { offset, ..point }),
            (None, Some(&last)) if last.span.is_some() => points.push(SequencePoint { offset, span: None, ..last }),
            (None, _) => {}
        }
    }
    points
}
