//! Real servers and emulators, which `cargo xtask interop` puts on the search path. Each listens on loopback only.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempeh_http::{Client, Request};

use super::web::{Asked, answer, relay, serve, tunnel};

const NOBODY: u32 = 65534;

pub(super) struct Server {
    /// Shell lines. They set `TYPE`, and `ARGUMENTS`, in which `KEY` stands for a state's name.
    pub(super) settings: String,
    process: Child,
}

impl Drop for Server {
    fn drop(&mut self) {
        // PostgreSQL takes this for an immediate shutdown, and removes its shared memory.
        let _ = kill_process(Pid::from_child(&self.process), Signal::INT);
        std::thread::sleep(Duration::from_millis(500));
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(super) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub(super) fn launch(command: &mut Command, port: u16, settings: String) -> Server {
    let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (mut server, start) = (Server { settings, process }, Instant::now());
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(server.process.try_wait().unwrap().is_none(), "{command:?} ended");
        assert!(start.elapsed() < Duration::from_mins(2), "{command:?} does not listen");
        std::thread::sleep(Duration::from_millis(50));
    }
    server
}

fn prepare(request: &Request) {
    let response = Client::default().send(request).unwrap();
    assert!(response.is_success(), "{}", String::from_utf8_lossy(&response.body));
}

/// Writes `certificate.pem` and `key.pem`.
pub(super) fn certify(folder: &Path, host: &str) {
    let pair = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    let files = [
        ("certificate.pem", "CERTIFICATE", pair.cert.der().to_vec()),
        ("key.pem", "PRIVATE KEY", pair.signing_key.serialize_der()),
    ];
    for (name, label, der) in files {
        let lines: Vec<_> = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
        fs::write(folder.join(name), format!("-----BEGIN {label}-----\n{}-----END {label}-----\n", lines.concat()))
            .unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o600)).unwrap();
    }
}

pub(super) fn s3(locking: &str) -> Server {
    let port = free_port();
    // Through a relay, one request at a time, since moto's conditional writes are not atomic.
    let url = serve(move |asked| relay(&asked, port));
    let settings = format!(
        r#"export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_ENDPOINT_URL={url}
        TYPE=s3 ARGUMENTS='bucket = "states"; key = "a b/KEY"; region = "us-east-1"; use_path_style = true; encrypt = true
        endpoints = {{ s3 = "{url}" }}; state_tags = {{ a = "b c" }}; allowed_account_ids = ["123456789012"]
        assume_role = {{ role_arn = "arn:aws:iam::123456789012:role/r", duration = "1h" }}; {locking}'"#
    );
    let server = launch(Command::new("moto_server").args(["-H", "127.0.0.1", "-p", &port.to_string()]), port, settings);
    let as_user =
        |service| format!("AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, Signature=0");
    prepare(&Request::new("PUT", format!("{url}/states")).header("authorization", as_user("s3")));
    let table = br#"{"TableName":"locks","BillingMode":"PAY_PER_REQUEST",
        "KeySchema":[{"AttributeName":"LockID","KeyType":"HASH"}],
        "AttributeDefinitions":[{"AttributeName":"LockID","AttributeType":"S"}]}"#;
    let request = Request::new("POST", format!("{url}/")).header("authorization", as_user("dynamodb")).body(table);
    let request = request.header("content-type", "application/x-amz-json-1.0");
    prepare(&request.header("x-amz-target", "DynamoDB_20120810.CreateTable"));
    server
}

/// By HTTPS, without which it refuses a customer's own key. `upload FILE KEY` stores an object.
pub(super) fn minio(folder: &Path) -> Server {
    certify(folder, "127.0.0.1");
    fs::rename(folder.join("certificate.pem"), folder.join("public.crt")).unwrap();
    fs::rename(folder.join("key.pem"), folder.join("private.key")).unwrap();
    fs::create_dir_all(folder.join("data/states")).unwrap();
    let (port, roots) = (free_port(), folder.join("public.crt").display().to_string());
    let settings = format!(
        r#"export AWS_ACCESS_KEY_ID=tempeh AWS_SECRET_ACCESS_KEY=password AWS_ENDPOINT_URL=https://127.0.0.1:{port} SSL_CERT_FILE='{roots}'
        s3() {{ curl -fsS --noproxy '*' --cacert '{roots}' --aws-sigv4 aws:amz:us-east-1:s3 -u tempeh:password -H x-amz-content-sha256:UNSIGNED-PAYLOAD "$@"; }}
        upload() {{ s3 -T "$1" "$AWS_ENDPOINT_URL/states/$2"; }}
        until s3 $AWS_ENDPOINT_URL/minio/health/cluster > /dev/null 2>&1; do sleep 0.1; done
        TYPE=s3 ARGUMENTS='bucket = "states"; key = "a b/KEY"; region = "us-east-1"; use_path_style = true; use_lockfile = true
        state_tags = {{ a = "b c" }}; skip_credentials_validation = true; skip_requesting_account_id = true'"#
    );
    let mut minio = Command::new("minio");
    minio.current_dir(folder).args(["server", "data", "--certs-dir", ".", "--address", &format!("127.0.0.1:{port}")]);
    minio.envs([("MINIO_ROOT_USER", "tempeh"), ("MINIO_ROOT_PASSWORD", "password")]);
    launch(minio.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]), port, settings)
}

