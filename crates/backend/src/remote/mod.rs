//! States on servers. Each kind of server is a [`Service`], whose calls block; [`store`] makes a store of it.
//! Opening one reads its arguments and sends nothing: credentials are looked for on the first request.

mod arguments;
mod aws;
mod azure;
mod consul;
mod gcs;
mod gzip;
mod http;
mod journal;
mod kubernetes;
mod pg;
mod store;
mod tfe;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempeh_platform::EnvVars;
use tempeh_signin::Failure;
use tempeh_value::Value;
use tempeh_value::schema::Block;

use self::arguments::{Arguments, Names};
pub use self::tfe::{Caller, DEFAULT_HOST, Hosts, host_name};
use crate::{Backend, Cause, Error, LockInfo, Naming};

/// A type of backend other than `local`.
pub struct RemoteKind {
    name: &'static str,
    arguments: Names,
    open: fn(&Arguments) -> Result<Arc<dyn Service>, Error>,
}

pub fn remote_kind(name: &str) -> Option<&'static RemoteKind> {
    let kinds = [
        &azure::KIND,
        &tfe::CLOUD,
        &consul::KIND,
        &gcs::KIND,
        &http::KIND,
        &kubernetes::KIND,
        &pg::KIND,
        &tfe::REMOTE,
        &aws::KIND,
    ];
    kinds.into_iter().find(|kind| kind.name == name)
}

impl RemoteKind {
    pub fn schema(&self) -> Block {
        self.arguments.block()
    }

    /// For another block that signs in as this backend does. `values` is an object with any of the backend's arguments,
    /// and messages call the block `owner`.
    pub fn arguments_for(
        &self,
        owner: String,
        values: &Value,
        working_dir: &Path,
        env_vars: &EnvVars,
    ) -> Result<tempeh_signin::Arguments, Error> {
        let values = self.schema().coerce(values).map_err(|error| Error::Configuration(error.to_string()))?;
        Ok(Arguments::new(owner, &values, working_dir, env_vars)?.0)
    }

    /// `arguments` conform to the schema. A journal that the server cannot keep goes in the folder `journals`.
    pub fn open(
        &self,
        arguments: &Value,
        working_dir: &Path,
        env_vars: &EnvVars,
        journals: PathBuf,
        caller: Caller,
    ) -> Result<Box<dyn Backend>, Error> {
        let arguments = Arguments::new(format!("the {:?} backend", self.name), arguments, working_dir, env_vars)?;
        let service = (self.open)(&arguments.called_by(caller))?;
        Ok(Box::new(store::RemoteBackend { service, journals }))
    }
}

trait Service: Send + Sync {
    /// Differs between any two states, and holds no credential.
    fn location(&self, workspace: &str) -> String;

    fn naming(&self) -> Naming {
        Naming::Free
    }

    /// Fails for a workspace's name that this server cannot take.
    fn check_name(&self, _workspace: &str) -> Result<(), Error> {
        Ok(())
    }

    /// For a server on which a workspace is more than its state. See [`Backend::create_workspace`].
    fn create(&self, _workspace: &str) -> ServiceResult<()> {
        Ok(())
    }

    /// See [`Backend::adopt_workspace`].
    fn adopt(&self, _workspace: &str) -> ServiceResult<()> {
        Ok(())
    }

    /// Whether the workspace is meant to be planned and applied by the server.
    fn runs_on_server(&self, _workspace: &str) -> ServiceResult<bool> {
        Ok(false)
    }

    /// In any order, with or without the default one.
    fn workspaces(&self) -> ServiceResult<Vec<String>>;

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>>;

    fn write(&self, workspace: &str, snapshot: &[u8], lock_id: Option<&str>) -> ServiceResult<()>;

    /// Whether a write fails with [`Fault::Overtaken`] if another process has written since the last read.
    fn writes_conditionally(&self) -> bool {
        false
    }

    /// Whether the state that was last read must be written even if it is unchanged, for the peers to read it.
    fn needs_rewriting(&self, _workspace: &str) -> bool {
        false
    }

