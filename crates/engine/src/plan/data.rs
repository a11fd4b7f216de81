//! Planning one instance of a data source: it is read now, unless it must wait for the apply.

use tempeh_plan::{Action, Change, PlanMode, Reason};
use tempeh_state::Record;

use super::Planner;
use super::resource::ObjectPlan;
use crate::client::Client;
use crate::eval::{InstanceScope, Outcome};
use crate::object::propose_unknown;

impl Planner<'_> {
    pub(super) async fn plan_data(&self, client: &Client<'_>, scope: &InstanceScope<'_>) -> Outcome<ObjectPlan> {
        client.preconditions(scope)?;
        let config = client.config(scope)?;
        let (plain, marks) = config.unmark_with_paths();
        let unread = || propose_unknown(client.block(), &plain).mark_paths(&marks);
        let is_in_check = client.node.config.is_some_and(|config| config.check.is_some());
        let deferral = if config.is_wholly_known() {
            self.walk.waits_for_changes(client.id, scope).then_some(Reason::ReadBecauseDependencyPending)
        } else {
            Some(Reason::ReadBecauseConfigUnknown)
        };
        let value = match deferral {
            Some(_) => unread(),
            None if is_in_check => client.read_data(&config).await.unwrap_or_else(|errors| {
                self.walk.fail_check_data(client.id, scope, errors);
                unread()
            }),
            None => client.read_data(&config).await?,
        };
        let record = match deferral {
            Some(_) => Record::Removed(client.addr.clone()),
            None => Record::Stored(client.stored(client.loaded(value.unknown_as_null(), Vec::new()).object)),
        };
        let reads_at_apply = self.request.options.mode != PlanMode::RefreshOnly;
        let reason = deferral.or(is_in_check.then_some(Reason::ReadBecauseCheckNested)).filter(|_| reads_at_apply);
        let moved_from = reason.and_then(|_| self.moved_from(client));
        let change =
            reason.map(|_| Change { reason, moved_from, ..client.change(Action::Read, &client.null(), &value) });
        let value = client.block().mark_sensitive(&value);
        let objection = client.postconditions(scope, &value).err();
        // What will never be read is absent, as an object that does not exist yet is.
        let value = (deferral.is_none() || reads_at_apply).then_some(value);
        Ok(ObjectPlan { change, drift: None, record: Some(Box::new(record)), value, objection })
    }
}
