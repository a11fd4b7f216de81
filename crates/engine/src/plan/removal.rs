//! Planning an object that is stored and no longer wanted.

use tempeh_plan::{Action, Change, Identities, PlanMode, Reason};
use tempeh_state::ObjectAddr;

use super::jobs::StoredObject;
use super::planner::Planner;
use super::prior::{Refreshed, prior_record};
use super::protection::check_prevent_destroy;
use super::results::ObjectPlan;
use crate::client::{Client, Loaded, ProviderData};
use crate::executor::Turn;
use crate::graph::{Graph, ResourceNode};
use crate::ids::NodeId;
use crate::log::Fallible;

/// Whether a `removed` block forgets the resource's objects, in a dialect that does not read those.
pub(super) fn is_forgotten_unread(node: &ResourceNode<'_>, graph: &Graph<'_>) -> bool {
    node.removed.is_some_and(|removed| !removed.destroy) && !graph.config.root().dialect.refreshes_forgotten
}

impl Planner<'_> {
    /// Refreshes the object and, unless that is all that was asked for, plans its removal.
    pub(super) async fn plan_unwanted(
        &self,
        id: NodeId,
        addr: &ObjectAddr,
        stored: StoredObject<'_>,
        reason: Option<Reason>,
        turn: Turn<'_>,
    ) -> Fallible<ObjectPlan> {
        let resource = self.context.graph.bound(id)?;
        let early = self.early_reads.take(id, addr).await;
        let client = Client::for_stored(self.context, resource, addr, stored.provider_key.clone(), turn).await?;
        // A refresh forgets nothing, so there the object counts like any other.
        let is_refresh = self.request.options.mode == PlanMode::RefreshOnly;
        let Refreshed { current, drift } = match early.filter(|read| read.fits(&client)) {
            _ if !is_refresh && is_forgotten_unread(client.node(), self.context.graph) => {
                Refreshed::unread(self.load(&client, stored.object).await?)
            }
            Some(read) => self.adopt(&client, *read),
            None => self.refresh(&client, self.load(&client, stored.object).await?).await?,
        };

        let mut plan = ObjectPlan { drift, ..ObjectPlan::default() };
        if let Some(current) = &current {
            if !is_refresh {
                let change = self.removal(&client, current, reason).await?;
                plan.objection = check_prevent_destroy(&client, &change).err().map(Box::new);
                plan.change = Some(change);
            } else if addr.deposed.is_none() {
                plan.value = Some(current.value.clone());
            }
        }
        plan.record = prior_record(&client, true, current);
        Ok(plan)
    }

    /// The change that destroys an object, or forgets it if `destroy = false` says so. A `removed` block has the last word.
    pub(super) async fn removal(&self, client: &Client<'_>, old: &Loaded, reason: Option<Reason>) -> Fallible<Change> {
        let (is_spared, reason) = match client.node().removed {
            Some(removed) => (!removed.destroy, reason),
            None if client.node().skips_destroy() => (true, Some(Reason::ForgotBecauseLifecycleDestroyInConfig)),
            None if old.object.skip_destroy => (true, Some(Reason::ForgotBecauseLifecycleDestroyInState)),
            None => (false, reason),
        };
        let action = if is_spared { Action::Forget } else { Action::Delete };
        let mut change = client.change(action, &old.value, &client.null());
        change.moved_from = self.moved_from(client);
        change.reason = reason;
        if reason == Some(Reason::DeleteBecauseNoResourceConfig) && change.moved_from.is_some() {
            change.reason = Some(Reason::DeleteBecauseNoMoveTarget);
        }
        let data = client.data_of(&old.object);
        let planned = if is_spared { ProviderData::default() } else { client.plan_destroy(&old.value, &data).await? };
        change.private = planned.private;
        change.identities = Identities::of(data.identity, planned.identity);
        self.warn_of_skipped_provisioners(client, &change, &old.object);
        Ok(change)
    }
}
