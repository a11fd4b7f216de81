//! Credentials from the token that `aws sso login` leaves behind, which the SDK renews.
//!
//! The SDK works on a copy of the token in memory. It would find none for a session whose name has a space, and would
//! fail where `~/.aws` is mounted read-only.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_config::profile::Profile;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_types::os_shim_internal::Fs;
use serde_json::Value as Json;

use super::Aws;
use super::chain::{Found, setting};
use super::sdk::{Sdk, Variables};
use crate::Failure;

/// What the SDK is told that the home folder and the session are called.
const HOME: &str = "home";
const SESSION: &str = "session";

impl Aws {
    pub(super) fn of_sso(&self, profile: &Profile) -> Found {
        let session = setting(profile, "sso_session");
        let get = |name: &str| {
            let value = session.and_then(|session| self.profiles.sso_setting(session, name)).or(setting(profile, name));
            value.ok_or_else(|| Failure::Other(format!("the AWS profile has no {name}")))
        };
        let line = |name| get(name).map(|value| format!("{name} = {value}\n"));
        // The SDK refuses a setting that is both in the profile and in its session, as many tools write it.
        let config = [
            "[default]\n".into(),
            line("sso_account_id")?,
            line("sso_role_name")?,
            session.map(|_| format!("sso_session = {SESSION}\n[sso-session {SESSION}]\n")).unwrap_or_default(),
            line("sso_region")?,
            line("sso_start_url")?,
        ];
        let start_url = get("sso_start_url")?;
        let path = token_path(&self.arguments.path("~"), session.unwrap_or(start_url));
        let copy_path = token_path(Path::new(HOME), session.map_or(start_url, |_| SESSION));
        let advise = |problem| format!("{problem}. If the SSO session has ended, run \"aws sso login\"");
        let token = read_token(&path).map_err(|failure| failure.reworded(advise))?;
        let files = Fs::from_raw_map(HashMap::from([(copy_path.clone().into(), token.clone())]));

        let sdk = Sdk::new(Arc::clone(&self.transport));
        let found = sdk.credentials(sdk.loader(&self.region, self.sso_variables(), &config.concat()).fs(files.clone()));
        if let Some(renewed) = pollster::block_on(files.read_to_end(copy_path)).ok().filter(|now| *now != token) {
            // The old refresh token may be spent, so other programs need the new one. We can go on without saving it.
            let _ = replace(&path, &renewed);
        }
        found.map_err(|failure| failure.reworded(advise))
    }

    fn sso_variables(&self) -> Variables {
        let mut variables = Variables::from([("HOME".into(), HOME.into())]);
        for (service, name) in [("sso", "AWS_ENDPOINT_URL_SSO"), ("sso_oidc", "AWS_ENDPOINT_URL_SSO_OIDC")] {
            variables.extend(self.custom_endpoint(service).map(|url| (name.into(), url)));
        }
        // Without this, a session that has ended could lead on to the machine's role.
        variables.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
        variables
    }
}

/// `key` is the session's name, or else the start URL.
fn token_path(home: &Path, key: &str) -> PathBuf {
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes());
    let digits: Vec<_> = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    home.join(".aws/sso/cache").join(digits.concat() + ".json")
}

fn read_token(path: &Path) -> Result<Vec<u8>, Failure> {
    let bytes = std::fs::read(path);
    let bytes = bytes.map_err(|error| Failure::Other(format!("{} cannot be read: {error}", path.display())))?;
    let mut token: Json =
        serde_json::from_slice(&bytes).map_err(|_| Failure::Other(format!("{} is not JSON", path.display())))?;
    // Older releases of the AWS CLI end a time with `UTC`.
    if let Some(time) = token["expiresAt"].as_str().map(|time| time.replace("UTC", "Z")) {
        token["expiresAt"] = time.into();
    }
    Ok(token.to_string().into())
}

/// In one step, since several commands may read it at once. The new file is private.
fn replace(path: &Path, token: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(token)?;
    file.persist(path)?;
    Ok(())
}
