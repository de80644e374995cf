//! The strong-name signature of an image, and the bytes that it covers (ECMA-335 II.6.2.1.3).

use std::ops::Range;

use object::LittleEndian as LE;
use object::pe;

use super::image::Headers;
use super::{Image, KeyPair, PublicKey, checksum};
use crate::error::Result;

/// What an image holds in the place of its signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signature {
    /// No room for one.
    Absent,
    /// Blank, and marked as not yet signed.
    Delayed,
    /// Blank, and marked as signed.
    Public,
    /// Filled in, whether or not it is valid.
    Full,
}

impl Image {
    pub fn signature(&self) -> Result<Signature> {
        let signature = &self.bytes()[self.signature_range()?];
        Ok(if signature.is_empty() {
            Signature::Absent
        } else if signature.iter().any(|&byte| byte != 0) {
            Signature::Full
        } else if self.has_flag(pe::COMIMAGE_FLAGS_STRONGNAMESIGNED) {
            Signature::Public
        } else {
            Signature::Delayed
        })
    }

    /// Whether the signature is valid for `key`.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signature_range().is_ok_and(|range| {
            let signature = &self.bytes()[range.clone()];
            with_signed_content(self.bytes(), &self.headers, range, |content| key.accepts(content, signature))
        })
    }

    pub(super) fn signature_range(&self) -> Result<Range<usize>> {
        self.headers.locate(self.cli.strong_name_signature, "the strong-name signature")
    }
}

pub(super) fn sign(
    file: &mut [u8],
    headers: &Headers,
    place: Range<usize>,
    pair: &KeyPair,
    public: &PublicKey,
) -> Result<()> {
    let signature = with_signed_content(file, headers, place.clone(), |content| pair.sign(public, content))?;
    file[place].copy_from_slice(&signature);
    Ok(())
}

/// The headers, less what Authenticode changes later, and then every section, less the signature itself.
fn with_signed_content<T>(
    file: &[u8],
    headers: &Headers,
    signature: Range<usize>,
    consume: impl FnOnce(&[&[u8]]) -> T,
) -> T {
    let mut head = file[..headers.end].to_vec();
    let certificates = if headers.is_64 { 144 } else { 128 };
    for (offset, size) in [(checksum::OFFSET, 4), (certificates, 8)] {
        head.iter_mut().skip(headers.optional_header + offset).take(size).for_each(|byte| *byte = 0);
    }
    let mut content = vec![head.as_slice()];
    for section in &headers.sections {
        let start = section.pointer_to_raw_data.get(LE) as usize;
        let end = start + section.size_of_raw_data.get(LE) as usize;
        content.push(&file[start..signature.start.clamp(start, end)]);
        content.push(&file[signature.end.clamp(start, end)..end]);
    }
    consume(&content)
}
