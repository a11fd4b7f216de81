//! The types of backend. A new one needs an arm in [`schema`] and in [`open`], and nothing else.

use std::path::PathBuf;
use std::sync::Arc;

use tempeh_backend::{Backend, LocalBackend, LocalPaths};
use tempeh_syntax::{Diagnostic, did_you_mean};
use tempeh_value::schema::{Attribute, Block};
use tempeh_value::{Type, Value};

/// Every type that the peers have.
const KNOWN: [&str; 12] =
    ["azurerm", "cloud", "consul", "cos", "gcs", "http", "kubernetes", "local", "oss", "pg", "remote", "s3"];

/// The arguments of a backend: exactly the peers', because their record's hash covers them all. None is marked as
/// required, since `-backend-config` may supply any. [`open`] reports what is missing.
pub(super) fn schema(kind: &str) -> Result<Arc<Block>, Diagnostic> {
    match kind {
        "local" => Ok(Arc::new(local_schema())),
        _ => Err(unsupported(kind)),
    }
}

pub(super) fn open(kind: &str, arguments: &Value, flags: LocalPaths) -> Result<Box<dyn Backend>, Diagnostic> {
    let path = |name| match arguments.attr(name).and_then(Value::as_str) {
        Some("") => Err(Diagnostic::error("Invalid backend configuration", format!("{name:?} must not be empty."))),
        path => Ok(path.map(PathBuf::from)),
    };
    match kind {
        "local" => Ok(Box::new(LocalBackend { path: path("path")?, workspace_dir: path("workspace_dir")?, flags })),
        _ => Err(unsupported(kind)),
    }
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
