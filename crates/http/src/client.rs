//! Sending a request: connections, redirects and retries.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::sync::OnceLock;
use std::time::Duration;

use tempeh_platform::EnvVars;
use ureq::Agent;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, SocksConnector, TcpConnector};

use crate::tls::TlsConnector;
use crate::{Error, NameCheck, Proxies, Request, Response, Tls, url};

const MAX_REDIRECTS: usize = 10;

/// The headers that follow a redirect to another server. Any other may hold a credential.
const PUBLIC_HEADERS: [&str; 5] = ["accept", "accept-encoding", "range", "user-agent", "x-terraform-version"];

/// Keeps connections open between requests. Share one among threads.
#[derive(Default)]
pub struct Client {
    options: Options,
    agent: OnceLock<Result<Agent, String>>,
}

#[derive(Clone)]
pub struct Options {
    pub retry: Retry,
    pub tls: Tls,
    /// For a server, as [`url::host`] writes it, the name that it is greeted by and that its certificate must have.
    pub server_names: BTreeMap<String, String>,
    pub proxies: Proxies,
    /// For connecting, and for any one read or write: a slow transfer goes on as long as it moves.
    pub patience: Duration,
    /// A `GET` follows any redirect, and takes its credentials only to the same server. Other methods follow only a
    /// 307 or 308 to the same server: the rest would turn an upload into a download that seems to succeed.
    pub follows_redirects: bool,
    /// The longest body that [`Client::send`] reads.
    pub limit: u64,
}

/// Requests are repeated after a broken connection, and after the statuses 408, 429 and 5xx but 501.
#[derive(Clone, Copy)]
pub struct Retry {
    /// After the first attempt.
    pub times: u32,
    pub first_pause: Duration,
    pub longest_pause: Duration,
}

impl Options {
    /// The defaults, with the proxies that the variables name.
    pub fn new(env_vars: &EnvVars) -> Self {
        Self { proxies: Proxies::named_by(env_vars), ..Self::default() }
    }
}

/// Uses no proxy.
impl Default for Options {
    fn default() -> Self {
        Self {
            retry: Retry::default(),
            tls: Tls::default(),
            server_names: BTreeMap::new(),
            proxies: Proxies::default(),
            patience: Duration::from_mins(1),
            follows_redirects: true,
            limit: 1 << 30,
        }
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self { times: 3, first_pause: Duration::from_millis(200), longest_pause: Duration::from_secs(20) }
    }
}

impl Retry {
    /// Doubles each time, with up to a quarter added at random so that clients spread out.
    pub fn pause(&self, attempt: u32) -> Duration {
        let pause = self.first_pause.saturating_mul(1 << attempt.min(20)).min(self.longest_pause);
        let chance = RandomState::new().hash_one(attempt).to_le_bytes()[0];
        pause.saturating_add(pause / 1024 * chance.into()).min(self.longest_pause)
    }

    fn run<Body>(&self, send: impl Fn() -> Result<Response<Body>, Error>) -> Result<Response<Body>, Error> {
        for attempt in 0..self.times {
            let asked = match send() {
                Ok(response) if matches!(response.status, 408 | 429 | 500 | 502..600) => {
                    response.header("retry-after").and_then(|seconds| seconds.parse().ok())
                }
                Err(error) if error.is_transient => None,
                outcome => return outcome,
            };
            let asked = Duration::from_secs(asked.unwrap_or(0)).min(self.longest_pause);
            std::thread::sleep(self.pause(attempt).max(asked));
        }
        send()
    }
}

impl Client {
    pub fn new(options: Options) -> Self {
        Self { options, agent: OnceLock::new() }
    }

    /// Sends a request and reads the whole answer, trying both again if need be.
    pub fn send(&self, request: &Request) -> Result<Response, Error> {
        self.options.retry.run(|| self.send_once(request))
    }

    pub fn send_once(&self, request: &Request) -> Result<Response, Error> {
        self.stream_once(request)?.read_whole(self.options.limit)
    }

    /// For large downloads. A failure while reading the body is the caller's to handle.
    pub fn stream(&self, request: &Request) -> Result<Response<impl Read + Send + use<>>, Error> {
        self.options.retry.run(|| self.stream_once(request))
    }

    /// Redirects are followed here, since each step may need another proxy.
    fn stream_once(&self, request: &Request) -> Result<Response<impl Read + Send + use<>>, Error> {
        let mut request = request.clone();
        for _ in 0..=MAX_REDIRECTS {
            request = request.with_login_of_url();
            let response = self.exchange(&request)?;
            match redirected(request, &response).filter(|_| self.options.follows_redirects) {
                Some(next) => request = next,
                None => return Ok(response),
            }
        }
        Err(Error::lasting(&request.url, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    fn exchange(&self, request: &Request) -> Result<Response<impl Read + Send + use<>>, Error> {
        let Request { method, url, headers, body } = request;
        let agent = self.agent.get_or_init(|| self.agent()).as_ref().map_err(|problem| Error::lasting(url, problem))?;
        let target = url::request_target(url).map_err(|problem| Error::lasting(url, problem))?;
        let proxy = self.options.proxies.choose(url).map_err(|problem| Error::lasting(url, problem))?;
        let head = http::Request::builder().method(method.as_str()).uri(target);
        let head = headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let invalid = |error| Error::lasting(url, error);
        let response = if body.is_empty() && !matches!(method.as_str(), "POST" | "PUT" | "PATCH") {
            agent.run(agent.configure_request(head.body(()).map_err(invalid)?).proxy(proxy).build())
        } else {
            agent.run(agent.configure_request(head.body(*body).map_err(invalid)?).proxy(proxy).build())
        };
        let response = response.map_err(|error| Error::of_transport(url, &error))?;

        let (head, body) = response.into_parts();
        Ok(Response { status: head.status.as_u16(), url: url.clone(), headers: head.headers, body: body.into_reader() })
    }

    fn agent(&self) -> Result<Agent, String> {
        let patience = Some(self.options.patience);
        let config = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .max_idle_connections(32)
            .max_idle_connections_per_host(16)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience)
            .user_agent(concat!("tempeh/", env!("CARGO_PKG_VERSION")));
        let connector = ()
            .chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(TlsConnector::new(self.options.tls.config(NameCheck::Required)?, self.options.server_names.clone()));
        Ok(Agent::with_parts(config.build(), connector, DefaultResolver::default()))
    }
}

/// The request that an answer asks for instead, if it may be sent.
fn redirected<'a, Body>(mut request: Request<'a>, response: &Response<Body>) -> Option<Request<'a>> {
    let target = url::resolve(&request.url, response.header("location")?);
    let is_downgrade = url::is_https(&request.url) && !url::is_https(&target);
    let is_same_server = url::host(&request.url) == url::host(&target) && !is_downgrade;
    match response.status {
        301..=303 | 307 | 308 if request.method == "GET" => {}
        307 | 308 if is_same_server => {}
        _ => return None,
    }
    request.headers.retain(|(name, _)| is_same_server || PUBLIC_HEADERS.contains(&name.as_str()));
    Some(Request { url: target, ..request })
}
