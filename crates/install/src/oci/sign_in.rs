//! Answering a registry's challenge: with the password itself, or with a token from the service that it names.
//!
//! No credentials are looked for, and no helper is run, until a registry asks.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tempeh_http::{Request, Response, form, url};

use super::Repository;
use super::credentials::Login;
use crate::network::{Failure, Network, refusal};

/// The `Authorization` header that each repository last accepted.
#[derive(Default)]
pub(crate) struct Authorizations(Mutex<HashMap<Repository, String>>);

/// A `WWW-Authenticate` header.
#[derive(Debug, PartialEq, Eq)]
struct Challenge {
    /// In lower case, as are the parameters' names.
    scheme: String,
    parameters: BTreeMap<String, String>,
}

impl Authorizations {
    fn all(&self) -> MutexGuard<'_, HashMap<Repository, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Network<'_> {
    /// Signs in afresh if the registry asks, since its tokens last only minutes.
    pub(super) fn send_signed_in<Body>(
        &self,
        repository: &Repository,
        request: &Request,
        send: impl Fn(&Request) -> Result<Response<Body>, tempeh_http::Error>,
    ) -> Result<Response<Body>, Failure> {
        // A redirect or a link may lead to another server, which is owed nothing.
        let is_registry = |url: &str| url::is_https(url) && url::host(url) == repository.server();
        let send_with = |authorization: Option<&String>| match authorization.filter(|_| is_registry(&request.url)) {
            Some(authorization) => send(&request.clone().header("authorization", authorization)),
            None => send(request),
        };
        let known = self.oci_authorizations.all().get(repository).cloned();
        let response = send_with(known.as_ref())?;
        if response.status != 401 || !is_registry(&response.url) {
            return Ok(response);
        }
        let login = self.config.oci_credentials.find(&self.config.environment, repository).map_err(Failure::Lasting)?;
        let denied = |refusal: String| {
            let advice = match login {
                Some(_) => format!("The credentials for {repository} were not accepted"),
                None => format!("Sign in to {} with docker login, or an oci_credentials block", repository.registry),
            };
            Failure::Lasting(format!("{refusal}. {advice}"))
        };
        let challenge = Challenge::parse(response.header("www-authenticate").unwrap_or_default());
        let authorization = match (challenge.scheme.as_str(), &login) {
            ("basic", Some(Login::Password { user, password })) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            ("bearer", _) => {
                // The user's own token is tried once. After that it is taken to have expired.
                if let (Some(Login::Tokens { access: Some(access), .. }), None) = (&login, &known) {
                    let authorization = format!("Bearer {access}");
                    let response = send_with(Some(&authorization))?;
                    if response.status != 401 {
                        self.oci_authorizations.all().insert(repository.clone(), authorization);
                        return Ok(response);
                    }
                }
                let answer = self.ask_for_token(repository, &challenge, login.as_ref())?;
                if matches!(answer.status, 400 | 401 | 403) {
                    return Err(denied(refusal(&answer)));
                }
                format!("Bearer {}", token_in(&answer).map_err(Failure::Lasting)?)
            }
            _ => return Err(denied(refusal(&response))),
        };
        let response = send_with(Some(&authorization))?;
        if matches!(response.status, 401 | 403) {
            return Err(denied(refusal(&response)));
        }
        self.oci_authorizations.all().insert(repository.clone(), authorization);
        Ok(response)
    }

    fn ask_for_token(
        &self,
        repository: &Repository,
        challenge: &Challenge,
        login: Option<&Login>,
    ) -> Result<Response, Failure> {
        let Some(realm) = challenge.parameters.get("realm").filter(|realm| url::is_https(realm)) else {
            return Err(Failure::Lasting(format!("{} names no https URL to sign in at", repository.registry)));
        };
        let scope = format!("repository:{}:pull", repository.name);
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(challenge.parameters.get("service").map(|service| ("service", service.as_str())));
        if let Some(Login::Tokens { refresh, .. }) = login {
            fields.extend([("grant_type", "refresh_token"), ("refresh_token", refresh), ("client_id", "tempeh")]);
            let body = form(fields);
            let request = Request::new("POST", realm).header("content-type", "application/x-www-form-urlencoded");
            return Ok(self.documents.send(&request.body(body.as_bytes()))?);
        }
        let separator = if realm.contains('?') { '&' } else { '?' };
        let mut request = Request::get(format!("{realm}{separator}{}", form(fields)));
        if let Some(Login::Password { user, password }) = login {
            request = request.basic_auth(user, password);
        }
        Ok(self.documents.send(&request)?)
    }
}

fn token_in(response: &Response) -> Result<String, String> {
    #[derive(Default, Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    if !response.is_success() {
        return Err(refusal(response));
    }
    let Answer { token, access_token } = serde_json::from_slice(&response.body).unwrap_or_default();
    let token = access_token.into_iter().chain(token).find(|token| !token.is_empty());
    token.ok_or_else(|| format!("{} answered without a token", url::redact(&response.url)))
}

impl Challenge {
    fn parse(header: &str) -> Self {
        let (scheme, mut rest) = header.trim().split_once(' ').unwrap_or((header, ""));
        let mut parameters = BTreeMap::new();
        while let Some((name, tail)) = rest.split_once('=') {
            let (value, tail) = match tail.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
                None => tail.split_once(',').unwrap_or((tail, "")),
            };
            parameters.insert(name.trim_matches([',', ' ']).to_lowercase(), value.to_owned());
            rest = tail;
        }
        Self { scheme: scheme.to_lowercase(), parameters }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_parameter_may_hold_commas_and_equals_signs() {
        let challenge = super::Challenge::parse(r#"Bearer scope="a:pull,push", Realm="https://h/?a=b",service=s"#);
        let parameters: Vec<_> = challenge.parameters.iter().map(|(name, value)| format!("{name} {value}")).collect();
        assert_eq!(challenge.scheme, "bearer");
        assert_eq!(parameters, ["realm https://h/?a=b", "scope a:pull,push", "service s"]);
    }
}
