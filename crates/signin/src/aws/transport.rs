//! Reaching AWS: proxies, trusted roots, and what to do when it asks for patience.

use std::time::Duration;

use parking_lot::Mutex;
use tempeh_http::{Client, Options, Proxies, Request, Response, Retry, Tls};

use super::profiles::Profiles;
use crate::context::nearby_client;
use crate::{Arguments, Failure, Invalid};

/// What AWS says, with the status 400, when there are too many requests.
const THROTTLED: [&str; 3] = ["Throttling", "ProvisionedThroughputExceeded", "RequestLimitExceeded"];
/// And when it wants one repeated for another reason.
const TRANSIENT: [&str; 2] = ["RequestTimeout", "IDPCommunicationError"];

pub(super) struct Transport {
    client: Client,
    pub(super) retry: Retry,
    /// In the adaptive mode, a pause before each request. It grows with throttling, and fades without.
    pace: Option<Mutex<Duration>>,
}

impl Transport {
    pub(super) fn new(arguments: &Arguments, profiles: &Profiles) -> Result<Self, Invalid> {
        let pace = match arguments.text("retry_mode", &[]).as_deref() {
            None | Some("standard") => None,
            Some("adaptive") => Some(Mutex::default()),
            Some(_) => return Err(arguments.invalid("retry_mode", "must be \"standard\" or \"adaptive\"")),
        };
        let bundle = arguments.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]).or(profiles.setting("ca_bundle"));
        let unreadable = |_| arguments.invalid("custom_ca_bundle", "(or AWS_CA_BUNDLE) names no readable file");
        let roots = bundle.map(|path| arguments.read_text(&path).map_err(unreadable)).transpose()?;
        let usual = Proxies::named_by(arguments.env_vars());
        let proxy = |name, usual| arguments.get(name).and_then(|url| url.as_str().map(String::from)).or(usual);
        let client = Client::new(Options {
            tls: Tls { roots, skip_verification: arguments.is_on("insecure", &[])?, ..Tls::default() },
            proxies: Proxies {
                http: proxy("http_proxy", usual.http),
                https: proxy("https_proxy", usual.https),
                except: proxy("no_proxy", usual.except),
            },
            follows_redirects: false,
            ..Options::new(arguments.env_vars())
        });
        Ok(Self { client, retry: Retry { times: arguments.count("max_retries", &[], 5)?, ..Retry::default() }, pace })
    }

    /// For the services of a container or an instance, which the SDK tries again by itself.
    pub(super) fn nearby(patience: Duration) -> Self {
        Self { client: nearby_client(patience, 0), retry: Retry { times: 0, ..Retry::default() }, pace: None }
    }

    /// The request is made anew for each attempt, since a signature ages.
    pub(super) fn send<'a>(&self, request: impl Fn() -> Result<Request<'a>, Failure>) -> Result<Response, Failure> {
        let mut attempt = 0;
        loop {
            if let Some(pause) = self.pace.as_ref().map(|pace| *pace.lock()) {
                std::thread::sleep(pause);
            }
            let outcome = self.client.send_once(&request()?);
            let is_throttled = outcome.as_ref().is_ok_and(is_throttled);
            if let Some(mut pace) = self.pace.as_ref().map(Mutex::lock) {
                *pace = if is_throttled { self.retry.pause(attempt).max(*pace) } else { *pace / 2 };
            }
            let may_pass = is_throttled || outcome.as_ref().map_or_else(|error| error.is_transient, is_transient);
            if !may_pass || attempt == self.retry.times {
                return Ok(outcome?);
            }
            std::thread::sleep(self.retry.pause(attempt));
            attempt += 1;
        }
    }
}

fn is_throttled(response: &Response) -> bool {
    matches!(response.status, 429 | 503) || says_one_of(response, &THROTTLED)
}

fn is_transient(response: &Response) -> bool {
    matches!(response.status, 408 | 500 | 502..600) || says_one_of(response, &TRANSIENT)
}

fn says_one_of(response: &Response, codes: &[&str]) -> bool {
    response.status == 400 && codes.iter().any(|code| String::from_utf8_lossy(&response.body).contains(code))
}
