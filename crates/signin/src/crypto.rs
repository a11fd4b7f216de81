//! The cryptography that `reqsign` asks for, from the library that the rest of tempeh uses.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, hmac};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqsign_core::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value as Json;

use crate::Failure;

#[derive(Debug)]
pub(crate) struct Crypto;

pub(crate) struct RsaKey(RsaKeyPair);

impl CryptoProvider for Crypto {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> reqsign_core::Result<Vec<u8>> {
        let signature = RsaKey::of_pem(pem).and_then(|key| key.sign(message));
        signature.map_err(|failure| reqsign_core::Error::credential_invalid(failure.to_string()))
    }
}

fn array<const N: usize>(bytes: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(|_| reqsign_core::Error::unexpected("a digest has the wrong length"))
}

impl RsaKey {
    pub(crate) fn of_pem(pem: &[u8]) -> Result<Self, Failure> {
        let key = PrivateKeyDer::from_pem_slice(pem);
        Self::of_der(key.map_err(|_| Failure::other("the private key is not in PEM form"))?.secret_der())
    }

    pub(crate) fn of_der(der: &[u8]) -> Result<Self, Failure> {
        let key = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        key.map(Self).map_err(|_| Failure::other("the private key is not an RSA key of 2,048 bits or more"))
    }

    /// A JSON Web Token. Its header gains the algorithm and the type.
    pub(crate) fn token(&self, mut header: Json, claims: Json) -> Result<String, Failure> {
        header["alg"] = "RS256".into();
        header["typ"] = "JWT".into();
        let text = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(self.sign(text.as_bytes())?);
        Ok(format!("{text}.{signature}"))
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut signature = vec![0; self.0.public_modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).map_err(|_| Failure::other("the private key cannot sign"))
    }
}
