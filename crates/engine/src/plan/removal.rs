//! Planning an object that is stored and no longer wanted.

use tempeh_plan::{Action, Change, PlanMode, Reason};
use tempeh_syntax::Diagnostics;

use super::Planner;
use super::instance::check_prevent_destroy;
use super::jobs::Job;
use super::prior::{Refreshed, prior_record};
use super::resource::ObjectPlan;
use crate::client::{Client, Loaded};
use crate::eval::Outcome;
use crate::graph::NodeId;

impl Planner<'_> {
    pub(super) async fn plan_removal(&self, id: NodeId, job: &Job<'_>, reason: Option<Reason>) -> Outcome<ObjectPlan> {
        let (addr, (stored, provider_key)) = (job.addr(), job.stored.ok_or_else(Diagnostics::new)?);
        let client = Client::new(&self.walk, id, &addr, provider_key.clone())?;
        let _permit = client.permit().await?;
        let Refreshed { current, drift } = self.refresh(&client, self.load(&client, stored).await?).await?;
        let (mut change, mut value) = (None, None);
        match &current {
            None => {}
            Some(kept) if self.request.options.mode == PlanMode::RefreshOnly => {
                value = job.deposed.is_none().then(|| kept.value.clone());
            }
            Some(doomed) => change = Some(self.removal(&client, doomed, reason).await?),
        }
        let objection = change.as_ref().and_then(|change| check_prevent_destroy(&client, change).err());
        Ok(ObjectPlan { change, drift, record: prior_record(&client, job, current), value, objection })
    }

    pub(super) async fn removal(
        &self,
        client: &Client<'_>,
        doomed: &Loaded,
        reason: Option<Reason>,
    ) -> Outcome<Change> {
        let is_spared = client.node.removed.is_some_and(|removed| !removed.destroy);
        let action = if is_spared { Action::Forget } else { Action::Delete };
        let mut change = client.change(action, &doomed.value, &client.null());
        change.moved_from = self.moved_from(client);
        change.reason = match reason {
            Some(Reason::DeleteBecauseNoResourceConfig) if change.moved_from.is_some() => {
                Some(Reason::DeleteBecauseNoMoveTarget)
            }
            reason => reason,
        };
        if !is_spared {
            change.private = client.plan_destroy(&doomed.value, &doomed.object.private).await?;
        }
        Ok(change)
    }
}
