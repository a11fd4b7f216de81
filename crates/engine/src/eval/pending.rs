//! Whether a data source or ephemeral resource must wait for changes that are only planned.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use tempeh_config::ModuleId;
use tempeh_config::addr::Mode;

use super::{InstanceScope, Walk};
use crate::graph::{Edge, NodeId, Why};

/// What planning has found out about one node.
#[derive(Default)]
pub(super) struct Pending {
    /// Where the things that it depends on change.
    upstream: OnceLock<Changes>,
    /// For a managed resource that changes: in which instances of its module it does.
    in_module: OnceLock<Vec<bool>>,
}

/// The modules that have changes, as far as that can spare a search.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Changes {
    #[default]
    Nowhere,
    In(ModuleId),
    InSeveral,
}

impl Changes {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, only) | (only, Self::Nowhere) => only,
            _ if self == other => self,
            _ => Self::InSeveral,
        }
    }
}

impl Walk<'_> {
    /// Call before visiting a node.
    pub(crate) fn inherit_changes(&self, id: NodeId) {
        let direct = self.graph.dag.waits_for(id.0).iter().map(|&it| self.changes_through(NodeId(it)));
        self.pending[id.0].upstream.get_or_init(|| direct.fold(Changes::Nowhere, Changes::and));
    }

    pub(crate) fn note_changes(&self, id: NodeId, in_module: Vec<bool>) {
        self.pending[id.0].in_module.get_or_init(|| in_module);
    }

    /// Those of the node, and of all that it depends on.
    fn changes_through(&self, id: NodeId) -> Changes {
        let Pending { upstream, in_module } = &self.pending[id.0];
        let own = in_module.get().map_or(Changes::Nowhere, |_| Changes::In(self.graph[id].module));
        own.and(upstream.get().copied().unwrap_or_default())
    }

    /// It waits for the managed resources that it names, and for all that lies behind any other `depends_on`, its
    /// modules' included. With conditions, it waits for everything upstream.
    pub(crate) fn waits_for_changes(&self, id: NodeId, scope: &InstanceScope<'_>) -> bool {
        let (graph, node) = (self.graph, &self.graph[id]);
        if self.changes_through(id) == Changes::Nowhere {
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
            match self.changes_through(id) {
                Changes::Nowhere => {}
                // Only in its own module does it matter which instance has them.
                Changes::In(module) if module == scope.module => {
                    if self.changes_for(id, scope) {
                        return true;
                    }
                    stack.extend(self.graph[id].edges.iter().map(|edge| edge.to).filter(|&it| seen.insert(it)));
                }
                _ => return true,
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
