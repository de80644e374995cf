//! Turns an edited module into the bytes of its assembly and PDB.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::signing::Signer;
use super::symbols::{self, Symbols};
use super::writes::{Write, Writes};
use super::{bodies, field_data};
use crate::error::{Error, Result};
use crate::il::EncodedBody;
use crate::metadata::{Metadata, Renumbering, Token};
use crate::model::{AsWritten, Module};
use crate::pdb::WrittenPdb;
use crate::pe::{Builder, DebugEntry, Image, Marker, Seal};

pub(super) fn emit(
    module: Module,
    symbols: Symbols,
    marker: &Marker,
    signer: Option<&Signer>,
    target: &Path,
) -> Result<Writes> {
    let Module { path, image, mut metadata, edits, as_written, .. } = module;
    let locals: FxHashSet<Token> = edits.values().map(|body| body.locals).chain(as_written.locals()).collect();
    metadata.compact(|token| locals.contains(&token));
    let moves = metadata.sort();
    let mut builder = Builder::new(&image)?;
    field_data::place(&image, &mut metadata, &mut builder)?;
    bodies::place(&image, &mut metadata, &edits, &mut builder)?;

    let woven = Woven { path: &path, image: &image, metadata: &metadata, moves: &moves, edits: &edits };
    let (written, symbols) = rayon::join(|| metadata.write(), || woven.write_symbols(symbols, target));
    let (written, (mut debug, pdb)) = (written?, symbols?);
    drop(metadata);
    debug.push(DebugEntry::new(DebugEntry::REPRODUCIBLE, Vec::new()));
    debug.extend(as_written.to_entry(written.bytes.len()));
    debug.push(marker.to_entry());

    let mvid_offset = written.mvid_offset.ok_or_else(|| Error::malformed("the module has no MVID"))?;
    let bytes = builder.finish(&written.bytes, mvid_offset, &debug, signer.map_or(Seal::Blank, Signer::seal))?;
    Ok(Writes { assembly: Some(Write { target: target.to_owned(), bytes, source: path }), pdb })
}

/// The module in its final order.
struct Woven<'a, 'image> {
    path: &'a Path,
    image: &'image Image,
    metadata: &'a Metadata,
    moves: &'a Renumbering,
    edits: &'a BTreeMap<u32, EncodedBody>,
}

impl<'image> Woven<'_, 'image> {
    /// Returns the debug directory entries and the separate PDB.
    fn write_symbols(&self, symbols: Symbols, target: &Path) -> Result<(Vec<DebugEntry<'image>>, Option<Write>)> {
        let recorded = self.image.code_view()?;
        let link = |pdb: &WrittenPdb, path: &str| {
            vec![DebugEntry::portable_code_view(&pdb.id, path), DebugEntry::pdb_checksum(&pdb.checksum)]
        };
        let (mut entries, file) = match symbols {
            Symbols::Beside(file) => {
                let written = if self.edits.is_empty() {
                    file.pdb.keep(file.bytes)
                } else {
                    let written = file.pdb.rewrite(self.metadata, self.moves, self.edits);
                    written.map_err(|error| error.in_file(&file.path))?
                };
                let target = symbols::target_path(self.path, &file.path, target);
                let folder = recorded.as_ref().and_then(|view| view.path.strip_suffix(view.file_name()));
                let name =
                    format!("{}{}", folder.unwrap_or_default(), target.file_name().unwrap_or_default().display());
                (link(&written, &name), Some(Write { target, bytes: written.bytes, source: file.path }))
            }
            Symbols::Embedded if !self.edits.is_empty() => {
                let written = symbols::open_embedded(self.image)?.rewrite(self.metadata, self.moves, self.edits);
                let written = written.map_err(|error| error.within("embedded PDB"))?;
                let mut entries = link(&written, recorded.as_ref().map_or("", |view| &view.path));
                entries.push(DebugEntry::embedded_pdb(&written.bytes));
                (entries, None)
            }
            // A PDB elsewhere, on a symbol server say, would now give wrong lines, so the link to it is cut.
            Symbols::Absent if !self.edits.is_empty() => (Vec::new(), None),
            Symbols::Absent | Symbols::Embedded => (self.image.symbol_entries()?, None),
        };
        entries.extend(self.image.foreign_debug_entries()?.into_iter().filter(|entry| !AsWritten::is_entry(entry)));
        Ok((entries, file))
    }
}
