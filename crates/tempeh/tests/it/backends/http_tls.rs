//! A state server that asks for a client's certificate.

use std::sync::Arc;

use libtest_mimic::Trial;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::check;
use super::servers::certify;
use super::web::{answer, serve_tls};

/// `$PEM` holds one certificate for the server, the client and their authority. `$PEM/other` holds a stranger's.
const SCRIPT: &str = r#"TYPE=http ARGUMENTS="address = \"https://127.0.0.1:$PORT/KEY\"; retry_max = 0"; use state
    as() { export TF_HTTP_CLIENT_CERTIFICATE_PEM=$(cat $1/certificate.pem) TF_HTTP_CLIENT_PRIVATE_KEY_PEM=$(cat $1/key.pem); }
    export TF_HTTP_CLIENT_CA_CERTIFICATE_PEM=$(cat $PEM/certificate.pem); fails 'Cannot read' init
    as $PEM; t init; t apply -auto-approve; t plan -detailed-exitcode
    TF_HTTP_CLIENT_PRIVATE_KEY_PEM=$(cat $PEM/other/key.pem) fails 'do not belong together' plan
    as $PEM/other; fails 'Cannot read' plan"#;

pub(super) fn trial() -> Trial {
    Trial::test("backends/http-client-certificate", || {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        std::fs::create_dir(folder.join("other"))?;
        certify(folder, "127.0.0.1");
        certify(&folder.join("other"), "127.0.0.1");
        let certificate = CertificateDer::from_pem_file(folder.join("certificate.pem"))?;
        let key = PrivateKeyDer::from_pem_file(folder.join("key.pem"))?;

        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = tls.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key)?;
        let mut state = Vec::new();
        let port = serve_tls(tls, move |asked| {
            if asked.method == "POST" {
                state = asked.body;
            }
            answer(200, state.clone())
        });
        check(&format!("PEM='{}' PORT={port}", folder.display()), SCRIPT)
    })
}
