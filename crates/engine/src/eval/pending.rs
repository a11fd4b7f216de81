//! Whether a data source or ephemeral resource must wait for changes that are only planned.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashSet;
use tempeh_config::addr::Mode;

use super::{InstanceScope, Walk};
use crate::graph::{Edge, NodeId, Why};

/// What planning has found out about one node.
#[derive(Default)]
pub(super) struct Pending {
    /// Whether it, or anything that it depends on, changes.
    anywhere: AtomicBool,
    /// For a managed resource that changes: in which instances of its module it does.
    in_module: OnceLock<Vec<bool>>,
}

impl Walk<'_> {
    /// Call before visiting a node.
    pub(crate) fn inherit_changes(&self, id: NodeId) {
        let inherits =
            self.graph.dag.waits_for(id.0).iter().any(|&it| self.pending[it].anywhere.load(Ordering::Acquire));
        self.pending[id.0].anywhere.store(inherits, Ordering::Release);
    }

    pub(crate) fn note_changes(&self, id: NodeId, in_module: Vec<bool>) {
        self.pending[id.0].anywhere.store(true, Ordering::Release);
        self.pending[id.0].in_module.get_or_init(|| in_module);
    }

    /// It waits for the managed resources that it names, and for all that lies behind any other `depends_on`, its
    /// modules' included. With conditions, it waits for everything upstream.
    pub(crate) fn waits_for_changes(&self, id: NodeId, scope: &InstanceScope<'_>) -> bool {
        let (graph, node) = (self.graph, &self.graph[id]);
        if !self.pending[id.0].anywhere.load(Ordering::Acquire) {
            return false;
        }
        if node.resource_config().is_some_and(tempeh_config::module::Resource::has_conditions) {
            return self.changes_behind(node.edges.iter().map(|edge| edge.to).collect(), scope);
        }
        let is_managed = |edge: &&Edge| graph[edge.to].resource().is_some_and(|it| it.mode() == Mode::Managed);
        let own = node.edges.iter().filter(|edge| graph[edge.to].resource().is_none());
        let modules = std::iter::successors(Some(node.module), |&module| graph.config[module].parent);
        let inherited = modules.flat_map(|module| &graph[graph.module(module).entry].edges);
        let indirect = own.chain(inherited).filter(|edge| edge.why == Why::DependsOn).map(|edge| edge.to);
        node.edges.iter().filter(is_managed).any(|edge| self.changes_for(edge.to, scope))
            || self.changes_behind(indirect.collect(), scope)
    }

    fn changes_behind(&self, mut stack: Vec<NodeId>, scope: &InstanceScope<'_>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(id) = stack.pop() {
            if self.pending[id.0].anywhere.load(Ordering::Acquire) && seen.insert(id) {
                if self.changes_for(id, scope) {
                    return true;
                }
                stack.extend(self.graph[id].edges.iter().map(|edge| edge.to));
            }
        }
        false
    }

    /// Changes in another instance of the same module do not count.
    fn changes_for(&self, id: NodeId, scope: &InstanceScope<'_>) -> bool {
        let is_sibling = self.graph[id].module == scope.module;
        self.pending[id.0]
            .in_module
            .get()
            .is_some_and(|changes| !is_sibling || changes.get(scope.ordinal) == Some(&true))
    }
}
