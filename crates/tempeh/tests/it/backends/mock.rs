//! One server that stands in for a state server and S3.
//!
//! Each request is written to a log. While the file
//! `LOG.down` exists, it answers 503. The file `LOG.wipe` makes it forget every object, once.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::Path;

use super::web::{Answer, Asked, answer, serve};

#[derive(Default)]
struct Mock {
    objects: BTreeMap<String, Vec<u8>>,
    requests: usize,
}

pub(super) fn start(mut log: File, log_path: &Path) -> String {
    let down = log_path.with_added_extension("down");
    let wipe = log_path.with_added_extension("wipe");
    let mut mock = Mock::default();
    serve(move |asked| {
        let Asked { method, path, query, headers, body } = &asked;
        let (who, body) = (headers.get("authorization").map_or("", String::as_str), String::from_utf8_lossy(body));
        if down.exists() {
            return answer(503, "");
        }
        if std::fs::remove_file(&wipe).is_ok() {
            mock.objects.clear();
        }
        let condition = if headers.contains_key("if-match") { "if-match " } else { "" };
        log.write_all(format!("{method} {path}?{query} {condition}{who} {}\n", body.replace('\n', " ")).as_bytes())
            .unwrap();
        mock.requests += 1;
        match path.split('/').nth(1).unwrap() {
            "flaky" if mock.requests % 2 == 1 => answer(503, ""),
            "full" if method == "POST" && body.contains("terraform_data") => answer(507, ""),
            bucket @ ("strict" | "blind") if path.contains(".journal") && (bucket == "blind" || method != "GET") => {
                answer(403, "<Code>AccessDenied</Code>")
            }
            "moved" if method == "POST" => {
                Answer { headers: vec![("Location".into(), "/moved".into())], ..answer(302, "") }
            }
            _ => mock.store(&asked),
        }
    })
}

fn etag(object: &[u8]) -> String {
    format!("\"{}\"", BuildHasherDefault::<DefaultHasher>::new().hash_one(object))
}

impl Mock {
    fn store(&mut self, Asked { method, path, query, headers, body }: &Asked) -> Answer {
        let key = if method.ends_with("LOCK") { format!("{path}#lock") } else { path.clone() };
        match (method.as_str(), self.objects.get(&key)) {
            ("GET", Some(object)) => {
                return Answer { headers: vec![("ETag".into(), etag(object))], ..answer(200, object.clone()) };
            }
            ("GET", None) if query.contains("list-type") => {
                let keys = self.objects.keys().filter_map(|key| key.strip_prefix(path));
                let keys: Vec<_> = keys.map(|key| format!("<Key>{}</Key>", key.replace("%3A", ":"))).collect();
                return answer(200, keys.concat());
            }
            ("PUT", Some(object)) if headers.get("if-match").is_some_and(|wanted| *wanted != etag(object)) => {
                return answer(412, "");
            }
            ("GET", None) => return answer(404, "<Code>NoSuchKey</Code>"),
            ("LOCK", Some(holder)) => return answer(423, holder.clone()),
            ("PUT", Some(_)) if headers.contains_key("if-none-match") => return answer(412, ""),
            ("UNLOCK" | "DELETE", _) => self.objects.remove(&key),
            _ => self.objects.insert(key, body.clone()),
        };
        answer(200, "")
    }
}
