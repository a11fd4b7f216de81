//! Destroying or forgetting one object.

use tempeh_config::addr::Mode;
use tempeh_config::module::When;
use tempeh_plan::{Action, Change, Event};
use tempeh_state::{Object, ObjectAddr, Operation, Record, Status};
use tempeh_syntax::Diagnostics;
use tempeh_value::Value;

use super::{Applier, provision};
use crate::client::Client;
use crate::eval::{Each, InstanceScope, Member, Outcome};
use crate::graph::NodeId;

impl Applier<'_> {
    pub(super) async fn destroy_object(&self, step: usize, id: NodeId, index: usize) -> Outcome {
        let change = &self.plan.changes[index];
        if change.action == Action::Forget || change.addr.instance.mode() != Mode::Managed {
            self.ledger.note(&Record::Removed(change.addr.clone()));
            if change.action == Action::Forget {
                self.walk.engine.events.event(Event::Forgotten { addr: &change.addr });
            }
            return Ok(());
        }
        let old = self.plan.prior_state.object(&change.addr).ok_or_else(Diagnostics::new)?;
        // Its replacement has set it aside by now.
        let deposed = self.schedule.deposed_keys.get(&index).or(change.addr.deposed.as_ref()).cloned();
        let addr = ObjectAddr { instance: change.addr.instance.clone(), deposed };
        let client = Client::new(&self.walk, id, &addr, change.provider_key.clone())?.for_step(step);
        let _permit = client.permit().await?;
        client.announce(Action::Delete, &change.before, self.destroy(&client, change, old)).await.map(drop)
    }

    async fn destroy(&self, client: &Client<'_>, change: &Change, old: &Object) -> Outcome<Value> {
        if client.addr.deposed.is_none() && old.status == Status::Ready {
            let member = Member { key: client.addr.instance.key.clone(), each: Each::None };
            let scope = InstanceScope::new(&self.walk, self.walk.graph[client.id].module, 0).with_member(&member);
            provision::run(client, &scope.with_self(client.id, &change.before), When::Destroy).await?;
        }
        // Providers expect what they planned, which holds the current timeouts. But the replacement of a tainted
        // object was planned without its private data, and a deposed object's went to its successor.
        let was_planned =
            change.action == Action::Delete || (client.addr.deposed.is_none() && old.status == Status::Ready);
        let private = if was_planned { &change.private } else { &old.private };
        self.ledger.intend(client, Operation::Delete).await?;
        let applied = client.apply(&change.before, &client.null(), &client.null(), private).await;
        if !applied.errors.has_errors() {
            return self.ledger.commit(client, &Record::Removed(client.addr.clone())).await.map(|()| applied.value);
        }
        if applied.value.is_null() {
            return Err(self.abandon(client, applied));
        }
        let remains = client.reloaded(old, applied.value, applied.private);
        self.ledger.note(&Record::Stored(client.stored(remains.object)));
        Err(applied.errors)
    }
}
