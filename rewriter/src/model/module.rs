//! One file: its image, its metadata, and the bodies that have replaced the image's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::as_written::AsWritten;
use crate::error::Result;
use crate::il::{EncodedBody, Listing, RawBody};
use crate::metadata::flags::ImplFlags;
use crate::metadata::{Metadata, col};
use crate::output;
use crate::pe::Image;

pub(crate) struct Module {
    /// Whether the assembly or the module has an attribute that is not the compiler's or the framework's.
    pub has_foreign_attribute: OnceLock<bool>,
    /// Whether it holds FSharp.Core's types itself.
    pub holds_core: OnceLock<bool>,
    name: String,
    pub path: PathBuf,
    pub image: Image,
    pub metadata: Metadata,
    /// New bodies by MethodDef row.
    pub edits: BTreeMap<u32, EncodedBody>,
    pub as_written: AsWritten,
}

impl Module {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, output::read(path)?)
    }

    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        Self::parse_with(path, bytes, true)
    }

    /// References are loaded under a lock, so on the calling thread alone. A woven one reads as it did before.
    pub(super) fn read_reference(path: &Path) -> Result<Self> {
        let mut module = Self::parse_with(path, output::read_on_this_thread(path)?, false)?;
        let as_written = AsWritten::read(&module.image).map_err(|error| error.in_file(path))?;
        module.edits = as_written.restore(&mut module.metadata);
        Ok(module)
    }

    fn parse_with(path: &Path, bytes: Vec<u8>, parallel: bool) -> Result<Self> {
        let image = Image::parse(bytes).map_err(|error| error.in_file(path))?;
        let metadata = Metadata::read_with(image.metadata(), parallel).map_err(|error| error.in_file(path))?;
        Ok(Self {
            has_foreign_attribute: OnceLock::new(),
            holds_core: OnceLock::new(),
            name: metadata.string(col::assembly::NAME, 1).to_owned(),
            path: path.to_owned(),
            image,
            metadata,
            edits: BTreeMap::new(),
            as_written: AsWritten::default(),
        })
    }

    /// The simple name of the assembly; empty for a bare module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The current IL body of a method, if it has one.
    pub fn raw_body(&self, method: u32) -> Result<Option<RawBody<'_>>> {
        if let Some(edited) = self.edits.get(&method) {
            return RawBody::parse(&edited.bytes).map(Some);
        }
        let rva = self.metadata.get(col::method_def::RVA, method);
        let flags = ImplFlags::from_bits_retain(self.metadata.get(col::method_def::IMPL_FLAGS, method));
        if rva == 0 || flags.intersects(ImplFlags::CODE_TYPE) {
            return Ok(None);
        }
        RawBody::parse(self.image.at_rva(rva)?).map(Some)
    }

    /// Origins point into the input, however often the method has been edited.
    pub fn listing(&self, method: u32, body: &RawBody<'_>) -> Result<Listing> {
        let mut listing = body.decode(method)?;
        if let Some(edited) = self.edits.get(&method) {
            for (instruction, placement) in listing.instructions.iter_mut().zip(&edited.placements) {
                instruction.origin = placement.origin;
            }
        }
        Ok(listing)
    }
}
