//! Reading and merging kubeconfig files. An error is a clause, and quotes no value, since that may be a credential.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;
use tempeh_functions::FunctionContext;
use tempeh_value::Value;

use super::exec::Plugin;

/// Of each name, the entry in the first file that has one.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub(super) current_context: Option<String>,
    pub(super) contexts: BTreeMap<String, Context>,
    pub(super) clusters: BTreeMap<String, Cluster>,
    pub(super) users: BTreeMap<String, User>,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct Context {
    pub(super) cluster: Option<String>,
    pub(super) user: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    pub(super) server: Option<String>,
    pub(super) certificate_authority: Option<PathBuf>,
    pub(super) certificate_authority_data: Option<String>,
    pub(super) insecure_skip_tls_verify: bool,
    pub(super) tls_server_name: Option<String>,
    pub(super) proxy_url: Option<String>,
    pub(super) extensions: Vec<Named<Json>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    pub(super) client_certificate: Option<PathBuf>,
    pub(super) client_certificate_data: Option<String>,
    pub(super) client_key: Option<PathBuf>,
    pub(super) client_key_data: Option<String>,
    pub(super) token: Option<String>,
    #[serde(rename = "tokenFile")]
    pub(super) token_file: Option<PathBuf>,
    pub(super) username: Option<String>,
    pub(super) password: Option<String>,
    pub(super) exec: Option<Plugin>,
    pub(super) auth_provider: Option<AuthProvider>,
    #[serde(rename = "as")]
    pub(super) as_name: Option<String>,
    pub(super) as_uid: Option<String>,
    pub(super) as_groups: Vec<String>,
    pub(super) as_user_extra: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct AuthProvider {
    pub(super) name: String,
    pub(super) config: BTreeMap<String, Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Named<T> {
    pub(super) name: String,
    #[serde(alias = "cluster", alias = "context", alias = "user", alias = "extension")]
    pub(super) entry: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    current_context: Option<String>,
    contexts: Vec<Named<Context>>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<User>>,
}

impl Kubeconfig {
    /// Files that do not exist are passed over.
    pub(super) fn load(paths: &[PathBuf]) -> Result<Self, String> {
        let mut merged = Self::default();
        for path in paths {
            let problem = |problem: String| format!("the kubeconfig {} {problem}", path.display());
            let bytes = tempeh_platform::if_present(std::fs::read(path));
            let Some(bytes) = bytes.map_err(|error| problem(format!("cannot be read: {error}")))? else { continue };
            let path = std::path::absolute(path).map_err(|error| problem(format!("cannot be found: {error}")))?;
            merged.add(parse(&bytes).map_err(problem)?, path.parent().unwrap_or(&path));
        }
        Ok(merged)
    }

    /// Relative paths in a file start at its folder.
    fn add(&mut self, file: File, folder: &Path) {
        let anchor = |path: &mut Option<PathBuf>| *path = path.take().map(|path| folder.join(path));
        self.current_context = self.current_context.take().or(file.current_context);
        for Named { name, entry } in file.contexts {
            self.contexts.entry(name).or_insert(entry);
        }
        for Named { name, entry: mut cluster } in file.clusters {
            anchor(&mut cluster.certificate_authority);
            self.clusters.entry(name).or_insert(cluster);
        }
        for Named { name, entry: mut user } in file.users {
            anchor(&mut user.client_certificate);
            anchor(&mut user.client_key);
            anchor(&mut user.token_file);
            // A bare name is looked for on the search path.
            if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.command.contains(std::path::is_separator)) {
                plugin.command = folder.join(&plugin.command).display().to_string();
            }
            self.users.entry(name).or_insert(user);
        }
    }
}

fn parse(bytes: &[u8]) -> Result<File, String> {
    let text = tempeh_syntax::text_of(bytes).map_err(|_| "is not text")?;
    if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return Ok(File::default());
    }
    let mut document = match serde_json::from_str(&text) {
        Ok(document) => document,
        Err(_) => from_yaml(&text)?,
    };
    drop_blanks(&mut document);
    serde_json::from_value(document).map_err(|error| {
        let expected = error.to_string().rsplit_once(", expected ").map(|(_, expected)| expected.to_owned());
        format!("has something else where it needs {}", expected.as_deref().unwrap_or("a cluster, context or user"))
    })
}

fn from_yaml(text: &str) -> Result<Json, String> {
    let decode = tempeh_functions::lookup("yamldecode").ok_or("cannot be decoded")?;
    let value = decode.call(&mut [Value::string(text)], &FunctionContext::new("."));
    let value = value.map_err(|problem| format!("cannot be decoded: {problem}"))?;
    let json = tempeh_value::json::to_plain_string(&value).map_err(|_| "has a number that is not finite")?;
    serde_json::from_str(&json).map_err(|_| "is nested too deeply".into())
}

/// Tools write `null` and `""` for what is not set.
fn drop_blanks(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && field != "");
            fields.values_mut().for_each(drop_blanks);
        }
        Json::Array(elements) => elements.iter_mut().for_each(drop_blanks),
        _ => {}
    }
}
