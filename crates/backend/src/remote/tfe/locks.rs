//! A workspace's lock. It belongs to a user or a team, not to a process, so every job that shares a token can write
//! under it and release it. We tell ours from theirs by the reason that we gave, where the server shows that.
//!
//! Its ID is `ORGANIZATION/WORKSPACE`, as in the peers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::api::{Api, data, reason, refusal, succeeded};
use super::workspace::Workspace;
use crate::remote::{Fault, ServiceResult, expect_holder, guard};
use crate::{LockInfo, process};

pub(super) struct Locks {
    api: Arc<Api>,
    /// Ours, by the server's name for their workspace.
    held: Mutex<HashMap<String, Held>>,
}

#[derive(Clone)]
struct Held {
    /// No two locks have the same.
    reason: String,
    /// Whether the server gave the reason back.
    is_reason_shown: bool,
}

impl Held {
    fn is_on(&self, workspace: &Workspace) -> bool {
        let attributes = &workspace.attributes;
        attributes.locked && (!self.is_reason_shown || attributes.locked_reason.as_ref() == Some(&self.reason))
    }
}

impl Locks {
    pub(super) fn new(api: Arc<Api>) -> Self {
        Self { api, held: Mutex::default() }
    }

    pub(super) fn lock(&self, workspace: &Workspace, info: &LockInfo) -> ServiceResult<String> {
        let held = self.acquire(workspace, &describe(&info.operation))?;
        guard(&self.held).insert(workspace.attributes.name.clone(), held);
        Ok(self.id(workspace))
    }

    pub(super) fn unlock(&self, workspace: &Workspace, id: &str) -> ServiceResult<()> {
        let Some(held) = self.ours(workspace) else {
            expect_holder(id, self.holder(workspace)?.as_ref())?;
            return self.break_lock(workspace);
        };
        self.release(workspace, &held)?;
        guard(&self.held).remove(&workspace.attributes.name);
        Ok(())
    }

    pub(super) fn holder(&self, workspace: &Workspace) -> ServiceResult<Option<LockInfo>> {
        Ok(self.holder_of(&workspace.reread(&self.api)?))
    }

    /// Runs a write, which the server takes only under a lock. Ours is taken again if it was broken and is free. A
    /// command without a lock takes one for the write alone.
    pub(super) fn while_locked(
        &self,
        workspace: &Workspace,
        write: impl FnOnce() -> ServiceResult<()>,
    ) -> ServiceResult<()> {
        if let Some(held) = self.ours(workspace) {
            if !held.is_on(&workspace.reread(&self.api)?) {
                self.acquire(workspace, &held.reason).map_err(|fault| match fault {
                    Fault::Locked(_) => Fault::unavailable("the lock was broken, and another process has it now"),
                    other => other,
                })?;
            }
            return write();
        }
        match self.acquire(workspace, &describe("one write")) {
            Ok(held) => {
                let written = write();
                let released = self.release(workspace, &held);
                written.and(released)
            }
            // The user may have locked it by hand, or we are part of a run that has. The server decides.
            Err(Fault::Locked(_)) => write(),
            Err(fault) => Err(fault),
        }
    }

    fn ours(&self, workspace: &Workspace) -> Option<Held> {
        guard(&self.held).get(&workspace.attributes.name).cloned()
    }

    fn id(&self, workspace: &Workspace) -> String {
        format!("{}/{}", self.api.organization, workspace.attributes.name)
    }

    fn holder_of(&self, workspace: &Workspace) -> Option<LockInfo> {
        if !workspace.attributes.locked {
            return None;
        }
        Some(LockInfo {
            id: self.id(workspace),
            who: workspace.locked_by().unwrap_or_default().into(),
            info: workspace.attributes.locked_reason.clone().unwrap_or_default(),
            ..LockInfo::default()
        })
    }

    fn acquire(&self, workspace: &Workspace, reason: &str) -> ServiceResult<Held> {
        let response = self.api.send("POST", &workspace.path("/actions/lock"), Some(&json!({ "reason": reason })))?;
        let is_refused = response.status == 409;
        let now = if is_refused {
            Some(workspace.reread(&self.api)?)
        } else {
            succeeded(&response)?;
            data::<Workspace>(&response).ok()
        };
        let is_reason_shown = now.as_ref().is_some_and(|now| now.attributes.locked_reason.as_deref() == Some(reason));
        let is_locked = now.as_ref().is_some_and(|now| now.attributes.locked);
        // With our reason, it was a first try that got through, and only its answer was lost.
        if is_refused && !(is_locked && is_reason_shown) {
            return Err(Fault::Locked(now.and_then(|now| self.holder_of(&now)).map(Box::new)));
        }
        Ok(Held { reason: reason.into(), is_reason_shown })
    }

    /// Leaves the lock alone if it is no longer ours.
    fn release(&self, workspace: &Workspace, held: &Held) -> ServiceResult<()> {
        if !held.is_on(&workspace.reread(&self.api)?) {
            return Ok(());
        }
        let response = self.api.send("POST", &workspace.path("/actions/unlock"), None)?;
        match response.status {
            409 => Ok(()),
            400 if reason(&response).contains("still pending") => {
                Err(Fault::unavailable("the server is still taking in the last state"))
            }
            _ => succeeded(&response),
        }
    }

    /// Only an administrator may use force, which is not needed for a lock of the same user.
    fn break_lock(&self, workspace: &Workspace) -> ServiceResult<()> {
        let response = self.api.send("POST", &workspace.path("/actions/unlock"), None)?;
        match response.status {
            200..300 => Ok(()),
            400 | 409 => succeeded(&self.api.send("POST", &workspace.path("/actions/force-unlock"), None)?),
            _ => Err(refusal(&response)),
        }
    }
}

/// The reason for a lock, which the server's pages show. It ends with what lets a later process take the lock over.
fn describe(operation: &str) -> String {
    let holder = process::describe_self().unwrap_or_else(|| "tempeh".into());
    let mark = uuid::Uuid::new_v4().as_fields().0;
    format!("Locked for {operation} at {:.0} ({mark:08x}) by {holder}", jiff::Timestamp::now())
}
