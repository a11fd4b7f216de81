//! `~/.aws/config` and `~/.aws/credentials`, read by the SDK.

use std::io::ErrorKind;
use std::path::PathBuf;

use aws_config::profile::{Profile, ProfileSet};
use aws_runtime::env_config::EnvConfigValue;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_types::os_shim_internal::{Env, Fs};
use tempeh_http::escape;

use crate::{Arguments, Invalid};

pub(super) struct Profiles {
    set: ProfileSet,
    /// The profile that was asked for, if one was.
    pub(super) selected: Option<String>,
    /// The last file of settings that `aws login` has written to.
    pub(super) login_file: Option<PathBuf>,
}

impl Profiles {
    pub(super) fn read(arguments: &Arguments) -> Result<Self, Invalid> {
        let config = arguments.variable("AWS_SHARED_CONFIG_FILE").or_else(|| arguments.variable("AWS_CONFIG_FILE"));
        let credentials = arguments.text("shared_credentials_file", &["AWS_SHARED_CREDENTIALS_FILE"]);
        let (mut files, mut login_file) = (EnvConfigFiles::builder(), None);
        for (kind, argument, single, usual) in [
            (EnvConfigFileKind::Config, "shared_config_files", config, "~/.aws/config"),
            (EnvConfigFileKind::Credentials, "shared_credentials_files", credentials, "~/.aws/credentials"),
        ] {
            let given = Some(arguments.list(argument)).filter(|paths| !paths.is_empty());
            for path in given.unwrap_or_else(|| vec![single.unwrap_or_else(|| usual.into())]) {
                let text = read(arguments, &path)?;
                if text.contains("login_session") {
                    login_file = Some(arguments.path(&path));
                }
                files = files.with_contents(kind, tidy(&text, kind));
            }
        }
        let selected = arguments.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let name = selected.as_deref().map(|name| identifier(name).into());
        let (fs, env, files) = (Fs::from_slice(&[]), Env::from_slice(&[]), files.build());
        let set = pollster::block_on(aws_config::profile::load(&fs, &env, &files, name));
        let set = set.map_err(|error| Invalid(format!("The AWS profiles cannot be read: {error}.")))?;
        Ok(Self { set, selected, login_file })
    }

    pub(super) fn get(&self, name: &str) -> Option<&Profile> {
        self.set.get_profile(&identifier(name))
    }

    /// Of the selected profile.
    pub(super) fn setting(&self, name: &str) -> Option<String> {
        self.set.get(name).filter(|value| !value.is_empty()).map(String::from)
    }

    pub(super) fn sso_setting(&self, session: &str, name: &str) -> Option<&str> {
        self.set.sso_session(&identifier(session))?.get(name)
    }

    /// From the selected profile's `services`, or else its `endpoint_url`.
    pub(super) fn endpoint(&self, service: &str) -> Option<String> {
        let (env, setting) = (Env::from_slice(&[]), EnvConfigValue::new().profile("endpoint_url").service_id(service));
        setting.load(&env, Some(&self.set)).map(|(url, _)| url.into())
    }
}

/// A file that is missing or closed to us counts as empty.
fn read(arguments: &Arguments, path: &str) -> Result<String, Invalid> {
    let bytes = match std::fs::read(arguments.path(path)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Vec::new(),
        bytes => bytes.map_err(|error| Invalid(format!("Cannot read {path}: {error}.")))?,
    };
    // A comment in another encoding is no reason to refuse the file.
    let (Ok(text) | Err(text)) = tempeh_syntax::text_of(&bytes);
    Ok(text.into())
}

/// Rewrites what the peers accept and the SDK does not: indented settings, quotes, stray lines, and odd names.
fn tidy(text: &str, kind: EnvConfigFileKind) -> String {
    let (mut lines, mut is_nested) = (Vec::new(), false);
    for line in text.lines() {
        let content =
            [" #", " ;", "\t#", "\t;"].iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line));
        let content = content.trim();
        if let Some((heading, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            lines.push(format!("[{}]", tidy_heading(heading, kind)));
            is_nested = false;
        } else if let Some((name, value)) = content.split_once('=')
            && name.starts_with(char::is_alphanumeric)
            && !lines.is_empty()
        {
            let value = value.trim();
            let is_inside = is_nested && line.starts_with([' ', '\t']);
            is_nested = is_inside || value.is_empty();
            let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let value = unquoted.filter(|inner| !inner.contains('"')).unwrap_or(value);
            let value = if name.trim_end() == "services" { identifier(value) } else { value.into() };
            lines.push(format!("{}{name}={value}", if is_inside { " " } else { "" }));
        }
    }
    lines.join("\n")
}

fn tidy_heading(heading: &str, kind: EnvConfigFileKind) -> String {
    // The AWS CLI puts a name with a space in single quotes.
    let heading = heading.trim();
    let heading = heading.strip_suffix('\'').map_or(heading.into(), |rest| rest.replacen('\'', "", 1));
    let heading = heading.replace('"', "").split_whitespace().collect::<Vec<_>>().join(" ");
    match (kind, heading.split_once(' ')) {
        // The SDK would keep only one of the two spellings.
        (EnvConfigFileKind::Config, Some(("profile", "default"))) => "default".into(),
        (EnvConfigFileKind::Config, Some((sort @ ("profile" | "sso-session" | "services"), name))) => {
            format!("{sort} {}", identifier(name))
        }
        _ => identifier(&heading),
    }
}

/// A section's name, in the few characters that the SDK takes.
fn identifier(name: &str) -> String {
    escape(name).replace('~', "%7E")
}
