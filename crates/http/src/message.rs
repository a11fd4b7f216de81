//! Requests, answers, and the failures that leave no answer.

use std::fmt;
use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::url::{login, redact};

#[derive(Clone)]
pub struct Request<'a> {
    pub method: String,
    pub url: String,
    /// Names are in lower case, and each occurs once.
    pub headers: Vec<(String, String)>,
    pub body: &'a [u8],
}

pub struct Response<Body = Vec<u8>> {
    pub status: u16,
    /// After redirects.
    pub url: String,
    pub headers: http::HeaderMap,
    pub body: Body,
}

#[derive(Debug, thiserror::Error)]
#[error("{url}: {problem}")]
pub struct Error {
    /// Redacted.
    pub url: String,
    pub problem: String,
    /// Whether trying again may help.
    pub is_transient: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: &[] }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// Replaces any header of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        let name = name.to_ascii_lowercase();
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn basic_auth(self, user: &str, password: &str) -> Self {
        self.header("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    /// Signs in with the user and password in the URL, unless the request has other credentials.
    pub(crate) fn with_login_of_url(self) -> Self {
        let is_signed_in = self.headers.iter().any(|(name, _)| name == "authorization");
        match login(&self.url) {
            Some((user, password)) if !is_signed_in => self.basic_auth(&user, &password),
            _ => self,
        }
    }
}

impl<Body> Response<Body> {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl<Body: Read> Response<Body> {
    pub(crate) fn read_whole(self, limit: u64) -> Result<Response, Error> {
        let mut body = Vec::new();
        let read = self.body.take(limit.saturating_add(1)).read_to_end(&mut body);
        if read.map_err(|error| Error::of_transport(&self.url, &error.into()))? as u64 > limit {
            return Err(Error::lasting(&self.url, format!("the answer is longer than {limit} bytes")));
        }
        Ok(Response { status: self.status, url: self.url, headers: self.headers, body })
    }
}

impl Error {
    pub(crate) fn lasting(url: &str, problem: impl fmt::Display) -> Self {
        Self { url: redact(url), problem: problem.to_string(), is_transient: false }
    }

    pub(crate) fn of_transport(url: &str, error: &ureq::Error) -> Self {
        use ureq::Error::{BadUri, ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Timeout};
        let (problem, is_transient) = match error {
            // A refused certificate is invalid data.
            Io(error) => (error.to_string(), error.kind() != io::ErrorKind::InvalidData),
            BadUri(_) => ("this is not an http or https URL".into(), false),
            _ => (
                error.to_string(),
                matches!(error, Timeout(_) | HostNotFound | ConnectionFailed | ConnectProxyFailed(_)),
            ),
        };
        Self { url: redact(url), problem, is_transient }
    }
}
