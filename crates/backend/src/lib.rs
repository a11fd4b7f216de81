//! Where states are kept. A [`Backend`] has a [`StateStore`] for each workspace, and commands use a
//! store through a [`Session`], which adds locking, recovery and the rules for serials.
//!
//! A stored snapshot is at every instant a whole one. The journal is removed only after a snapshot
//! that holds its work is durable. Stores move bytes, and nothing here knows the engine.

mod checkpoint;
mod error;
mod local;
mod lock;
mod notices;
mod process;
mod remote;
mod session;
mod sink;
mod store;

pub use error::{Error, LOCKED_SUMMARY};
pub use local::{LocalBackend, LocalPaths, disk};
pub use lock::{LockInfo, LockOptions};
pub use remote::{AwsClient, RemoteKind, remote_kind};
pub use session::{Loaded, Session};
pub use store::{Backend, DEFAULT_WORKSPACE, StateStore, is_workspace_name};
