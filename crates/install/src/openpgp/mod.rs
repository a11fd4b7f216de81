//! Checking a detached `OpenPGP` signature of version 4, by RSA, Ed25519 or ECDSA with SHA-2.
//!
//! The keys come from the registry over TLS, and are trusted as they stand, with their subkeys. So the signatures
//! inside a key are not verified: they are read only to learn of revocation and expiry.

mod packets;

use std::fmt::Write;

use aws_lc_rs::digest::{self, digest};
use aws_lc_rs::signature::{self as scheme, RsaPublicKeyComponents, UnparsedPublicKey};

use self::packets::{Reader, dearmour, packets};

const SIGNATURE: u8 = 2;
const PUBLIC_KEY: u8 = 6;
const PUBLIC_SUBKEY: u8 = 14;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Signer {
    /// Of the primary key.
    pub(crate) key_id: String,
    pub(crate) has_expired: bool,
}

struct Key<'a> {
    id: Vec<u8>,
    created: usize,
    algorithm: u8,
    material: &'a [u8],
    /// Where the primary key is in the list.
    primary: usize,
    is_revoked: bool,
    /// When the latest self-signature was made, and the lifetime that it gives the key. Zero is for ever.
    lifetime: (usize, usize),
}

#[derive(Default)]
struct Signature<'a> {
    kind: u8,
    algorithm: u8,
    hash: u8,
    /// The part of the packet that is signed with the document.
    hashed: &'a [u8],
    issuer: &'a [u8],
    created: usize,
    lifetime: usize,
    key_lifetime: usize,
    value: &'a [u8],
}

/// `now` is in seconds since 1970. An error is a clause.
pub(crate) fn verify(document: &[u8], signature: &[u8], keys: &[&str], now: usize) -> Result<Signer, String> {
    let armoured = str::from_utf8(signature).ok().and_then(dearmour);
    let packets = packets(armoured.as_deref().unwrap_or(signature)).unwrap_or_default();
    let signatures = packets.iter().filter(|(tag, _)| *tag == SIGNATURE).filter_map(|(_, body)| Signature::read(body));
    let signatures: Vec<_> = signatures.filter(|signature| signature.kind == 0).collect();
    if signatures.is_empty() {
        return Err("it is not an OpenPGP signature of version 4 over a binary file".into());
    }
    for armoured in keys {
        let bytes = dearmour(armoured);
        let ring = bytes.as_deref().and_then(read_keys).ok_or("a signing key is not an armoured OpenPGP key")?;
        let mut pairs = ring.iter().flat_map(|key| signatures.iter().map(move |signature| (key, signature)));
        let Some((key, signature)) = pairs.find(|(key, signature)| key.id == signature.issuer) else { continue };
        signature.check(document, key)?;
        let chain = [key, &ring[key.primary]];
        if chain.iter().any(|key| key.is_revoked) {
            return Err("its key has been revoked".into());
        }
        let is_over = |start: usize, lifetime: usize| lifetime != 0 && start.saturating_add(lifetime) < now;
        let has_expired = is_over(signature.created, signature.lifetime)
            || chain.iter().any(|key| is_over(key.created, key.lifetime.1));
        let key_id = chain[1].id.iter().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02X}");
            text
        });
        return Ok(Signer { key_id, has_expired });
    }
    Err("it was made by none of the keys that the registry lists".into())
}

fn read_keys(bytes: &[u8]) -> Option<Vec<Key<'_>>> {
    let mut keys: Vec<Key<'_>> = Vec::new();
    for (tag, body) in packets(bytes)? {
        match tag {
            PUBLIC_KEY => keys.push(Key::read(body, keys.len())?),
            PUBLIC_SUBKEY => keys.push(Key::read(body, keys.last()?.primary)?),
            SIGNATURE => {
                let owner = &keys[keys.last()?.primary].id;
                if let Some(signature) = Signature::read(body).filter(|signature| signature.issuer == owner) {
                    keys.last_mut()?.note(&signature);
                }
            }
            _ => {}
        }
    }
    Some(keys)
}

impl<'a> Key<'a> {
    fn read(body: &'a [u8], primary: usize) -> Option<Self> {
        let framed = [&[0x99][..], &u16::try_from(body.len()).ok()?.to_be_bytes(), body].concat();
        let id = digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &framed).as_ref()[12..].to_vec();
        let mut reader = Reader(body);
        let (_version, created, algorithm) = (reader.byte()?, reader.number(4)?, reader.byte()?);
        Some(Self { id, created, algorithm, material: reader.0, primary, is_revoked: false, lifetime: (0, 0) })
    }

    fn note(&mut self, own: &Signature<'_>) {
        match own.kind {
            0x20 | 0x28 => self.is_revoked = true,
            0x10..=0x13 | 0x18 | 0x1F if own.created >= self.lifetime.0 => {
                self.lifetime = (own.created, own.key_lifetime);
            }
            _ => {}
        }
    }
}