    /// The least time that the server wants between two snapshots of an apply.
    fn snapshot_pause(&self) -> Duration {
        Duration::ZERO
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()>;

    fn can_lock(&self) -> bool {
        true
    }

    /// Returns the lock's ID, which the server may choose.
    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String>;

    /// Releases the lock with this ID, whoever holds it. Nothing but the ID need be filled in.
    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()>;

    /// `None` also when the server cannot tell.
    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>>;

    /// Whether a lock ends with its holder.
    fn has_live_locks(&self) -> bool {
        false
    }

    fn annex(&self) -> Option<&dyn Annex>;
}

/// Room beside the states, where the peers do not look for workspaces.
trait Annex: Sync {
    /// A part of a journal is rewritten with more records until it is this long.
    fn part_size(&self) -> usize {
        64 << 10
    }

    /// The most that one key can hold.
    fn largest_part(&self) -> usize {
        usize::MAX
    }

    /// What the names of a workspace's journal parts start with.
    fn journal_key(&self, workspace: &str) -> String;

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>>;

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()>;

    /// Succeeds if there is nothing to remove.
    fn remove(&self, key: &str) -> ServiceResult<()>;
}

type ServiceResult<T> = Result<T, Fault>;

/// The texts are clauses.
#[derive(Clone, Debug)]
enum Fault {
    Denied(String),
    Locked(Option<Box<LockInfo>>),
    /// The server cannot be reached, or is in trouble.
    Unavailable(String),
    Overtaken,
    Other(String),
}

impl Fault {
    fn other(problem: impl std::fmt::Display) -> Self {
        Self::Other(problem.to_string())
    }

    fn unavailable(problem: impl std::fmt::Display) -> Self {
        Self::Unavailable(problem.to_string())
    }

    /// Adds a server's own words, if there are any.
    fn because(mut self, reason: &str) -> Self {
        let reason = reason.trim().trim_end_matches('.');
        if let Self::Denied(text) | Self::Unavailable(text) | Self::Other(text) = &mut self
            && !reason.is_empty()
        {
            text.extend(": ".chars().chain(reason.chars().take(400)));
        }
        self
    }

    fn about(self, verb: &'static str, location: String) -> Error {
        match self {
            Self::Denied(problem) => Error::Remote { verb, location, problem, cause: Cause::Denied },
            Self::Unavailable(problem) => Error::Remote { verb, location, problem, cause: Cause::Unavailable },
            Self::Other(problem) => Error::Remote { verb, location, problem, cause: Cause::Other },
            Self::Overtaken => Error::Overtaken { location },
            Self::Locked(holder) => Error::Locked { location, holder, is_breakable: true },
        }
    }
}

impl From<tempeh_http::Error> for Fault {
    fn from(error: tempeh_http::Error) -> Self {
        if error.is_transient { Self::unavailable(error) } else { Self::other(error) }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(problem) => Self::Denied(problem),
            Failure::Unavailable(problem) => Self::Unavailable(problem),
            Failure::Other(problem) => Self::Other(problem),
        }
    }
}

/// Judges a refused attempt to lock. The lock is ours if a first try got through and only its answer was lost.
fn claim(ours: &LockInfo, holder: Option<LockInfo>) -> ServiceResult<String> {
    match holder {
        Some(holder) if holder.id == ours.id || LockInfo { id: ours.id.clone(), ..holder.clone() } == *ours => {
            Ok(holder.id)
        }
        holder => Err(Fault::Locked(holder.map(Box::new))),
    }
}

/// Checks that the lock to be released is the one that is held.
fn expect_holder(id: &str, holder: Option<&LockInfo>) -> ServiceResult<()> {
    match holder {
        Some(holder) if holder.id == id => Ok(()),
        Some(holder) => Err(Fault::Other(format!("its lock has the ID {:?}, not {id:?}", holder.id))),
        None => Err(Fault::other("it is not locked")),
    }
}

/// Stands for a state's location in the name of a file.
pub fn short_hash(location: &str) -> String {
    wire::hex(&wire::md5(location.as_bytes())[..8])
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
