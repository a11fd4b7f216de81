//! Reaching a Consul agent, and the few calls of its API that are needed.

use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tempeh_http::{Client, Options, Request, Response, Tls, escape, form, redact};

use crate::Error;
use crate::remote::arguments::Arguments;
use crate::remote::wire::{failure, from_base64};
use crate::remote::{Fault, ServiceResult};

pub(super) struct Agent {
    arguments: Arguments,
    /// Without a final slash.
    url: String,
    /// The datacenter, namespace and partition, as a query.
    scope: String,
    verifies: bool,
    connection: OnceLock<ServiceResult<Connection>>,
}

/// What takes reading files.
struct Connection {
    client: Client,
    token: Option<String>,
}

pub(super) struct Entry {
    pub(super) value: Vec<u8>,
    /// Grows with each change.
    pub(super) index: u64,
    /// The one that has locked the key.
    pub(super) session: Option<String>,
}

pub(super) enum Transaction {
    /// With the index of the last key that it names.
    Committed { index: u64 },
    /// With the first operation that failed.
    RolledBack { position: u64, reason: String },
}

impl Transaction {
    pub(super) fn committed(self) -> ServiceResult<u64> {
        match self {
            Self::Committed { index } => Ok(index),
            Self::RolledBack { reason, .. } => Err(refusal(reason)),
        }
    }
}

/// The fault for the reason that a transaction was rolled back.
pub(super) fn refusal(reason: String) -> Fault {
    if reason.contains("Permission denied") { Fault::Denied(reason) } else { Fault::Other(reason) }
}

impl Agent {
    pub(super) fn new(arguments: &Arguments) -> Result<Self, Error> {
        let scope = [
            ("dc", arguments.text("datacenter", &[])),
            ("ns", arguments.variable("CONSUL_NAMESPACE")),
            ("partition", arguments.variable("CONSUL_PARTITION")),
        ];
        Ok(Self {
            url: url(arguments)?,
            scope: form(scope.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)))),
            verifies: arguments.switch("CONSUL_HTTP_SSL_VERIFY")?.unwrap_or(true),
            connection: OnceLock::new(),
            arguments: arguments.clone(),
        })
    }

    pub(super) fn location(&self, key: &str) -> String {
        let separator = if self.scope.is_empty() { "" } else { "?" };
        format!("{}/v1/kv/{key}{separator}{}", redact(&self.url), self.scope)
    }

    pub(super) fn get(&self, key: &str) -> ServiceResult<Option<Entry>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Stored {
            value: Option<String>,
            modify_index: u64,
            session: Option<String>,
        }
        let Some([stored]) = self.find::<[Stored; 1]>(key, "consistent")? else { return Ok(None) };
        let value = from_base64(&stored.value.unwrap_or_default());
        let value = value.ok_or_else(|| Fault::other("the key's value is not in base64"))?;
        Ok(Some(Entry { value, index: stored.modify_index, session: stored.session.filter(|id| !id.is_empty()) }))
    }

    /// The keys that start so, each up to its next slash.
    pub(super) fn keys(&self, prefix: &str) -> ServiceResult<Vec<String>> {
        Ok(self.find(prefix, "consistent&keys&separator=%2F")?.unwrap_or_default())
    }

    pub(super) fn put(&self, key: &str, value: &[u8]) -> ServiceResult<()> {
        parse::<Json>(&self.send("PUT", &key_path(key), "", value)?).map(drop)
    }

    /// Does all of these operations on keys, or none.
    pub(super) fn transact(&self, operations: &[Json]) -> ServiceResult<Transaction> {
        let body: Json = operations.iter().map(|operation| json!({ "KV": operation })).collect();
        let response = self.send("PUT", "txn", "", body.to_string().as_bytes())?;
        if response.status == 409 {
            let answer: Json = serde_json::from_slice(&response.body).map_err(|_| explain(&response))?;
            let first = &answer["Errors"][0];
            let position = first["OpIndex"].as_u64().ok_or_else(|| failure(&response))?;
            return Ok(Transaction::RolledBack { position, reason: first["What"].as_str().unwrap_or_default().into() });
        }
        let answer: Json = parse(&response)?;
        let last = answer["Results"].as_array().and_then(|results| results.last());
        Ok(Transaction::Committed { index: last.and_then(|result| result["KV"]["ModifyIndex"].as_u64()).unwrap_or(0) })
    }

    /// `action` is `create`, or a verb and a session's ID, as in `renew/ID`.
    pub(super) fn session(&self, action: &str, body: &str) -> ServiceResult<Json> {
        parse(&self.send("PUT", &format!("session/{action}"), "", body.as_bytes())?)
    }

    fn find<T: DeserializeOwned>(&self, key: &str, query: &str) -> ServiceResult<Option<T>> {
        let response = self.send("GET", &key_path(key), query, &[])?;
        // A 404 without an index comes from something else, such as a proxy, and says nothing about the key.
        if response.status == 404 && response.header("x-consul-index").is_some() {
            return Ok(None);
        }
        parse(&response).map(Some)
    }

    fn send(&self, method: &str, path: &str, query: &str, body: &[u8]) -> ServiceResult<Response> {
        let connection = self.connection.get_or_init(|| self.connect()).as_ref().map_err(Clone::clone)?;
        let query: Vec<_> = [query, &self.scope].into_iter().filter(|part| !part.is_empty()).collect();
        let url = format!("{}/v1/{path}?{}", self.url, query.join("&"));
        let mut request = Request::new(method, url.trim_end_matches('?')).body(body);
        if let Some(token) = &connection.token {
            request = request.header("x-consul-token", token);
        }
        if let Some(login) = self.arguments.text("http_auth", &["CONSUL_HTTP_AUTH"]) {
            let (user, password) = login.split_once(':').unwrap_or((&login, ""));
            request = request.basic_auth(user, password);
        }
        Ok(connection.client.send(&request)?)
    }

    fn connect(&self) -> ServiceResult<Connection> {
        let arguments = &self.arguments;
        let file =
            |name, variable| arguments.text(name, &[variable]).map(|path| arguments.read_text(&path)).transpose();
        let identity = match (file("cert_file", "CONSUL_CLIENT_CERT")?, file("key_file", "CONSUL_CLIENT_KEY")?) {
            (certificate, key) if certificate.is_some() == key.is_some() => certificate.zip(key),
            _ => return Err(Fault::other("\"cert_file\" and \"key_file\" go together")),
        };
        let roots = match (file("ca_file", "CONSUL_CACERT")?, arguments.variable("CONSUL_CAPATH")) {
            (None, Some(folder)) => Some(read_folder(arguments, &folder)?),
            (roots, _) => roots,
        };
        let token = match (arguments.text("access_token", &[]), arguments.variable("CONSUL_HTTP_TOKEN_FILE")) {
            (None, Some(path)) => Some(arguments.read_text(&path)?),
            (token, _) => token,
        };
        let token = token.filter(|token| !token.is_empty()).or_else(|| arguments.variable("CONSUL_HTTP_TOKEN"));
        let tls = Tls { roots, identity, skip_verification: !self.verifies };
        let mut options = Options { tls, ..Options::new(arguments.env_vars()) };
        if let Some(name) = arguments.variable("CONSUL_TLS_SERVER_NAME") {
            options.server_names.insert(tempeh_http::url::host(&self.url), name);
        }
        Ok(Connection { client: Client::new(options), token })
    }
}

