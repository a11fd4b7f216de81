//! Reaching registries, mirrors and file servers. An error is a sentence without its full stop.
//!
//! A host's token goes only to the services that the host names, never to the downloads that those point to.

mod credentials;
pub(crate) mod hosts;
pub(crate) mod login;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tempeh_http::{Client, Options, Request, Response, Retry, redact, url};

pub(crate) use self::credentials::Credentials;
use crate::CliConfig;
use crate::oci::Authorizations;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

/// Hears how many bytes have come, and of how many.
pub(crate) type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

pub(crate) struct Network<'a> {
    pub(crate) config: &'a CliConfig,
    pub(crate) documents: Client,
    pub(crate) downloads: Client,
    pub(crate) oci_authorizations: Authorizations,
    download_retry: Retry,
    services: Memo<BTreeMap<String, String>>,
    tokens: Memo<Option<String>>,
}

/// Works each answer out once, however many threads ask.
pub(crate) struct Memo<T>(Mutex<HashMap<String, Slot<T>>>);

type Slot<T> = Arc<OnceLock<Result<T, String>>>;

impl<T: Clone> Memo<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, key: &str, make: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
        let slot = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default());
        slot.get_or_init(make).clone()
    }
}

pub(crate) enum Failure {
    Transient(String),
    Lasting(String),
}

impl From<tempeh_http::Error> for Failure {
    fn from(error: tempeh_http::Error) -> Self {
        if error.is_transient { Self::Transient(unreachable(error)) } else { Self::Lasting(unreachable(error)) }
    }
}

impl From<Failure> for String {
    fn from((Failure::Transient(problem) | Failure::Lasting(problem)): Failure) -> Self {
        problem
    }
}

impl<'a> Network<'a> {
    pub(crate) fn new(config: &'a CliConfig) -> Self {
        let number = |name| config.environment.get(name).and_then(|text| text.parse::<u32>().ok());
        let retry = |name| Retry { times: number(name).unwrap_or(Retry::default().times), ..Retry::default() };
        let mut options = Options {
            retry: retry("TF_REGISTRY_DISCOVERY_RETRY"),
            limit: MAX_DOCUMENT_BYTES,
            ..Options::new(&config.environment.variables)
        };
        if let Some(seconds) = number("TF_REGISTRY_CLIENT_TIMEOUT").filter(|&seconds| seconds > 0) {
            options.patience = Duration::from_secs(seconds.into());
        }
        Self {
            config,
            documents: Client::new(options),
            downloads: Client::new(Options {
                retry: Retry { times: 0, ..Retry::default() },
                ..Options::new(&config.environment.variables)
            }),
            oci_authorizations: Authorizations::default(),
            download_retry: retry("TF_PROVIDER_DOWNLOAD_RETRY"),
            services: Memo::new(),
            tokens: Memo::new(),
        }
    }

    /// The URL of a host's service, such as `providers.v1`, with a final slash.
    pub(crate) fn service(&self, host: &str, id: &str) -> Result<String, String> {
        let host = self.config.real_host(host);
        let services = self.services.get(host, || self.discover(host))?;
        let url = services.get(id).ok_or_else(|| format!("{host} is not a registry: it does not offer {id}"))?;
        Ok(format!("{}/", url.trim_end_matches('/')))
    }

    fn discover(&self, host: &str) -> Result<BTreeMap<String, String>, String> {
        let url = format!("https://{host}/.well-known/terraform.json");
        if let Some(services) = self.config.hosts.get(&url::host(host)) {
            return Ok(services.iter().map(|(id, link)| (id.clone(), url::resolve(&url, link))).collect());
        }
        let (listed, url) = self.json::<BTreeMap<String, serde_json::Value>>(host, &url)?.unwrap_or_default();
        Ok(listed.into_iter().filter_map(|(id, link)| Some((id, url::resolve(&url, link.as_str()?)))).collect())
    }

