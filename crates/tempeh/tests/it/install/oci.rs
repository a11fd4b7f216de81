//! Installing from an OCI registry: a folder on the test's server, or `docker-registry` beside OpenTofu.

use std::fs;
use std::io::{Cursor, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use libtest_mimic::Trial;
use serde_json::{Value, json};
use tempeh_http::{Client, Options, Request, Retry, Tls};
use zip::write::SimpleFileOptions;

use super::Site;

const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// `$R` is the registry, and `$ONE` the digest of the module's tag `one`. `mirror TEMPLATE [MORE]` writes the CLI
/// configuration. `docker FILE ADDRESS USER:PASSWORD` writes what `docker login` would. `helper USER SECRET` makes the
/// credential helper `x`.
const PRELUDE: &str = r##"
unset XDG_RUNTIME_DIR; PATH=$HOME/bin:$PATH; again() { rm -rf .terraform $L $S/log; }
mirror() { printf 'provider_installation {\noci_mirror {\nrepository_template = "%s"\ninclude = ["example.com/*/*"]\n}\n}\n%s\n' "$1" "${2:-}" > ~/.tofurc; }
docker() { put ~/$1 "{\"auths\":{\"$2\":{\"auth\":\"$(printf $3 | base64)\"}}}"; }
helper() { put ~/bin/docker-credential-x "#!/bin/sh
  [ \"\$1 \$(cat)\" = 'get https://$R' ] && echo '{\"Username\":\"$1\",\"Secret\":\"$2\"}'"; chmod +x ~/bin/*; }
"##;

const ALONE: &[(&str, &str)] = &[
    (
        "modules-come-by-tag-or-digest",
        r#"call a oci://$R/team/net//sub; call b "oci://$R/team/net//sub?tag=one"; call c "oci://$R/team/net//sub?digest=$ONE"
        t init > /dev/null; t plan | has $'a = "latest"\n  + b = "one"\n  + c = "one"'
        refuses() { : > main.tf; again; call a "$1"; fails "$2" init; }
        refuses "oci://$R/team/net?tag=two" 'has no "two"'; refuses "oci://$R/team/net?tag=one&digest=$ONE" 'either'
        refuses "oci://$R/test/a?tag=1.0.0" artifactType; refuses oci://$R/Team 'lower-case'
        refuses oci://me:s3cret@$R/a 'hold a password'; refuses "oci://$R/team/net?tag=../x" 'either'
        echo >> $S/v2/team/net/manifests/$ONE; refuses "oci://$R/team/net?digest=$ONE" 'that digest'
        for blob in $S/v2/team/net/blobs/*; do echo >> $blob; done; refuses oci://$R/team/net checksum"#,
    ),
    (
        "providers-come-from-a-mirror",
        r#"H=example.com need a; mirror "$R/\${namespace}/\${type}"; tags=$S/v2/test/a/tags
        put $tags/list '{"tags":["1.0.0","latest","v3.0.0","3"]}'; put $tags/more '{"tags":["1.1.0"]}'
        put $tags/list.header 'Link: </v2/test/a/tags/more?last=3>; rel="next"'
        t init | has 'a v1.1.0 (verified checksum)'; [ $(grep -c 'h1:\|zh:' $L) = 2 ]; again
        mirror "$R/\${ {\"test\" = \"test\"}[namespace] }/\${type}"; t init | has v1.1.0; again
        H=example.com need none; fails 'There is no version' init; rm none.need; H=example.com need a; again
        for blob in $S/v2/test/a/blobs/*; do echo >> $blob; done; fails 'not have the checksum' init; nothing_installed"#,
    ),
    (
        "the-closest-credentials-buy-a-token",
        r#"call a oci://$R/team/net//sub; manifest=$S/v2/team/net/manifests/latest; put $S/auth '{"token":"bought"}'
        put $manifest.header "WWW-Authenticate: Bearer realm=\"https://$R/auth\",service=\"s\""
        sends() { again; echo 401 > $manifest.status; t init > /dev/null; grep ^/auth $S/log | has "$1"; grep blobs $S/log | has 'Bearer bought'; }
        as() { sends "Basic $(printf $1 | base64)"; }
        sends '/auth  '
        helper a helped; put ~/.tofurc 'oci_default_credentials { docker_credentials_helper = "x" }'; as a:helped
        helper '<token>' renews; sends refresh_token=renews
        docker .docker/config.json https://$R/v1/ a:docker; as a:docker
        docker .config/containers/auth.json $R a:podman; as a:podman
        put ~/.tofurc "oci_credentials \"$R\" { username = \"a\", password = \"block\" }"; as a:block
        docker .dockercfg $R/tea a:stranger; as a:block; docker .dockercfg $R/team a:closer; as a:closer
        put ~/.tofurc 'oci_default_credentials { discover_ambient_credentials = false }'; sends '/auth  '
        docker own.json $R a:own; put ~/.tofurc 'oci_default_credentials { docker_style_config_files = ["own.json"] }'; as a:own
        put ~/own.json "{\"credHelpers\":{\"$R\":\"x\"}}"; helper a helped; as a:helped
        put ~/.tofurc "oci_credentials \"$R/team/net\" { access_token = \"old\", refresh_token = \"new\" }"
        again; echo 401 401 > $manifest.status; t init > /dev/null; has 'Bearer old' < $S/log; has refresh_token=new < $S/log
        again; echo 401 401 401 > $manifest.status; fails 'were not accepted' init
        put ~/.tofurc "oci_credentials \"$R\" { password = \"s3cret\" }"; fails 'needs one of' init; [ -z "$(grep s3cret ../log)" ]"#,
    ),
];

/// The registry wants the password `s3cret` of `me`.
const WITH_PEER: &str = r#"
    export SSL_CERT_FILE=$CERTIFICATE; mirror "$R/\${namespace}/\${type}"
    H=example.com need null; echo 'resource "null_resource" "a" {}' > main.tf
    call a oci://$R/team/net//sub; call b "oci://$R/team/net//sub?tag=one"; call c "oci://$R/team/net//sub?digest=$ONE"
    installed() { cat $L; tr '{' '\n' < .terraform/modules/modules.json | tr -d '],}' | sort; find .terraform -name '*.tf' -exec grep -H o {} + | sort; }
    alike() { again; "$TOFU" init > /dev/null; installed > ../theirs; again; t init > /dev/null; installed | diff - ../theirs; }
    fails 'docker login' init; docker .docker/config.json $R me:wrong; fails 'were not accepted' init
    docker .docker/config.json $R me:s3cret; alike; t apply -auto-approve | has $'a = "latest"\nb = "one"\nc = "one"'
    "$TOFU" plan | has 'No changes'
    helper me s3cret; put ~/.docker/config.json '{"credsStore":"x"}'; alike; rm ~/bin/*
    mirror "$R/\${namespace == \"test\" ? \"test\" : \"other\"}/\${type}" "oci_credentials \"$R\" { username = \"me\", password = \"s3cret\" }"; alike"#;

pub(super) fn trials(tofu: Option<&Path>) -> Vec<Trial> {
    if let Some(tofu) = tofu.map(Path::to_owned) {
        return vec![Trial::test("install/oci/both-engines-install-from-a-real-registry", move || {
            let site = Site::new(Some(&tofu))?;
            let registry = Registry::start(site.root());
            let one = publish(site.root(), &[("null", "3.3.0")], &|path, kind, bytes| registry.push(path, kind, bytes));
            site.play(&format!(
                "R={} ONE={one} CERTIFICATE='{CERTIFICATES}/named.pem'{PRELUDE}{WITH_PEER}",
                registry.host
            ))
        })];
    }
    let trial = |&(name, script): &(&str, &'static str)| {
        Trial::test(format!("install/oci/{name}"), move || {
            let site = Site::new(None)?;
            let one = publish(site.root(), &[("a", "1.0.0"), ("a", "1.1.0")], &|path, _, bytes| {
                let file = site.root().join("v2").join(path);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, bytes).unwrap();
            });
            site.play(&format!("R=$H ONE={one}{PRELUDE}{script}"))
        })
    };
    ALONE.iter().map(trial).collect()
}

/// Takes a path under `/v2/`, a media type and the content.
type Store<'a> = &'a dyn Fn(&str, &str, &[u8]);

/// Stores the module `team/net`, and these releases of the site's providers. Returns the digest of the module's tag `one`.
fn publish(root: &Path, providers: &[(&str, &str)], store: Store) -> String {
    for (name, version) in providers {
        let repository = format!("test/{name}");
        let targets = ["plan9_arm".to_owned(), tempeh_install::platform()].map(|platform| {
            let zip = fs::read(root.join(format!("files/{name}_{version}_{platform}.zip"))).unwrap();
            let mut target = store_image(&repository, "application/vnd.opentofu.provider-target", &zip, None, store);
            let (os, architecture) = platform.split_once('_').unwrap();
            target["platform"] = json!({"os": os, "architecture": architecture});
            target
        });
        let index = json!({
            "schemaVersion": 2, "mediaType": INDEX, "artifactType": "application/vnd.opentofu.provider", "manifests": targets,
        });
        store(&format!("{repository}/manifests/{version}"), INDEX, index.to_string().as_bytes());
    }
    let [one, _] = ["one", "latest"].map(|tag| {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("sub/main.tf", SimpleFileOptions::default()).unwrap();
        writeln!(zip, "output \"o\" {{ value = \"{tag}\" }}").unwrap();
        let zip = zip.finish().unwrap().into_inner();
        store_image("team/net", "application/vnd.opentofu.modulepkg", &zip, Some(tag), store)
    });
    one["digest"].as_str().unwrap().into()
}

/// Returns the descriptor of the manifest.
fn store_image(repository: &str, artifact_type: &str, zip: &[u8], tag: Option<&str>, store: Store) -> Value {
    let by_digest = |folder: &str, media_type: &str, bytes: &[u8]| {
        let sum =
            digest(&SHA256, bytes).as_ref().iter().fold("sha256:".to_owned(), |it, byte| format!("{it}{byte:02x}"));
        store(&format!("{repository}/{folder}/{sum}"), media_type, bytes);
        json!({"mediaType": media_type, "digest": sum, "size": bytes.len()})
    };
    let manifest = json!({
        "schemaVersion": 2, "mediaType": IMAGE, "artifactType": artifact_type,
        "config": by_digest("blobs", "application/vnd.oci.empty.v1+json", b"{}"),
        "layers": [by_digest("blobs", "text/plain", b"notes"), by_digest("blobs", "archive/zip", zip)],
    });
    let manifest = manifest.to_string();
    if let Some(tag) = tag {
        store(&format!("{repository}/manifests/{tag}"), IMAGE, manifest.as_bytes());
    }
    let mut descriptor = by_digest("manifests", IMAGE, manifest.as_bytes());
    descriptor["artifactType"] = artifact_type.into();
    descriptor
}

const CERTIFICATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../http/tests/certificates");

/// `docker-registry` on loopback, which `cargo xtask interop` puts on the search path.
struct Registry {
    host: String,
    client: Client,
    process: Child,
}

impl Registry {
    fn start(folder: &Path) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": folder.join("registry")}},
            "auth": {"htpasswd": {"realm": "test", "path": "passwords"}},
            "http": {
                "addr": format!("127.0.0.1:{port}"),
                "tls": {"certificate": format!("{CERTIFICATES}/named.pem"), "key": format!("{CERTIFICATES}/key.pem")},
            },
        });
        fs::write(folder.join("registry.json"), config.to_string()).unwrap();
        fs::write(folder.join("passwords"), "me:$2a$04$xRrMD8ukpzUIk.XPTp28cuvJtqYq71iea3FKkpxomzkYm0YEX3Dky\n")
            .unwrap();
        let mut command = Command::new("docker-registry");
        command.args(["serve", "registry.json"]).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
        // The first request waits for it to listen.
        let pause = Duration::from_millis(100);
        let options = Options {
            retry: Retry { times: 300, first_pause: pause, longest_pause: pause },
            tls: Tls {
                roots: Some(fs::read_to_string(format!("{CERTIFICATES}/named.pem")).unwrap()),
                ..Tls::default()
            },
            ..Options::default()
        };
        Self { host: format!("localhost:{port}"), client: Client::new(options), process: command.spawn().unwrap() }
    }

    fn push(&self, path: &str, media_type: &str, bytes: &[u8]) {
        let send = |request: Request| {
            let response = self.client.send(&request.basic_auth("me", "s3cret")).unwrap();
            assert!(response.is_success(), "{path}: {}", String::from_utf8_lossy(&response.body));
            response
        };
        let base = format!("https://{}/v2", self.host);
        let url = match path.split_once("/blobs/") {
            Some((repository, digest)) => {
                let upload = send(Request::new("POST", format!("{base}/{repository}/blobs/uploads/")));
                format!("{}&digest={digest}", upload.header("location").unwrap())
            }
            None => format!("{base}/{path}"),
        };
        send(Request::new("PUT", url).header("content-type", media_type).body(bytes));
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
