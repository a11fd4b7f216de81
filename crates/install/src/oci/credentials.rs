//! Credentials for OCI registries: from the CLI configuration, the files that `docker login` writes, and helpers.
//!
//! The source that names the repository most closely wins. Among equals the CLI configuration does, and then the
//! earlier file.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tempeh_platform::if_present;
use tempeh_syntax::Diagnostic;

use super::Repository;
use crate::Environment;
use crate::settings::Setting;

/// What a helper says if it has nothing for a registry.
const NOT_FOUND: &str = "credentials not found in native keychain";
/// The user's name with which a helper marks its secret as a refresh token.
const TOKEN_USER: &str = "<token>";

#[derive(Clone, Default)]
pub(crate) struct OciCredentials {
    /// The `oci_credentials` blocks.
    blocks: Vec<(Repository, Source)>,
    /// The `oci_default_credentials` block.
    defaults: Option<Defaults>,
}

#[derive(Clone)]
struct Defaults {
    /// In place of the usual ones.
    files: Option<Vec<PathBuf>>,
    helper: Option<String>,
}

#[derive(Clone)]
pub(super) enum Login {
    Password { user: String, password: String },
    Tokens { access: Option<String>, refresh: String },
}

#[derive(Clone)]
enum Source {
    Login(Login),
    /// The name after `docker-credential-`.
    Helper(String),
}

/// How closely a source names a repository, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    EveryRegistry,
    /// Its registry, and this many parts of its name.
    Parts(usize),
}

/// The format of Docker's `config.json`, and of Podman's `auth.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerFile {
    auths: Option<BTreeMap<String, Option<DockerAuth>>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerAuth {
    /// `USER:PASSWORD` in Base64.
    auth: String,
    identitytoken: String,
}

impl fmt::Debug for OciCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.blocks.iter().map(|(prefix, _)| prefix)).finish()
    }
}

impl OciCredentials {
    pub(crate) fn add(&mut self, blocks: &Setting) -> Result<(), Diagnostic> {
        for block in blocks.block()? {
            let prefix = Repository::parse_prefix(&block.name).map_err(|problem| block.invalid(problem + "."))?;
            if self.blocks.iter().any(|(other, _)| *other == prefix) {
                return Err(block.invalid("There is already an oci_credentials block for this address."));
            }
            let text =
                |name| Ok::<_, Diagnostic>(block.argument(name)?.map(Setting::text).transpose()?.map(String::from));
            let password = (text("username")?, text("password")?);
            let tokens = (text("access_token")?, text("refresh_token")?);
            let source = match (password, tokens, text("docker_credentials_helper")?) {
                ((Some(user), Some(password)), (None, None), None) => Source::Login(Login::Password { user, password }),
                ((None, None), (access @ Some(_), Some(refresh)), None) => {
                    Source::Login(Login::Tokens { access, refresh })
                }
                ((None, None), (None, None), Some(helper)) => Source::Helper(helper),
                _ => {
                    return Err(block.invalid(
                        "It needs one of: username and password; access_token and refresh_token; or \
                         docker_credentials_helper.",
                    ));
                }
            };
            self.blocks.push((prefix, source));
        }
        Ok(())
    }

    /// Relative paths start at `folder`.
    pub(crate) fn set_defaults(&mut self, block: &Setting, folder: &Path) -> Result<(), Diagnostic> {
        let text = |name| block.argument(name)?.map(Setting::text).transpose();
        let listed = block.argument("docker_style_config_files")?.map(Setting::texts).transpose()?;
        let files = match (text("discover_ambient_credentials")?, listed) {
            (None | Some("true"), listed) => listed.map(|paths| paths.iter().map(|path| folder.join(path)).collect()),
            (Some("false"), None) => Some(Vec::new()),
            _ => {
                return Err(block.invalid(
                    "discover_ambient_credentials is true or false, and docker_style_config_files needs it to be true.",
                ));
            }
        };
        let helper = text("docker_credentials_helper")?.map(String::from);
        if self.defaults.replace(Defaults { files, helper }).is_some() {
            return Err(block.invalid("Only one such block is allowed, in all CLI configuration files together."));
        }
        Ok(())
    }

