//! What every backend offers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tempeh_syntax::Diagnostic;

use crate::{Error, LockInfo};

pub const DEFAULT_WORKSPACE: &str = "default";

/// Whether a name can stand for itself in a path or URL.
pub fn is_workspace_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c))
}

/// Which workspaces a backend can have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Naming {
    /// The default one, and any others.
    Free,
    /// Just this one.
    Only(String),
    /// Any that have been made, and no default one. The server's name for each starts with the prefix.
    Explicit { prefix: String },
}

#[async_trait]
pub trait Backend: Send + Sync {
    fn naming(&self) -> Naming {
        Naming::Free
    }

    /// The store of a workspace, which need not exist yet.
    fn store(&self, workspace: &str) -> Result<Arc<dyn StateStore>, Error>;

    /// The default workspace if there is one, then the others by name.
    async fn workspaces(&self) -> Result<Vec<String>, Error>;

    /// Succeeds if it exists. Most servers list a workspace only once a state is saved in it.
    async fn create_workspace(&self, name: &str) -> Result<(), Error>;

    /// Makes a workspace that another backend has kept in the very same place one of this backend's.
    async fn adopt_workspace(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Fails if the workspace is meant to be planned and applied on its server, with the variables that it has there.
    async fn check_runs_here(&self, _workspace: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Deletes a workspace and its state, whatever that holds.
    async fn delete_workspace(&self, name: &str) -> Result<(), Error>;
}

/// Where a store writes its journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalPlace {
    BesideState,
    /// In the working directory, until the store can be written again.
    Away,
    /// In the working directory, because the store does not allow one beside the state.
    Denied,
    /// In the working directory, because this kind of store holds nothing but the state.
    Local,
}

impl JournalPlace {
    pub(crate) fn is_always_local(self) -> bool {
        matches!(self, Self::Denied | Self::Local)
    }
}

/// The snapshot, journal and lock of one workspace. Writes are durable when they return.
#[async_trait]
pub trait StateStore: Send + Sync {
    /// Names the snapshot in messages.
    fn location(&self) -> String;

    fn is_remote(&self) -> bool;

    /// `None` when nothing is stored.
    async fn read(&self) -> Result<Option<Vec<u8>>, Error>;

    /// Replaces the snapshot in one step.
    async fn write(&self, snapshot: &[u8]) -> Result<(), Error>;

    /// Where the first write makes a backup, makes it now from `previous`: the stored snapshot in another form.
    fn back_up_as(&self, _previous: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    /// Whether even an unchanged snapshot must be written, because it was read from another place or in another form.
    fn writes_elsewhere(&self) -> bool {
        false
    }

    /// The files that hold earlier snapshots, the newest first.
    fn backups(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// False when the backend is set up without locks.
    fn can_lock(&self) -> bool {
        true
    }

    /// Warnings that have come up since the last call.
    fn take_notices(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Whether a write fails if another process has written since our last read, even without a lock.
    fn writes_conditionally(&self) -> bool {
        false
    }

    /// The least time that the server wants between two snapshots of an apply.
    fn snapshot_pause(&self) -> Duration {
        Duration::ZERO
    }

    /// Tries once, and fails with [`Error::Locked`] when another holds the lock.
    async fn lock(&self, info: &LockInfo) -> Result<(), Error>;

    async fn unlock(&self) -> Result<(), Error>;

    /// Breaks another's lock.
    async fn force_unlock(&self, id: &str) -> Result<(), Error>;

    /// Whether another process is known to be alive and holding the lock.
    async fn is_in_use(&self) -> bool {
        false
    }

    fn journal_place(&self) -> JournalPlace;

    fn journal_location(&self) -> String;

    async fn read_journal(&self) -> Result<Option<Vec<u8>>, Error>;

    /// Replaces the journal in one step.
    async fn start_journal(&self, start: &[u8]) -> Result<(), Error>;

    /// After a failure the records stay queued, and go first in the next call.
    async fn append_journal(&self, records: Vec<u8>) -> Result<(), Error>;

    /// Takes a journal that is [`JournalPlace::Away`] back beside the state.
    async fn catch_up_journal(&self) -> Result<(), Error>;

    /// Need not be durable: a journal that comes back holds nothing that the snapshot lacks.
    async fn remove_journal(&self) -> Result<(), Error>;

    /// Keeps a copy of a journal that cannot be replayed where it is never overwritten, and says where.
    async fn keep_journal(&self, journal: &[u8]) -> Result<String, Error>;
}
