//! `-target` and `-exclude`.

use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashSet;
use tempeh_config::ModuleId;
use tempeh_config::addr::{
    BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, ModulePath, ModuleStep, Pattern, ResourceAddr, Target,
};
use tempeh_plan::Selection;

use super::{Builder, Edge, Graph, Kind, Node, NodeId, Purpose, Selected, Why};

/// A selection, indexed so that no test depends on how many addresses it has.
#[derive(Default)]
pub(crate) struct Selector {
    /// Whether the addresses are those to leave out.
    excludes: bool,
    targets: FxHashSet<Target>,
    blocks: FxHashSet<BlockAddr>,
    modules: FxHashSet<ModulePath>,
    /// Each with whether it has matched anything.
    patterns: Vec<(Pattern, AtomicBool)>,
}

impl Selector {
    pub(crate) fn new(selection: &Selection) -> Self {
        let mut selector = Self { excludes: matches!(selection, Selection::Except(_)), ..Self::default() };
        let (Selection::Only(addresses) | Selection::Except(addresses)) = selection else { return selector };
        selector.patterns =
            addresses.patterns.iter().map(|pattern| (pattern.clone(), AtomicBool::new(false))).collect();
        for target in &addresses.targets {
            match target {
                Target::Module(module) => selector.modules.insert(module.path()),
                Target::Resource(resource) => selector.blocks.insert(resource.block()),
                Target::Instance(instance) => selector.blocks.insert(instance.resource.block()),
            };
            selector.targets.insert(target.clone());
        }
        selector
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.patterns.is_empty()
    }

    /// The patterns that have matched nothing that they were tried on.
    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &Pattern> {
        self.patterns.iter().filter(|(_, matched)| !matched.load(Ordering::Relaxed)).map(|(pattern, _)| pattern)
    }

    /// Also notes each that matches.
    fn any_pattern(&self, matches: impl Fn(&Pattern) -> bool) -> bool {
        let matching = self.patterns.iter().filter(|(pattern, _)| matches(pattern));
        matching.map(|(_, matched)| matched.store(true, Ordering::Relaxed)).count() > 0
    }

    pub(crate) fn excludes(&self) -> bool {
        self.excludes
    }

    pub(crate) fn accepts(&self, addr: &InstanceAddr) -> bool {
        self.is_everything() || self.names(addr) != self.excludes
    }

    /// Whether one of the addresses contains the instance.
    pub(crate) fn names(&self, addr: &InstanceAddr) -> bool {
        self.any_pattern(|pattern| pattern.matches(addr))
            || self.targets.contains(&Target::Instance(addr.clone()))
            || self.targets.contains(&Target::Resource(addr.resource.clone()))
            || self.names_module(&addr.resource.module)
    }

    fn names_module(&self, module: &ModuleInstance) -> bool {
        module.steps().iter().enumerate().any(|(depth, step)| {
            [step.key.clone(), InstanceKey::None].into_iter().any(|key| {
                let last = ModuleStep { name: step.name.clone(), key };
                self.targets.contains(&Target::Module(module.steps()[..depth].iter().cloned().chain([last]).collect()))
            })
        })
    }

    /// Whether one of the addresses can contain an instance of the block.
    pub(crate) fn touches(&self, block: &BlockAddr) -> bool {
        let names = block.module.names();
        // Only an instance can show that a pattern with keys has matched.
        self.any_pattern(|pattern| !pattern.has_keys() && pattern.touches(block))
            || self.patterns.iter().any(|(pattern, _)| pattern.touches(block))
            || self.blocks.contains(block)
            || (1..=names.len())
                .any(|depth| self.modules.contains(&names[..depth].iter().cloned().collect::<ModulePath>()))
    }

    /// Whether the block's own address, without keys, lies within one of the addresses.
    fn covers(&self, block: &BlockAddr) -> bool {
        let module = block.module.names().iter().map(|name| ModuleStep { name: name.clone(), key: InstanceKey::None });
        let resource = ResourceAddr { module: module.collect(), name: block.name.clone() };
        self.names(&resource.instance(InstanceKey::None))
    }
}

