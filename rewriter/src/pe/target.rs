//! The machine and header values of the image to write: the input's, or what they were before ReadyToRun.

use object::LittleEndian as LE;
use object::pe;
use object::write::pe::NtHeaders;

use super::Image;
use crate::error::{Error, Result};

const SECTION_ALIGNMENT: u32 = 0x2000;
const FILE_ALIGNMENT: u32 = 0x200;
const MAX_ALIGNMENT: u32 = 0x1_0000;

/// ReadyToRun XORs the machine with one of these: Windows, Linux, Apple, FreeBSD, NetBSD, SunOS.
const SYSTEM_MASKS: [u16; 6] = [0, 0x7b79, 0x4644, 0xadc4, 0x1993, 0x1992];
const MACHINES: [u16; 6] = [
    pe::IMAGE_FILE_MACHINE_I386,
    pe::IMAGE_FILE_MACHINE_AMD64,
    pe::IMAGE_FILE_MACHINE_ARMNT,
    pe::IMAGE_FILE_MACHINE_ARM64,
    pe::IMAGE_FILE_MACHINE_RISCV64,
    0x6264, // LoongArch64
];
const PLATFORM_NEUTRAL_SOURCE: u32 = 0x1;

pub(super) struct Target {
    pub is_64: bool,
    pub nt: NtHeaders,
    pub cli_flags: u32,
    pub section_alignment: u32,
    pub file_alignment: u32,
}

impl Target {
    pub fn of(image: &Image) -> Result<Self> {
        let headers = &image.headers;
        let usable = |alignment: u32, least: u32| {
            if alignment.is_power_of_two() { alignment.clamp(least, MAX_ALIGNMENT) } else { least }
        };
        let file_alignment = usable(headers.file_alignment, FILE_ALIGNMENT);
        let mut target = Self {
            is_64: headers.is_64,
            nt: headers.nt.clone(),
            cli_flags: image.cli.flags.get(LE),
            section_alignment: usable(headers.section_alignment, SECTION_ALIGNMENT).max(file_alignment),
            file_alignment,
        };
        target.nt.characteristics &= !pe::IMAGE_FILE_RELOCS_STRIPPED;
        if image.is_ready_to_run() {
            target.undo_ready_to_run(image)?;
        }
        Ok(target)
    }

    /// Only the x86 loader of old versions of Windows starts the runtime through the image's own entry point.
    pub fn needs_stub(&self) -> bool {
        self.nt.machine == pe::IMAGE_FILE_MACHINE_I386 && !self.is_64
    }

    pub fn is_dll(&self) -> bool {
        self.nt.characteristics & pe::IMAGE_FILE_DLL != 0
    }

    fn undo_ready_to_run(&mut self, image: &Image) -> Result<()> {
        let header = image.directory_data(image.cli.managed_native_header, "the ReadyToRun header")?;
        let flags = header.get(8..).and_then(<[u8]>::first_chunk).map(|flags| u32::from_le_bytes(*flags));
        let flags = flags.ok_or_else(|| Error::malformed("the ReadyToRun header is cut short"))?;

        let nt = &mut self.nt;
        if flags & PLATFORM_NEUTRAL_SOURCE != 0 {
            nt.machine = pe::IMAGE_FILE_MACHINE_I386;
            self.is_64 = false;
        } else {
            let machine = SYSTEM_MASKS.iter().map(|mask| nt.machine ^ mask).find(|machine| MACHINES.contains(machine));
            nt.machine = machine
                .ok_or_else(|| Error::refused(format!("a ReadyToRun image for unknown machine {:#x}", nt.machine)))?;
        }
        let is_exe = image.entry_point() != 0;
        nt.characteristics = pe::IMAGE_FILE_EXECUTABLE_IMAGE | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE;
        if !is_exe {
            nt.characteristics |= pe::IMAGE_FILE_DLL;
        }
        nt.dll_characteristics |= pe::IMAGE_DLLCHARACTERISTICS_NO_SEH;
        nt.image_base = match (self.is_64, is_exe) {
            (false, true) => 0x40_0000,
            (false, false) => 0x1000_0000,
            (true, true) => 0x1_4000_0000,
            (true, false) => 0x1_8000_0000,
        };
        self.cli_flags = self.cli_flags & !pe::COMIMAGE_FLAGS_IL_LIBRARY | pe::COMIMAGE_FLAGS_ILONLY;
        (self.section_alignment, self.file_alignment) = (SECTION_ALIGNMENT, FILE_ALIGNMENT);
        Ok(())
    }
}
