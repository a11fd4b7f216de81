//! Judging a server's certificate.
//!
//! rustls judges by the rules of the public web, which two kinds of private certificate break:
//!
//! - `openssl req -x509` marks its certificate as an authority's. It passes here if the user trusts that very one.
//! - `openssl x509 -req` long made certificates of version 1. They name no host, so one passes here if names are not
//!   checked and a trusted root signed it.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, TrustAnchor, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use webpki::RawPublicKeyEntity;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::{Certificate, Version};

use super::NameCheck;

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without this, any certificate passes. The server must still hold its key.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    /// The same certificates, as issuers.
    roots: RootCertStore,
    name_check: NameCheck,
}

impl Verifier {
    pub(super) fn new(
        certificates: Vec<CertificateDer<'static>>,
        name_check: NameCheck,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { trust: Some(Trust { certificates, roots, name_check }), algorithms }
    }

    pub(super) fn trusting_all(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { trust: None, algorithms }
    }

    fn check_version_1(&self, certificate: &Certificate, roots: &RootCertStore, now: UnixTime) -> Result<(), Error> {
        let signed = certificate.tbs_certificate().to_der().map_err(bad_encoding)?;
        let signature = certificate.signature().raw_bytes();
        let has_signed = |root: &TrustAnchor| {
            root.name_constraints.is_none()
                && is_signature(&webpki::spki_for_anchor(root), self.algorithms.all, &signed, signature)
        };
        if !roots.roots.iter().any(has_signed) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        check_dates(certificate, now)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let checks_name = trust.name_check == NameCheck::Required;
        if trust.certificates.iter().any(|trusted| trusted == own) {
            let certificate = Certificate::from_der(own).map_err(bad_encoding)?;
            check_dates(&certificate, now)?;
            if checks_name {
                check_name_of_trusted(own, &certificate, name)?;
            }
        } else if let Some(certificate) = of_version_1(own) {
            self.check_version_1(&certificate, &trust.roots, now)?;
            if checks_name {
                return Err(Error::General("the server's certificate is of version 1, which names no host".into()));
            }
        } else {
            let parsed = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &trust.roots, intermediates, now, self.algorithms.all)
                .map_err(as_unknown_issuer)?;
            if checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let of_scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = of_scheme.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        if is_signature(&public_key(own)?, algorithms, message, signed.signature()) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(own)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The key in a certificate of any version.
pub(super) fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let anchor = webpki::anchor_from_trusted_cert(certificate).map_err(bad_encoding)?;
    Ok(webpki::spki_for_anchor(&anchor))
}

fn is_signature(
    key: &SubjectPublicKeyInfoDer,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let Ok(key) = RawPublicKeyEntity::try_from(key) else { return false };
    algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
}

fn of_version_1(der: &CertificateDer) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|certificate| certificate.tbs_certificate().version() == Version::V1)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate().validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// `openssl req -x509` puts the host only in the common name, unless it is told otherwise.
fn check_name_of_trusted(der: &CertificateDer, certificate: &Certificate, name: &ServerName) -> Result<(), Error> {
    let contents = certificate.tbs_certificate();
    if contents.get_extension::<SubjectAltName>().map_err(bad_encoding)?.is_some() {
        return verify_server_name(&ParsedCertificate::try_from(der)?, name);
    }
    match contents.subject().common_name().map_err(bad_encoding)? {
        Some(common) if common.value().eq_ignore_ascii_case(&name.to_str()) => Ok(()),
        _ => Err(CertificateError::NotValidForName.into()),
    }
}

/// A self-signed certificate that is not trusted is first refused for being an authority's, which misleads.
fn as_unknown_issuer(error: Error) -> Error {
    match &error {
        Error::InvalidCertificate(CertificateError::Other(other))
            if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
        {
            CertificateError::UnknownIssuer.into()
        }
        _ => error,
    }
}

fn bad_encoding<Cause>(_: Cause) -> Error {
    CertificateError::BadEncoding.into()
}
