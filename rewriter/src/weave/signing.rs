//! Decides what becomes of the strong name.

use std::path::Path;

use crate::error::{Error, Result};
use crate::manifest::signature_key;
use crate::metadata::col;
use crate::model::Module;
use crate::pe::{KeyPair, PublicKey, Seal, Signature};
use crate::{Signing, output};

/// A key pair that is known to match the assembly.
pub(super) struct Signer {
    pair: KeyPair,
    public: PublicKey,
}

impl Signer {
    /// `None` leaves the signature blank, under the flag that the input has.
    pub fn choose(module: &Module, signing: &Signing, warnings: &mut Vec<String>) -> Result<Option<Self>> {
        match signing {
            Signing::AsItIs if is_fully_signed(module)? => Err(Error::refused(
                "has a strong-name signature, which weaving would break; \
                 give --key FILE to sign it again, or --public-sign to keep its identity without a signature",
            )),
            Signing::AsItIs | Signing::Public => Ok(None),
            Signing::Key(path) => {
                let signer = Self::with_key(module, path)?;
                if signer.is_none() {
                    warnings.push("the assembly has no strong name, so the key was not used".to_owned());
                }
                Ok(signer)
            }
        }
    }

    pub fn seal(&self) -> Seal<'_> {
        Seal::Key(&self.pair, &self.public)
    }

    fn with_key(module: &Module, path: &Path) -> Result<Option<Self>> {
        let pair = KeyPair::parse(&output::read(path)?).map_err(|error| error.in_file(path))?;
        if !has_strong_name(module) {
            return Ok(None);
        }
        match signature_key(&module.metadata) {
            Some(public) if pair.matches(&public) => Ok(Some(Self { pair, public })),
            _ => Err(Error::refused(format!("the key in {} does not match the assembly's public key", path.display()))),
        }
    }
}

/// Whether a woven assembly is signed as `signing` would have signed it.
pub(super) fn is_as_asked(module: &Module, signing: &Signing) -> Result<bool> {
    Ok(match signing {
        Signing::Key(path) => Signer::with_key(module, path)?.is_none_or(|key| module.image.is_signed_by(&key.public)),
        Signing::AsItIs | Signing::Public => !is_fully_signed(module)?,
    })
}

fn has_strong_name(module: &Module) -> bool {
    !module.metadata.blob(col::assembly::PUBLIC_KEY, 1).is_empty()
}

fn is_fully_signed(module: &Module) -> Result<bool> {
    Ok(has_strong_name(module) && module.image.signature()? == Signature::Full)
}
