//! Ephemeral resources: opened when a walk reaches them, renewed while it lasts, and closed at its end.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures_util::future::join_all;
use tempeh_config::addr::{InstanceAddr, Mode, ResourceName};
use tempeh_plan::{Ephemeral, EphemeralStage, Event, EventSink};
use tempeh_provider::{Lease, Provider, Reply};
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempeh_value::{Marks, Value};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{InstanceScope, Outcome, Walk, all, assemble};
use crate::client::Client;
use crate::graph::{NodeId, ResourceNode};
use crate::object::propose_unknown;

/// The task that keeps one instance alive, and closes it when told to.
pub(super) struct Open {
    close: oneshot::Sender<()>,
    task: JoinHandle<Diagnostics>,
}

impl Walk<'_> {
    pub(super) async fn open_ephemeral(&self, id: NodeId, node: &ResourceNode<'_>) -> Outcome {
        let (Some(config), Some(binding), Mode::Ephemeral) = (node.config, &node.binding, node.mode()) else {
            return Ok(());
        };
        let module = self.graph[id].module;
        let mut values = Vec::new();
        for (scope, members) in self.scopes(module).zip(self.members_in_each(module, &config.repetition)?) {
            let opened = all(join_all(
                members.iter().map(|member| self.open_instance(id, &config.name, scope.with_member(member))),
            )
            .await)?;
            let resource = scope.resource_addr(&node.addr.name);
            let addrs = members.iter().map(|member| resource.instance(member.key.clone()));
            self.ephemerals.lock().extend(addrs.map(|addr| Ephemeral { addr, provider: binding.addr.source.clone() }));
            let instances = members.iter().map(|member| member.key.clone()).zip(opened);
            values.push(assemble(&config.repetition, instances, binding.schema.block.ty()));
        }
        self.publish(id, values);
        Ok(())
    }

    async fn open_instance(&self, id: NodeId, name: &ResourceName, scope: InstanceScope<'_>) -> Outcome<Value> {
        let addr = scope.resource_addr(name).instance(scope.key()).into();
        let client = Client::declared(id, &addr, &scope)?;
        client.preconditions(&scope)?;
        let (config, marks) = client.config(&scope)?.unmark_with_paths();
        let value = if config.is_wholly_known() && !self.waits_for_changes(id, &scope) {
            let _permit = client.permit().await?;
            client.validate(&config).await?;
            let opening = client.provider.open_ephemeral(&addr.instance.resource.name.ty, &config);
            let opened =
                client.accept(announce(&*self.engine.events, &addr.instance, EphemeralStage::Open, opening).await)?;
            let (close, told) = oneshot::channel();
            let holder = Holder {
                provider: Arc::clone(client.provider),
                addr: addr.instance.clone(),
                events: Arc::clone(&self.engine.events),
            };
            let task = self.engine.providers.runtime.spawn(holder.hold(opened.lease, told));
            self.leases.lock().push(Open { close, task });
            opened.value
        } else {
            propose_unknown(client.block(), &config)
        };
        let value = client.block().mark_sensitive(&value.mark_paths(&marks)).with_marks(Marks::EPHEMERAL);
        client.postconditions(&scope, &value)?;
        Ok(value)
    }

    /// The last opened goes first, since it may use the others.
    pub(super) async fn close_ephemerals(&self) {
        let leases = std::mem::take(&mut *self.leases.lock());
        for Open { close, task } in leases.into_iter().rev() {
            drop(close);
            self.report(task.await.unwrap_or_default());
        }
    }
}

struct Holder {
    provider: Arc<dyn Provider>,
    addr: InstanceAddr,
    events: Arc<dyn EventSink>,
}

impl Holder {
    async fn hold(self, mut lease: Lease, mut told_to_close: oneshot::Receiver<()>) -> Diagnostics {
        let (ty, mut problems) = (&self.addr.resource.name.ty, Vec::new());
        while let Some(renew_at) = lease.renew_at.take() {
            let wait = renew_at.duration_since(SystemTime::now()).unwrap_or_default();
            if tokio::time::timeout(wait, &mut told_to_close).await.is_ok() {
                return self.close(&lease, problems).await;
            }
            let reply =
                announce(&*self.events, &self.addr, EphemeralStage::Renew, self.provider.renew_ephemeral(ty, &lease))
                    .await;
            problems.extend(reply.diagnostics);
            lease = reply.result.unwrap_or(lease);
        }
        drop(told_to_close.await);
        self.close(&lease, problems).await
    }

    async fn close(&self, lease: &Lease, mut problems: Vec<tempeh_provider::Diagnostic>) -> Diagnostics {
        let closing = self.provider.close_ephemeral(&self.addr.resource.name.ty, lease);
        problems.extend(announce(&*self.events, &self.addr, EphemeralStage::Close, closing).await.diagnostics);
        problems.into_iter().map(|problem| Diagnostic::from(problem).with_address(self.addr.to_string())).collect()
    }
}

async fn announce<T>(
    events: &dyn EventSink,
    addr: &InstanceAddr,
    stage: EphemeralStage,
    call: impl Future<Output = Reply<T>>,
) -> Reply<T> {
    let start = Instant::now();
    events.event(Event::Ephemeral { addr, stage, elapsed: None });
    let reply = call.await;
    if !reply.has_errors() {
        events.event(Event::Ephemeral { addr, stage, elapsed: Some(start.elapsed()) });
    }
    reply
}
