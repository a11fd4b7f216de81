//! Planning one instance of a data source: it is read now, unless it must wait for the apply.

use tempeh_plan::{Action, Change, Forecast, ForecastRead, PlanMode, Reason};
use tempeh_provider::remote_state_with;
use tempeh_state::Record;
use tempeh_value::Value;

use super::planner::Planner;
use super::results::ObjectPlan;
use crate::client::{Client, ProviderData};
use crate::evaluator::{InstanceScope, fail_check_data, postconditions, preconditions};
use crate::log::{Failure, Fallible};
use crate::object::propose_unknown;

impl Planner<'_> {
    pub(super) async fn plan_data(&self, client: &Client<'_>, scope: &InstanceScope<'_>) -> Fallible<ObjectPlan> {
        let id = client.resource.id;
        preconditions(id, scope)?;
        let config = client.config(scope)?;
        let mut waits_because = if !config.is_wholly_known() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else if self.pending.must_wait(id, scope) {
            Some(Reason::ReadBecauseDependencyPending)
        } else {
            None
        };

        let value;
        let record;
        if waits_because.is_some() {
            value = unread(client, &config);
            record = Record::Removed(client.addr.clone());
        } else if let Some(forecast) = self.read_forecast(client, &config) {
            waits_because = Some(Reason::ReadBecauseDependencyPending);
            value = forecast;
            record = Record::Removed(client.addr.clone());
        } else {
            value = read(client, scope, &config).await?;
            record = Record::Stored(
                client.stored(client.new_object(value.unknown_as_null(), ProviderData::default()).object),
            );
        }

        // A check block's data source is read both now and after the changes.
        let reason = waits_because.or(client.node().check.map(|_| Reason::ReadBecauseCheckNested));
        let is_refresh = self.request.options.mode == PlanMode::RefreshOnly;
        let mut plan = ObjectPlan { record: Some(Box::new(record)), ..ObjectPlan::default() };
        if reason.is_some() && !is_refresh {
            let read = client.change(Action::Read, &client.null(), &value);
            plan.change = Some(Change { reason, moved_from: self.moved_from(client), ..read });
        }
        let value = client.schema().mark_sensitive(&value);
        plan.objection = postconditions(id, scope, &value).err().map(Box::new);
        // A refresh never gets to read one that waits, so it is like an object that is not created yet.
        let is_never_read = is_refresh && waits_because.is_some();
        if !is_never_read {
            plan.value = Some(value);
        }
        Ok(plan)
    }

    /// The value of a `terraform_remote_state` whose state another root's plan is about to change.
    fn read_forecast(&self, client: &Client<'_>, config: &Value) -> Option<Value> {
        let forecasts = self.request.engine.forecasts?;
        // That is the built-in provider's only data source.
        if !client.resource.binding.addr.source.is_builtin() {
            return None;
        }
        let (config, marks) = config.unmark_with_paths();
        let Forecast { root, outputs, changed, is_new, .. } = forecasts.of(&config)?;
        if *is_new {
            self.pending.note_new_root(client.resource.id);
        }
        let read = ForecastRead { addr: client.addr.instance.clone(), root: root.clone(), changed: changed.clone() };
        self.forecast_reads.lock().push(read);
        Some(remote_state_with(&config, outputs.clone()).mark_paths(&marks))
    }
}

async fn read(client: &Client<'_>, scope: &InstanceScope<'_>, config: &Value) -> Fallible<Value> {
    match (client.read_data(config).await, client.node().check) {
        (Err(Failure::Errors(errors)), Some(check)) => {
            fail_check_data(check, scope, errors);
            Ok(unread(client, config))
        }
        (result, _) => result,
    }
}

/// What is known of the result from the marked configuration alone.
fn unread(client: &Client<'_>, config: &Value) -> Value {
    let (config, marks) = config.unmark_with_paths();
    propose_unknown(client.schema(), &config).mark_paths(&marks)
}
