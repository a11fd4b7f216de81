//! Serves a folder over TLS on loopback, which is all that a registry or a mirror needs to be.
//!
//! Beside a file, `FILE.status` lists statuses to give first, one a request (`cut` breaks the body off), and
//! `FILE.header` holds a header line. If there is a file `token`, `/v1/` needs that. Requests are noted in `log`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Returns the host and port. The certificate is in `cert.pem`, and the address of a proxy in `proxy`.
pub(crate) fn start(root: &Path) -> String {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "registry.localhost".into()]).unwrap();
    let pem = super::release::armour("CERTIFICATE", "", identity.cert.der());
    fs::write(root.join("cert.pem"), pem).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.into()], key);
    let (config, root) = (Arc::new(config.unwrap()), root.to_owned());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    start_proxy(&root, host.clone());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (connection, root) = (ServerConnection::new(Arc::clone(&config)).unwrap(), root.clone());
            std::thread::spawn(move || answer(StreamOwned::new(connection, socket), &root));
        }
    });
    host
}

/// Whatever host it is asked for, it leads to the server.
fn start_proxy(root: &Path, server: String) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), root.join("log"));
    fs::write(root.join("proxy"), listener.local_addr().unwrap().to_string()).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, log) = (server.clone(), log.clone());
            std::thread::spawn(move || tunnel(&client, &TcpStream::connect(server)?, &log));
        }
    });
}

fn tunnel(mut client: &TcpStream, mut server: &TcpStream, log: &Path) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let secret = head.iter().find_map(|line| line.find("Basic ").map(|start| &line[start..])).unwrap_or_default();
    let entry = format!("{} {secret}\n", head[0].trim_end_matches(" HTTP/1.1"));
    File::options().create(true).append(true).open(log)?.write_all(entry.as_bytes())?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    std::thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut client, &mut server));
        io::copy(&mut server, &mut client)?;
        client.shutdown(std::net::Shutdown::Both)
    })
}

fn answer(mut stream: StreamOwned<ServerConnection, TcpStream>, root: &Path) -> io::Result<()> {
    let mut reader = BufReader::new(&mut stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    };
    let sent = io::read_to_string(reader.take(header("content-length").parse().unwrap_or(0)))?;
    let Some(target) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return Ok(()) };
    let entry = format!("{target} {} {} {sent}\n", header("authorization"), header("x-amz-target"));
    File::options().create(true).append(true).open(root.join("log"))?.write_all(entry.as_bytes())?;

    let file = |ending: &str| root.join(format!(".{}{ending}", target.trim_end_matches('/')));
    let text = |path| fs::read_to_string(path).unwrap_or_default();
    let (body, planned, token) = (fs::read(file("")), text(file(".status")), text(root.join("token")));
    let status = match planned.split_once(char::is_whitespace) {
        _ if target.starts_with("/v1/") && !token.is_empty() && header("authorization") != token.trim() => "401",
        Some((status, later)) => fs::write(file(".status"), later).map(|()| status)?,
        None if body.is_ok() => "200",
        None => "404",
    };
    let (body, extra) = (body.unwrap_or_default(), text(file(".header")).replace('\n', "\r\n"));
    let (status, length) = if status == "cut" { ("200", body.len() + 1) } else { (status, body.len()) };
    let fields = format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {length}\r\n{extra}");
    stream.write_all(&[format!("HTTP/1.1 {status} Status\r\n{fields}\r\n").into_bytes(), body].concat())?;
    stream.conn.send_close_notify();
    stream.flush()
}