impl<'a> Signature<'a> {
    fn read(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[4, kind, algorithm, hash] = reader.take(4)? else { return None };
        let (signed, unsigned) = (reader.counted(2)?, reader.counted(2)?);
        reader.take(2)?;
        let hashed = &body[..6 + signed.len()];
        let mut signature = Self { kind, algorithm, hash, hashed, value: reader.0, ..Self::default() };
        for (mut area, is_signed) in [(Reader(unsigned), false), (Reader(signed), true)] {
            while !area.0.is_empty() {
                let mut field = Reader(area.sized()?);
                match field.byte()? & 0x7F {
                    16 | 33 => signature.issuer = field.0.last_chunk::<8>()?,
                    2 if is_signed => signature.created = field.number(4)?,
                    3 if is_signed => signature.lifetime = field.number(4)?,
                    9 if is_signed => signature.key_lifetime = field.number(4)?,
                    _ => {}
                }
            }
        }
        Some(signature)
    }

    fn check(&self, document: &[u8], key: &Key<'_>) -> Result<(), String> {
        let (algorithm, hash) = (self.algorithm, self.hash);
        let (hasher, rsa, ecdsa, width) = match hash {
            8 => (&digest::SHA256, &scheme::RSA_PKCS1_2048_8192_SHA256, &scheme::ECDSA_P256_SHA256_FIXED, 32),
            9 => (&digest::SHA384, &scheme::RSA_PKCS1_2048_8192_SHA384, &scheme::ECDSA_P384_SHA384_FIXED, 48),
            10 => (&digest::SHA512, &scheme::RSA_PKCS1_2048_8192_SHA512, &scheme::ECDSA_P521_SHA512_FIXED, 66),
            _ => return Err(format!("it uses hash algorithm {hash}, and only SHA-256, -384 and -512 are supported")),
        };
        let length = u32::try_from(self.hashed.len()).unwrap_or(0).to_be_bytes();
        let message = [document, self.hashed, &[4, 0xFF], &length].concat();
        let (mut material, mut value) = (Reader(key.material), Reader(self.value));
        let ed25519 = |point: &[u8], value: &[u8]| {
            UnparsedPublicKey::new(&scheme::ED25519, point).verify(digest(hasher, &message).as_ref(), value).ok()
        };
        let mut verify = || match algorithm {
            1 | 3 => {
                let (n, e) = (material.big_integer()?, material.big_integer()?);
                RsaPublicKeyComponents { n, e }.verify(rsa, &message, &fixed(&mut value, 1, n.len())?).ok()
            }
            19 => UnparsedPublicKey::new(ecdsa, point(&mut material)?)
                .verify(&message, &fixed(&mut value, 2, width)?)
                .ok(),
            22 => ed25519(point(&mut material)?.strip_prefix(&[0x40])?, &fixed(&mut value, 2, 32)?),
            _ => ed25519(material.0, value.0),
        };
        if !matches!(algorithm, 1 | 3 | 19 | 22 | 27) {
            return Err(format!("it uses key algorithm {algorithm}, and only RSA, Ed25519 and ECDSA are supported"));
        }
        verify().filter(|()| key.algorithm == algorithm).ok_or_else(|| "it does not match the checksums".into())
    }
}

/// What follows a curve's name.
fn point<'a>(material: &mut Reader<'a>) -> Option<&'a [u8]> {
    material.counted(1)?;
    material.big_integer()
}

/// `count` numbers, each padded to `width` bytes.
fn fixed(reader: &mut Reader<'_>, count: usize, width: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for _ in 0..count {
        let number = reader.big_integer()?;
        bytes.extend(std::iter::repeat_n(&0, width.checked_sub(number.len())?).chain(number));
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &[u8] = b"checksums\n";

    /// Made by `GnuPG`. The RSA signature is a subkey's, and the ECDSA key expires.
    fn fixture(name: &str) -> (String, Vec<u8>) {
        let text = std::fs::read_to_string(format!("{}/tests/openpgp/{name}.asc", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let signature = dearmour(&text[text.find("-----BEGIN PGP SIGNATURE").unwrap()..]).unwrap();
        (text, signature)
    }

    #[test]
    fn only_the_signed_document_passes() {
        let other = fixture("revoked").0;
        for name in ["rsa", "ed25519", "ecdsa"] {
            let (key, signature) = fixture(name);
            assert!(!verify(DOCUMENT, &signature, &[&other, &key], 0).unwrap().has_expired);
            assert_eq!(verify(DOCUMENT, &signature, &[&key], usize::MAX).unwrap().has_expired, name == "ecdsa");
            assert!(verify(b"checksumz\n", &signature, &[&key], 0).unwrap_err().contains("does not match"));
            assert!(verify(DOCUMENT, &signature, &[&other], 0).unwrap_err().contains("none of the keys"));
            for length in 0..signature.len() {
                assert!(verify(DOCUMENT, &signature[..length], &[&key], 0).is_err());
            }
        }
        assert!(verify(DOCUMENT, &fixture("revoked").1, &[&other], 0).unwrap_err().contains("revoked"));
    }
}
