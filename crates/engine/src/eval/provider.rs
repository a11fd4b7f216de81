//! Starting and configuring providers, and choosing among the instances of one configuration.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use rustc_hash::FxHashMap;
use tempeh_config::addr::InstanceKey;
use tempeh_provider::Provider;
use tempeh_syntax::{Diagnostic, Diagnostics, Expr, Name};

use super::{InstanceScope, MAX_INSTANCES, Member, Outcome, Phase, Placement, Walk, all, instance_key};
use crate::graph::{Binding, Edge, Graph, NodeId, ProviderKey, ProviderNode};

/// The running instances of each provider node.
pub(super) struct Instances(FxHashMap<NodeId, OnceLock<BTreeMap<InstanceKey, Running>>>);

struct Running {
    provider: Arc<dyn Provider>,
    /// Whether a later walk may use it.
    is_kept: bool,
}

impl Instances {
    pub(super) fn new(graph: &Graph<'_>) -> Self {
        Self(graph.nodes().filter(|(_, node)| node.provider().is_some()).map(|(id, _)| (id, OnceLock::new())).collect())
    }

    fn of(&self, id: NodeId) -> Option<&BTreeMap<InstanceKey, Running>> {
        self.0.get(&id)?.get()
    }
}

impl Walk<'_> {
    pub(super) async fn start_provider(&self, id: NodeId, node: &ProviderNode<'_>) -> Outcome {
        let scope = InstanceScope::new(self, self.graph[id].module, 0);
        if let Some(expr) = node.repetition.expr().filter(|_| self.phase == Phase::Validate) {
            self.require_static(id, expr)?;
        }
        let members = self.members(&node.repetition, &scope, MAX_INSTANCES)?;
        let start = async |member: &Member| {
            Ok((member.key.clone(), self.start_instance(id, node, scope.with_member(member)).await?))
        };
        let running = all(join_all(members.iter().map(start)).await)?;
        self.providers.0[&id].get_or_init(|| running.into_iter().collect());
        Ok(())
    }

    /// A provider's instances must outlive what they manage, so no resource may decide them.
    fn require_static(&self, id: NodeId, for_each: &Expr) -> Outcome {
        let within = |edge: &&Edge| edge.span.is_some_and(|span| for_each.span.contains(span));
        let Some(edge) = self.graph[id].edges.iter().filter(within).find(|it| self.graph.follows_a_resource(it.to))
        else {
            return Ok(());
        };
        let detail = "A provider's for_each may use variables and locals, but nothing that comes from a resource.";
        Err(Diagnostic::error("Dynamic value in static context", detail).at(edge.span).into())
    }

    async fn start_instance(&self, id: NodeId, node: &ProviderNode<'_>, scope: InstanceScope<'_>) -> Outcome<Running> {
        let (pool, source, key) = (self.engine.providers, &node.addr.source, scope.key());
        let place = Placement { span: node.block.map(|it| it.span), decoder: Some(&node.decoder), subject: &node.addr };
        let has_arguments = node.block.is_some_and(|block| !block.body.is_empty());
        if node.is_mock || self.phase != Phase::Validate && !node.has_resources && node.block.is_none() {
            return Ok(Running { provider: pool.for_functions(source).await?, is_kept: true });
        }
        if self.phase == Phase::Validate {
            let provider = pool.unconfigured(source).await?;
            if has_arguments {
                self.accept(provider.validate_config(&node.decoder.eval(&scope)?.unmark_deep().0).await, &place)?;
            }
            return Ok(Running { provider, is_kept: true });
        }
        if node.missing.has_errors() {
            let problems = node.missing.iter().map(|problem| problem.detail.as_str()).collect::<Vec<_>>().join(" ");
            let detail = format!("{} needs a provider block with arguments. {problems}", node.addr);
            return Err(Diagnostic::error("Invalid provider configuration", detail).at(place.span).into());
        }
        let config = node.decoder.eval(&scope)?.unmark_deep().0;
        // A provider may read, when it is configured, something that a resource upstream of it makes.
        let is_kept = config.is_wholly_known() && !self.graph.follows_a_resource(id);
        if let Some(provider) = pool.reuse(&node.addr, &key, &config).filter(|_| is_kept) {
            return Ok(Running { provider, is_kept });
        }
        let _stopwatch = self.engine.profile.map(|profile| profile.time(source, &"start and configure"));
        let provider = pool.fresh(source).await?;
        self.accept(provider.validate_config(&config).await, &place)?;
        self.accept(provider.configure(&config).await, &place)?;
        if is_kept {
            pool.keep(&node.addr, &key, config, Arc::clone(&provider));
        }
        Ok(Running { provider, is_kept })
    }

    pub(super) async fn retire_providers(&self) {
        let running = self.providers.0.values().filter_map(OnceLock::get).flat_map(BTreeMap::values);
        join_all(running.filter(|it| !it.is_kept).map(|it| self.engine.providers.retire(&it.provider))).await;
    }

    /// Which instance of its provider configuration a declared instance uses.
    pub(crate) fn provider_key(&self, binding: &Binding<'_>, scope: &InstanceScope<'_>) -> Outcome<InstanceKey> {
        let (expr, scope) = match binding.key {
            _ if self.phase == Phase::Validate => return Ok(InstanceKey::None),
            ProviderKey::None => return Ok(InstanceKey::None),
            ProviderKey::OfResource(expr) => (expr, Some(*scope)),
            ProviderKey::OfCall(module, expr) => {
                let mut scopes = std::iter::successors(Some(*scope), InstanceScope::caller);
                (expr, scopes.find(|scope| scope.module == module).and_then(|scope| scope.caller()))
            }
        };
        let key = match instance_key(expr, &scope.ok_or_else(Diagnostics::new)?)? {
            InstanceKey::Int(index) => InstanceKey::Str(Name::from(index.to_string())),
            key => key,
        };
        if self.providers.of(binding.node).is_some_and(|instances| !instances.contains_key(&key)) {
            let detail = format!("{} has no instance {key}.", binding.addr);
            return Err(Diagnostic::error("Provider instance not present", detail).at(expr.span).into());
        }
        Ok(key)
    }

    pub(crate) fn provider(&self, id: NodeId, key: &InstanceKey) -> Option<&Arc<dyn Provider>> {
        self.providers.of(id)?.get(key).map(|running| &running.provider)
    }

    /// For calls that any instance of a configuration can serve.
    pub(crate) fn any_provider(&self, id: NodeId) -> Option<&Arc<dyn Provider>> {
        self.providers.of(id)?.values().next().map(|running| &running.provider)
    }
}
