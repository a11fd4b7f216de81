//! A block's arguments, with the environment variables that stand in for them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;
use tempeh_platform::EnvVars;

use crate::{Failure, Invalid};

/// A name is `outer/inner` inside an object. An empty string counts as unset, as it does for the peers.
#[derive(Clone)]
pub struct Arguments {
    /// Such as `the "s3" backend`.
    owner: String,
    values: Json,
    working_dir: PathBuf,
    env_vars: EnvVars,
}

impl Arguments {
    /// Relative paths among the values start at `working_dir`.
    pub fn new(owner: String, values: Json, working_dir: &Path, env_vars: &EnvVars) -> Self {
        Self { values, owner, working_dir: working_dir.into(), env_vars: env_vars.clone() }
    }

    pub fn env_vars(&self) -> &EnvVars {
        &self.env_vars
    }

    /// An environment variable, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env_vars.get(name)
    }

    /// Where a path leads that starts at `~` or at the working directory.
    pub fn path(&self, path: &str) -> PathBuf {
        self.working_dir.join(self.env_vars.expand_home(path).unwrap_or_else(|| path.into()))
    }

    /// A file's text, without the white space around it.
    pub fn read_text(&self, path: &str) -> Result<String, Failure> {
        let bytes = self.read(path)?;
        let text = tempeh_syntax::text_of(&bytes).map_err(|_| Failure::Other(format!("{path} is not text")))?;
        Ok(text.trim().into())
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Failure> {
        std::fs::read(self.path(path)).map_err(|error| Failure::Other(format!("{path} cannot be read: {error}")))
    }

    /// A command that runs in the working directory.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.env_vars.command(program);
        command.current_dir(self.path("."));
        command
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        self.values.pointer(&format!("/{name}")).filter(|value| !value.is_null())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != "")
    }

    /// The argument, or else the first of `variables` that is set.
    pub fn text(&self, name: &str, variables: &[&str]) -> Option<String> {
        let given = self.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
        given.filter(|text| !text.is_empty()).or_else(|| variables.iter().find_map(|name| self.variable(name)))
    }

    pub fn required(&self, name: &str, variables: &[&str]) -> Result<String, Invalid> {
        let alternative = variables.first().map(|name| format!(", unless {name} is")).unwrap_or_default();
        self.text(name, variables).ok_or_else(|| self.invalid(name, format!("must be set{alternative}")))
    }

    pub fn flag(&self, name: &str, variables: &[&str]) -> Result<Option<bool>, Invalid> {
        let parse = |text: String| match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(self.invalid(name, "must be true or false")),
        };
        self.text(name, variables).map(parse).transpose()
    }

    pub fn is_on(&self, name: &str, variables: &[&str]) -> Result<bool, Invalid> {
        Ok(self.flag(name, variables)? == Some(true))
    }

    pub fn count(&self, name: &str, variables: &[&str], default: u32) -> Result<u32, Invalid> {
        let parse = |text: String| text.parse().map_err(|_| self.invalid(name, "must be a whole number, from 0"));
        self.text(name, variables).map_or(Ok(default), parse)
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let elements = self.get(name).and_then(Json::as_array).into_iter().flatten();
        elements.filter_map(Json::as_str).map(String::from).collect()
    }

    pub fn map(&self, name: &str) -> BTreeMap<String, String> {
        let entries = self.get(name).and_then(Json::as_object).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
    }

    pub fn exclusive(&self, one: &str, other: &str) -> Result<(), Invalid> {
        if self.has(one) && self.has(other) {
            return Err(self.invalid(one, format!("cannot be set together with {:?}", other.replace('/', "."))));
        }
        Ok(())
    }

    /// `problem` completes a sentence that starts with the argument.
    pub fn invalid(&self, name: &str, problem: impl Display) -> Invalid {
        let (name, owner) = (name.replace('/', "."), &self.owner);
        Invalid(format!("The argument {name:?} of {owner} {problem}."))
    }
}
