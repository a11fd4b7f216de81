//! The method `aes_gcm`.

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use tempeh_syntax::{Block, Diagnostics};

use super::invalid;
use crate::Error;
use crate::keys::{Purpose, Visit, random};

pub(crate) struct AesGcm {
    key: LessSafeKey,
    aad: Vec<u8>,
}

impl AesGcm {
    pub(super) fn new(method: &Block, visit: &Visit<'_>) -> Result<Option<Self>, Diagnostics> {
        let arguments = visit.arguments(&method.body, &["keys", "aad"])?;
        let keys = arguments.keys("keys")?.ok_or_else(|| method.body.missing_argument("keys"))?;
        let key = match visit.purpose {
            Purpose::Decrypt(_) if keys.decryption.is_empty() => return Ok(None),
            Purpose::Decrypt(_) => keys.decryption,
            Purpose::Check | Purpose::Encrypt => keys.encryption,
        };
        let sizes = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM];
        let unbound = sizes.into_iter().find_map(|algorithm| UnboundKey::new(algorithm, &key).ok());
        let unsuitable = || invalid(method, format!("AES-GCM needs a key of 16, 24 or 32 bytes, not {}.", key.len()));
        Ok(Some(Self { key: LessSafeKey::new(unbound.ok_or_else(unsuitable)?), aad: arguments.bytes("aad")? }))
    }

    /// A random nonce, the cipher text and the tag.
    pub(super) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let mut sealed = random(NONCE_LEN).map_err(Error)?;
        let failed = |_| Error("it is too large for AES-GCM".into());
        let nonce = Nonce::try_assume_unique_for_key(&sealed).map_err(failed)?;
        sealed.extend_from_slice(plain);
        let tag = self.key.seal_in_place_separate_tag(nonce, Aad::from(&self.aad), &mut sealed[NONCE_LEN..]);
        sealed.extend_from_slice(tag.map_err(failed)?.as_ref());
        Ok(sealed)
    }

    pub(super) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let (nonce, mut plain) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
        let length = self.key.open_in_place(nonce, Aad::from(&self.aad), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}
