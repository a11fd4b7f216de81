//! A plan as text and as JSON.

pub(crate) mod actions;
mod header;
mod json;
pub(crate) mod notes;
mod text;

pub use json::{configuration_json, json, module_json};
pub(crate) use json::{deferred_change, interrupted_operation};
pub use notes::{deferral_reason, moved_blocks};
use tempeh_addr::Mode;
use tempeh_plan::{Action, Change, Counts, Ephemeral, Plan, PlanMode};
pub use text::text;
pub(crate) use text::{change_text, drift_text, drifted_text, notable_drift, output_changes};

/// That a data source's old result is dropped is nobody's concern.
fn is_reported(change: &Change) -> bool {
    change.action != Action::Delete || change.addr.instance.mode() == Mode::Managed
}

/// The changes that a reader is told of.
pub(crate) fn notable_changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    let is_stored = |change: &Change| change.addr.instance.mode() != Mode::Ephemeral;
    plan.changes.iter().filter(move |change| change.does_anything() && is_reported(change) && is_stored(change))
}

/// A move alone counts as drift only where the plan has no changes to report it with.
pub(crate) fn reported_drift(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.drift.iter().filter(|drift| plan.mode == PlanMode::RefreshOnly || drift.action != Action::NoOp)
}

/// The ephemeral instances that programs are told of.
pub(crate) fn listed_ephemerals(plan: &Plan) -> &[Ephemeral] {
    if plan.dialect.lists_ephemerals { &plan.ephemerals } else { &[] }
}

/// What follows `Plan: `.
pub(crate) fn summary(plan: &Plan) -> String {
    let Counts { import, add, change, destroy, forget, invoke } = plan.counts();
    let import = if import > 0 { format!("{import} to import, ") } else { String::new() };
    let forget =
        if forget > 0 && plan.dialect.counts_forgotten { format!(", {forget} to forget") } else { String::new() };
    let actions = if invoke > 0 { format!(" Actions: {invoke} to invoke.") } else { String::new() };
    format!("{import}{add} to add, {change} to change, {destroy} to destroy{forget}.{actions}")
}
