//! Whom a client trusts, and who it says that it is.

use std::sync::{Arc, OnceLock};

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

#[derive(Clone, Default)]
pub struct Tls {
    /// Certificates in PEM form, trusted instead of the system's.
    pub roots: Option<String>,
    /// A client's certificate chain and its key, in PEM form.
    pub identity: Option<(String, String)>,
    pub skip_verification: bool,
}

/// Read once. What cannot be read is left out, and shows as an unknown issuer.
pub fn system_roots() -> &'static [CertificateDer<'static>] {
    static ROOTS: OnceLock<Vec<CertificateDer<'static>>> = OnceLock::new();
    ROOTS.get_or_init(|| rustls_native_certs::load_native_certs().certs)
}

impl Tls {
    pub(crate) fn config(&self) -> Result<TlsConfig, String> {
        let roots = match &self.roots {
            Some(pem) => &certificates(pem).ok_or("the trusted certificates are not in PEM form")?,
            None => system_roots(),
        };
        let identity = self.identity.as_ref().map(|(chain, key)| identity(chain, key)).transpose()?;
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(aws_lc_rs::default_provider()))
            .root_certs(RootCerts::Specific(Arc::new(convert(roots))))
            .client_cert(identity)
            .disable_verification(self.skip_verification)
            .build())
    }
}

fn identity(chain: &str, key: &str) -> Result<ClientCert, String> {
    const BAD_KEY: &str = "the client's private key is not in PEM form";
    let chain = certificates(chain).ok_or("the client's certificate is not in PEM form")?;
    // The client would panic on a pair that does not fit.
    let der = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| BAD_KEY)?;
    CertifiedKey::from_der(chain.clone(), der, &aws_lc_rs::default_provider())
        .map_err(|error| format!("the client's certificate and key cannot be used: {error}"))?;
    Ok(ClientCert::new_with_certs(&convert(&chain), PrivateKey::from_pem(key.as_bytes()).map_err(|_| BAD_KEY)?))
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty())
}

fn convert(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}
