//! Signature packets, and checking one against a key.

use aws_lc_rs::digest::{self, digest};
use aws_lc_rs::signature::{self as scheme, RsaPublicKeyComponents, UnparsedPublicKey};

use super::keys::Key;
use super::packets::Reader;

pub(super) const SHA1: u8 = 2;

/// The kinds of subpacket that may be marked critical: those that are read here, and preferences.
const UNDERSTOOD: [u8; 14] = [2, 3, 4, 9, 11, 16, 21, 22, 23, 25, 27, 30, 32, 33];

#[derive(Default)]
pub(super) struct Signature<'a> {
    pub(super) kind: u8,
    algorithm: u8,
    pub(super) hash: u8,
    /// The part of the packet that is signed with the document.
    hashed: &'a [u8],
    /// Only a hint of which key to try, so it need not be signed.
    pub(super) issuer: &'a [u8],
    pub(super) created: usize,
    /// In seconds. Zero is for ever.
    pub(super) lifetime: usize,
    pub(super) key_lifetime: usize,
    pub(super) key_flags: Option<u8>,
    /// In a subkey's binding: the packet in which the subkey signs its primary key.
    pub(super) embedded: &'a [u8],
    has_unknown_demand: bool,
    value: &'a [u8],
}

impl<'a> Signature<'a> {
    pub(super) fn read(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[4, kind, algorithm, hash] = reader.take(4)? else { return None };
        let (signed, unsigned) = (reader.counted(2)?, reader.counted(2)?);
        reader.take(2)?;
        let hashed = &body[..6 + signed.len()];
        let mut signature = Self { kind, algorithm, hash, hashed, value: reader.0, ..Self::default() };
        for (mut area, is_signed) in [(Reader(unsigned), false), (Reader(signed), true)] {
            while !area.0.is_empty() {
                let mut field = Reader(area.sized()?);
                let tag = field.byte()?;
                signature.has_unknown_demand |= is_signed && tag >= 0x80 && !UNDERSTOOD.contains(&(tag & 0x7F));
                match tag & 0x7F {
                    16 | 33 => signature.issuer = field.0.last_chunk::<8>()?,
                    32 => signature.embedded = field.0,
                    2 if is_signed => signature.created = field.number(4)?,
                    3 if is_signed => signature.lifetime = field.number(4)?,
                    9 if is_signed => signature.key_lifetime = field.number(4)?,
                    27 if is_signed => signature.key_flags = Some(field.byte().unwrap_or(0)),
                    _ => {}
                }
            }
        }
        Some(signature)
    }

    /// An error is a clause.
    pub(super) fn check(&self, document: &[u8], key: &Key<'_>) -> Result<(), String> {
        let (algorithm, hash) = (self.algorithm, self.hash);
        let (hasher, rsa, ecdsa) = match hash {
            SHA1 => (&digest::SHA1_FOR_LEGACY_USE_ONLY, &scheme::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, None),
            8 => (&digest::SHA256, &scheme::RSA_PKCS1_2048_8192_SHA256, Some((&scheme::ECDSA_P256_SHA256_FIXED, 32))),
            9 => (&digest::SHA384, &scheme::RSA_PKCS1_2048_8192_SHA384, Some((&scheme::ECDSA_P384_SHA384_FIXED, 48))),
            10 => (&digest::SHA512, &scheme::RSA_PKCS1_2048_8192_SHA512, Some((&scheme::ECDSA_P521_SHA512_FIXED, 66))),
            _ => return Err(format!("it uses hash algorithm {hash}, and only SHA-256, -384 and -512 are supported")),
        };
        if !matches!(algorithm, 1 | 3 | 19 | 22 | 27) {
            return Err(format!("it uses key algorithm {algorithm}, and only RSA, Ed25519 and ECDSA are supported"));
        }
        if matches!(key.algorithm, 1 | 3) && Reader(key.material).number(2) < Some(2041) {
            return Err("its RSA key is shorter than 2,048 bits".into());
        }
        if self.has_unknown_demand {
            return Err("it has a critical subpacket that is not supported".into());
        }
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
            19 => {
                let (curve, width) = ecdsa?;
                UnparsedPublicKey::new(curve, point(&mut material)?)
                    .verify(&message, &fixed(&mut value, 2, width)?)
                    .ok()
            }
            22 => ed25519(point(&mut material)?.strip_prefix(&[0x40])?, &fixed(&mut value, 2, 32)?),
            _ => ed25519(material.0, value.0),
        };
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
