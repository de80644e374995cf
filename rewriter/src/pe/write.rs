//! Lays an image out afresh. Bodies and field data come first, so their addresses are known before the metadata.

use std::borrow::Cow;
use std::ops::Range;

use object::pe::{self, ImageCor20Header, ImageDataDirectory, ImageDebugDirectory};
use object::write::pe::{NtHeaders, SectionRange, Writer};
use object::{LittleEndian as LE, U16, U32, bytes_of};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::image::Headers;
use super::stub::{self, Stub};
use super::target::Target;
use super::win32_resources::Win32Resources;
use super::{DebugEntry, Image, KeyPair, PublicKey, checksum, content_id, strong_name};
use crate::error::{Error, Result};

const CLI_HEADER_SIZE: usize = size_of::<ImageCor20Header>();
const WRITABLE_DATA: u32 = pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_MEM_WRITE;

/// What to put in the place of the strong-name signature.
#[derive(Clone, Copy)]
pub(crate) enum Seal<'a> {
    /// Zeros, under the input's flag.
    Blank,
    Key(&'a KeyPair, &'a PublicKey),
}

/// An image under construction, which takes its headers and resources from `source`.
pub(crate) struct Builder<'a> {
    source: &'a Image,
    target: Target,
    /// Field data that the program may write to. It precedes the text, whose size is not known until the end.
    data: Section<'a>,
    text: Section<'a>,
}

/// Borrowed pieces at their addresses; nothing is copied until the whole layout stands.
struct Section<'a> {
    start: u64,
    end: u64,
    pieces: Vec<(u32, Cow<'a, [u8]>)>,
}

