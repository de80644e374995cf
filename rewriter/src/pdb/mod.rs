//! Portable PDBs: reading source lines, and making the records of edited methods follow their code.

mod offsets;
mod points;
mod scopes;
mod state_machines;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

pub(crate) use points::SequencePoint;

use crate::SourceLine;
use crate::error::{Error, Result};
use crate::il::EncodedBody;
use crate::metadata::cursor::Cursor;
use crate::metadata::{Metadata, Renumbering, Table, col};
use crate::pe::content_id;
use offsets::OffsetMap;

const MAX_DOCUMENT_NAME: usize = 4096;

/// A portable PDB.
pub(crate) struct Pdb {
    pub metadata: Metadata,
    id: [u8; 20],
    id_offset: usize,
}

/// A finished PDB, and what its assembly must record of it.
pub(crate) struct WrittenPdb {
    pub bytes: Vec<u8>,
    pub id: [u8; 20],
    pub checksum: [u8; 32],
}

impl Pdb {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(b"Microsoft C/C++ MSF") {
            return Err(Error::refused(
                "a Windows-format PDB, which ilweave cannot update; build with DebugType=portable, or remove the file",
            ));
        }
        let metadata = Metadata::read(bytes).map_err(|error| error.within("not a sound portable PDB"))?;
        let id = metadata.pdb.as_ref().map(|stream| stream.id);
        match id.zip(id_offset(bytes)) {
            Some((id, id_offset)) => Ok(Self { metadata, id, id_offset }),
            None => Err(Error::malformed("not a portable PDB: it has no #Pdb stream")),
        }
    }

    /// The GUID and the stamp, as the assembly's CodeView entry repeats them.
    pub fn id(&self) -> [u8; 20] {
        self.id
    }

    /// The SHA-256 of `bytes`, which this was parsed from, with the id zeroed.
    pub fn checksum(&self, bytes: &[u8]) -> [u8; 32] {
        let (before, rest) = bytes.split_at(self.id_offset);
        Sha256::new().chain_update(before).chain_update([0; 20]).chain_update(&rest[20..]).finalize().into()
    }

    /// The sequence points of a MethodDef row, in order of offset.
    pub fn sequence_points(&self, method: u32) -> Result<Vec<SequencePoint>> {
        let blob = self.metadata.blob(col::method_debug_information::SEQUENCE_POINTS, method);
        let document = self.metadata.get(col::method_debug_information::DOCUMENT, method);
        points::decode(blob, document).map_err(|error| error.within(format!("sequence points of method {method}")))
    }

    /// The path of a Document row.
    pub fn document_name(&self, document: u32) -> Option<String> {
        let (&separator, parts) = self.metadata.blob(col::document::NAME, document).split_first()?;
        let mut parts = Cursor::new(parts);
        let mut name = Vec::new();
        while !parts.is_empty() {
            if parts.position() > 0 && separator != 0 {
                name.push(separator);
            }
            name.extend_from_slice(self.metadata.heaps.blob(parts.compressed().ok()?));
            if name.len().max(parts.position()) > MAX_DOCUMENT_NAME {
                return None;
            }
        }
        Some(String::from_utf8_lossy(&name).into_owned())
    }

    /// A function from a MethodDef row and an offset to the nearest line at or before it, else the method's first.
    pub fn source_lines(&self) -> impl Fn(u32, u32) -> Option<SourceLine> {
        let visible_points = std::cell::RefCell::new(FxHashMap::<u32, Vec<SequencePoint>>::default());
        move |method, offset| {
            let mut cache = visible_points.borrow_mut();
            let points = cache.entry(method).or_insert_with(|| {
                self.sequence_points(method).into_iter().flatten().filter(|point| point.span.is_some()).collect()
            });
            let point = points.get(points.partition_point(|point| point.offset <= offset).saturating_sub(1))?;
            Some(SourceLine { file: self.document_name(point.document)?, line: point.span?.start_line })
        }
    }

    /// Gives a PDB that needs no edit the id that its content calls for.
    pub fn keep(&self, bytes: Vec<u8>) -> WrittenPdb {
        WrittenPdb::seal(bytes, self.id_offset)
    }

    /// Writes the PDB of `assembly`, which has been sorted with `moves` and has these new bodies.
    pub fn rewrite(
        mut self,
        assembly: &Metadata,
        moves: &Renumbering,
        edits: &BTreeMap<u32, EncodedBody>,
    ) -> Result<WrittenPdb> {
        let methods = assembly.row_count(Table::MethodDef);
        if self.metadata.row_count(Table::MethodDebugInformation) > methods {
            return Err(Error::malformed("describes more methods than its assembly has"));
        }
        self.rewrite_sequence_points(methods, edits)?;
        let maps = edits.par_iter().map(|(&method, body)| (method, OffsetMap::new(method, body))).collect();
        state_machines::rewrite(&mut self.metadata, &maps)?;
        scopes::rewrite(&mut self.metadata, edits, &maps);

        if let Some(stream) = &mut self.metadata.pdb {
            stream.assembly_rows = assembly.row_counts();
        }
        self.metadata.follow(moves);
        self.metadata.sort();
        let written = self.metadata.write()?;
        let id_offset = written.pdb_id_offset.ok_or_else(|| Error::malformed("has no #Pdb stream"))?;
        Ok(WrittenPdb::seal(written.bytes, id_offset))
    }

    fn rewrite_sequence_points(&mut self, methods: u32, edits: &BTreeMap<u32, EncodedBody>) -> Result<()> {
        let placements = edits.values().flat_map(|body| &body.placements);
        let mut sources: Vec<u32> = Vec::new();
        for origin in placements.filter_map(|placement| placement.origin) {
            if sources.last() != Some(&origin.method) {
                sources.push(origin.method);
            }
        }
        sources.sort_unstable();
        sources.dedup();
        let decoded: Vec<_> = sources.par_iter().map(|&method| self.sequence_points(method)).collect();
        let old_points = sources.into_iter().zip(decoded).map(|(method, points)| Ok((method, points?)));
        let old_points: FxHashMap<_, _> = old_points.collect::<Result<_>>()?;

        let bodies: Vec<_> = edits.iter().collect();
        let encode = |&(&method, body): &(&u32, &EncodedBody)| {
            (method, points::encode(&points::follow(&body.placements, &old_points), body.locals.row()))
        };
        let encoded: Vec<_> = bodies.par_iter().map(encode).collect();

        let metadata = &mut self.metadata;
        while metadata.row_count(Table::MethodDebugInformation) < methods {
            metadata.push(Table::MethodDebugInformation, &[0, 0]);
        }
        for (method, (document, blob)) in encoded {
            let blob = metadata.heaps.add_blob(&blob);
            metadata.set(col::method_debug_information::DOCUMENT, method, document);
            metadata.set(col::method_debug_information::SEQUENCE_POINTS, method, blob);
        }
        Ok(())
    }
}

impl WrittenPdb {
    fn seal(mut bytes: Vec<u8>, id_offset: usize) -> Self {
        bytes[id_offset..][..20].fill(0);
        let checksum = Sha256::digest(&bytes).into();
        let id = content_id(&checksum);
        bytes[id_offset..][..20].copy_from_slice(&id);
        Self { bytes, id, checksum }
    }
}

/// The id opens the `#Pdb` stream, whose header is its offset, its size and its name.
fn id_offset(bytes: &[u8]) -> Option<usize> {
    let header = memchr::memmem::find(bytes, b"#Pdb\0")?.checked_sub(8)?;
    let offset = Cursor::new(&bytes[header..]).u32().ok()? as usize;
    bytes.get(offset..)?.get(..20).map(|_| offset)
}
