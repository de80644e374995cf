//! Strong-name keys: the CryptoAPI blobs in `.snk` files and in assembly manifests.

use byteorder::{ByteOrder, LE};
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, Pkcs1v15Sign, RsaPrivateKey, RsaPublicKey};
use sha1::Sha1;
use sha2::digest::const_oid::AssociatedOid;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::error::{Error, Result};

const MAX_BITS: usize = 16384;
/// Signature algorithm, hash algorithm and length, which a manifest puts before the blob.
const MANIFEST_HEADER: usize = 12;
/// Type, version, algorithm, magic, bit count and exponent.
const BLOB_HEADER: usize = 20;

/// The key that an assembly names.
pub(crate) struct PublicKey {
    key: RsaPublicKey,
    hash_algorithm: u32,
}

/// The content of an `.snk` file.
pub(crate) struct KeyPair(RsaPrivateKey);

impl PublicKey {
    /// `None` for what is no RSA key, such as the ECMA placeholder.
    pub fn parse(manifest_blob: &[u8]) -> Option<Self> {
        let (header, blob) = manifest_blob.split_at_checked(MANIFEST_HEADER)?;
        let (exponent, size, mut numbers) = open_blob(blob, b"RSA1")?;
        let key = RsaPublicKey::new_with_max_size(take(&mut numbers, size)?, exponent, MAX_BITS).ok()?;
        Some(Self { key, hash_algorithm: LE::read_u32(&header[4..]) })
    }

    pub fn signature_size(&self) -> usize {
        self.key.size()
    }

    pub(super) fn accepts(&self, content: &[&[u8]], signature: &[u8]) -> bool {
        let signature: Vec<u8> = signature.iter().rev().copied().collect();
        let (scheme, hash) = self.hash(content);
        self.key.verify(scheme, &hash, &signature).is_ok()
    }

    fn hash(&self, content: &[&[u8]]) -> (Pkcs1v15Sign, Vec<u8>) {
        fn with<D: Digest + AssociatedOid>(content: &[&[u8]]) -> (Pkcs1v15Sign, Vec<u8>) {
            (Pkcs1v15Sign::new::<D>(), content.iter().fold(D::new(), D::chain_update).finalize().to_vec())
        }
        match self.hash_algorithm {
            0x800c => with::<Sha256>(content),
            0x800d => with::<Sha384>(content),
            0x800e => with::<Sha512>(content),
            _ => with::<Sha1>(content),
        }
    }
}

impl KeyPair {
    pub fn parse(file: &[u8]) -> Result<Self> {
        if PublicKey::parse(file).is_some() || open_blob(file, b"RSA1").is_some() {
            return Err(Error::refused("holds only a public key; give the key pair, or use --public-sign"));
        }
        Self::read(file).ok_or_else(|| Error::malformed("not a strong-name key pair, such as `sn -k` writes"))
    }

    fn read(file: &[u8]) -> Option<Self> {
        let (exponent, size, mut numbers) = open_blob(file, b"RSA2")?;
        let half = size.div_ceil(2);
        let modulus = take(&mut numbers, size)?;
        let primes = vec![take(&mut numbers, half)?, take(&mut numbers, half)?];
        numbers.split_off(..3 * half)?;
        RsaPrivateKey::from_components(modulus, exponent, take(&mut numbers, size)?, primes).ok().map(Self)
    }

    pub fn matches(&self, public: &PublicKey) -> bool {
        *self.0.as_ref() == public.key
    }

    /// The signature as an image holds it, least significant byte first.
    pub(super) fn sign(&self, public: &PublicKey, content: &[&[u8]]) -> Result<Vec<u8>> {
        let (scheme, hash) = public.hash(content);
        let mut signature =
            self.0.sign(scheme, &hash).map_err(|cause| Error::refused(format!("the key cannot sign: {cause}")))?;
        signature.reverse();
        Ok(signature)
    }
}

/// The exponent, the size of the modulus, and the numbers that follow the header.
fn open_blob<'a>(blob: &'a [u8], magic: &[u8; 4]) -> Option<(BigUint, usize, &'a [u8])> {
    let (header, numbers) = blob.split_at_checked(BLOB_HEADER)?;
    let bits = LE::read_u32(&header[12..]) as usize;
    (header[8..12] == *magic && bits <= MAX_BITS).then(|| (BigUint::from_bytes_le(&header[16..]), bits / 8, numbers))
}

fn take(numbers: &mut &[u8], size: usize) -> Option<BigUint> {
    numbers.split_off(..size).map(BigUint::from_bytes_le)
}