/// The addresses of what follows the bodies and field data in the text section.
struct Tail {
    metadata: u32,
    signature: ImageDataDirectory,
    /// The debug directory, whose file offsets are known only once the section is placed.
    debug: Vec<ImageDebugDirectory>,
    debug_address: u32,
    stub: Option<Stub>,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a Image) -> Result<Self> {
        let target = Target::of(source)?;
        let data = Section::at(target.section_alignment.into());
        let mut builder = Self { source, target, text: Section::at(0), data };
        builder.start_text();
        Ok(builder)
    }

    /// Adds field data that must stay writable. All of it comes before anything else is added.
    pub fn add_writable(&mut self, bytes: &'a [u8], alignment: u32, remainder: u32) -> u32 {
        debug_assert!(self.text.pieces.is_empty());
        let rva = self.data.add(bytes.into(), alignment, remainder);
        self.start_text();
        rva
    }

    /// Adds a body or field data at an address that leaves `remainder` when divided by `alignment`.
    pub fn add(&mut self, bytes: &'a [u8], alignment: u32, remainder: u32) -> u32 {
        self.text.add(bytes.into(), alignment, remainder)
    }

    /// Refuses an image that has outgrown the limit.
    fn check_size(&self) -> Result<()> {
        if self.text.end > Image::MAX_SIZE {
            return Err(Error::refused(format!("the output would be past the limit of {} bytes", Image::MAX_SIZE)));
        }
        Ok(())
    }

    /// Writes the file. `mvid_offset` is where `metadata` holds the MVID, which is replaced by a hash of the content.
    pub fn finish(
        mut self,
        metadata: &'a [u8],
        mvid_offset: usize,
        debug: &'a [DebugEntry<'_>],
        seal: Seal<'_>,
    ) -> Result<Vec<u8>> {
        let resources = Win32Resources::read(self.source)?;
        let tail = self.add_tail(metadata, debug, seal)?;
        self.check_size()?;
        let mut file = self.emit(&tail, resources)?;

        let headers = Headers::parse(&file)?;
        let id = content_id(&hash_in_parallel(&file));
        let mvid = headers.locate(directory(tail.metadata + mvid_offset as u32, 16), "the MVID")?;
        file[mvid].copy_from_slice(&id[..16]);
        file[time_stamp(&headers)].copy_from_slice(&id[16..]);
        if let Seal::Key(pair, public) = seal {
            strong_name::sign(&mut file, &headers, headers.locate(tail.signature, "the signature")?, pair, public)?;
        }
        if self.source.headers.checksum != 0 || matches!(seal, Seal::Key(..)) {
            let sum = checksum::of(&file);
            file[headers.optional_header + checksum::OFFSET..][..4].copy_from_slice(&sum.to_le_bytes());
        }
        Ok(file)
    }

    fn start_text(&mut self) {
        self.text = Section::at(self.data.end.next_multiple_of(self.target.section_alignment.into()));
        self.text.end = u64::from(self.cli_header_address()) + CLI_HEADER_SIZE as u64;
    }

    fn cli_header_address(&self) -> u32 {
        self.text.start as u32 + if self.target.needs_stub() { stub::ADDRESS_TABLE_SIZE } else { 0 }
    }

    fn add_tail(&mut self, metadata: &'a [u8], debug: &'a [DebugEntry<'_>], seal: Seal<'_>) -> Result<Tail> {
        let (signature_size, signed_flag) = match seal {
            Seal::Blank => (self.source.signature_range()?.len(), 0),
            Seal::Key(_, public) => (public.signature_size(), pe::COMIMAGE_FLAGS_STRONGNAMESIGNED),
        };
        let empty = directory(0, 0);
        let cli = ImageCor20Header {
            cb: U32::new(LE, CLI_HEADER_SIZE as u32),
            meta_data: self.text.add_directory(metadata.into()),
            flags: U32::new(LE, self.target.cli_flags | signed_flag),
            resources: self.text.add_directory(self.source.managed_resources().into()),
            strong_name_signature: self.text.add_directory(vec![0; signature_size].into()),
            code_manager_table: empty,
            vtable_fixups: empty,
            export_address_table_jumps: empty,
            managed_native_header: empty,
            ..self.source.cli
        };
        let debug = debug.iter().map(|entry| self.add_debug_data(entry)).collect();

        let mut front = Vec::new();
        let mut stub = None;
        if self.target.needs_stub() {
            let place =
                Stub { address_table: self.text.start as u32, imports: self.text.end.next_multiple_of(4) as u32 };
            self.check_size()?;
            let code = place.imports_and_jump(self.target.nt.image_base as u32, self.target.is_dll());
            self.text.add(code.into(), 4, 0);
            front = place.address_table();
            stub = Some(place);
        }
        front.extend_from_slice(bytes_of(&cli));
        self.text.pieces.insert(0, (self.text.start as u32, front.into()));
        Ok(Tail {
            metadata: cli.meta_data.virtual_address.get(LE),
            signature: cli.strong_name_signature,
            debug,
            debug_address: self.text.end.next_multiple_of(4) as u32,
            stub,
        })
    }

    fn add_debug_data(&mut self, entry: &'a DebugEntry<'_>) -> ImageDebugDirectory {
        let place = self.text.add_directory(Cow::Borrowed(&entry.data));
        ImageDebugDirectory {
            characteristics: U32::new(LE, 0),
            time_date_stamp: U32::new(LE, entry.stamp),
            major_version: U16::new(LE, entry.major_version),
            minor_version: U16::new(LE, entry.minor_version),
            typ: U32::new(LE, entry.kind),
            size_of_data: place.size,
            address_of_raw_data: place.virtual_address,
            pointer_to_raw_data: U32::new(LE, 0),
        }
    }

    fn emit(&mut self, tail: &Tail, resources: Option<Win32Resources>) -> Result<Vec<u8>> {
        let target = &self.target;
        let has_data = self.data.size() != 0;
        let sections = [has_data, true, resources.is_some(), tail.stub.is_some()];

        let mut file = Vec::new();
        let mut writer = Writer::new(target.is_64, target.section_alignment, target.file_alignment, &mut file);
        writer.reserve_dos_header_and_stub();
        writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
        writer.reserve_section_headers(sections.into_iter().map(u16::from).sum());
        let data_size = self.data.size() as u32;
        let data = has_data.then(|| writer.reserve_section(*b".sdata\0\0", WRITABLE_DATA, data_size, data_size));
        let debug_size = size_of_val(tail.debug.as_slice()) as u32;
        let text = writer.reserve_text_section(tail.debug_address + debug_size - self.text.start as u32);
        self.text.add(debug_table(&tail.debug, text).into(), 4, 0);
        let resources = resources.map(|resources| (writer.reserve_rsrc_section(resources.size() as u32), resources));

        let cli_size = CLI_HEADER_SIZE as u32;
        writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, self.cli_header_address(), cli_size);
        writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG, tail.debug_address, debug_size);
        if let Some(place) = &tail.stub {
            writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_IMPORT, place.imports, stub::IMPORTS_SIZE);
            writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_IAT, place.address_table, stub::ADDRESS_TABLE_SIZE);
            writer.add_reloc(place.imports + stub::JUMP_OPERAND, pe::IMAGE_REL_BASED_HIGHLOW);
            writer.reserve_reloc_section();
        }

        writer.write_dos_header_and_stub().map_err(|cause| Error::refused(cause.to_string()))?;
        let address_of_entry_point = tail.stub.as_ref().map_or(0, |place| place.imports + stub::JUMP);
        writer.write_nt_headers(NtHeaders { address_of_entry_point, time_date_stamp: 0, ..target.nt });
        writer.write_section_headers();
        if let Some(range) = data {
            self.data.write(&mut writer, range);
        }
        self.text.write(&mut writer, text);
        if let Some((range, resources)) = resources {
            writer.write_section(range.file_offset, &resources.place_at(range.virtual_address));
        }
        writer.write_reloc_section();
        Ok(file)
    }
}

