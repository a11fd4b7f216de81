//! Whom a client trusts, and who it says that it is.

mod roots;
mod transport;
mod verifier;

use std::sync::Arc;

use aws_lc_rs::digest::{self, digest};
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;
use x509_cert::der::Decode;

pub(crate) use self::transport::TlsConnector;
use self::verifier::Verifier;

#[derive(Clone, Default)]
pub struct Tls {
    /// Certificates in PEM form, trusted instead of the system's. One may be the server's own.
    pub roots: Option<String>,
    /// A client's certificate chain and its key, in PEM form.
    pub identity: Option<(String, String)>,
    pub skip_verification: bool,
}

/// Whether a server's certificate must be for the host that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameCheck {
    Required,
    /// Any certificate of a trusted issuer will do, as with PostgreSQL's `sslmode=verify-ca`.
    Skipped,
}

impl Tls {
    /// For protocols other than HTTP. An error is a clause.
    pub fn config(&self, name_check: NameCheck) -> Result<ClientConfig, String> {
        let provider = default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let roots = self.roots.as_deref().map(certificates);
        let roots = roots.map(|roots| roots.ok_or("the trusted certificates are not in PEM form")).transpose()?;
        let verifier = if self.skip_verification {
            Verifier::trusting_all(algorithms)
        } else {
            Verifier::new(roots.unwrap_or_else(|| roots::of_system().to_vec()), name_check, algorithms)
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((chain, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let chain = certificates(chain).ok_or("the client's certificate is not in PEM form")?;
        let key = PrivateKeyDer::from_pem_slice(without_mark(key))
            .map_err(|_| "the client's private key is not in PEM form, or is encrypted")?;
        let unusable = |error| format!("the client's certificate and key cannot be used: {error}");
        let key = default_provider().key_provider.load_private_key(key).map_err(unusable)?;
        // Unlike the check in rustls, this one can read a certificate of version 1.
        let certified = verifier::public_key(&chain[0]).map_err(unusable)?;
        if key.public_key().is_some_and(|own| own != certified) {
            return Err("the client's certificate and key cannot be used: they do not belong together".into());
        }
        let identity = rustls::sign::SingleCertAndKey::from(rustls::sign::CertifiedKey::new(chain, key));
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

/// The `tls-server-end-point` of RFC 5929, which binds a login to the server's certificate. It is the certificate's
/// hash, by the algorithm of its signature, so there is none for a signature such as Ed25519 that names no hash.
pub fn end_point_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    let signature = Certificate::from_der(certificate).ok()?.signature_algorithm().oid.to_string();
    let algorithm = match signature.as_str() {
        // RSA with MD5, SHA-1 or SHA-256, and ECDSA with SHA-1 or SHA-256.
        "1.2.840.113549.1.1.4"
        | "1.2.840.113549.1.1.5"
        | "1.2.840.113549.1.1.11"
        | "1.2.840.10045.4.1"
        | "1.2.840.10045.4.3.2" => &digest::SHA256,
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => &digest::SHA384,
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => &digest::SHA512,
        _ => return None,
    };
    Some(digest(algorithm, certificate).as_ref().to_vec())
}

/// At least one.
fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_mark(pem)).collect();
    all.ok().filter(|all| !all.is_empty())
}

/// Some editors start a file with a byte order mark.
fn without_mark(pem: &str) -> &[u8] {
    pem.trim_start_matches('\u{feff}').as_bytes()
}
