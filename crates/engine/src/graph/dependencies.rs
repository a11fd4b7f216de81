//! What follows from depending on something through other nodes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tempeh_state::Dependencies;
use tempeh_syntax::Name;

use super::{Builder, Graph, Node, NodeId, Purpose, ResourceNode, Selected};

/// Replacing a dependency first would destroy it while the old dependent still uses it.
pub(super) fn force_create_before_destroy(builder: &mut Builder<'_, '_>) {
    let graph = &mut builder.graph;
    let asks =
        |node: &Node<'_>| node.selected != Selected::No && node.resource().is_some_and(|it| it.create_before_destroy);
    let forced = graph.dag.reach(graph.nodes().filter(|(_, node)| asks(node)).map(|(id, _)| id.0));
    for (node, _) in graph.nodes.iter_mut().zip(forced).filter(|(_, forced)| *forced) {
        node.resource_mut().into_iter().for_each(|resource| resource.create_before_destroy = true);
    }
}

pub(crate) fn merge_dependencies(some: &Dependencies, others: &Dependencies) -> Dependencies {
    some.iter().chain(others.iter()).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether a stored dependency names a resource of the module with this prefix. From inside that module, it then means
/// only the same module instance: two instances of one module do not use each other.
pub(crate) fn is_in_module(dependency: &str, prefix: &str) -> bool {
    dependency.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with("module."))
}

/// The resources upstream of each node. A long chain makes this quadratic, as it does the state that stores it, so it
/// is computed only when an object is stored, and nodes that add nothing share their predecessor's list.
pub(super) struct Closure {
    /// Every resource's address, sorted.
    names: Vec<Name>,
    /// By node: sorted positions in `names`.
    upstream: Vec<Arc<[u32]>>,
    spelt_out: Vec<OnceLock<Dependencies>>,
}

impl Graph<'_> {
    /// The `dependencies` to store with the objects of a resource.
    pub(crate) fn dependencies(&self, id: NodeId) -> &Dependencies {
        let closure = self.dependencies.get_or_init(|| Closure::new(self));
        let spell = || closure.upstream[id.0].iter().map(|&rank| closure.names[rank as usize].clone()).collect();
        closure.spelt_out[id.0].get_or_init(spell)
    }

    /// Whether a node depends on a resource of any mode, directly or not.
    pub(crate) fn follows_a_resource(&self, id: NodeId) -> bool {
        let (mut seen, mut stack) = (rustc_hash::FxHashSet::default(), vec![id.0]);
        while let Some(node) = stack.pop() {
            if self.nodes[node].resource().is_some() {
                return true;
            }
            stack.extend(self.dag.waits_for(node).iter().filter(|&&next| seen.insert(next)));
        }
        false
    }
}

impl Closure {
    fn new(graph: &Graph<'_>) -> Self {
        // What is being destroyed is no dependency of what is being applied.
        let counts = |node: &&ResourceNode<'_>| node.config.is_some() || graph.purpose != Purpose::Apply;
        let name =
            |(id, node): (NodeId, &Node<'_>)| Some((Name::from(node.resource().filter(counts)?.addr.to_string()), id));
        let mut resources: Vec<_> = graph.nodes().filter_map(name).collect();
        resources.sort_unstable();
        let (mut names, mut ranks) = (Vec::new(), vec![None; graph.len()]);
        for (name, id) in resources {
            if names.last() != Some(&name) {
                names.push(name);
            }
            ranks[id.0] = u32::try_from(names.len() - 1).ok();
        }
        let mut upstream: Vec<Arc<[u32]>> = vec![Arc::default(); graph.len()];
        for &node in &graph.order {
            let direct = graph.dag.waits_for(node);
            let inherited = direct.iter().map(|&it| &upstream[it]).filter(|ranks| !ranks.is_empty()).collect();
            upstream[node] = union(inherited, direct.iter().filter_map(|&it| ranks[it]).collect());
        }
        Self { names, upstream, spelt_out: vec![OnceLock::new(); graph.len()] }
    }
}

fn union(mut inherited: Vec<&Arc<[u32]>>, mut all: Vec<u32>) -> Arc<[u32]> {
    inherited.sort_unstable_by_key(|ranks| ranks.as_ptr());
    inherited.dedup_by(|a, b| Arc::ptr_eq(a, b));
    match (&inherited[..], &all[..]) {
        ([], []) => Arc::default(),
        ([only], []) => Arc::clone(only),
        _ => {
            all.extend(inherited.iter().flat_map(|ranks| ranks.iter()));
            // The stable sort merges runs that are already sorted.
            #[expect(clippy::stable_sort_primitive)]
            all.sort();
            all.dedup();
            all.into()
        }
    }
}
