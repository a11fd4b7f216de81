use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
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
}
