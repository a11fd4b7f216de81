//! The certificates that the system trusts.
//!
//! A system has a file of them and some folders. As with the peers, `SSL_CERT_FILE` replaces only the file, and
//! `SSL_CERT_DIR` only the folders. So a company's certificate in either one leaves public servers reachable.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

#[derive(Default)]
struct Places {
    file: Option<PathBuf>,
    folders: Vec<PathBuf>,
}

/// Read once. What cannot be read is left out, and shows as an unknown issuer.
pub(super) fn of_system() -> &'static [CertificateDer<'static>] {
    static ROOTS: OnceLock<Vec<CertificateDer<'static>>> = OnceLock::new();
    ROOTS.get_or_init(|| {
        let file = env::var_os("SSL_CERT_FILE");
        let folders = env::var_os("SSL_CERT_DIR");
        if file.is_none() && folders.is_none() {
            return load_native_certs().certs;
        }
        let is_named = |path: &PathBuf| !path.as_os_str().is_empty();
        let chosen = Places {
            file: file.map(PathBuf::from).filter(is_named),
            folders: folders.iter().flat_map(env::split_paths).filter(is_named).collect(),
        };
        let usual = Places {
            file: openssl_probe::probe().cert_file,
            folders: openssl_probe::candidate_cert_dirs().map(PathBuf::from).collect(),
        };
        load(chosen, usual)
    })
}

fn load(chosen: Places, usual: Places) -> Vec<CertificateDer<'static>> {
    let file = chosen.file.or(usual.file);
    let folders = if chosen.folders.is_empty() { usual.folders } else { chosen.folders };
    let mut roots = load_certs_from_paths(file.as_deref(), None).certs;
    for folder in folders {
        roots.extend(load_certs_from_paths(None, Some(&folder)).certs);
    }
    roots
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn each_variable_replaces_only_its_own_place() {
        let root = tempfile::tempdir().unwrap();
        // A folder with one certificate, whose bytes are the folder's name.
        let folder = |name: &str| {
            let folder = root.path().join(name);
            let pem =
                format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(name));
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("a.pem"), pem).unwrap();
            folder
        };
        let file = |name| Some(folder(name).join("a.pem"));
        let loaded = |chosen| {
            let usual = Places { file: file("usual file"), folders: vec![folder("usual folder")] };
            load(chosen, usual).iter().map(|root| String::from_utf8_lossy(root).into_owned()).collect::<Vec<_>>()
        };
        assert_eq!(loaded(Places { file: file("own"), ..Places::default() }), ["own", "usual folder"]);
        assert_eq!(loaded(Places { folders: vec![folder("own")], ..Places::default() }), ["usual file", "own"]);
        assert_eq!(loaded(Places { file: file("a"), folders: vec![folder("b")] }), ["a", "b"]);
    }
}
