//! Concealing the secrets in a plan or a state, which may take a look at the remote states that they came from.

use std::collections::BTreeSet;
use std::time::Duration;

use tempeh_addr::{InstanceAddr, Name};
use tempeh_plan::secrets::{self, PublicOutputs};
use tempeh_plan::{Action, Change, Plan, Schemas};
use tempeh_state::State;
use tempeh_value::Value;

use crate::backend::RemoteStates;
use crate::{Workdir, block_on};

/// All outputs of a remote state that takes longer to read are concealed.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a state came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Backend,
    /// Anybody may have written it, so the servers that it names are not contacted.
    File,
}

/// `stored` is the state that the plan was made from.
pub fn conceal_plan(workdir: &Workdir, plan: &mut Plan, stored: &State) {
    let mut public = secrets::public_outputs_read(plan);
    let is_shown = |changes: &[Change]| changes.iter().any(|it| it.does_anything() && !it.before.is_null());
    let shows_old_output = plan.outputs.iter().any(|it| it.action != Action::NoOp && !it.before.is_null());
    if is_shown(&plan.changes) || is_shown(&plan.drift) || shows_old_output {
        read_missing(workdir, stored, Origin::Backend, &mut public);
    }
    secrets::conceal_plan(plan, stored, &public);
}

/// Conceals the outputs, and the objects that `schemas` covers.
pub fn conceal_state(workdir: &Workdir, state: &mut State, origin: Origin, schemas: &Schemas) {
    let mut public = PublicOutputs::new();
    read_missing(workdir, state, origin, &mut public);
    secrets::conceal_state(state, &public, schemas);
}

/// A state does not record which outputs of a remote state were sensitive. Only that remote state can tell.
fn read_missing(workdir: &Workdir, state: &State, origin: Origin, public: &mut PublicOutputs) {
    let is_reachable =
        |remote: &Value| origin == Origin::Backend || remote.attr("backend").and_then(Value::as_str) == Some("local");
    let missing: Vec<_> = secrets::remote_states(state)
        .filter(|(addr, remote)| !public.contains_key(addr) && is_reachable(remote))
        .collect();
    if missing.is_empty() {
        return;
    }
    block_on(async {
        let mut reads = tokio::task::JoinSet::new();
        for (addr, remote) in missing {
            let reader = RemoteStates(workdir.clone());
            reads.spawn(async move {
                let names = tokio::time::timeout(READ_TIMEOUT, public_names(&reader, &addr, &remote)).await.ok()??;
                Some((addr, names))
            });
        }
        public.extend(reads.join_all().await.into_iter().flatten());
    });
}

async fn public_names(reader: &RemoteStates, addr: &InstanceAddr, remote: &Value) -> Option<BTreeSet<Name>> {
    Some(secrets::public_names(&reader.read_again(addr, remote).await?))
}
