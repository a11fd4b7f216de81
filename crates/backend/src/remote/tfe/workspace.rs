//! A workspace, as the server describes it.

use serde::Deserialize;
use serde_json::Value as Json;
use tempeh_config::Level;
use tempeh_config::version::{Constraints, Version};
use tempeh_http::escape;

use super::api::{Api, data};
use crate::remote::ServiceResult;

#[derive(Deserialize)]
pub(super) struct Workspace {
    id: String,
    pub(super) attributes: Attributes,
    #[serde(default)]
    relationships: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Attributes {
    pub(super) name: String,
    #[serde(default)]
    pub(super) locked: bool,
    pub(super) locked_reason: Option<String>,
    execution_mode: Option<String>,
    /// What older servers have instead of the mode.
    operations: Option<bool>,
    terraform_version: Option<String>,
}

impl Workspace {
    /// The path of the workspace, followed by `rest`.
    pub(super) fn path(&self, rest: &str) -> String {
        format!("workspaces/{}{rest}", escape(&self.id))
    }

    /// The same workspace as it is now.
    pub(super) fn reread(&self, api: &Api) -> ServiceResult<Self> {
        let path = api.in_organization(&format!("workspaces/{}", escape(&self.attributes.name)));
        data(&api.send("GET", &path, None)?)
    }

    pub(super) fn has_state(&self) -> bool {
        self.relationships["current-state-version"]["data"].is_object()
    }

    /// The ID of the user, team or run that has the lock.
    pub(super) fn locked_by(&self) -> Option<&str> {
        self.relationships["locked-by"]["data"]["id"].as_str()
    }

    pub(super) fn is_set_to_run_locally(&self) -> bool {
        match &self.attributes.execution_mode {
            Some(mode) => mode == "local",
            None => self.attributes.operations == Some(false),
        }
    }

    /// A version, a constraint or `latest`.
    pub(super) fn version(&self) -> &str {
        self.attributes.terraform_version.as_deref().unwrap_or("latest")
    }

    /// Whether the workspace's runs are of the same series as this level.
    pub(super) fn accepts(&self, level: Level) -> bool {
        let ours = Version { numbers: level.0, ..Version::default() };
        if let Ok(theirs) = self.version().parse::<Version>() {
            return theirs.numbers[..2] == ours.numbers[..2];
        }
        self.version() == "latest" || self.version().parse::<Constraints>().is_ok_and(|wanted| wanted.allows(&ours))
    }
}
