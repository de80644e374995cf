//! The identity of an assembly, and which identities are the base class library.

use sha1::{Digest, Sha1};

use crate::metadata::{Metadata, col};

const HAS_FULL_KEY: u32 = 0x1;

/// The keys that sign the base class library. FSharp.Core shares one, so the name must match too.
const BASE_LIBRARY_TOKENS: [u64; 5] =
    [0xb77a_5c56_1934_e089, 0xb03f_5f7f_11d5_0a3a, 0xcc7b_13ff_cd2d_dd51, 0x7cec_85d7_bea7_798e, 0x31bf_3856_ad36_4e35];

/// Each of these, and any name that continues one after a dot.
const BASE_LIBRARY_NAMES: [&str; 7] = [
    "System",
    "mscorlib",
    "netstandard",
    "Microsoft.CSharp",
    "Microsoft.VisualBasic",
    "Microsoft.Win32",
    "WindowsBase",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AssemblyName {
    pub name: String,
    pub version: [u32; 4],
    pub culture: String,
    /// The public key token; empty without a strong name.
    pub token: Vec<u8>,
    /// As an AssemblyRef row would have them.
    pub flags: u32,
}

impl AssemblyName {
    pub fn of_definition(metadata: &Metadata) -> Self {
        use col::assembly::*;
        Self {
            name: metadata.string(NAME, 1).to_owned(),
            version: [MAJOR, MINOR, BUILD, REVISION].map(|column| metadata.get(column, 1)),
            culture: metadata.string(CULTURE, 1).to_owned(),
            token: token_of(metadata.blob(PUBLIC_KEY, 1)),
            flags: 0,
        }
    }

    pub fn of_reference(metadata: &Metadata, row: u32) -> Self {
        use col::assembly_ref::*;
        let (flags, key) = (metadata.get(FLAGS, row), metadata.blob(PUBLIC_KEY_OR_TOKEN, row));
        Self {
            name: metadata.string(NAME, row).to_owned(),
            version: [MAJOR, MINOR, BUILD, REVISION].map(|column| metadata.get(column, row)),
            culture: metadata.string(CULTURE, row).to_owned(),
            token: if flags & HAS_FULL_KEY != 0 { token_of(key) } else { key.iter().copied().take(8).collect() },
            flags: flags & !HAS_FULL_KEY,
        }
    }

    pub fn is_base_library(&self) -> bool {
        let continues =
            |family: &str| self.name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        BASE_LIBRARY_NAMES.into_iter().any(continues)
            && BASE_LIBRARY_TOKENS.iter().any(|token| token.to_be_bytes() == *self.token)
    }
}

fn token_of(public_key: &[u8]) -> Vec<u8> {
    if public_key.is_empty() { Vec::new() } else { Sha1::digest(public_key).into_iter().rev().take(8).collect() }
}
