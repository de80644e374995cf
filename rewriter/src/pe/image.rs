//! A managed image as read from a file: headers, sections and the CLI header (ECMA-335 II.25).

use std::fmt;
use std::ops::Range;

use object::pe::{self, ImageCor20Header, ImageDataDirectory, ImageDosHeader, ImageSectionHeader};
use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, optional_header_magic};
use object::write::pe::NtHeaders;
use object::{LittleEndian as LE, ReadRef};

use super::native;
use crate::error::{Error, Result};

/// The limit of the Windows loader.
const MAX_SECTIONS: usize = 96;

/// A file that holds CLI metadata. Only its headers are decoded up front.
pub(crate) struct Image {
    bytes: Vec<u8>,
    pub(super) headers: Headers,
    pub(super) cli: ImageCor20Header,
    metadata: Range<usize>,
    managed_resources: Range<usize>,
}

/// The PE32 or PE32+ headers in one form.
pub(super) struct Headers {
    pub is_64: bool,
    pub nt: NtHeaders,
    pub section_alignment: u32,
    pub file_alignment: u32,
    pub checksum: u32,
    /// The file offset of the optional header.
    pub optional_header: usize,
    /// The file offset just past the section table.
    pub end: usize,
    pub directories: Vec<ImageDataDirectory>,
    pub sections: Vec<ImageSectionHeader>,
}

impl Image {
    /// The largest file that is read.
    pub const MAX_SIZE: u64 = 1 << 30;

    /// Accepts any managed image, whether or not it can be woven.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::malformed("the file is empty"));
        }
        if !bytes.starts_with(b"MZ") {
            return Err(native::explain(&bytes));
        }
        let headers = Headers::parse(&bytes)?;
        let Some(cli) = headers.directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR) else {
            return Err(native::explain(&bytes));
        };
        let cli = headers.rest_of_section(cli.virtual_address.get(LE)).map(|range| &bytes[range]);
        let cli: ImageCor20Header = *cli
            .and_then(|data| data.read_at(0).ok())
            .ok_or_else(|| Error::malformed("the CLI header lies outside every section"))?;
        let metadata = headers.locate(cli.meta_data, "the metadata")?;
        let managed_resources = headers.locate(cli.resources, "the managed resources")?;
        Ok(Self { bytes, headers, cli, metadata, managed_resources })
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The metadata root and its streams.
    pub fn metadata(&self) -> &[u8] {
        &self.bytes[self.metadata.clone()]
    }

    /// The data that `ManifestResource` rows point into.
    pub fn managed_resources(&self) -> &[u8] {
        &self.bytes[self.managed_resources.clone()]
    }

    /// The bytes from `rva` to the end of its section's data.
    pub fn at_rva(&self, rva: u32) -> Result<&[u8]> {
        match self.headers.rest_of_section(rva) {
            Some(range) => Ok(&self.bytes[range]),
            None => Err(Error::malformed(format!("address {rva:#x} lies outside every section"))),
        }
    }

    /// Whether the program may write to the data at `rva`.
    pub fn is_writable(&self, rva: u32) -> bool {
        let section = self.headers.sections.iter().find(|section| section.contains_rva(rva));
        section.is_some_and(|section| section.characteristics.get(LE) & pe::IMAGE_SCN_MEM_WRITE != 0)
    }

    /// The token of the entry point, or 0.
    pub fn entry_point(&self) -> u32 {
        if self.has_flag(pe::COMIMAGE_FLAGS_NATIVE_ENTRYPOINT) { 0 } else { self.cli.entry_point_token_or_rva.get(LE) }
    }

    /// Whether the image holds precompiled code beside its IL.
    pub fn is_ready_to_run(&self) -> bool {
        self.directory_data(self.cli.managed_native_header, "").is_ok_and(|header| header.starts_with(b"RTR\0"))
    }

    /// Whether the image holds native code that has no IL, as C++/CLI emits.
    pub fn is_mixed_mode(&self) -> bool {
        self.has_flag(pe::COMIMAGE_FLAGS_NATIVE_ENTRYPOINT)
            || self.headers.directory(pe::IMAGE_DIRECTORY_ENTRY_TLS).is_some()
            || self.cli.vtable_fixups.size.get(LE) != 0
            || !(self.has_flag(pe::COMIMAGE_FLAGS_ILONLY) || self.is_ready_to_run())
    }

    /// Whether the file carries an Authenticode signature.
    pub fn has_authenticode(&self) -> bool {
        self.headers.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).is_some()
    }

    pub(super) fn has_flag(&self, flag: u32) -> bool {
        self.cli.flags.get(LE) & flag != 0
    }

    pub(super) fn directory_data(&self, directory: ImageDataDirectory, what: &str) -> Result<&[u8]> {
        Ok(&self.bytes[self.headers.locate(directory, what)?])
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({} bytes)", self.bytes.len())
    }
}