pub(super) fn nodes(builder: &mut Builder<'_, '_>) {
    let (graph, selector) = (&mut builder.graph, builder.selector);
    if selector.is_everything() {
        return;
    }
    let touched: Vec<bool> =
        graph.nodes().map(|(_, node)| node.resource().is_some_and(|it| selector.touches(&it.addr))).collect();
    let wanted = if selector.excludes { not_excluded(graph, selector, &touched) } else { touched.clone() };
    let mut kept = graph.dag.reach(chosen(&wanted).chain([graph.module(ModuleId::ROOT).entry.0]));
    let held = held_by_whole_modules(graph, &kept);
    let outputs = outputs_that_follow(graph, &kept);
    // Nothing that an output needs is left out, but for resources that it reads from the state.
    chosen(&graph.dag.reach(outputs)).for_each(|node| kept[node] |= graph.nodes[node].resource().is_none());
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        node.selected = match (kept[index], touched[index]) {
            (false, _) => Selected::No,
            (true, true) => Selected::ByInstance,
            (true, false) if held.contains(&index) => Selected::Wholly,
            (true, false) => Selected::Current,
        };
    }
}

/// The nodes in modules that something kept waits for as a whole, as `depends_on` does.
fn held_by_whole_modules(graph: &Graph<'_>, kept: &[bool]) -> FxHashSet<usize> {
    let exits = graph.nodes().filter(|(id, node)| kept[id.0] && matches!(node.kind, Kind::Exit));
    exits.flat_map(|(_, exit)| &exit.edges).filter(|edge| edge.why == Why::Holds).map(|edge| edge.to.0).collect()
}

fn chosen(flags: &[bool]) -> impl Iterator<Item = usize> {
    flags.iter().enumerate().filter_map(|(index, &flag)| flag.then_some(index))
}

/// The resources that are not excluded, and depend on no resource of which any instance is.
fn not_excluded(graph: &Graph<'_>, selector: &Selector, touched: &[bool]) -> Vec<bool> {
    let dependents = graph.dag.reversed();
    let downstream = dependents.reach(chosen(touched).flat_map(|node| dependents.waits_for(node)).copied());
    let remains = |node: &Node<'_>| node.resource().is_some_and(|resource| !selector.covers(&resource.addr));
    graph.nodes().map(|(id, node)| remains(node) && !downstream[id.0]).collect()
}

/// The root outputs that depend on some resources, all of which are kept. As in OpenTofu, an apply overlooks the
/// other resources that nothing but a root output leads to.
fn outputs_that_follow(graph: &Graph<'_>, kept: &[bool]) -> Vec<usize> {
    let named = graph.module(ModuleId::ROOT).outputs.iter().flat_map(|(_, id)| graph.dag.waits_for(id.0)).copied();
    let indirect = graph.dag.reach(named.filter(|&node| graph.nodes[node].resource().is_none()));
    let counts = |node: usize| kept[node] || indirect[node] || graph.purpose != Purpose::Apply;
    let dependents = graph.dag.reversed();
    let resources =
        |is_kept| graph.nodes().filter(move |(id, node)| node.resource().is_some() && kept[id.0] == is_kept);
    let [after_kept, after_dropped] =
        [true, false].map(|is_kept| dependents.reach(resources(is_kept).map(|it| it.0.0).filter(|&it| counts(it))));
    let follows =
        |id: &usize| after_kept[*id] && !after_dropped[*id] && matches!(graph.nodes[*id].kind, Kind::Output(_));
    graph.module(ModuleId::ROOT).outputs.iter().map(|(_, id)| id.0).filter(follows).collect()
}

impl Graph<'_> {
    /// Deselects resources, and all that depends on them.
    pub(super) fn leave_out<'b>(&mut self, blocks: impl Iterator<Item = &'b BlockAddr>) {
        let roots: Vec<_> = blocks.filter_map(|block| Some(self.find(block)?.0)).collect();
        if !roots.is_empty() {
            chosen(&self.dag.reversed().reach(roots)).for_each(|node| self.nodes[node].selected = Selected::No);
        }
    }

    /// Marks the nodes that must be evaluated for these to be, when resources take their values from a state.
    pub(crate) fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.len()];
        let mut stack: Vec<_> = roots.into_iter().collect();
        while let Some(id) = stack.pop() {
            if self[id].stored_resource().is_some() || std::mem::replace(&mut needed[id.0], true) {
                continue;
            }
            // Of all that a module holds, its value takes only the outputs.
            let is_used = |edge: &&Edge| edge.why != Why::Holds || matches!(self[edge.to].kind, Kind::Output(_));
            stack.extend(self[id].edges.iter().filter(is_used).map(|edge| edge.to));
        }
        needed
    }
}
