//! `-allow-deferral`: leaving for a later plan what cannot be planned yet, and all that depends on it.

use rustc_hash::FxHashMap;
use tempeh_plan::{Action, DeferralReason, Deferred, Plan};

use super::Planner;
use crate::eval::{InstanceScope, MAX_INSTANCES};
use crate::graph::{Kind, NodeId, ProviderNode};

impl Planner<'_> {
    /// Decides whether a node waits for a later plan.
    pub(super) fn defer(&self, id: NodeId) -> bool {
        let inherited =
            self.walk.graph.dag.waits_for(id.0).iter().find_map(|&first| self.deferrals[first].get().copied());
        let cause = inherited.or_else(|| self.is_unknown(id).then_some(id));
        cause.is_some_and(|cause| self.deferrals[id.0].set(cause).is_ok())
    }

    fn is_unknown(&self, id: NodeId) -> bool {
        let (walk, node) = (&self.walk, &self.walk.graph[id]);
        match &node.kind {
            Kind::Entry => walk
                .graph
                .config
                .call(node.module)
                .is_some_and(|(parent, call)| walk.has_unknown_members(parent, &call.repetition)),
            Kind::Resource(resource) => {
                resource.config.is_some_and(|config| walk.has_unknown_members(node.module, &config.repetition))
            }
            Kind::Provider(provider) => provider.has_resources && self.has_unknown_configuration(id, provider),
            _ => false,
        }
    }

    fn has_unknown_configuration(&self, id: NodeId, provider: &ProviderNode<'_>) -> bool {
        let scope = InstanceScope::new(&self.walk, self.walk.graph[id].module, 0);
        let members = self.walk.members(&provider.repetition, &scope, MAX_INSTANCES).unwrap_or_default();
        members
            .iter()
            .any(|member| provider.decoder.eval(&scope.with_member(member)).is_ok_and(|it| !it.is_wholly_known()))
    }

    /// Also takes back the destruction of whatever a deferred object still uses.
    pub(super) fn list_deferrals(&self, plan: &mut Plan) {
        let graph = self.walk.graph;
        let mut users = FxHashMap::default();
        for (id, node) in graph.nodes() {
            let (Some(resource), Some(&cause)) = (node.stored_resource(), self.deferrals[id.0].get()) else { continue };
            let reason = match graph[cause].kind {
                Kind::Provider(_) if resource.binding.as_ref().is_some_and(|it| it.node == cause) => {
                    DeferralReason::ProviderConfigUnknown
                }
                Kind::Entry if graph.path(cause).contains(graph.path(id)) => DeferralReason::InstanceCountUnknown,
                _ if cause == id => DeferralReason::InstanceCountUnknown,
                _ => DeferralReason::DeferredPrereq,
            };
            let provider = resource.binding.as_ref().map(|binding| binding.addr.source.clone());
            let cause = if matches!(graph[cause].kind, Kind::Entry) {
                graph.path(cause).to_string()
            } else {
                graph.name(cause)
            };
            plan.deferred.push(Deferred { block: resource.addr.clone(), provider, reason, cause });
            let instances = resource.stored.iter().flat_map(|(_, stored)| stored.instances.values());
            let used =
                instances.flat_map(tempeh_state::Instance::objects).flat_map(|(_, object)| object.dependencies.iter());
            users.extend(used.map(|name| (name.as_str(), &resource.addr)));
        }
        plan.changes.retain(|change| {
            let block = || change.addr.instance.resource.block();
            let user = (!users.is_empty() && change.action == Action::Delete)
                .then(|| users.get(block().to_string().as_str()))
                .flatten();
            let (provider, reason) = (&change.provider.source, DeferralReason::StillInUse);
            plan.deferred.extend(user.map(|user| Deferred {
                block: block(),
                provider: Some(provider.clone()),
                reason,
                cause: user.to_string(),
            }));
            user.is_none()
        });
        plan.deferred.sort_by(|a, b| a.block.cmp(&b.block));
        plan.deferred.dedup();
    }
}
