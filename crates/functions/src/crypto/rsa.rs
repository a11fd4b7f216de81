//! RSA decryption with PKCS #1 v1.5 padding.

use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{Pkcs1v15Encrypt, PrivateKey};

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

pub(super) fn decrypt(key: &PrivateKey, ciphertext: &[u8]) -> Option<Vec<u8>> {
    key.decrypt(Pkcs1v15Encrypt, ciphertext).ok()
}
