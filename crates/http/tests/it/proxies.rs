//! What a proxy is asked. Each one here answers for the server too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::JoinHandle;

use tempeh_http::{Client, Error, Options, Proxies, Request};

/// Returns its address, and what `talk` makes of its one connection.
fn proxy<Heard: Send + 'static>(talk: fn(&TcpStream) -> Heard) -> (String, JoinHandle<Heard>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap().to_string(), std::thread::spawn(move || talk(&listener.accept().unwrap().0)))
}

/// Returns the head of the request.
fn answer(mut stream: &TcpStream) -> String {
    let head: Vec<_> = BufReader::new(stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    stream.write_all(b"HTTP/1.1 204 X\r\n\r\n").unwrap();
    head.join("\n")
}

fn get_through(proxy: String, url: &str) -> Result<u16, Error> {
    let proxies = Proxies { http: Some(proxy), ..Proxies::default() };
    Ok(Client::new(Options { proxies, ..Options::default() }).send_once(&Request::get(url))?.status)
}

#[test]
fn plain_http_is_forwarded_with_both_passwords_decoded() {
    let (address, heard) = proxy(answer);
    assert_eq!(get_through(format!("me:p%40ss@{address}"), "http://you:a%2Fb@far.test/x").unwrap(), 204);
    let request = heard.join().unwrap();
    assert!(request.starts_with("GET http://far.test/x HTTP/1.1"), "{request}");
    // These are `me:p@ss` and `you:a/b`.
    assert!(request.contains("\nproxy-authorization: Basic bWU6cEBzcw=="), "{request}");
    assert!(request.contains("\nauthorization: Basic eW91OmEvYg=="), "{request}");
}

#[test]
fn a_socks_proxy_gets_the_password_and_looks_the_name_up() {
    let (address, heard) = proxy(|mut stream| {
        let mut heard = Vec::new();
        // The lengths of the greeting, the login and the request, each with its reply.
        for (length, reply) in [(4, &[5, 2][..]), (9, &[1, 0]), (15, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
            stream.take(length).read_to_end(&mut heard).unwrap();
            stream.write_all(reply).unwrap();
        }
        answer(stream);
        heard
    });
    assert_eq!(get_through(format!("socks5://me:p%40ss@{address}"), "http://far.test/").unwrap(), 204);
    assert_eq!(heard.join().unwrap()[4..], *b"\x01\x02me\x04p@ss\x05\x01\x00\x03\x08far.test\x00\x50");
}

#[test]
fn a_proxy_that_cannot_be_used_is_refused_without_its_password() {
    for (proxy, clue) in [("ftp://me:secret@127.0.0.1:1", "\"ftp\" proxies"), ("http://me:se/cret@127.0.0.1:1", "%2F")]
    {
        let error = get_through(proxy.into(), "http://far.test/").unwrap_err().to_string();
        assert!(error.contains(clue) && !error.contains("cret"), "{error}");
    }
}
