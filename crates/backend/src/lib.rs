//! Where states are kept. A [`Backend`] has a [`StateStore`] for each workspace, and commands use a
//! store through a [`Session`], which adds locking, recovery and the rules for serials.
//!
//! A stored snapshot is at every instant a whole one. The journal is removed only after a snapshot
//! that holds its work is durable. Stores move bytes, and nothing here knows the engine.

mod checkpoints;
mod error;
mod journal_writer;
mod local;
mod lock;
mod notices;
mod process;
mod recovery;
mod remote;
mod session;
mod sink;
mod snapshots;
mod store;

pub use error::{Cause, Error};
#[cfg(feature = "disk-faults")]
pub use local::disk_faults;
pub use local::{LocalBackend, LocalPaths};
pub use lock::{LockInfo, LockOptions};
pub use notices::interrupted as interrupted_notice;
pub use remote::{Caller, DEFAULT_HOST, Hosts, RemoteKind, host_name, remote_kind, short_hash};
pub use session::{Loaded, Observer, Session};
pub use snapshots::Snapshot;
pub use store::{Backend, DEFAULT_WORKSPACE, JournalPlace, Naming, StateStore, is_workspace_name};
