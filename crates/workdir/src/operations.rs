//! What planning and applying take beyond the engine: guards before, and the journal and the save around.

use std::collections::HashSet;

use tempeh_engine::{Engine, PlanOptions};
use tempeh_plan::{Plan, PlanMode};
use tempeh_state::{Journal, Revision, State, StateFile};
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::stored::OpenSession;
use crate::{Outcome, Workdir, block_on, cannot, encryption, fail, files};

/// What others who wait for the lock are told, in the peers' words.
pub const APPLYING: &str = "OperationTypeApply";

/// Where a state goes when its backend will not take it.
const RESCUE_FILE: &str = "errored.tfstate";

pub struct Applied {
    pub state: State,
    pub diagnostics: Diagnostics,
    /// If not, the journal has what the stored state lacks.
    pub is_saved: bool,
}

/// A plan, which is `errored` if there is something to show beside the errors.
pub fn plan(engine: &Engine<'_>, state: &State, options: &PlanOptions) -> Outcome<(Plan, Diagnostics)> {
    if engine.config.root().files.is_empty() && options.mode == PlanMode::Normal {
        let detail = "This folder has no configuration files, so a plan would destroy everything. \
                      If that is what you want, use -destroy.";
        return fail("No configuration files", detail);
    }
    let mut diagnostics = Diagnostics::new();
    let Some(mut plan) = engine.plan(state, options, &mut diagnostics) else { return Err(diagnostics) };
    plan.errored |= diagnostics.has_errors();
    Ok((plan, diagnostics))
}

/// Opens the journal, has `carry_out` apply the plan, and saves the state however that ends.
///
/// `refreshed` says whether the plan read every object from its provider.
pub fn apply(
    workdir: &Workdir,
    session: &mut OpenSession,
    plan: &Plan,
    refreshed: bool,
    carry_out: impl FnOnce(&dyn Journal, &mut Diagnostics) -> State,
) -> Outcome<Applied> {
    let in_doubt = refreshed && !session.interrupted().is_empty();
    let looked_at = plan.changes.iter().chain(&plan.drift).filter(|_| in_doubt);
    let read: HashSet<_> = looked_at.map(|change| &change.addr).collect();
    let journal = block_on(session.begin_apply(&plan.prior_state, |addr| read.contains(addr)))?;
    session.take_notices().into_iter().for_each(|notice| workdir.report(notice));
    let mut diagnostics = Diagnostics::new();
    let state = carry_out(&*journal, &mut diagnostics);
    let is_saved = diagnostics.ok(block_on(session.save(&state))).is_some();
    if !is_saved {
        diagnostics.extend(rescue(workdir, &state, session.revision()).map_or_else(|errors| errors, Into::into));
    }
    Ok(Applied { state, diagnostics, is_saved })
}

/// Keeps a second copy of what the journal holds, in case that is as unreachable as the state.
fn rescue(workdir: &Workdir, state: &State, revision: Option<&Revision>) -> Outcome<Diagnostic> {
    let file = StateFile::new(revision.map_or_else(Revision::first, Revision::next), state.clone());
    let plain = file.encode().map_err(cannot("write", RESCUE_FILE))?;
    let bytes = encryption::current(workdir)?.state.encrypt_state(plain).map_err(cannot("encrypt", RESCUE_FILE))?;
    files::rewrite_durably(&workdir.path(RESCUE_FILE), &bytes)?;
    let detail = format!(
        "The next command recovers this apply's work from the journal. \
         Should that be lost too, run: tempeh state push {RESCUE_FILE}"
    );
    Ok(Diagnostic::error(format!("The state was written to {RESCUE_FILE} instead"), detail))
}

/// A plan holds only for the very state that it was made from.
pub fn check_fresh(planned_from: Option<&Revision>, current: Option<&Revision>) -> Outcome<()> {
    match (planned_from, current) {
        _ if planned_from == current => Ok(()),
        (Some(planned_from), current) if current.is_none_or(|current| current.lineage != planned_from.lineage) => {
            fail("Saved plan does not match the given state", "It was made from a state of another lineage.")
        }
        _ => fail("Saved plan is stale", "The state has changed since this plan was made. Plan again."),
    }
}
