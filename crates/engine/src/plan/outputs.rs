//! The changes to the root module's outputs.

use tempeh_config::addr::Name;
use tempeh_plan::{Action, OutputChange, Plan};
use tempeh_state::Output;
use tempeh_value::Value;

use crate::eval::{Walk, store_output};
use crate::graph::Selector;

/// Those that are known already also enter the prior state.
pub(super) fn plan(walk: &Walk<'_>, selector: &Selector, plan: &mut Plan) {
    let (declared, stored) = (&walk.graph.config.root().outputs, &walk.stored.state.outputs);
    for (_, name, output) in walk.root_outputs() {
        let before = stored.get(name);
        let action = match before {
            None if output.value.is_null() => Action::NoOp,
            None => Action::Create,
            Some(before) if is_same(before, &output) => Action::NoOp,
            Some(_) => Action::Update,
        };
        plan.outputs.push(OutputChange {
            name: name.clone(),
            action,
            before: before.map_or(Value::NULL, |before| before.value.clone()),
            after: output.value.clone(),
            sensitive: output.sensitive || before.is_some_and(|before| before.sensitive),
        });
        if output.value.is_wholly_known() {
            store_output(&mut plan.prior_state, name, output);
        }
    }
    let orphans = stored.iter().filter(|(name, _)| selector.is_everything() && !declared.contains_key(*name));
    plan.outputs.extend(orphans.map(deletion));
    plan.outputs.sort_by(|a, b| a.name.cmp(&b.name));
}

/// A partial destroy leaves the outputs as they are.
pub(super) fn plan_removal(walk: &Walk<'_>, selector: &Selector, plan: &mut Plan) {
    plan.outputs.extend(walk.stored.state.outputs.iter().filter(|_| selector.is_everything()).map(deletion));
}

fn is_same(a: &Output, b: &Output) -> bool {
    a.value.equality(&b.value) == Some(true) && (a.sensitive, &a.deprecated) == (b.sensitive, &b.deprecated)
}

fn deletion((name, output): (&Name, &Output)) -> OutputChange {
    let (before, sensitive) = (output.value.clone(), output.sensitive);
    OutputChange { name: name.clone(), action: Action::Delete, before, after: Value::NULL, sensitive }
}
