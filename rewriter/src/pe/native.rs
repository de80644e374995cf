//! Says what a file is when it is no managed image.

use memchr::memmem;
use sha2::{Digest, Sha256};

use crate::error::Error;

/// The size of the field in which an apphost holds the path of its DLL.
const APP_PATH_FIELD: usize = 1024;

/// The first bytes of PE, ELF, 64-bit Mach-O and universal Mach-O files.
const NATIVE_MAGICS: [&[u8]; 4] = [b"MZ", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

pub(super) fn explain(bytes: &[u8]) -> Error {
    if !NATIVE_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
        return Error::malformed("not a .NET assembly: it does not start as a PE file does");
    }
    // Every .NET host holds this hash, after the offset of its bundle or eight zeros.
    let signature = Sha256::digest(b".net core bundle\n");
    let bundle_offset = memmem::find(bytes, &signature).and_then(|at| bytes[..at].last_chunk::<8>());
    Error::refused(match bundle_offset {
        None => "a native binary, not a .NET assembly".to_owned(),
        Some([0, 0, 0, 0, 0, 0, 0, 0]) => {
            let dll = app_path(bytes).unwrap_or("the .dll of the same name");
            format!("an apphost, which only starts the program; its code is in {dll}")
        }
        Some(_) => "a single-file bundle; weave the assemblies before they are bundled".to_owned(),
    })
}

/// Tells the path from the names of imported libraries by the zeros that fill its field.
fn app_path(bytes: &[u8]) -> Option<&str> {
    memmem::find_iter(bytes, b".dll\0").find_map(|at| {
        let end = at + ".dll".len();
        let start = memchr::memrchr(0, &bytes[..at]).map_or(0, |zero| zero + 1);
        let filled = bytes.get(end..start + APP_PATH_FIELD)?.iter().all(|&byte| byte == 0);
        str::from_utf8(&bytes[start..end]).ok().filter(|path| filled && !path.contains(char::is_control))
    })
}
