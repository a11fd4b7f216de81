//! RSA decryption with PKCS #1 v1.5 padding.

use rsa::hazmat::rsa_decrypt_and_check;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::rand_core::CryptoRng;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, PrivateKey};

use crate::encoding::decode_base64;

/// The first key in the text. It may be indented and have lines of any length, as one in a heredoc does.
pub(super) fn read_key(text: &str) -> Option<PrivateKey> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let body: String = rest.split_once("-----END ")?.0.split_ascii_whitespace().collect();
    let bytes = decode_base64(&body)?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).ok(),
        "OPENSSH PRIVATE KEY" => ssh_key::PrivateKey::from_bytes(&bytes).ok()?.key_data().rsa()?.try_into().ok(),
        _ => None,
    }
}

/// The padding is checked here. Given a wrong key, the crate's own check returns random bytes instead of an error, so
/// that a server gives nothing away. This decrypts the user's own value and answers nobody, and must fail.
pub(super) fn decrypt(key: &PrivateKey, ciphertext: &[u8]) -> Option<Vec<u8>> {
    let ciphertext = BoxedUint::from_be_slice(ciphertext, key.n_bits_precision()).ok()?;
    let number = rsa_decrypt_and_check(key, None::<&mut dyn CryptoRng>, &ciphertext).ok()?.to_be_bytes();
    // A zero, a two, at least eight bytes that are not zero, a zero, and the message.
    let padded = number[number.len().checked_sub(key.size())?..].strip_prefix(&[0, 2])?;
    let end = padded.iter().position(|&byte| byte == 0).filter(|&end| end >= 8)?;
    Some(padded[end + 1..].to_vec())
}
