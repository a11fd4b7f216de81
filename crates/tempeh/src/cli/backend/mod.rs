//! Setting a backend up, and moving states to it.

mod execution;
mod migrate;
mod renaming;
mod selection;
mod setup;

pub(crate) use tempeh_workdir::backend::{Recorded, Settings};

pub(crate) use self::execution::check_execution_mode;
pub(crate) use self::migrate::is_same_place;
pub(crate) use self::selection::settle_workspace;
pub(crate) use self::setup::{BackendArgs, initialize, record_in_dialect};