    /// Asks with the host's token. `None` means that there is no such thing.
    pub(crate) fn ask(&self, host: &str, url: &str) -> Result<Option<Response>, String> {
        let host = self.config.real_host(host);
        let token = self.tokens.get(host, || self.config.credentials.token(&self.config.environment, host))?;
        let request =
            Request::get(url).header("x-terraform-version", self.config.environment.dialect.level.to_string());
        let request = token.iter().fold(request, |request, token| request.bearer(token));
        let response = self.documents.send(&request).map_err(unreachable)?;
        let advice = match response.status {
            200..300 => return Ok(Some(response)),
            404 => return Ok(None),
            401 | 403 if token.is_some() => format!(". The token for {host} was not accepted"),
            401 | 403 => {
                let variable = host.replace('-', "__").replace('.', "_");
                format!(". Give a token in TF_TOKEN_{variable}, or in the CLI configuration's credentials")
            }
            _ => String::new(),
        };
        Err(refusal(&response) + &advice)
    }

    /// As [`Self::ask`]. Also gives the URL that answered, from which links start.
    pub(crate) fn json<T: DeserializeOwned>(&self, host: &str, url: &str) -> Result<Option<(T, String)>, String> {
        let Some(response) = self.ask(host, url)? else { return Ok(None) };
        let parsed = serde_json::from_slice(&response.body);
        let parsed = parsed.map_err(|error| format!("The answer of {} is not as expected: {error}", redact(url)))?;
        Ok(Some((parsed, response.url)))
    }

    /// A small file that takes no token.
    pub(crate) fn fetch(&self, url: &str) -> Result<Response, String> {
        let response = self.documents.send(&self.request(url)).map_err(unreachable)?;
        if response.is_success() { Ok(response) } else { Err(refusal(&response)) }
    }

    pub(crate) fn download(&self, url: &str, to: &Path, limit: u64, progress: Progress<'_>) -> Result<(), String> {
        self.download_from(|| Ok(self.downloads.stream(&self.request(url))?), to, limit, progress)
    }

    /// Starts again if the transfer breaks off.
    pub(crate) fn download_from<Body: Read>(
        &self,
        open: impl Fn() -> Result<Response<Body>, Failure>,
        to: &Path,
        limit: u64,
        progress: Progress<'_>,
    ) -> Result<(), String> {
        let mut attempt = 0;
        loop {
            match open().and_then(|response| save(response, to, limit, progress)) {
                Err(Failure::Transient(_)) if attempt < self.download_retry.times => {}
                outcome => return Ok(outcome?),
            }
            std::thread::sleep(self.download_retry.pause(attempt));
            attempt += 1;
        }
    }

    fn request(&self, url: &str) -> Request<'static> {
        let login = url::login(url).or_else(|| credentials::netrc(&self.config.environment, &url::host(url)));
        login.iter().fold(Request::get(url), |request, (user, password)| request.basic_auth(user, password))
    }
}

fn save(mut response: Response<impl Read>, to: &Path, limit: u64, progress: Progress<'_>) -> Result<(), Failure> {
    match response.status {
        200..300 => {}
        408 | 429 | 500.. => return Err(Failure::Transient(refusal(&response))),
        _ => return Err(Failure::Lasting(refusal(&response))),
    }
    let name = redact(&response.url);
    let unwritable = |error: io::Error| Failure::Lasting(format!("Cannot write {}: {error}", to.display()));
    let broken = |error| Failure::Transient(format!("The download of {name} broke off: {error}"));
    let total = response.header("content-length").and_then(|length| length.parse().ok());
    let (mut file, mut buffer, mut done) = (File::create(to).map_err(unwritable)?, vec![0; 1 << 16], 0);
    while done.max(total.unwrap_or(0)) <= limit {
        let count = response.body.read(&mut buffer).map_err(broken)?;
        if count == 0 {
            return Ok(());
        }
        file.write_all(&buffer[..count]).map_err(unwritable)?;
        done += count as u64;
        progress(done, total);
    }
    Err(Failure::Lasting(format!("{name} is larger than the limit of {} MiB", limit >> 20)))
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
fn unreachable(error: tempeh_http::Error) -> String {
    format!("Cannot reach {error}")
}

/// With the status in words, since wrappers look for `423 Locked` and the like to try again.
pub(crate) fn refusal<Body>(response: &Response<Body>) -> String {
    let reason = http::StatusCode::from_u16(response.status).ok().and_then(|status| status.canonical_reason());
    format!("{} {} was the answer of {}", response.status, reason.unwrap_or("Unknown"), redact(&response.url))
}
