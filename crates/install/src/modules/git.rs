//! Cloning with the system's git. Nothing in a source can become an option or a command.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempeh_http::url;
use tempeh_platform::EnvVars;
use tempfile::NamedTempFile;

/// A hook that runs us sets these for the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

struct Git<'a> {
    folder: &'a Path,
    url: &'a str,
    env_vars: &'a EnvVars,
    ssh_key: Option<NamedTempFile>,
}

/// `folder` must not exist.
pub(super) fn clone(address: &str, folder: &Path, env_vars: &EnvVars) -> Result<(), String> {
    let mut url = address.to_owned();
    let [reference, depth, key] = ["ref", "depth", "sshkey"].map(|name| url::take_parameter(&mut url, name));
    if matches!(url::scheme(&url).as_deref(), None | Some("ext" | "fd")) {
        return Err("This is not the URL of a git repository".into());
    }
    // git refuses a URL with a space, as a project's name in Azure DevOps may have. Others stay as they are written, for
    // the user's `insteadOf` rules to match.
    if !url.bytes().all(|byte| byte.is_ascii_graphic()) {
        url = url::Url::parse(&url).map_or(url, String::from);
    }
    if reference.as_ref().is_some_and(|name| name.starts_with('-')) {
        return Err("A ref cannot start with a dash".into());
    }
    let depth = depth.map(|depth| depth.parse::<u32>()).transpose().map_err(|_| "The depth must be a whole number")?;
    let depth = depth.and_then(NonZeroU32::new).map(|depth| format!("--depth={depth}"));
    std::fs::create_dir(folder).map_err(|error| format!("Cannot make {}: {error}", folder.display()))?;
    let git = Git { folder, url: &url, env_vars, ssh_key: key.as_deref().map(key_file).transpose()? };

    let branch = reference.as_ref().filter(|_| depth.is_some()).map(|name| format!("--branch={name}"));
    let options = depth.iter().chain(&branch).map(String::as_str);
    git.run(["clone", "--quiet"].into_iter().chain(options).chain(["--", &url, "."]))?;
    if let Some(name) = reference.filter(|_| branch.is_none()) {
        git.run(["checkout", "--quiet", &name, "--"])?;
    }
    if folder.join(".gitmodules").exists() {
        git.run(["submodule", "--quiet", "update", "--init", "--recursive"].into_iter().chain(depth.as_deref()))?;
    }
    Ok(())
}

fn key_file(encoded: &str) -> Result<NamedTempFile, String> {
    let key = BASE64_STANDARD.decode(encoded).map_err(|_| "The sshkey is not Base64")?;
    let written = NamedTempFile::new().and_then(|mut file| file.write_all(&key).map(|()| file));
    written.map_err(|error| format!("Cannot write the sshkey to a file: {error}"))
}

impl Git<'_> {
    fn run<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        let mut command = self.env_vars.command("git");
        command.args(arguments).current_dir(self.folder).stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        if let Some(key) = &self.ssh_key {
            let ssh = self.env_vars.get("GIT_SSH_COMMAND").unwrap_or_else(|| "ssh".into());
            command.env("GIT_SSH_COMMAND", format!("{ssh} -i \"$TEMPEH_SSH_KEY\"")).env("TEMPEH_SSH_KEY", key.path());
        }
        let output = command.output().map_err(|error| format!("Cannot run git, which this source needs: {error}"))?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr).replace(self.url, &url::redact(self.url));
        Err(format!("git failed: {}", said.trim().trim_end_matches('.')))
    }
}
