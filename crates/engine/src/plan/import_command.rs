//! The `import` command: a walk that reads data sources and one existing object, and plans no change.

use tempeh_config::addr::{InstanceAddr, Mode};
use tempeh_plan::PlanMode;
use tempeh_state::State;
use tempeh_syntax::{Diagnostic, Diagnostics};

use super::{PlanOptions, Refresh, Request};
use crate::Engine;
use crate::graph::{Graph, Purpose};
use crate::moves::Moves;

impl Engine<'_> {
    /// Returns the state with the existing object `id` at `addr`.
    pub fn import(&self, state: &State, addr: &InstanceAddr, id: &str, diagnostics: &mut Diagnostics) -> Option<State> {
        diagnostics.ok(self.check_import(state, addr, id))?;
        // Blocks whose instances are not known yet are no reason to refuse.
        let (mode, refresh) = (PlanMode::RefreshOnly, Refresh::None);
        let options = PlanOptions { mode, refresh, allow_deferral: true, ..PlanOptions::default() };
        let request = Request { import: Some((addr, id.into())), ..Request::new(self, &options, diagnostics)? };
        let graph = Graph::build(self, state, &request.selector, Purpose::Import, diagnostics)?;
        if diagnostics.has_errors() {
            return None;
        }
        let plan =
            Some(request.plan_changes(&graph, state, &Moves::default(), diagnostics)).filter(|it| !it.errored)?;
        if has_object(&plan.prior_state, addr) {
            return Some(plan.prior_state);
        }
        // At an address that is not declared, the next plan would destroy the object.
        diagnostics.push(match plan.deferred.iter().find(|deferred| deferred.block == addr.resource.block()) {
            Some(deferred) => {
                let detail = format!("{addr} waits for {}, which needs an apply first.", deferred.cause);
                Diagnostic::error("Import target is not known yet", detail)
            }
            None => undeclared(addr),
        });
        None
    }

    fn check_import(&self, state: &State, addr: &InstanceAddr, id: &str) -> Result<(), Diagnostic> {
        if addr.mode() != Mode::Managed {
            return Err(Diagnostic::error("Invalid import address", "Only a managed resource can be imported."));
        }
        if id.is_empty() {
            return Err(Diagnostic::error("Invalid import id", "The id is empty."));
        }
        if has_object(state, addr) {
            let detail = format!("{addr} already has an object. To import another, first remove that with state rm.");
            return Err(Diagnostic::error("Resource already managed", detail));
        }
        self.config.resource(&addr.resource.block()).map(drop).ok_or_else(|| undeclared(addr))
    }
}

fn has_object(state: &State, addr: &InstanceAddr) -> bool {
    state.instance(addr).is_some_and(|instance| instance.current.is_some())
}

fn undeclared(addr: &InstanceAddr) -> Diagnostic {
    Diagnostic::error("Configuration for import target does not exist", format!("Declare {addr} before importing it."))
}
