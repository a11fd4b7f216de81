//! The two ways of getting a token from a host. An error is a sentence without its full stop.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use tempeh_http::{Client, Options, Request, form, url};

use super::{refusal, unreachable};
use crate::CliConfig;

const POLL_PAUSE: Duration = Duration::from_millis(50);
/// A browser may open a connection that it never uses.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_REQUEST: u64 = 64 << 10;

pub enum Login {
    /// The host sends the browser back to a port of ours, with a code that buys the token.
    Redirect(Box<Redirect>),
    /// The user makes a token on a page, and pastes it.
    Paste(Box<Paste>),
}

/// OAuth's authorization code grant, with PKCE.
pub struct Redirect {
    client: Client,
    service: Service,
    listener: TcpListener,
    callback: String,
    state: String,
    verifier: String,
}

pub struct Paste {
    client: Client,
    api: String,
}

/// The service `login.v1`.
#[derive(Deserialize)]
struct Service {
    client: String,
    authz: String,
    token: String,
    grant_types: Option<Vec<String>>,
    ports: Option<[u16; 2]>,
    #[serde(default)]
    scopes: Vec<String>,
}

impl Login {
    pub fn start(config: &CliConfig, host: &str) -> Result<Self, String> {
        let services = config.services(host)?;
        let client = Client::new(Options::new(&config.environment.variables));
        let service = services.entry("login.v1").and_then(|entry| Service::deserialize(entry).ok());
        let grants_codes =
            |it: &Service| it.grant_types.as_ref().is_none_or(|all| all.iter().any(|it| it == "authz_code"));
        if let Some(service) = service.filter(grants_codes) {
            let service =
                Service { authz: services.resolve(&service.authz), token: services.resolve(&service.token), ..service };
            return Ok(Self::Redirect(Box::new(Redirect::new(client, service)?)));
        }
        let api = services.url("tfe.v2").ok_or_else(|| format!("{host} offers no way to log in"))?;
        Ok(Self::Paste(Box::new(Paste { client, api })))
    }

    /// The page for the user to open.
    pub fn page(&self) -> String {
        match self {
            Self::Redirect(redirect) => redirect.page(),
            Self::Paste(paste) => url::resolve(&paste.api, "/app/settings/tokens?source=terraform-login"),
        }
    }
}

impl Paste {
    /// Returns the name of the token's user.
    pub fn verify(&self, token: &str) -> Result<String, String> {
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err("That is not a token".into());
        }
        let request = Request::get(format!("{}account/details", self.api)).bearer(token);
        let response = self.client.send(&request).map_err(unreachable)?;
        match response.status {
            200 => {}
            401 => return Err("The token was not accepted".into()),
            _ => return Err(refusal(&response)),
        }
        let account: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        Ok(account["data"]["attributes"]["username"].as_str().unwrap_or_default().into())
    }
}

impl Redirect {
    fn new(client: Client, service: Service) -> Result<Self, String> {
        // The port 0 stands for any.
        let [first, last] = service.ports.unwrap_or([0, 0]);
        let listener = (first..=last).find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
        let listener = listener.ok_or_else(|| format!("None of the ports from {first} to {last} is free"))?;
        let port = listener.local_addr().map_err(|error| format!("Cannot listen: {error}"))?.port();
        let callback = format!("http://localhost:{port}/login");
        Ok(Self { client, service, listener, callback, state: random_text()?, verifier: random_text()? })
    }

    fn page(&self) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier));
        let scope = self.service.scopes.join(" ");
        let mut pairs = vec![
            ("response_type", "code"),
            ("client_id", &self.service.client),
            ("redirect_uri", &self.callback),
            ("state", &self.state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        if !scope.is_empty() {
            pairs.push(("scope", &scope));
        }
        let separator = if self.service.authz.contains('?') { '&' } else { '?' };
        format!("{}{separator}{}", self.service.authz, form(pairs))
    }

    /// Waits for the browser, and returns the token.
    pub fn finish(&self, is_cancelled: impl Fn() -> bool) -> Result<String, String> {
        let broken = |error: io::Error| format!("Cannot wait for the browser: {error}");
        self.listener.set_nonblocking(true).map_err(broken)?;
        while !is_cancelled() {
            match self.listener.accept() {
                Ok((stream, _)) => {
                    if let Ok(Some(code)) = self.answer(&stream) {
                        return self.exchange(&code?);
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(POLL_PAUSE),
                Err(error) => return Err(broken(error)),
            }
        }
        Err("The login was interrupted".into())
    }

    /// The code, or the host's refusal. `None` for a request that is no part of this login.
    fn answer(&self, mut stream: &TcpStream) -> io::Result<Option<Result<String, String>>> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
        let parameter = |name| url::take_parameter(&mut format!("http://localhost{target}"), name);
        let (status, text, outcome) = match (parameter("state"), parameter("code")) {
            (Some(state), Some(code)) if state == self.state => ("200 OK", "You can close this page.", Some(Ok(code))),
            (Some(state), None) if state == self.state => {
                let problem = format!("The host refused the login: {:?}", parameter("error").unwrap_or_default());
                ("200 OK", "The login was refused.", Some(Err(problem)))
            }
            _ => ("400 Bad Request", "This is not the login that tempeh waits for.", None),
        };
        let fields = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
        // The code is good even if the browser has gone.
        let _ = write!(stream, "HTTP/1.1 {status}\r\n{fields}\r\n\r\n{text}");
        Ok(outcome)
    }

    fn exchange(&self, code: &str) -> Result<String, String> {
        let body = form([
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", &self.service.client),
            ("redirect_uri", &self.callback),
            ("code_verifier", &self.verifier),
        ]);
        let request = Request::new("POST", &self.service.token).body(body.as_bytes());
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        let response = self.client.send(&request.header("accept", "application/json")).map_err(unreachable)?;
        if !response.is_success() {
            return Err(refusal(&response));
        }
        let answer: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        answer["access_token"].as_str().map(String::from).ok_or_else(|| "The host's answer has no token".into())
    }
}

fn random_text() -> Result<String, String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| "The system gives no random numbers")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
