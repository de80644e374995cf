//! Gives every method body its place in the new image. Untouched ones are copied byte for byte.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::il::{self, EncodedBody};
use crate::metadata::col::method_def::{IMPL_FLAGS, NAME, RVA};
use crate::metadata::flags::ImplFlags;
use crate::metadata::{Metadata, Table};
use crate::pe::{Builder, Image};

pub(super) fn place<'a>(
    image: &'a Image,
    metadata: &mut Metadata,
    edits: &'a BTreeMap<u32, EncodedBody>,
    builder: &mut Builder<'a>,
) -> Result<()> {
    let untouched = metadata.rows(Table::MethodDef).filter(|method| !edits.contains_key(method));
    let mut untouched: Vec<(u32, u32)> =
        untouched.map(|method| (metadata.get(RVA, method), method)).filter(|&(rva, _)| rva != 0).collect();
    untouched.sort_unstable();

    let mut unclaimed = image.bytes().len();
    // Compilers let methods share a body.
    for sharers in untouched.chunk_by(|a, b| a.0 == b.0) {
        let (old_rva, method) = sharers[0];
        let body = original(image, metadata, method, old_rva)
            .map_err(|error| error.within(format!("body of {}", metadata.string(NAME, method).escape_debug())))?;
        unclaimed = unclaimed.checked_sub(body.len()).ok_or_else(|| Error::malformed("method bodies overlap"))?;
        let rva = add(builder, body);
        sharers.iter().for_each(|&(_, method)| metadata.set(RVA, method, rva));
    }
    for (&method, body) in edits {
        metadata.set(RVA, method, add(builder, &body.bytes));
    }
    Ok(())
}

fn original<'a>(image: &'a Image, metadata: &Metadata, method: u32, rva: u32) -> Result<&'a [u8]> {
    if ImplFlags::from_bits_retain(metadata.get(IMPL_FLAGS, method)).intersects(ImplFlags::CODE_TYPE) {
        return Err(Error::refused("is native code, as in a mixed-mode image"));
    }
    let rest = image.at_rva(rva)?;
    Ok(&rest[..il::body_size(rest)?])
}

fn add<'a>(builder: &mut Builder<'a>, body: &'a [u8]) -> u32 {
    let is_fat = body.first().is_some_and(|header| header & 0x3 == 0x3);
    builder.add(body, if is_fat { 4 } else { 1 }, 0)
}
