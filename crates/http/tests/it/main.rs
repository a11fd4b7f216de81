#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod proxies;
mod tls;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use tempeh_http::{Client, Options, Proxies, Request, Retry, redact};

#[test]
fn broken_connections_and_server_errors_are_retried() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let head = |status| format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: 2\r\n\r\n");
        for answer in [String::new(), head(503) + "no", head(200) + "o", head(404) + "ok"] {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    let retry = Retry { times: 9, first_pause: Duration::ZERO, longest_pause: Duration::ZERO };
    let response = Client::new(Options { retry, ..Options::default() }).send(&Request::get(url)).unwrap();
    assert_eq!((response.status, response.body.as_slice()), (404, &b"ok"[..]));
}

/// Answers `/STATUS/TARGET` with that redirect, and anything else with the head of the request. Also a proxy.
fn redirecting_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let read = |stream: &TcpStream| {
                let lines = BufReader::new(stream).lines().map_while(Result::ok);
                lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
            };
            let head = read(&stream);
            let path = head.split(' ').nth(1).unwrap();
            let path = path.strip_prefix("http://far.test").unwrap_or(path);
            let (status, target) = path[1..].split_once('/').unwrap_or(("200", ""));
            let fields = format!("Location: {target}\r\nConnection: close\r\nContent-Length: {}", head.len());
            stream.write_all(format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n{head}").as_bytes()).unwrap();
        }
    });
    url
}

#[test]
fn a_redirect_keeps_its_method_and_takes_credentials_only_to_the_same_server() {
    let (here, there) = (redirecting_server(), redirecting_server());
    let proxies = Proxies { http: Some(there.clone()), ..Proxies::default() };
    let client = Client::new(Options { proxies, ..Options::default() });
    for (method, path, status, has_credentials) in [
        ("GET", "302//end".into(), 200, true),
        ("GET", format!("301/{there}/end"), 200, false),
        // Only the proxy can reach this one.
        ("GET", "302/http://far.test/end".into(), 200, false),
        ("POST", "307//end".into(), 200, true),
        ("POST", "302//end".into(), 302, true),
        ("POST", format!("308/{there}/end"), 308, true),
    ] {
        let request = Request::new(method, format!("{here}/{path}")).bearer("secret").header("x-token", "secret");
        let response = client.send(&request).unwrap();
        let seen = String::from_utf8(response.body).unwrap();
        assert_eq!((response.status, seen.contains("secret")), (status, has_credentials), "{method} {path}");
        assert!(seen.starts_with(method), "{seen}");
    }
    let endless = client.send(&Request::get(format!("{here}/302/")));
    assert!(endless.err().unwrap().problem.contains("redirects"));
}

#[test]
fn proxies_are_chosen_by_scheme_and_host() {
    let except = Some("a.test, .b.test,10.0.0.0/8,c.test:81".into());
    let proxies = Proxies { http: Some("plain".into()), https: Some("secure".into()), except };
    for (url, expected) in [
        ("http://x.test", Some("plain")),
        ("https://xa.test", Some("secure")),
        ("https://a.test", None),
        ("https://x.a.test", None),
        ("https://b.test", Some("secure")),
        ("https://x.b.test", None),
        ("http://10.2.3.4", None),
        ("http://11.2.3.4", Some("plain")),
        ("http://c.test:81", None),
        ("http://c.test", Some("plain")),
        ("http://[::1]:80", None),
        ("http://localhost", None),
    ] {
        assert_eq!(proxies.for_url(url), expected, "{url}");
    }
}

#[test]
fn credentials_are_left_out_of_urls() {
    assert_eq!(redact("https://me:secret@x.test/a@b?token=secret"), "https://x.test/a@b");
    assert_eq!(redact("git::https://me:se/c#ret@x.test/a?sshkey=secret"), "git::https://x.test/a");
}
