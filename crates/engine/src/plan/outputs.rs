//! The changes to the root module's outputs.

use tempeh_config::ModuleId;
use tempeh_config::addr::Name;
use tempeh_plan::{Action, OutputChange, Plan};
use tempeh_state::Output;
use tempeh_value::Value;

use crate::eval::Walk;
use crate::graph::Selector;

/// Those that are known already also enter the prior state.
pub(super) fn plan(walk: &Walk<'_>, selector: &Selector, plan: &mut Plan) {
    let (declared, stored) = (&walk.graph.config.root().outputs, &walk.stored.state.outputs);
    for (name, output) in walk.root_outputs() {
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
            store(&mut plan.prior_state, name, output);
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

pub(crate) fn store(state: &mut tempeh_state::State, name: &Name, output: Output) {
    if output.value.is_null() {
        state.outputs.remove(name);
    } else {
        state.outputs.insert(name.clone(), Output { value: output.value.unknown_as_null(), ..output });
    }
}

impl Walk<'_> {
    /// Those that this walk has evaluated. They may hold unknowns.
    pub(crate) fn root_outputs(&self) -> impl Iterator<Item = (&Name, Output)> {
        let nodes = &self.graph.module(ModuleId::ROOT).outputs;
        self.graph.config.root().outputs.values().zip(nodes).filter_map(|(config, (name, id))| {
            let value = self.published(*id, 0)?.unmark_deep().0;
            Some((name, Output { value, sensitive: config.sensitive, deprecated: config.deprecated.clone() }))
        })
    }
}
