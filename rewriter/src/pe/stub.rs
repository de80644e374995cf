//! The import of `mscoree.dll` and the x86 jump through it, which start the runtime (ECMA-335 II.25.3.1).

pub(super) const ADDRESS_TABLE_SIZE: u32 = 8;
pub(super) const IMPORTS_SIZE: u32 = JUMP - 2;
/// The entry point. The address in the jump falls on a multiple of four.
pub(super) const JUMP: u32 = 78;
pub(super) const JUMP_OPERAND: u32 = JUMP + 2;

const LOOKUP_TABLE: u32 = 40;
const FUNCTION_NAME: u32 = 48;
const LIBRARY_NAME: u32 = 62;

/// Where the two parts lie: the address table opens the text section, and the rest follows the metadata.
pub(super) struct Stub {
    pub address_table: u32,
    pub imports: u32,
}

impl Stub {
    pub fn address_table(&self) -> Vec<u8> {
        [(self.imports + FUNCTION_NAME).to_le_bytes(), [0; 4]].concat()
    }

    pub fn imports_and_jump(&self, image_base: u32, is_dll: bool) -> Vec<u8> {
        let descriptor = [self.imports + LOOKUP_TABLE, 0, 0, self.imports + LIBRARY_NAME, self.address_table];
        let mut out: Vec<u8> = descriptor.into_iter().flat_map(u32::to_le_bytes).collect();
        out.resize(LOOKUP_TABLE as usize, 0);
        out.extend(self.address_table());
        out.extend(if is_dll { b"\0\0_CorDllMain\0" } else { b"\0\0_CorExeMain\0" });
        out.extend(b"mscoree.dll\0");
        out.resize(JUMP as usize, 0);
        out.extend([0xff, 0x25]);
        out.extend(image_base.wrapping_add(self.address_table).to_le_bytes());
        out
    }
}