impl<'a> Section<'a> {
    fn at(start: u64) -> Self {
        Self { start, end: start, pieces: Vec::new() }
    }

    fn size(&self) -> u64 {
        self.end - self.start
    }

    fn add(&mut self, bytes: Cow<'a, [u8]>, alignment: u32, remainder: u32) -> u32 {
        let address = self.end.next_multiple_of(alignment.into()) + u64::from(remainder);
        self.end = address + bytes.len() as u64;
        self.pieces.push((address as u32, bytes));
        address as u32
    }

    fn add_directory(&mut self, bytes: Cow<'a, [u8]>) -> ImageDataDirectory {
        match bytes.len() as u32 {
            0 => directory(0, 0),
            size => directory(self.add(bytes, 8, 0), size),
        }
    }

    fn write(&self, writer: &mut Writer<'_>, range: SectionRange) {
        debug_assert_eq!(u64::from(range.virtual_address), self.start);
        for (address, bytes) in &self.pieces {
            writer.pad_until(range.file_offset + (address - range.virtual_address));
            writer.write(bytes);
        }
        writer.write_file_align();
    }
}

fn directory(address: u32, size: u32) -> ImageDataDirectory {
    ImageDataDirectory { virtual_address: U32::new(LE, address), size: U32::new(LE, size) }
}

fn debug_table(entries: &[ImageDebugDirectory], text: SectionRange) -> Vec<u8> {
    let mut entries = entries.to_vec();
    for entry in entries.iter_mut().filter(|entry| entry.size_of_data.get(LE) != 0) {
        let offset = entry.address_of_raw_data.get(LE) - text.virtual_address + text.file_offset;
        entry.pointer_to_raw_data.set(LE, offset);
    }
    object::bytes_of_slice(&entries).to_vec()
}

fn time_stamp(headers: &Headers) -> Range<usize> {
    let start = headers.optional_header - size_of::<pe::ImageFileHeader>() + 4;
    start..start + 4
}

/// The pieces have a fixed size, so the result does not depend on the number of threads.
fn hash_in_parallel(file: &[u8]) -> [u8; 32] {
    let hashes: Vec<_> = file.par_chunks(1 << 20).map(Sha256::digest).collect();
    hashes.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into()
}
