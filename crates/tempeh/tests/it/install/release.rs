//! Publishes signed releases of providers, as the files of a registry.

use std::fmt::Write as _;
use std::fs;
use std::io::{Cursor, Write as _};
use std::path::Path;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use zip::write::SimpleFileOptions;

const CREATED: [u8; 4] = 1_600_000_000_u32.to_be_bytes();
const ED25519: u8 = 22;
const CURVE: [u8; 10] = [9, 0x2B, 6, 1, 4, 1, 0xDA, 0x47, 0xF, 1];

/// Each version is there for this platform and for `plan9_arm`, as `test/NAME`.
pub(super) fn publish(root: &Path, name: &str, versions: &[&str], program: &[u8]) {
    let write = |path: String, bytes: &[u8]| {
        fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
        fs::write(root.join(path), bytes).unwrap();
    };
    write(".well-known/terraform.json".into(), br#"{"providers.v1":"/v1/p/","modules.v1":"../v1/m/","login.v1":{}}"#);
    let listed: Vec<_> = versions.iter().map(|version| json!({"version": version, "protocols": ["5.0"]})).collect();
    write(format!("v1/p/test/{name}/versions"), json!({"versions": listed}).to_string().as_bytes());
    let signer = Signer::new();
    for version in versions {
        let (mut sums, list) = (String::new(), format!("files/{name}_{version}_SHA256SUMS"));
        for (platform, program) in [(&*tempeh_install::platform(), program), ("plan9_arm", b"another")] {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            zip.start_file(format!("terraform-provider-{name}_v{version}"), options.unix_permissions(0o755)).unwrap();
            zip.write_all(program).unwrap();
            let (zip, filename) = (zip.finish().unwrap().into_inner(), format!("{name}_{version}_{platform}.zip"));
            let sum = digest(&SHA256, &zip).as_ref().iter().fold(String::new(), |it, byte| format!("{it}{byte:02x}"));
            writeln!(sums, "{sum}  {filename}").unwrap();
            write(format!("files/{filename}"), &zip);
            let (os, arch) = platform.split_once('_').unwrap();
            let package = json!({
                "protocols": ["5.0"], "os": os, "arch": arch, "filename": filename, "shasum": sum,
                "download_url": format!("/files/{filename}"),
                "shasums_url": format!("/{list}"), "shasums_signature_url": format!("/{list}.sig"),
                "signing_keys": {"gpg_public_keys": [{"ascii_armor": signer.public_key()}]},
            });
            write(format!("v1/p/test/{name}/{version}/download/{os}/{arch}"), package.to_string().as_bytes());
        }
        write(format!("{list}.sig"), &signer.sign(0, sums.as_bytes()));
        write(list, sums.as_bytes());
    }
}

pub(super) fn armour(kind: &str, headers: &str, bytes: &[u8]) -> String {
    let lines: Vec<_> = bytes.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN {kind}-----\n{headers}{}\n-----END {kind}-----\n", lines.join("\n"))
}

struct Signer {
    pair: Ed25519KeyPair,
    /// The body of its key packet.
    public: Vec<u8>,
}

impl Signer {
    fn new() -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
        let point = integer(&[&[0x40], pair.public_key().as_ref()].concat());
        Self { public: [&[4][..], &CREATED, &[ED25519], &CURVE, &point].concat(), pair }
    }

    fn framed(&self) -> Vec<u8> {
        [&[0x99, 0, length(&self.public)], &self.public[..]].concat()
    }

    fn public_key(&self) -> String {
        let user = b"test";
        let certification = self.sign(0x13, &[&self.framed()[..], &[0xB4, 0, 0, 0, length(user)], user].concat());
        armour("PGP PUBLIC KEY BLOCK", "\n", &[packet(6, &self.public), packet(13, user), certification].concat())
    }

    fn sign(&self, kind: u8, document: &[u8]) -> Vec<u8> {
        let fingerprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &self.framed());
        // The time, that the key may certify and sign, and the issuer.
        let fields = [&[5, 2][..], &CREATED, &[2, 27, 3], &[9, 16], &fingerprint.as_ref()[12..]].concat();
        let hashed = [&[4, kind, ED25519, 8, 0, length(&fields)], &fields[..]].concat();
        let hash = digest(&SHA256, &[document, &hashed, &[4, 0xFF, 0, 0, 0, length(&hashed)]].concat());
        let value = self.pair.sign(hash.as_ref());
        let (r, s) = value.as_ref().split_at(32);
        packet(2, &[&hashed[..], &[0, 0], &hash.as_ref()[..2], &integer(r), &integer(s)].concat())
    }
}

fn length(bytes: &[u8]) -> u8 {
    bytes.len().try_into().unwrap()
}

fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0x80 | tag << 2, length(body)], body].concat()
}

fn integer(bytes: &[u8]) -> Vec<u8> {
    let bytes = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
    let bits = u32::from(length(bytes)) * 8 - bytes[0].leading_zeros();
    [&bits.to_be_bytes()[2..], bytes].concat()
}
