//! Naming a state, so that a `backend` block and a `terraform_remote_state` can be seen to mean the same one.
//!
//! Nothing is sent to a server. There is no location if the arguments are not enough to open the backend.

use std::path::Path;

use tempeh_backend::{DEFAULT_WORKSPACE, LocalPaths, StateStore};
use tempeh_platform::{files, paths};
use tempeh_value::Value;

use super::{Settings, remote_state};
use crate::Workdir;

impl Settings {
    /// That of the selected workspace's state.
    pub fn location(&self, workdir: &Workdir) -> Option<String> {
        let store = self.open(workdir, LocalPaths::default()).ok()?.store(workdir.workspace()).ok()?;
        Some(location_of(workdir, &*store))
    }
}

/// That of the state which a `terraform_remote_state` names with these known, unmarked arguments.
pub fn remote_state_location(workdir: &Workdir, arguments: &Value) -> Option<String> {
    let entries = arguments.attr("config").and_then(Value::entries).into_iter().flatten();
    let config = Value::object(entries.map(|(name, value)| (name, value.clone())));
    let backend = remote_state::open(workdir, arguments.attr("backend")?.as_str()?, &config).ok()?;
    let workspace = arguments.attr("workspace").and_then(Value::as_str).unwrap_or(DEFAULT_WORKSPACE);
    Some(location_of(workdir, &*backend.store(workspace).ok()?))
}

/// A file's is its real path, as far as its folders exist.
fn location_of(workdir: &Workdir, store: &dyn StateStore) -> String {
    if store.is_remote() {
        return store.location();
    }
    let file = workdir.environment.working_dir.join(store.location());
    let below = |folder: &Path| Some(files::real_path(folder).ok()?.join(file.strip_prefix(folder).ok()?));
    paths::clean(&file.ancestors().find_map(below).unwrap_or_else(|| file.clone())).display().to_string()
}
