//! A host's services and its token, for the backends and for `login`. An error is a sentence without its full stop.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use tempeh_http::url;

use super::Network;
use crate::CliConfig;

/// In a module's source, these stand for the host of the `remote` backend or the `cloud` block.
const GENERIC_HOSTS: [&str; 2] = ["localterraform.com", "localtofu.com"];

/// What a host says that it offers.
pub struct Services {
    /// Where links start from.
    base: String,
    entries: BTreeMap<String, Json>,
}

/// Where `login` keeps a host's token.
pub enum TokenStore {
    File(PathBuf),
    /// The name of a credentials helper.
    Helper(String),
}

impl Services {
    /// The URL of a service such as `tfe.v2`, with a final slash.
    pub fn url(&self, id: &str) -> Option<String> {
        let link = self.entries.get(id)?.as_str()?;
        Some(format!("{}/", self.resolve(link).trim_end_matches('/')))
    }

    pub(super) fn entry(&self, id: &str) -> Option<&Json> {
        self.entries.get(id)
    }

    pub(super) fn resolve(&self, link: &str) -> String {
        url::resolve(&self.base, link)
    }
}

impl CliConfig {
    /// Says which host `localterraform.com` stands for. A session has one backend, so the first call counts.
    pub fn set_backend_host(&self, host: String) {
        let _ = self.backend_host.set(host);
    }

    pub(super) fn real_host<'a>(&'a self, host: &'a str) -> &'a str {
        match self.backend_host.get() {
            Some(real) if GENERIC_HOSTS.contains(&host) => real,
            _ => host,
        }
    }

    /// Asks the host, unless a `host` block answers for it. The list is public, and a token that has run out must not
    /// stand in the way of a new login, so the token is sent only if the host insists.
    pub fn services(&self, host: &str) -> Result<Services, String> {
        let base = format!("https://{host}/.well-known/terraform.json");
        if let Some(services) = self.hosts.get(host) {
            let entries = services.iter().map(|(id, link)| (id.clone(), link.as_str().into())).collect();
            return Ok(Services { base, entries });
        }
        let network = Network::new(self);
        let response = network.documents.send(&tempeh_http::Request::get(&base)).map_err(super::unreachable)?;
        let (entries, base) = match serde_json::from_slice(&response.body) {
            Ok(entries) if response.is_success() => (entries, response.url),
            _ => network.json(host, &base)?.unwrap_or_default(),
        };
        Ok(Services { base, entries })
    }

    pub fn token(&self, host: &str) -> Result<Option<String>, String> {
        self.credentials.token(&self.environment, host)
    }

    /// Fails if the user has written the host's token into a file of their own, which is not ours to change.
    pub fn token_store(&self, host: &str) -> Result<TokenStore, String> {
        let path = self.environment.credentials_file().ok_or("There is no home folder to keep a token in")?;
        if read(&path)?["credentials"].as_object().is_some_and(|hosts| hosts.keys().any(|it| url::host(it) == host)) {
            return Ok(TokenStore::File(path));
        }
        if self.credentials.is_configured_for(host) {
            return Err(format!(
                "A credentials block in the CLI configuration has the token for {host}. Remove it first"
            ));
        }
        Ok(self.credentials.helper_name().map_or(TokenStore::File(path), |name| TokenStore::Helper(name.into())))
    }

    /// `None` forgets the token.
    pub fn store_token(&self, store: &TokenStore, host: &str, token: Option<&str>) -> Result<(), String> {
        let entry = token.map(|token| json!({ "token": token }));
        match store {
            TokenStore::File(path) => update(path, host, entry),
            TokenStore::Helper(_) => {
                let verb = if entry.is_some() { "store" } else { "forget" };
                let input = entry.map(|entry| entry.to_string()).unwrap_or_default();
                self.credentials.run_helper(&self.environment, verb, host, &input).map(drop)
            }
        }
    }
}

/// An object whose `credentials` is an object too, or missing.
fn read(path: &Path) -> Result<Json, String> {
    let bytes = tempeh_platform::if_present(std::fs::read(path));
    let bytes = bytes.map_err(|error| format!("Cannot read {}: {error}", path.display()))?.unwrap_or_default();
    let document = match tempeh_syntax::text_of(&bytes) {
        Ok(text) if text.trim().is_empty() => Some(json!({})),
        Ok(text) => serde_json::from_str(&text).ok(),
        Err(_) => None,
    };
    let is_sound = |it: &Json| it.is_object() && (it["credentials"].is_object() || it["credentials"].is_null());
    document.filter(is_sound).ok_or_else(|| format!("{} is not a JSON object of credentials", path.display()))
}

/// Keeps all else that the file has. The new one is private, and replaces the old in one step.
fn update(path: &Path, host: &str, entry: Option<Json>) -> Result<(), String> {
    let mut document = read(path)?;
    let mut hosts = document["credentials"].as_object().cloned().unwrap_or_default();
    let had = hosts.len();
    hosts.retain(|name, _| url::host(name) != host);
    if entry.is_none() && hosts.len() == had {
        return Ok(());
    }
    hosts.extend(entry.map(|entry| (host.to_owned(), entry)));
    document["credentials"] = hosts.into();
    let write = || -> std::io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = target.parent().unwrap_or(&target);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{document:#}")?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| format!("Cannot write {}: {error}", path.display()))
}
