//! The `remote` backend and the `cloud` block: workspaces on HCP Terraform, Terraform Enterprise, or any server with
//! their API. They serve as stores of state and locks. Nothing is run there.
//!
//! The server takes a state only from the user who has the lock, and has no room for a journal.

mod api;
mod catalog;
mod locks;
mod mapping;
mod versions;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempeh_config::Dialect;

use self::api::Api;
use self::catalog::Catalog;
use self::locks::Locks;
use self::mapping::Mapping;
use self::versions::Versions;
use self::workspace::Workspace;
use super::arguments::{Arguments, Names};
use super::{Annex, Fault, RemoteKind, Service, ServiceResult, guard};
use crate::{Error, LockInfo, Naming};

pub const DEFAULT_HOST: &str = "app.terraform.io";

pub(super) const REMOTE: RemoteKind = RemoteKind {
    name: "remote",
    arguments: Names {
        strings: "hostname organization token",
        blocks: &[("workspaces", Names { strings: "name prefix", ..Names::NONE })],
        ..Names::NONE
    },
    open: |arguments| {
        let place =
            Place { host: arguments.text("hostname", &[]), organization: arguments.required("organization", &[])? };
        open(arguments, place, Mapping::of_remote(arguments)?)
    },
};

pub(super) const CLOUD: RemoteKind = RemoteKind {
    name: "cloud",
    arguments: Names {
        strings: "hostname organization token",
        blocks: &[("workspaces", Names { strings: "name project", untyped: "tags", ..Names::NONE })],
        ..Names::NONE
    },
    open: |arguments| {
        let place = Place {
            host: arguments.text("hostname", &["TF_CLOUD_HOSTNAME"]),
            organization: arguments.required("organization", &["TF_CLOUD_ORGANIZATION"])?,
        };
        open(arguments, place, Mapping::of_cloud(arguments)?)
    },
};

/// What the user's CLI configuration knows of servers. The calls block, and an error is a clause.
pub trait Hosts: Send + Sync {
    /// The URL, with a final slash, of the first of these services that a host offers. One is `tfe.v2`.
    fn service(&self, host: &str, ids: &[&str]) -> Result<Option<String>, String>;

    fn token(&self, host: &str) -> Result<Option<String>, String>;
}

/// What these two backends need of a session, beyond their arguments.
#[derive(Clone)]
pub struct Caller {
    pub hosts: Arc<dyn Hosts>,
    pub dialect: Dialect,
    /// Whether to change a state even if its workspace runs another version.
    pub ignores_remote_version: bool,
}

struct Place {
    host: Option<String>,
    organization: String,
}

struct Tfe {
    api: Arc<Api>,
    catalog: Catalog,
    locks: Locks,
    versions: Versions,
    caller: Caller,
    is_forced_local: bool,
    /// As they were when first asked for, by our names for them.
    known: Mutex<HashMap<String, Arc<Workspace>>>,
}

fn open(arguments: &Arguments, place: Place, mapping: Mapping) -> Result<Arc<dyn Service>, Error> {
    let caller = arguments.caller()?.clone();
    let host = place.host.unwrap_or_else(|| DEFAULT_HOST.into());
    let host = host_name(&host).ok_or_else(|| arguments.invalid("hostname", "must be a host's name, not a URL"))?;
    let api = Arc::new(Api::new(host, place.organization, arguments, &caller));
    Ok(Arc::new(Tfe {
        catalog: Catalog { api: Arc::clone(&api), mapping },
        locks: Locks::new(Arc::clone(&api)),
        versions: Versions::new(Arc::clone(&api), arguments.variable("TFE_RUN_ID")),
        api,
        caller,
        is_forced_local: arguments.variable("TF_FORCE_LOCAL_BACKEND").is_some(),
        known: Mutex::default(),
    }))
}

/// A host, perhaps with a port, in the form that its credentials are filed under. `None` for any other text.
pub fn host_name(text: &str) -> Option<String> {
    let is_host = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-._:".contains(c));
    if is_host { Some(text.strip_suffix(":443").unwrap_or(text).to_lowercase()) } else { None }
}

impl Tfe {
    fn workspace(&self, name: &str) -> ServiceResult<Arc<Workspace>> {
        if let Some(workspace) = guard(&self.known).get(name) {
            return Ok(Arc::clone(workspace));
        }
        let workspace = Arc::new(self.catalog.require(name)?);
        guard(&self.known).insert(name.into(), Arc::clone(&workspace));
        Ok(workspace)
    }

    fn runs_remotely(&self, workspace: &Workspace) -> ServiceResult<bool> {
        Ok(!self.is_forced_local && !workspace.is_set_to_run_locally() && self.api.offers_runs()?)
    }

    /// The server's own runs must be able to go on from what we write.
    fn check_version(&self, workspace: &Workspace) -> ServiceResult<()> {
        let level = self.caller.dialect.level;
        if self.caller.ignores_remote_version || workspace.accepts(level) || !self.runs_remotely(workspace)? {
            return Ok(());
        }
        Err(Fault::Other(format!(
            "the workspace runs the version {}, and this state would be marked as {level}'s. Set TEMPEH_DIALECT to the \
             workspace's version, or use -ignore-remote-version",
            workspace.version()
        )))
    }
}

impl Service for Tfe {
    fn location(&self, name: &str) -> String {
        format!("{}/{}/{}", self.api.host, self.api.organization, self.catalog.mapping.remote_name(name))
    }

    fn naming(&self) -> Naming {
        self.catalog.mapping.naming()
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        self.catalog.names()
    }

    fn create(&self, name: &str) -> ServiceResult<()> {
        self.catalog.create(name)
    }

    fn adopt(&self, name: &str) -> ServiceResult<()> {
        self.catalog.adopt(name)
    }

    fn runs_on_server(&self, name: &str) -> ServiceResult<bool> {
        self.runs_remotely(&*self.workspace(name)?)
    }

    fn read(&self, name: &str) -> ServiceResult<Option<Vec<u8>>> {
        self.versions.read(&*self.workspace(name)?)
    }

    fn write(&self, name: &str, snapshot: &[u8], _: Option<&str>) -> ServiceResult<()> {
        let workspace = self.workspace(name)?;
        self.check_version(&workspace)?;
        self.locks.while_locked(&workspace, || self.versions.write(&workspace, snapshot))
    }

    fn snapshot_pause(&self) -> Duration {
        self.api.snapshot_pause()
    }

    fn delete(&self, name: &str) -> ServiceResult<()> {
        self.catalog.delete(&*self.workspace(name)?)?;
        guard(&self.known).remove(name);
        Ok(())
    }

    fn lock(&self, name: &str, info: &LockInfo) -> ServiceResult<String> {
        self.locks.lock(&*self.workspace(name)?, info)
    }

    fn unlock(&self, name: &str, info: &LockInfo) -> ServiceResult<()> {
        self.locks.unlock(&*self.workspace(name)?, &info.id)
    }

    fn holder(&self, name: &str) -> ServiceResult<Option<LockInfo>> {
        self.locks.holder(&*self.workspace(name)?)
    }

    fn annex(&self) -> Option<&dyn Annex> {
        None
    }
}
