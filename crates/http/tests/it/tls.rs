//! The certificates that companies make for themselves. `tests/certificates/make` made these.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConnection, ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};
use tempeh_http::{Client, NameCheck, Options, Request, Tls};

fn pem(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/certificates/{name}.pem", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn trusting(name: &str) -> Tls {
    Tls { roots: Some(pem(name)), ..Tls::default() }
}

/// Answers one request with `key.pem` behind that certificate, and returns its port.
fn serve(certificate: &str, version: &'static SupportedProtocolVersion) -> u16 {
    let chain = vec![CertificateDer::from_pem_slice(pem(certificate).as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pem("key").as_bytes()).unwrap();
    let identity = CertifiedKey::new(chain, default_provider().key_provider.load_private_key(key).unwrap());
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let connection = ServerConnection::new(Arc::new(config)).unwrap();
        let mut stream = StreamOwned::new(connection, listener.accept().unwrap().0);
        BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
        let _ = stream.write_all(b"HTTP/1.1 204 X\r\n\r\n");
    });
    port
}

fn assert_outcome(outcome: Result<(), String>, refusal: Option<&str>, case: &str) {
    match (outcome, refusal) {
        (Ok(()), None) => {}
        (Err(problem), Some(clue)) if problem.contains(clue) => {}
        (outcome, _) => panic!("{case}: {outcome:?}"),
    }
}

#[test]
fn a_self_signed_certificate_passes_only_if_it_is_trusted_and_fits() {
    for (served, trusted, host, refusal) in [
        ("plain", "plain", "localhost", None),
        ("named", "named", "localhost", None),
        ("plain", "plain", "127.0.0.1", Some("NotValidForName")),
        ("misnamed", "misnamed", "localhost", Some("not valid for name")),
        ("named", "root", "localhost", Some("UnknownIssuer")),
        ("expired", "expired", "localhost", Some("Expired")),
        ("version-1", "root", "localhost", Some("names no host")),
    ] {
        let client = Client::new(Options { tls: trusting(trusted), ..Options::default() });
        let outcome = client.send(&Request::get(format!("https://{host}:{}", serve(served, &TLS13))));
        assert_outcome(outcome.map(drop).map_err(|error| error.problem), refusal, served);
    }
}

#[test]
fn a_certificate_of_version_1_serves_where_names_are_not_checked() {
    let unchecked = Tls { skip_verification: true, ..Tls::default() };
    for version in [&TLS12, &TLS13] {
        for (served, tls, refusal) in [
            ("version-1", unchecked.clone(), None),
            ("version-1", trusting("root"), None),
            ("version-1", trusting("named"), Some("UnknownIssuer")),
        ] {
            let config = Arc::new(tls.config(NameCheck::Skipped).unwrap());
            let mut connection = ClientConnection::new(config, "other.test".try_into().unwrap()).unwrap();
            let mut socket = TcpStream::connect(("127.0.0.1", serve(served, version))).unwrap();
            let outcome = connection.complete_io(&mut socket);
            assert_outcome(outcome.map(drop).map_err(|error| error.to_string()), refusal, served);
        }
    }
}

#[test]
fn a_client_certificate_may_be_of_version_1_but_must_be_for_its_key() {
    for (certificate, refusal) in [("version-1", None), ("root", Some("do not belong together"))] {
        let tls = Tls { identity: Some((format!("\u{feff}{}", pem(certificate)), pem("key"))), ..trusting("root") };
        assert_outcome(tls.config(NameCheck::Required).map(drop), refusal, certificate);
    }
}
