//! Whether a data source or an ephemeral resource must wait for changes that are only planned.
//!
//! ```hcl
//! data "aws_ami" "a" { name = aws_ami_copy.c.name }    # waits if c changes, though the name is known
//! data "aws_ami" "b" { name = local.name_of_c }        # does not: the reference goes through a local
//! data "aws_ami" "c" { depends_on = [module.images] }  # waits if anything changes in or behind the module
//! ```
//!
//! One that has conditions waits for every change upstream of it. Changes in another instance of its own module never
//! count. All wait that follow a read of another root which does not exist yet, since what they look for cannot either.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use tempeh_addr::Mode;
use tempeh_config::ModuleId;

use super::results::{ResourcePlan, Results};
use crate::evaluator::InstanceScope;
use crate::executor::Steps;
use crate::graph::{Graph, ResourceNode, Why};
use crate::ids::{Flags, NodeId, Ordinal, table};

pub(super) struct PendingChanges {
    /// Where the things that each node depends on change.
    upstream: IndexVec<NodeId, OnceLock<Changes>>,
    /// For each managed resource that changes: in which instances of its module it does.
    own: IndexVec<NodeId, OnceLock<Flags<Ordinal>>>,
    /// The remote states that name a root which does not exist yet.
    reads_new_root: IndexVec<NodeId, AtomicBool>,
    /// The nodes that depend on those.
    follows_new_root: IndexVec<NodeId, AtomicBool>,
}

/// The modules that have changes, as far as knowing that can spare a search.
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

impl PendingChanges {
    pub(super) fn new(graph: &Graph<'_>) -> Self {
        let len = graph.len();
        Self { upstream: table(len), own: table(len), reads_new_root: table(len), follows_new_root: table(len) }
    }

    /// Call this at the start of each node's step.
    pub(super) fn inherit(&self, graph: &Graph<'_>, id: NodeId) {
        let direct = graph.dag().waits_for(id).iter().map(|&first| self.at_or_behind(graph, first));
        self.upstream[id].get_or_init(|| direct.fold(Changes::Nowhere, Changes::and));
        let is_new = |&first: &NodeId| {
            self.reads_new_root[first].load(Ordering::Acquire) || self.follows_new_root[first].load(Ordering::Acquire)
        };
        self.follows_new_root[id].store(graph.dag().waits_for(id).iter().any(is_new), Ordering::Release);
    }

    pub(super) fn note_new_root(&self, id: NodeId) {
        self.reads_new_root[id].store(true, Ordering::Release);
    }

    /// Call this once a managed resource is planned. Its first groups are those of module instances that exist.
    pub(super) fn note_changes(&self, id: NodeId, results: &Results, module_instances: usize, groups: usize) {
        let has_changes = |position| results.get(id, Ordinal::new(position)).is_some_and(ResourcePlan::has_changes);
        if (0..groups).any(has_changes) {
            self.own[id].get_or_init(|| (0..module_instances).map(has_changes).collect());
        }
    }

    pub(super) fn must_wait(&self, id: NodeId, scope: &InstanceScope<'_>) -> bool {
        let graph = scope.evaluator.graph;
        let node = &graph[id];
        // The built-in provider's data source looks for a state, not for an object.
        if self.follows_new_root[id].load(Ordering::Acquire) && graph.needs_permit(id) {
            return true;
        }
        if self.at_or_behind(graph, id) == Changes::Nowhere {
            return false;
        }
        if node.resource().is_some_and(ResourceNode::has_conditions) {
            return self.any_behind(node.edges.iter().map(|edge| edge.to).collect(), scope);
        }

        let mut waited_for_wholly = Vec::new();
        for edge in &node.edges {
            match graph[edge.to].resource() {
                Some(named) if named.mode() == Mode::Managed && self.changes_for(edge.to, scope) => return true,
                None if edge.why == Why::DependsOn => waited_for_wholly.push(edge.to),
                _ => {}
            }
        }
        // The `depends_on` of each module call around it counts as its own.
        for module in std::iter::successors(Some(node.module), |&module| graph.config[module].parent) {
            let edges = graph[graph.module(module).entry].edges.iter();
            waited_for_wholly.extend(edges.filter(|edge| edge.why == Why::DependsOn).map(|edge| edge.to));
        }
        self.any_behind(waited_for_wholly, scope)
    }

    fn at_or_behind(&self, graph: &Graph<'_>, id: NodeId) -> Changes {
        let upstream = self.upstream[id].get().copied().unwrap_or_default();
        if self.own[id].get().is_some() { upstream.and(Changes::In(graph[id].module)) } else { upstream }
    }

    /// Whether any of these nodes, or anything that they depend on, changes in a way that counts for the scope.
    fn any_behind(&self, mut stack: Vec<NodeId>, scope: &InstanceScope<'_>) -> bool {
        let graph = scope.evaluator.graph;
        let mut seen = FxHashSet::default();
        while let Some(id) = stack.pop() {
            match self.at_or_behind(graph, id) {
                Changes::Nowhere => {}
                // Only in the scope's own module does it matter which instance has them.
                Changes::In(module) if module == scope.module => {
                    if self.changes_for(id, scope) {
                        return true;
                    }
                    stack.extend(graph.dag().waits_for(id).iter().filter(|&&next| seen.insert(next)));
                }
                Changes::In(_) | Changes::InSeveral => return true,
            }
        }
        false
    }

    fn changes_for(&self, id: NodeId, scope: &InstanceScope<'_>) -> bool {
        let Some(in_module_instance) = self.own[id].get() else { return false };
        let is_in_same_module = scope.evaluator.graph[id].module == scope.module;
        !is_in_same_module || in_module_instance.get(scope.ordinal) == Some(&true)
    }
}