fn url(arguments: &Arguments) -> Result<String, Error> {
    let address = arguments.text("address", &["CONSUL_HTTP_ADDR"]).unwrap_or_else(|| "127.0.0.1:8500".into());
    let wants_tls = match arguments.text("scheme", &[]).as_deref() {
        None => arguments.switch("CONSUL_HTTP_SSL")?.unwrap_or(false),
        Some("http") => false,
        Some("https") => true,
        Some(_) => return Err(arguments.invalid("scheme", "must be http or https")),
    };
    // Either place can ask for TLS, and neither can turn it off.
    let (uses_tls, rest) = match address.split_once("://") {
        None => (wants_tls, address.as_str()),
        Some(("http", rest)) => (wants_tls, rest),
        Some(("https", rest)) => (true, rest),
        Some(("unix", _)) => return Err(arguments.invalid("address", "names a Unix socket, which is not supported")),
        Some(_) => return Err(arguments.invalid("address", "must be HOST:PORT, or an http or https URL")),
    };
    Ok(format!("{}://{}", if uses_tls { "https" } else { "http" }, rest.trim_end_matches('/')))
}

/// The text of every file in a folder.
fn read_folder(arguments: &Arguments, folder: &str) -> ServiceResult<String> {
    let unreadable = |error| Fault::Other(format!("{folder} cannot be read: {error}"));
    let mut text = String::new();
    for entry in arguments.path(folder).read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if path.is_file() {
            text += &std::fs::read_to_string(path).map_err(unreadable)?;
            text.push('\n');
        }
    }
    Ok(text)
}

fn key_path(key: &str) -> String {
    format!("kv/{}", key.split('/').map(escape).collect::<Vec<_>>().join("/"))
}

fn parse<T: DeserializeOwned>(response: &Response) -> ServiceResult<T> {
    if !response.is_success() {
        return Err(explain(response));
    }
    let unexpected = |_| Fault::Other(format!("{} does not answer as Consul does", redact(&response.url)));
    serde_json::from_slice(&response.body).map_err(unexpected)
}

/// Consul gives its reason as a line of plain text.
fn explain(response: &Response) -> Fault {
    let is_plain = response.header("content-type").is_some_and(|kind| kind.starts_with("text/plain"));
    let text = String::from_utf8_lossy(&response.body);
    let reason = text.lines().next().filter(|_| is_plain);
    failure(response).because(reason.unwrap_or_default())
}
