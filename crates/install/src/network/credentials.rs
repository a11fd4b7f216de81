//! Tokens for registries and mirrors, and passwords for other servers.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::process::Stdio;

use serde::Deserialize;
use tempeh_http::url;
use tempeh_syntax::Diagnostic;

use crate::files::names_in;
use crate::settings::Setting;
use crate::{Environment, platform};

const HELPER_PREFIX: &str = "terraform-credentials-";

/// What a helper prints.
#[derive(Deserialize)]
struct Answer {
    token: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    /// By host.
    tokens: BTreeMap<String, String>,
    /// Its name and arguments.
    helper: Option<(String, Vec<String>)>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.tokens.keys()).finish()
    }
}

impl Credentials {
    pub(crate) fn add_tokens(&mut self, block: &Setting) -> Result<(), Diagnostic> {
        for host in block.block()? {
            if let Some(token) = host.block()?.into_iter().find(|setting| setting.name == "token") {
                self.tokens.insert(url::host(&host.name), token.text()?.into());
            }
        }
        Ok(())
    }

    pub(crate) fn set_helper(&mut self, block: &Setting) -> Result<(), Diagnostic> {
        for helper in block.block()? {
            let arguments = helper.block()?.into_iter().find(|setting| setting.name == "args").map(Setting::texts);
            let arguments = arguments.transpose()?.into_iter().flatten().map(String::from).collect();
            if self.helper.replace((helper.name.clone(), arguments)).is_some() {
                return Err(block.invalid("Only one helper is allowed, in all CLI configuration files together."));
            }
        }
        Ok(())
    }

    /// From a variable, or else the configuration, or else the helper.
    pub(super) fn token(&self, environment: &Environment, host: &str) -> Result<Option<String>, String> {
        let host = &url::host(host);
        let names_host = |name: &str| url::host(&name.replace("__", "-").replace('_', ".")) == *host;
        let mut variables = environment.variables.texts().filter(|(_, token)| !token.is_empty());
        let variable = variables.find(|(name, _)| name.strip_prefix("TF_TOKEN_").is_some_and(names_host));
        match (variable.map(|(_, token)| token).or_else(|| self.tokens.get(host).cloned()), self.helper_name()) {
            (None, Some(name)) => {
                let answer = serde_json::from_slice::<Answer>(&self.run_helper(environment, "get", host, "")?);
                let unusable = |_| format!("The helper {HELPER_PREFIX}{name} did not print a JSON object with a token");
                Ok(answer.map_err(unusable)?.token)
            }
            (token, _) => Ok(token),
        }
    }

    /// Whether a file has the host's token.
    pub(super) fn is_configured_for(&self, host: &str) -> bool {
        self.tokens.contains_key(host)
    }

    pub(super) fn helper_name(&self) -> Option<&str> {
        self.helper.as_ref().map(|(name, _)| name.as_str())
    }

    /// Has the helper `get`, `store` or `forget` a host's credentials, and returns what it prints.
    pub(super) fn run_helper(
        &self,
        environment: &Environment,
        verb: &str,
        host: &str,
        input: &str,
    ) -> Result<Vec<u8>, String> {
        let (name, arguments) = self.helper.as_ref().ok_or("There is no credentials helper")?;
        let name = format!("{HELPER_PREFIX}{name}");
        let is_helper =
            |file: &String| file.strip_prefix(&name).is_some_and(|it| it.is_empty() || it.starts_with("_v"));
        let folders = environment.plugin_folders().flat_map(|folder| [folder.join(platform()), folder]);
        let mut found =
            folders.filter_map(|folder| names_in(&folder).into_iter().rfind(is_helper).map(|it| folder.join(it)));
        let program = found.next().ok_or_else(|| format!("The helper {name} is not in ~/.terraform.d/plugins"))?;
        let mut command = environment.variables.command(program);
        command.args(arguments).args([verb, host]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let unrunnable = |error| format!("The helper {name} cannot be run: {error}");
        let mut child = command.spawn().map_err(unrunnable)?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper that has ended without reading says why.
            let _ = stdin.write_all(input.as_bytes());
        }
        let output = child.wait_with_output().map_err(unrunnable)?;
        if !output.status.success() {
            return Err(format!("The helper {name} failed: {}", String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(output.stdout)
    }
}

/// The user and password that `.netrc` has for a host.
pub(super) fn netrc(environment: &Environment, host: &str) -> Option<(String, String)> {
    let text = std::fs::read_to_string(environment.path("NETRC").or_else(|| environment.in_home(".netrc"))?).ok()?;
    let words: Vec<_> = text.lines().filter(|it| !it.trim().starts_with('#')).flat_map(str::split_whitespace).collect();
    let names = [Some(host), host.split(':').next()];
    let mut entries = words.split(|word| matches!(*word, "machine" | "default")).skip(1);
    let entry = entries.find(|entry| names.contains(&entry.first().copied()))?;
    let field = |name| entry[1..].chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1].to_owned());
    Some((field("login")?, field("password").unwrap_or_default()))
}
