//! `replace_triggered_by`.

use tempeh_config::addr::{InstanceKey, Mode, ResourceName};
use tempeh_config::module::KeyedPath;
use tempeh_plan::Action;
use tempeh_syntax::{Diagnostic, Diagnostics, StepKind};

use super::Planner;
use crate::client::Client;
use crate::eval::{InstanceScope, Outcome, key_step};
use crate::object::path_of;

impl Planner<'_> {
    pub(super) fn is_triggered(&self, client: &Client<'_>, scope: &InstanceScope<'_>) -> Outcome<bool> {
        for trigger in client.node.config.iter().flat_map(|config| &config.lifecycle.replace_triggered_by) {
            if self.fires(trigger, scope)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An object fires when it is updated or replaced; an attribute, when that also changes its value.
    fn fires(&self, trigger: &KeyedPath, scope: &InstanceScope<'_>) -> Outcome<bool> {
        let steps = trigger.resolve(|expr| key_step(expr, scope))?;
        let [StepKind::Attr(ty), StepKind::Attr(name), rest @ ..] = &steps[..] else { return Err(Diagnostics::new()) };
        let name = ResourceName { mode: Mode::Managed, ty: ty.clone(), name: name.clone() };
        let key = rest.first().map(InstanceKey::of_step).unwrap_or_default();
        let missing = || {
            Diagnostic::error("Invalid replace_triggered_by expression", format!("{name}{key} has no instance."))
                .at(trigger.span)
        };
        let id = self.walk.graph.module(scope.module).resource(&name);
        let plan = id
            .and_then(|id| self.resource_plan(id, scope.ordinal))
            .filter(|plan| !plan.changes.is_empty())
            .ok_or_else(missing)?;
        if rest.is_empty() {
            return Ok(plan.is_modified);
        }
        let position =
            plan.changes.binary_search_by(|it| (&it.addr.instance.key, &it.addr.deposed).cmp(&(&key, &None)));
        let change = &plan.changes[position.map_err(|_| missing())?];
        let path = path_of(&rest[usize::from(!key.is_none())..]);
        let part = |value: &tempeh_value::Value| path.apply(&value.unmark_deep().0);
        let is_modified = modifies(change.action);
        Ok(is_modified && (path.is_empty() || part(&change.before) != part(&change.after)))
    }
}

/// Whether an action can fire a trigger. Creating and destroying do not.
pub(crate) fn modifies(action: Action) -> bool {
    action == Action::Update || action.is_replace()
}
