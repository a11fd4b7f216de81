//! RSA decryption with PKCS #1 v1.5 padding.
//!
//! This does not run in constant time. It decrypts a value of the user's own with their own key, once, and answers
//! nobody, so there is no oracle to time.

use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;

use crate::encoding::decode_base64;

pub(super) struct PrivateKey {
    modulus: UBig,
    exponent: UBig,
}

impl PrivateKey {
    pub(super) fn from_pem(text: &str) -> Option<Self> {
        let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
        let body: String = rest.split_once("-----END ")?.0.split_ascii_whitespace().collect();
        let bytes = decode_base64(&body)?;
        match label {
            "RSA PRIVATE KEY" => Self::from_pkcs1(&bytes),
            "PRIVATE KEY" => Self::from_pkcs1(der_sequence(&bytes)?.nth(2)?),
            "OPENSSH PRIVATE KEY" => Self::from_openssh(&bytes),
            _ => None,
        }
    }

    fn new(modulus: &[u8], exponent: &[u8]) -> Option<Self> {
        const BYTES: std::ops::RangeInclusive<usize> = 128..=2049;
        let key = Self { modulus: UBig::from_be_bytes(modulus), exponent: UBig::from_be_bytes(exponent) };
        (BYTES.contains(&modulus.len()) && key.exponent < key.modulus).then_some(key)
    }

    /// A version, the modulus, the public exponent, the private exponent, and more.
    fn from_pkcs1(der: &[u8]) -> Option<Self> {
        let mut fields = der_sequence(der)?;
        Self::new(fields.nth(1)?, fields.nth(1)?)
    }

    fn from_openssh(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
        let [cipher, _key_derivation, _options] = [(); 3].map(|()| ssh_string(&mut rest));
        let _key_count = rest.split_off(..4)?;
        let [_public, private] = [(); 2].map(|()| ssh_string(&mut rest));
        let mut private = private?.get(8..)?;
        let [kind, modulus, _public_exponent, exponent] = [(); 4].map(|()| ssh_string(&mut private));
        Self::new(modulus?, exponent?).filter(|_| cipher == Some(b"none") && kind == Some(b"ssh-rsa"))
    }

    pub(super) fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let ciphertext = Some(UBig::from_be_bytes(ciphertext)).filter(|number| *number < self.modulus)?;
        let ring = ConstDivisor::new(self.modulus.clone());
        let padded = ring.reduce(ciphertext).pow(&self.exponent).residue().to_be_bytes();
        // A zero (which the number has lost), a two, at least eight bytes that are not zero, a zero, and the message.
        let end = padded.iter().position(|&byte| byte == 0)?;
        let is_valid = padded.len() + 1 == self.modulus.to_be_bytes().len() && padded[0] == 2 && end > 8;
        is_valid.then(|| padded[end + 1..].to_vec())
    }
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn ssh_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = big_endian(rest.split_off(..4)?);
    rest.split_off(..length)
}

/// The contents of the next element, whatever its tag.
fn der_element<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match usize::from(rest.split_off(..2)?[1]) {
        short @ ..0x80 => short,
        long => big_endian(rest.split_off(..long - 0x80)?),
    };
    rest.split_off(..length)
}

fn der_sequence(mut der: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let mut fields = der_element(&mut der)?;
    Some(std::iter::from_fn(move || der_element(&mut fields)))
}
