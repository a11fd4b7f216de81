//! A user's program that makes keys or encrypts. It prints a header line, reads one JSON object, and prints another.

use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempeh_platform::EnvVars;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::keys::Visit;

const PATIENCE: Duration = Duration::from_mins(1);

pub(crate) struct Program {
    name: String,
    arguments: Vec<String>,
    /// What its header must say.
    magic: &'static str,
    working_dir: PathBuf,
    env_vars: EnvVars,
}

#[derive(Deserialize)]
struct Header {
    magic: String,
    version: u64,
}

impl Program {
    /// `None` if the command names no program.
    pub(crate) fn new(command: Vec<String>, magic: &'static str, visit: &Visit<'_>) -> Option<Self> {
        let mut words = command.into_iter();
        let name = words.next().filter(|name| !name.is_empty())?;
        let (working_dir, env_vars) = (visit.working_dir().into(), visit.env_vars().clone());
        Some(Self { name, arguments: words.collect(), magic, working_dir, env_vars })
    }

    /// `wanted` says what the answer holds. Errors quote nothing of the output, which holds keys or a state.
    pub(crate) fn ask<T: DeserializeOwned>(&self, input: &impl Serialize, wanted: &str) -> Result<T, String> {
        let Self { name, magic, .. } = self;
        let input = serde_json::to_vec(input).map_err(|error| error.to_string())?;
        let output = tempeh_signin::wait(self.run(&input)).map_err(|failure| failure.to_string())?;
        let output = output.map_err(|error| format!("{name} cannot be run: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "{name} failed ({}): {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            ));
        }
        let mut parts = output.stdout.splitn(2, |&byte| byte == b'\n');
        let header = parts.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        if !header.is_some_and(|header| header.magic == *magic && header.version == 1) {
            return Err(format!(r#"{name} did not start with the line {{"magic":"{magic}","version":1}}"#));
        }
        let answer = serde_json::Deserializer::from_slice(parts.next().unwrap_or_default()).into_iter().next();
        answer.and_then(Result::ok).ok_or_else(|| format!("{name} did not print an object of {wanted}"))
    }

    async fn run(&self, input: &[u8]) -> std::io::Result<Output> {
        let mut command = Command::from(self.env_vars.command(&self.name));
        command.args(&self.arguments).current_dir(&self.working_dir);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let stdin = child.stdin.take();
        // A program need not read its input.
        let feed = async { stdin?.write_all(input).await.ok() };
        tokio::time::timeout(PATIENCE, async { tokio::join!(feed, child.wait_with_output()).1 }).await?
    }
}
