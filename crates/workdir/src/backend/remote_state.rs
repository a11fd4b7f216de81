//! Other configurations' states, for `terraform_remote_state`.

use std::collections::BTreeMap;

use tempeh_addr::InstanceAddr;
use tempeh_backend::{Backend, DEFAULT_WORKSPACE, LocalPaths, Session};
use tempeh_provider::{Diagnostic, RemoteStateReader, remote_state_with};
use tempeh_value::{EcoString, Marks, Value};

use super::kinds;
use crate::{Workdir, encryption};

pub(crate) struct RemoteStates(pub(crate) Workdir);

impl RemoteStates {
    /// The outputs that a stored `terraform_remote_state` would have now, if they can be read.
    pub(crate) async fn read_again(&self, addr: &InstanceAddr, stored: &Value) -> Option<Value> {
        let entries = stored.attr("config").and_then(Value::entries).into_iter().flatten();
        let config = Value::object(entries.map(|(name, value)| (name, value.clone())));
        let workspace = stored.attr("workspace").and_then(Value::as_str).unwrap_or(DEFAULT_WORKSPACE);
        let outputs =
            self.outputs(&addr.to_string(), stored.attr("backend")?.as_str()?, &config, workspace).await.ok()??;
        remote_state_with(stored, outputs).attr("outputs").cloned()
    }
}

#[async_trait::async_trait]
impl RemoteStateReader for RemoteStates {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), Diagnostic> {
        arguments(backend, config).map(drop)
    }

    async fn outputs(
        &self,
        address: &str,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<BTreeMap<EcoString, Value>>, Diagnostic> {
        let unreadable =
            |error: tempeh_backend::Error| Diagnostic::error("Cannot read the remote state", error.to_string());
        let store = open(&self.0, backend, config)?.store(workspace).map_err(unreadable)?;
        let encryption = encryption::current(&self.0);
        let encryption =
            encryption.map_err(|problems| Diagnostic::error("Invalid encryption", problems.to_string()))?;
        let store = encryption.remote_state(address).protect(store);
        let (session, loaded) = Session::open(store, None).await.map_err(unreadable)?;
        let outputs = loaded.state.outputs.into_iter().map(|(name, output)| {
            let marks = if output.sensitive { Marks::CONCEALED } else { Marks::NONE };
            (name, output.value.with_marks(marks))
        });
        Ok(session.revision().map(|_| outputs.collect()))
    }
}

pub(super) fn open(workdir: &Workdir, kind: &str, config: &Value) -> Result<Box<dyn Backend>, Diagnostic> {
    kinds::open(workdir, kind, &arguments(kind, config)?, LocalPaths::default())
        .map_err(|error| about("config", &error))
}

fn arguments(kind: &str, config: &Value) -> Result<Value, Diagnostic> {
    let schema = kinds::schema(kind).map_err(|error| about("backend", &error))?;
    let invalid = |detail: String| Diagnostic::error("Invalid backend configuration", detail).at_attribute("config");
    schema.coerce(config).map_err(|error| invalid(format!("It does not suit the {kind:?} backend: {error}.")))
}

fn about(attribute: &str, error: &tempeh_syntax::Diagnostic) -> Diagnostic {
    Diagnostic::error(&error.summary, &error.detail).at_attribute(attribute)
}
