//! The types of backend.

use std::path::PathBuf;
use std::sync::Arc;

use tempeh_backend::{Backend, Caller, LocalBackend, LocalPaths, remote_kind};
use tempeh_syntax::{Diagnostic, did_you_mean};
use tempeh_value::schema::{Attribute, Block};
use tempeh_value::{Type, Value};

use super::hosts::ConfiguredHosts;
use crate::Workdir;

/// Every type that the peers have.
const KNOWN: [&str; 12] =
    ["azurerm", "cloud", "consul", "cos", "gcs", "http", "kubernetes", "local", "oss", "pg", "remote", "s3"];

/// The arguments of a backend: all that either peer has, because its record's hash covers them all. None is marked as
/// required, since `-backend-config` may supply any. Opening it reports what is missing.
pub fn schema(kind: &str) -> Result<Arc<Block>, Diagnostic> {
    match kind {
        "local" => Ok(Arc::new(local_schema())),
        _ => Ok(Arc::new(remote_kind(kind).ok_or_else(|| unsupported(kind))?.schema())),
    }
}

pub(super) fn open(
    workdir: &Workdir,
    kind: &str,
    arguments: &Value,
    flags: LocalPaths,
) -> Result<Box<dyn Backend>, Diagnostic> {
    let path = |name| match arguments.attr(name).and_then(Value::as_str) {
        Some("") => Err(Diagnostic::error("Invalid backend configuration", format!("{name:?} must not be empty."))),
        path => Ok(path.map(PathBuf::from)),
    };
    match kind {
        "local" => Ok(Box::new(LocalBackend {
            working_dir: workdir.options.base.clone(),
            path: path("path")?,
            workspace_dir: path("workspace_dir")?,
            flags,
        })),
        _ => open_remote(workdir, kind, arguments, &flags),
    }
}

fn open_remote(
    workdir: &Workdir,
    kind: &str,
    arguments: &Value,
    flags: &LocalPaths,
) -> Result<Box<dyn Backend>, Diagnostic> {
    let remote = remote_kind(kind).ok_or_else(|| unsupported(kind))?;
    let backup = flags.backup.as_ref().filter(|path| path.as_os_str() != "-");
    let given = [("-state", flags.state.as_ref()), ("-state-out", flags.state_out.as_ref()), ("-backup", backup)];
    if let Some((flag, _)) = given.iter().find(|(_, path)| path.is_some()) {
        let detail = format!("{flag} names a local file, but the {kind:?} backend keeps this state.");
        return Err(Diagnostic::error("Option for local states only", detail));
    }
    // Not in .terraform, which people delete when something has gone wrong.
    let journals =
        if workdir.env_vars().get("TF_DATA_DIR").is_some() { &workdir.data_dir } else { &workdir.options.base };
    let caller = Caller {
        hosts: Arc::new(ConfiguredHosts(workdir.clone())),
        dialect: workdir.dialect(),
        ignores_remote_version: workdir.options.ignores_remote_version,
    };
    Ok(remote.open(arguments, &workdir.options.base, workdir.env_vars(), journals.clone(), caller)?)
}

pub(super) fn local_schema() -> Block {
    Block::of_attributes(["path", "workspace_dir"].map(|name| (name, Attribute::new(Type::String).optional())))
}

fn unsupported(kind: &str) -> Diagnostic {
    let detail = if KNOWN.contains(&kind) {
        format!("The {kind:?} backend is not supported.")
    } else {
        format!("There is no backend called {kind:?}.{}", did_you_mean(kind, KNOWN))
    };
    Diagnostic::error("Unsupported backend type", detail)
}