    pub(super) fn find(&self, environment: &Environment, repository: &Repository) -> Result<Option<Login>, String> {
        let mut sources = Vec::new();
        for (prefix, source) in &self.blocks {
            sources.extend(repository.depth_within(prefix).map(|depth| (Closeness::Parts(depth), source.clone())));
        }
        let helper = self.defaults.as_ref().and_then(|defaults| defaults.helper.clone());
        sources.extend(helper.map(|name| (Closeness::EveryRegistry, Source::Helper(name))));
        let listed = self.defaults.as_ref().and_then(|defaults| defaults.files.clone());
        let are_listed = listed.is_some();
        for path in listed.unwrap_or_else(|| usual_files(environment)) {
            let unusable = |problem: String| format!("Cannot use the credentials in {}: {problem}", path.display());
            match if_present(std::fs::read_to_string(&path)).map_err(|error| unusable(error.to_string()))? {
                Some(text) => sources.extend(sources_in_file(&text, repository).map_err(unusable)?),
                None if are_listed => return Err(unusable("there is no such file".into())),
                None => {}
            }
        }
        // Of equals, `max_by_key` takes the last.
        match sources.into_iter().rev().max_by_key(|(closeness, _)| *closeness) {
            Some((_, Source::Login(login))) => Ok(Some(login)),
            Some((_, Source::Helper(name))) => ask_helper(environment, &name, repository),
            None => Ok(None),
        }
    }
}

fn usual_files(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.path(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    let in_home = |path| home.as_ref().map(|home| home.join(path));
    let first = if cfg!(target_os = "linux") { environment.path("XDG_RUNTIME_DIR") } else { in_home(".config") };
    let second = environment.path("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let of_containers = first.into_iter().chain(second).map(|folder| folder.join("containers/auth.json"));
    of_containers.chain(in_home(".docker/config.json")).chain(in_home(".dockercfg")).collect()
}

/// An error is a clause, and quotes nothing of the file.
fn sources_in_file(text: &str, repository: &Repository) -> Result<Vec<(Closeness, Source)>, String> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let file: DockerFile =
        serde_json::from_str(text).map_err(|error| format!("line {} is not as Docker writes it", error.line()))?;
    let closeness = |key: &str| {
        // Older tools write a URL, such as `https://example.com/v1/`, and mean its registry.
        let key = if key.contains("://") { tempeh_http::url::host(key) } else { key.into() };
        repository.depth_within(&Repository::parse_prefix(&key).ok()?).map(Closeness::Parts)
    };
    let mut sources = Vec::new();
    for (key, entry) in file.auths.unwrap_or_default() {
        if let Some(closeness) = closeness(&key) {
            sources.extend(entry.unwrap_or_default().login()?.map(|login| (closeness, Source::Login(login))));
        }
    }
    let helpers = file.cred_helpers.into_iter().flatten().filter_map(|(key, name)| Some((closeness(&key)?, name)));
    let helpers = helpers.chain(file.creds_store.map(|name| (Closeness::EveryRegistry, name)));
    sources.extend(
        helpers.filter(|(_, name)| !name.is_empty()).map(|(closeness, name)| (closeness, Source::Helper(name))),
    );
    Ok(sources)
}

impl DockerAuth {
    /// An entry is empty if a helper keeps its secret.
    fn login(self) -> Result<Option<Login>, String> {
        if !self.identitytoken.is_empty() {
            return Ok(Some(Login::Tokens { access: None, refresh: self.identitytoken }));
        }
        if self.auth.is_empty() {
            return Ok(None);
        }
        let pair = BASE64_STANDARD.decode(self.auth).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let (user, password) =
            pair.as_ref().and_then(|pair| pair.split_once(':')).ok_or("an \"auth\" is not USER:PASSWORD in Base64")?;
        Ok(Some(Login::Password { user: user.into(), password: password.into() }))
    }
}

fn ask_helper(environment: &Environment, name: &str, repository: &Repository) -> Result<Option<Login>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    if name.contains(['/', '\\']) {
        return Err(format!("{name:?} is a path. Name a credential helper by what follows docker-credential-"));
    }
    let program = format!("docker-credential-{name}");
    let cannot_run = |error| format!("The helper {program} cannot be run: {error}");
    let mut command = environment.variables.command(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut helper = command.spawn().map_err(cannot_run)?;
    if let Some(mut input) = helper.stdin.take() {
        // A helper that has only one answer need not read the question.
        let _ = input.write_all(repository.helper_key().as_bytes());
    }
    let output = helper.wait_with_output().map_err(cannot_run)?;
    if !output.status.success() {
        // By the protocol, a failure is told on standard output.
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
        return if said.contains(NOT_FOUND) { Ok(None) } else { Err(format!("The helper {program} failed: {said}")) };
    }
    let Ok(Answer { username, secret }) = serde_json::from_slice(&output.stdout) else {
        return Err(format!("The helper {program} did not print a JSON object with a Username and a Secret"));
    };
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        TOKEN_USER => Some(Login::Tokens { access: None, refresh: secret }),
        _ => Some(Login::Password { user: username, password: secret }),
    })
}