impl Headers {
    /// Checks too that the data of every section lies inside `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let headers = match optional_header_magic(bytes) {
            Ok(pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC) => Self::parse_as::<pe::ImageNtHeaders64>(bytes),
            _ => Self::parse_as::<pe::ImageNtHeaders32>(bytes),
        };
        let headers =
            headers.map_err(|cause| Error::malformed(format!("the PE headers are cut short or damaged ({cause})")))?;
        if headers.sections.len() > MAX_SECTIONS {
            return Err(Error::malformed(format!("the image has more sections than the limit of {MAX_SECTIONS}")));
        }
        for section in &headers.sections {
            let end = u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE));
            if end > bytes.len() as u64 {
                return Err(Error::malformed(format!(
                    "the file is cut short: it has {} bytes, and section {} ends at {end}",
                    bytes.len(),
                    section.raw_name().escape_ascii(),
                )));
            }
        }
        Ok(headers)
    }

    fn parse_as<Nt: ImageNtHeaders>(bytes: &[u8]) -> object::Result<Self> {
        let start = ImageDosHeader::parse(bytes)?.nt_headers_offset();
        let mut offset = u64::from(start);
        let (nt, directories) = Nt::parse(bytes, &mut offset)?;
        let sections: Vec<_> = nt.sections(bytes, offset)?.iter().copied().collect();
        let (file, optional) = (nt.file_header(), nt.optional_header());
        Ok(Self {
            is_64: nt.is_type_64(),
            nt: NtHeaders {
                machine: file.machine.get(LE),
                time_date_stamp: file.time_date_stamp.get(LE),
                characteristics: file.characteristics.get(LE),
                major_linker_version: optional.major_linker_version(),
                minor_linker_version: optional.minor_linker_version(),
                address_of_entry_point: optional.address_of_entry_point(),
                image_base: optional.image_base(),
                major_operating_system_version: optional.major_operating_system_version(),
                minor_operating_system_version: optional.minor_operating_system_version(),
                major_image_version: optional.major_image_version(),
                minor_image_version: optional.minor_image_version(),
                major_subsystem_version: optional.major_subsystem_version(),
                minor_subsystem_version: optional.minor_subsystem_version(),
                subsystem: optional.subsystem(),
                dll_characteristics: optional.dll_characteristics(),
                size_of_stack_reserve: optional.size_of_stack_reserve(),
                size_of_stack_commit: optional.size_of_stack_commit(),
                size_of_heap_reserve: optional.size_of_heap_reserve(),
                size_of_heap_commit: optional.size_of_heap_commit(),
            },
            section_alignment: optional.section_alignment(),
            file_alignment: optional.file_alignment(),
            checksum: optional.check_sum(),
            optional_header: start as usize + 4 + size_of::<pe::ImageFileHeader>(),
            end: offset as usize + size_of_val(sections.as_slice()),
            directories: directories.iter().copied().collect(),
            sections,
        })
    }

    /// The data directory at `index`, unless it is empty.
    pub fn directory(&self, index: usize) -> Option<ImageDataDirectory> {
        self.directories.get(index).copied().filter(|entry| entry.virtual_address.get(LE) != 0)
    }

    /// The file range from `rva` to the end of its section's data.
    pub fn rest_of_section(&self, rva: u32) -> Option<Range<usize>> {
        let (offset, size) = self.sections.iter().find_map(|section| section.pe_file_range_at(rva))?;
        Some(offset as usize..offset as usize + size as usize)
    }

    /// The file range of a directory.
    pub fn locate(&self, directory: ImageDataDirectory, what: &str) -> Result<Range<usize>> {
        let (rva, size) = directory.address_range();
        if size == 0 {
            return Ok(0..0);
        }
        match self.rest_of_section(rva) {
            Some(rest) if size as usize <= rest.len() => Ok(rest.start..rest.start + size as usize),
            _ => Err(Error::malformed(format!("no section holds {what} ({size} bytes at address {rva:#x})"))),
        }
    }
}
