//! Whether the strong name is as good as it was. That the key is the same is part of the API.

use super::builds::Builds;
use super::verdict::Check;
use crate::error::Result;
use crate::manifest::signature_key;
use crate::metadata::col;
use crate::model::Module;
use crate::pe::Signature;

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let (before, after) = (builds.before.main(), builds.after.main());
    if after.image.has_authenticode() {
        check.notes.push("the Authenticode signature was not checked".to_owned());
    } else if before.image.has_authenticode() {
        check.notes.push("the original has an Authenticode signature, and the rewrite has none".to_owned());
    }
    let (list, text) = match (state(before)?, state(after)?) {
        (_, Signature::Full) => match is_valid(after) {
            Some(true) => return Ok(()),
            None => (&mut check.notes, "the public key is a placeholder, so the signature was not checked"),
            Some(false) if state(before)? == Signature::Full && is_valid(before) == Some(false) => {
                (&mut check.notes, "the strong-name signature is not valid, and neither is the original's")
            }
            Some(false) => (&mut check.failures, "the strong-name signature does not match the content"),
        },
        (Signature::Full, Signature::Public) => {
            (&mut check.notes, "the original is fully signed, and the rewrite public-signed")
        }
        (Signature::Full | Signature::Public, Signature::Delayed | Signature::Absent) => {
            (&mut check.failures, "the original is marked as signed, and the rewrite is not")
        }
        (Signature::Delayed, Signature::Absent) => (&mut check.failures, "the room for a later signature is gone"),
        _ => return Ok(()),
    };
    list.push(text.to_owned());
    Ok(())
}

fn state(module: &Module) -> Result<Signature> {
    let has_key = !module.metadata.blob(col::assembly::PUBLIC_KEY, 1).is_empty();
    if has_key { module.image.signature().map_err(|error| error.in_file(&module.path)) } else { Ok(Signature::Absent) }
}

fn is_valid(module: &Module) -> Option<bool> {
    signature_key(&module.metadata).map(|key| module.image.is_signed_by(&key))
}
