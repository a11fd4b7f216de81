//! Small servers on loopback.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub(super) struct Asked {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) query: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
}

pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
}

pub(super) fn answer(status: u16, body: impl Into<Vec<u8>>) -> Answer {
    Answer { status, headers: Vec::new(), body: body.into() }
}

/// Answers one request at a time, and returns its URL.
pub(super) fn serve(handler: impl FnMut(Asked) -> Answer + Send + 'static) -> String {
    let handler = Mutex::new(handler);
    listen(move |stream| exchange(stream, &handler))
}

/// As [`serve`], by HTTPS. Returns its port.
pub(super) fn serve_tls(tls: rustls::ServerConfig, handler: impl FnMut(Asked) -> Answer + Send + 'static) -> u16 {
    let (tls, handler) = (Arc::new(tls), Mutex::new(handler));
    let url = listen(move |stream| {
        let connection = rustls::ServerConnection::new(Arc::clone(&tls)).map_err(io::Error::other)?;
        exchange(rustls::StreamOwned::new(connection, stream), &handler)
    });
    url.rsplit(':').next().unwrap().parse().unwrap()
}

fn exchange(mut stream: impl Read + Write, handler: &Mutex<impl FnMut(Asked) -> Answer>) -> io::Result<()> {
    let asked = read(&mut BufReader::new(&mut stream))?;
    let Answer { status, headers, body } = handler.lock().unwrap()(asked);
    let headers: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (length, headers) = (body.len(), headers.concat());
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n");
    stream.write_all(&[head.as_bytes(), &body].concat())?;
    stream.flush()
}

/// A proxy that sends every connection to one port on loopback, whatever host was asked for.
pub(super) fn tunnel(port: u16) -> String {
    listen(move |mut client| {
        read(&mut BufReader::new(&client))?;
        let server = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let pump = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = to.set_nodelay(true);
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Both)
        };
        std::thread::scope(|scope| {
            scope.spawn(|| pump(&client, &server));
            pump(&server, &client)
        })
    })
}

pub(super) fn relay(asked: &Asked, port: u16) -> Answer {
    let is_passed =
        |name: &str| !["connection", "content-length", "transfer-encoding", "host", "expect"].contains(&name);
    let url = format!("http://127.0.0.1:{port}{}?{}", asked.path, asked.query);
    let mut request = tempeh_http::Request::new(&asked.method, url.trim_end_matches('?')).body(&asked.body);
    request.headers = asked.headers.clone().into_iter().filter(|(name, _)| is_passed(name)).collect();
    let response = tempeh_http::Client::default().send_once(&request).unwrap();
    let headers = response.headers.iter().filter(|(name, _)| is_passed(name.as_str()));
    let headers = headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
    Answer { status: response.status, headers, body: response.body }
}

fn listen(talk: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let (listener, talk) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(talk));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let talk = Arc::clone(&talk);
            std::thread::spawn(move || talk(stream));
        }
    });
    url
}

fn read(input: &mut impl BufRead) -> io::Result<Asked> {
    let first = line(input)?;
    let mut words = first.split(' ');
    let (method, target) = (words.next().unwrap().into(), words.next().unwrap());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (mut headers, mut body) = (BTreeMap::new(), Vec::new());
    while let Some((name, value)) = line(input)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    if let Some(length) = headers.get("content-length") {
        body.resize(length.parse().unwrap(), 0);
        input.read_exact(&mut body)?;
    } else if headers.contains_key("transfer-encoding") {
        while let length @ 1.. = u64::from_str_radix(&line(input)?, 16).unwrap() {
            input.by_ref().take(length).read_to_end(&mut body)?;
            line(input)?;
        }
        line(input)?;
    }
    Ok(Asked { method, path: path.into(), query: query.into(), headers, body })
}

fn line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}
