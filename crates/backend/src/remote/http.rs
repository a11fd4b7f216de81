//! The `http` backend: one state at one address.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tempeh_http::url::scheme;
use tempeh_http::{Client, Options, Request, Response, Retry, Tls, escape, redact};

use super::arguments::{Arguments, Names};
use super::wire::{base64, failure, hex, md5, success};
use super::{Annex, Fault, RemoteKind, Service, ServiceResult, claim};
use crate::{DEFAULT_WORKSPACE, Error, LockInfo, Naming};

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "http",
    arguments: Names {
        strings: "address update_method lock_address lock_method unlock_address unlock_method username password \
                  client_ca_certificate_pem client_certificate_pem client_private_key_pem",
        bools: "skip_cert_verification",
        numbers: "retry_max retry_wait_min retry_wait_max",
        maps: "headers",
        ..Names::NONE
    },
    open,
};

struct Http {
    client: Client,
    update: Endpoint,
    lock: Option<Endpoint>,
    unlock: Option<Endpoint>,
    headers: BTreeMap<String, String>,
    user: Option<(String, String)>,
}

struct Endpoint {
    method: String,
    url: String,
}

fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    let variable = |name: &str| format!("TF_HTTP_{}", name.to_ascii_uppercase());
    let text = |name: &str| arguments.text(name, &[&variable(name)]);
    let count = |name, default| arguments.count(name, &[&variable(name)], default);
    let endpoint = |address, method, usual: &str| match text(address) {
        Some(url) if !matches!(scheme(&url).as_deref(), Some("http" | "https")) => {
            Err(arguments.invalid(address, "must be an http or https URL"))
        }
        url => Ok(url.map(|url| Endpoint { method: text(method).unwrap_or_else(|| usual.into()), url })),
    };
    let identity = match (text("client_certificate_pem"), text("client_private_key_pem")) {
        (certificate, key) if certificate.is_some() == key.is_some() => certificate.zip(key),
        _ => return Err(arguments.invalid("client_certificate_pem", "and \"client_private_key_pem\" go together")),
    };
    let skip_verification = arguments.is_on("skip_cert_verification", &[])?;
    let options = Options {
        retry: Retry {
            times: count("retry_max", 2)?,
            first_pause: Duration::from_secs(count("retry_wait_min", 1)?.into()),
            longest_pause: Duration::from_secs(count("retry_wait_max", 30)?.into()),
        },
        tls: Tls { roots: text("client_ca_certificate_pem"), identity, skip_verification },
        ..Options::new(arguments.env_vars())
    };
    let user = text("username").map(|name| (name, text("password").unwrap_or_default()));
    let update = endpoint("address", "update_method", "POST")?;
    Ok(Arc::new(Http {
        client: Client::new(options),
        update: update.ok_or_else(|| arguments.invalid("address", "must be set, unless TF_HTTP_ADDRESS is"))?,
        lock: endpoint("lock_address", "lock_method", "LOCK")?,
        unlock: endpoint("unlock_address", "unlock_method", "UNLOCK")?,
        headers: headers(arguments, user.is_some())?,
        user,
    }))
}

fn headers(arguments: &Arguments, has_user: bool) -> Result<BTreeMap<String, String>, Error> {
    let headers = arguments.map("headers");
    for (name, value) in &headers {
        let problem = match name.to_ascii_lowercase().as_str() {
            "content-type" | "content-md5" => "the backend sets itself",
            "authorization" if has_user => "conflicts with \"username\"",
            _ if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) => {
                "is not the name of a header"
            }
            _ if value.trim().is_empty() || !value.is_ascii() => "must have a value in ASCII",
            _ => continue,
        };
        return Err(arguments.invalid("headers", format!("holds {name:?}, which {problem}")));
    }
    Ok(headers)
}

impl Http {
    fn send(&self, method: &str, url: &str, body: &[u8]) -> ServiceResult<Response> {
        let request = Request::new(method, url).body(body);
        let mut request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        if let Some((name, password)) = &self.user {
            request = request.basic_auth(name, password);
        }
        if !body.is_empty() {
            request = request.header("content-type", "application/json").header("content-md5", base64(md5(body)));
        }
        Ok(self.client.send(&request)?)
    }
}

impl Service for Http {
    fn location(&self, _: &str) -> String {
        // The query may hold a credential, or be all that tells two states apart.
        let query =
            self.update.url.split_once('?').map(|(_, query)| format!("?[{}]", hex(&md5(query.as_bytes())[..4])));
        redact(&self.update.url) + &query.unwrap_or_default()
    }

    fn naming(&self) -> Naming {
        Naming::Only(DEFAULT_WORKSPACE.into())
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        Ok(Vec::new())
    }

    fn read(&self, _: &str) -> ServiceResult<Option<Vec<u8>>> {
        let response = self.send("GET", &self.update.url, &[])?;
        match response.status {
            200 => Ok(Some(response.body)),
            204 | 404 => Ok(None),
            _ => Err(failure(&response)),
        }
    }

    fn write(&self, _: &str, snapshot: &[u8], lock_id: Option<&str>) -> ServiceResult<()> {
        let Endpoint { method, url } = &self.update;
        let separator = if url.contains('?') { '&' } else { '?' };
        let query = lock_id.map(|id| format!("{separator}ID={}", escape(id))).unwrap_or_default();
        let response = self.send(method, &format!("{url}{query}"), snapshot)?;
        if matches!(response.status, 200 | 201 | 204) { Ok(()) } else { Err(failure(&response)) }
    }

    fn delete(&self, _: &str) -> ServiceResult<()> {
        success(self.send("DELETE", &self.update.url, &[])?).map(drop)
    }

    fn can_lock(&self) -> bool {
        self.lock.is_some()
    }

    fn lock(&self, _: &str, info: &LockInfo) -> ServiceResult<String> {
        let Endpoint { method, url } = self.lock.as_ref().ok_or_else(|| Fault::other("it has no lock_address"))?;
        let response = self.send(method, url, info.to_json().as_bytes())?;
        match response.status {
            200 => Ok(info.id.clone()),
            409 | 423 => claim(info, serde_json::from_slice(&response.body).ok()),
            _ => Err(failure(&response)),
        }
    }

    fn unlock(&self, _: &str, info: &LockInfo) -> ServiceResult<()> {
        let Some(Endpoint { method, url }) = &self.unlock else { return Ok(()) };
        success(self.send(method, url, info.to_json().as_bytes())?).map(drop)
    }

    fn holder(&self, _: &str) -> ServiceResult<Option<LockInfo>> {
        Ok(None)
    }

    fn annex(&self) -> Option<&dyn Annex> {
        None
    }
}