pub(super) fn vault() -> Server {
    let port = free_port();
    let settings = format!(
        "export VAULT_ADDR=http://127.0.0.1:{port} VAULT_TOKEN=root
        until vault secrets list > /dev/null 2>&1; do sleep 0.1; done"
    );
    let mut vault = Command::new("vault");
    vault.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root"]);
    launch(vault.arg(format!("-dev-listen-address=127.0.0.1:{port}")), port, settings)
}

pub(super) fn pg(folder: &Path) -> Server {
    certify(folder, "localhost");
    fs::write(folder.join("password"), "p@ss word").unwrap();
    let command = |program| {
        let mut command = Command::new(program);
        // It refuses to run as root.
        if geteuid().is_root() {
            for name in [".", "certificate.pem", "key.pem", "password"] {
                chown(folder.join(name), Some(NOBODY), None).unwrap();
            }
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(folder).args(["-D", "data"]);
        command
    };
    let made =
        command("initdb").args(["-U", "me", "-A", "scram-sha-256", "--pwfile=password", "--no-sync"]).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let port = free_port();
    let settings = format!(
        r#"until pg_isready -q -h 127.0.0.1 -p {port}; do sleep 0.1; done
        TYPE=pg ARGUMENTS='conn_str = "postgres://me:p%40ss%20word@127.0.0.1:{port}/postgres"; schema_name = "KEY"'"#
    );
    let mut postgres = command("postgres");
    postgres.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F", "-l"]);
    launch(postgres.args(["--ssl_cert_file=../certificate.pem", "--ssl_key_file=../key.pem"]), port, settings)
}

pub(super) fn gcs(folder: &Path) -> Server {
    let port = free_port();
    let url = serve(move |asked| if is_taken(&asked, port) { answer(412, "{}") } else { relay(&asked, port) });
    let settings = format!(
        r#"TYPE=gcs ARGUMENTS='bucket = "states"; prefix = "/KEY/"; access_token = "t"; storage_custom_endpoint = "{url}/storage/v1/"'"#
    );
    let mut emulator = Command::new("gcp-storage-emulator");
    emulator.current_dir(folder).args(["start", "--host=127.0.0.1", "--in-memory", "--default-bucket=states"]);
    launch(emulator.arg(format!("--port={port}")), port, settings)
}

/// The emulator ignores the precondition that locks rest on, so it is checked here.
fn is_taken(asked: &Asked, port: u16) -> bool {
    let pairs = || asked.query.split('&');
    let name =
        pairs().find_map(|pair| pair.strip_prefix("name=")).filter(|_| pairs().any(|it| it == "ifGenerationMatch=0"));
    name.is_some_and(|name| {
        let request = Request::get(format!("http://127.0.0.1:{port}/storage/v1/b/states/o/{name}"));
        Client::default().send(&request).unwrap().is_success()
    })
}

/// Neither engine can be told a storage account's address, so a proxy leads the usual one to the emulator.
pub(super) fn azurerm(folder: &Path) -> Server {
    const KEY: &str = "a2V5a2V5a2V5";
    certify(folder, "account.blob.core.windows.net");
    let (port, certificate) = (free_port(), folder.join("certificate.pem").display().to_string());
    let settings = format!(
        r#"export HTTPS_PROXY={} SSL_CERT_FILE='{certificate}'
        TYPE=azurerm ARGUMENTS='storage_account_name = "account"; container_name = "states"; key = "a b/KEY"
        access_key = "{KEY}"; snapshot = true'"#,
        tunnel(port)
    );
    let mut azurite = Command::new("azurite-blob");
    azurite.current_dir(folder).env("AZURITE_ACCOUNTS", format!("account:{KEY}"));
    azurite.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--inMemoryPersistence", "--silent"]);
    azurite.args(["--disableTelemetry", "--skipApiVersionCheck", "--cert", &certificate, "--key", "key.pem"]);
    let server = launch(&mut azurite, port, settings);

    create_in_azurite(port, KEY, "states?restype=container", &[]);
    // Each write carries the metadata over, and so signs it. In Azure's order, an underscore comes before a digit.
    let headers = [("x-ms-blob-type", "BlockBlob"), ("x-ms-meta-a_1", "x"), ("x-ms-meta-a1", "y")];
    create_in_azurite(port, KEY, "states/a%20b/locks", &headers);
    server
}

fn create_in_azurite(port: u16, key: &str, target: &str, headers: &[(&str, &str)]) {
    let date = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let mut headers = [headers, &[("x-ms-date", &date), ("x-ms-version", "2021-12-02")]].concat();
    headers.sort_by_key(|(name, _)| name.replace('_', "!"));
    let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let resource = target.replace('?', "\n").replace('=', ":");
    let text = format!("PUT{}{}/account/account/{resource}", "\n".repeat(12), lines.concat());
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(key).unwrap());
    let signature = BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes()));

    let request = Request::new("PUT", format!("https://127.0.0.1:{port}/account/{target}"));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
    let tls = tempeh_http::Tls { skip_verification: true, ..Default::default() };
    let client = Client::new(tempeh_http::Options { tls, ..Default::default() });
    let response = client.send(&request.header("authorization", format!("SharedKey account:{signature}"))).unwrap();
    assert!(response.is_success(), "{}", String::from_utf8_lossy(&response.body));
}
