//! An assembly with nothing in it, for tests that need no compiler.

use object::pod::{bytes_of, bytes_of_slice, from_bytes};
use object::write::pe::{NtHeaders, Writer};
use object::{LittleEndian as LE, pe};

use crate::metadata::{Table, Token};

const CLI_HEADER_SIZE: u32 = size_of::<pe::ImageCor20Header>() as u32;
const MICROSOFT: u64 = 0xb03f_5f7f_11d5_0a3a;

/// It refers to `System.Runtime`, and `Sample` to the other assemblies of the tests too.
pub(super) fn assembly(name: &str) -> Vec<u8> {
    let mut metadata = crate::metadata::tests::empty();
    let [own, module, object, system] = [name, "<Module>", "Object", "System"].map(|it| metadata.heaps.add_string(it));
    let (mvid, key) = (metadata.heaps.add_guid([1; 16]), metadata.heaps.add_blob(&MICROSOFT.to_be_bytes()));
    metadata.push(Table::Module, &[0, own, mvid, 0, 0]);
    metadata.push(Table::Assembly, &[0x8004, 8, 0, 0, 0, 0, 0, own, 0]);
    for other in ["System.Runtime", "FSharp.Core", "Optional"].into_iter().take(if name == "Sample" { 3 } else { 1 }) {
        let other = metadata.heaps.add_string(other);
        metadata.push(Table::AssemblyRef, &[8, 0, 0, 0, 0, key, other, 0, 0]);
    }
    metadata.push(Table::TypeRef, &[Token::new(Table::AssemblyRef, 1).0, object, system]);
    metadata.push(Table::TypeDef, &[0, module, 0, 0, 1, 1]);
    image(&metadata.write().unwrap().bytes)
}

fn image(metadata: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(true, 0x2000, 0x200, &mut file);
    writer.reserve_dos_header_and_stub();
    writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
    writer.reserve_section_headers(1);
    let text = writer.reserve_text_section(CLI_HEADER_SIZE + metadata.len() as u32);
    writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, text.virtual_address, CLI_HEADER_SIZE);
    let mut cli: pe::ImageCor20Header = *from_bytes(bytes_of_slice(&[0u32; CLI_HEADER_SIZE as usize / 4])).unwrap().0;
    cli.cb.set(LE, CLI_HEADER_SIZE);
    cli.flags.set(LE, pe::COMIMAGE_FLAGS_ILONLY);
    cli.meta_data.virtual_address.set(LE, text.virtual_address + CLI_HEADER_SIZE);
    cli.meta_data.size.set(LE, metadata.len() as u32);
    writer.write_dos_header_and_stub().unwrap();
    writer.write_nt_headers(NtHeaders {
        machine: pe::IMAGE_FILE_MACHINE_AMD64,
        characteristics: pe::IMAGE_FILE_EXECUTABLE_IMAGE | pe::IMAGE_FILE_DLL,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        image_base: 0x40_0000,
        time_date_stamp: 0,
        major_linker_version: 0,
        minor_linker_version: 0,
        address_of_entry_point: 0,
        major_operating_system_version: 0,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 0,
        minor_subsystem_version: 0,
        dll_characteristics: 0,
        size_of_stack_reserve: 0,
        size_of_stack_commit: 0,
        size_of_heap_reserve: 0,
        size_of_heap_commit: 0,
    });
    writer.write_section_headers();
    writer.write_section(text.file_offset, &[bytes_of(&cli), metadata].concat());
    file
}
