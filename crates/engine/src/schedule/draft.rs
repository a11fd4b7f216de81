//! Turning a plan's changes into steps, and ordering them as the configuration says.

use rustc_hash::{FxHashMap, FxHashSet};
use tempeh_config::ModuleId;
use tempeh_config::addr::{InstanceKey, Mode, ModuleInstance};
use tempeh_plan::{Action, Change, Plan, PlanMode};
use tempeh_syntax::Diagnostic;

use super::ordering::{Operation, Strength, Timing};
use super::{Step, changed_since_plan, is_unplanned_output};
use crate::dag::Dag;
use crate::graph::{Edge, Graph, Kind, Node, NodeId, Selected, Why};

/// A schedule whose edges are still being collected.
pub(super) struct Draft<'a> {
    pub graph: &'a Graph<'a>,
    pub plan: &'a Plan,
    pub steps: Vec<Step>,
    /// `(step, what it waits for, how surely)`
    pub edges: Vec<(usize, usize, Strength)>,
    pub operations: Vec<Operation>,
    pub groups: Vec<(NodeId, ModuleInstance)>,
    /// Each group's `Expand` step.
    starts: Vec<usize>,
    /// Barriers after the applied instances of a resource: in one module instance, with one key, or both.
    applied: FxHashMap<(NodeId, Option<&'a ModuleInstance>, Option<&'a InstanceKey>), usize>,
    /// By node: the step after all that a resource depends on.
    ready: Vec<usize>,
    /// The nodes whose values the steps use.
    roots: Vec<NodeId>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(graph: &'a Graph<'a>, plan: &'a Plan) -> Self {
        let (edges, operations, groups, starts, applied, ready, roots) = Default::default();
        let steps = (0..graph.len()).map(|_| Step::Barrier).collect();
        let mut draft = Self { graph, plan, steps, edges, operations, groups, starts, applied, ready, roots };
        for (id, node) in graph.nodes() {
            let ready = if node.stored_resource().is_some() { draft.add(Step::Barrier) } else { id.0 };
            draft.edges.extend((ready != id.0).then_some((id.0, ready, Strength::Required)));
            draft.ready.push(ready);
        }
        draft
    }

    pub(super) fn add(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub(super) fn wait(&mut self, step: usize, first: usize) {
        self.edges.push((step, first, Strength::Required));
    }

    pub(super) fn add_changes(&mut self) -> Result<(), Diagnostic> {
        let (graph, plan) = (self.graph, self.plan);
        let stored = graph.nodes().flat_map(|(id, node)| {
            node.resource().into_iter().flat_map(move |it| it.stored.iter().map(move |(addr, _)| (*addr, id)))
        });
        let stored: FxHashMap<_, _> = stored.collect();
        let keyed: FxHashSet<_> =
            graph.nodes().flat_map(|(_, node)| &node.edges).filter(|it| it.key.is_some()).map(|it| it.to).collect();
        let mut indexes = 0..;
        for changes in plan.changes.chunk_by(|a, b| a.addr.instance.resource == b.addr.instance.resource) {
            let addr = &changes[0].addr.instance.resource;
            let id = graph.declaring(addr).or(stored.get(addr).copied()).ok_or_else(|| changed_since_plan(addr))?;
            for (change, index) in changes.iter().zip(indexes.by_ref()) {
                self.add_change(id, change, index, keyed.contains(&id));
            }
        }
        Ok(())
    }

    fn add_change(&mut self, node: NodeId, change: &'a Change, index: usize, is_named_by_key: bool) {
        let config = self.graph[node].resource_config();
        let applies = match change.action {
            Action::Delete | Action::Forget => false,
            Action::NoOp => config.is_some_and(tempeh_config::module::Resource::has_conditions),
            _ => true,
        };
        let apply = applies.then(|| self.add_apply(node, change, index, is_named_by_key));
        if let Some(step) = apply.filter(|_| change.action != Action::NoOp) {
            self.operations.push(Operation { step, node, change: index, timing: Timing::Apply });
        }
        if !(change.action.destroys() || change.action == Action::Forget) {
            return;
        }
        let step = self.add(Step::Destroy { node, change: index });
        match (apply, change.action) {
            (Some(apply), Action::CreateThenDelete) => self.wait(step, apply),
            (Some(apply), _) => self.wait(apply, step),
            (None, _) => {}
        }
        if change.action.destroys() && change.addr.instance.mode() == Mode::Managed {
            // Its provider, and those whose functions its provisioners call.
            for edge in self.graph[node].edges.iter().filter(|edge| edge.why == Why::Provider) {
                self.wait(step, edge.to.0);
                self.roots.push(edge.to);
            }
        }
        // A data source too stays in the state for as long as something that used it does.
        if change.action.destroys() {
            self.operations.push(Operation {
                step,
                node,
                change: index,
                timing: Timing::of_destroy(self.plan, change),
            });
        }
    }

    fn add_apply(&mut self, id: NodeId, change: &'a Change, index: usize, is_named_by_key: bool) -> usize {
        let (module, key) = (&change.addr.instance.resource.module, &change.addr.instance.key);
        if self.groups.last().is_none_or(|(node, last)| (*node, last) != (id, module)) {
            let start = self.add(Step::Expand(self.groups.len()));
            self.groups.push((id, module.clone()));
            self.starts.push(start);
            self.roots.extend(self.graph[id].edges.iter().map(|edge| edge.to));
        }
        let step = self.add(Step::Apply { group: self.groups.len() - 1, change: index });
        self.wait(step, self.starts[self.groups.len() - 1]);
        self.wait(id.0, step);
        let sets = [(Some(module), None), (Some(module), Some(key)), (None, Some(key))];
        for (module, key) in sets.into_iter().take(if is_named_by_key { 3 } else { 1 }) {
            let barrier = self.applied.get(&(id, module, key)).copied().unwrap_or_else(|| self.add(Step::Barrier));
            self.applied.insert((id, module, key), barrier);
            self.wait(barrier, step);
        }
        step
    }

    pub(super) fn follow_configuration(&mut self) {
        let graph = self.graph;
        for (id, node) in graph.nodes() {
            node.edges.iter().for_each(|edge| self.follow(self.ready[id.0], edge, None));
        }
        let mut after_all = None;
        for ((id, module), start) in self.groups.clone().iter().zip(self.starts.clone()) {
            graph[*id].edges.iter().for_each(|edge| self.follow(start, edge, Some(module)));
            // A check block's data source looks at the result of the whole apply.
            if graph[*id].resource_config().is_some_and(|config| config.check.is_some()) {
                let last = *after_all.get_or_insert_with(|| self.after_all_managed());
                self.edges.push((start, last, Strength::Preferred));
            }
        }
    }

    /// Makes a step wait as an edge says. Of a resource, it waits only for the instances that it can see.
    fn follow(&mut self, step: usize, edge: &Edge, module: Option<&ModuleInstance>) {
        let key = edge.key.as_deref();
        if self.graph[edge.to].stored_resource().is_none() || (module, key) == (None, None) {
            return self.wait(step, edge.to.0);
        }
        self.wait(step, self.ready[edge.to.0]);
        let applied: &FxHashMap<_, _> = &self.applied;
        if let Some(&barrier) = applied.get(&(edge.to, module, key)) {
            self.wait(step, barrier);
        }
    }

    /// As in OpenTofu, only the instances that are applied force the setting on what they wait for. The next plan
    /// stores it for the rest, before it orders anything.
    pub(super) fn create_before_destroy_steps(&self) -> Vec<bool> {
        let asks = |step: &usize| {
            let Step::Apply { group, change } = self.steps[*step] else { return false };
            let config = self.graph[self.groups[group].0].resource_config();
            self.plan.changes[change].action == Action::CreateThenDelete
                || config.is_some_and(|config| config.lifecycle.create_before_destroy)
        };
        let asking: Vec<_> = (0..self.steps.len()).filter(asks).collect();
        if asking.is_empty() {
            return Vec::new();
        }
        let required = self.edges.iter().filter(|edge| edge.2 == Strength::Required);
        Dag::new(self.steps.len(), &required.map(|&(step, first, _)| (step, first))).reach(asking)
    }

    fn after_all_managed(&mut self) -> usize {
        let barrier = self.add(Step::Barrier);
        let is_managed =
            |it: &&Operation| it.timing == Timing::Apply && self.plan.changes[it.change].action != Action::Read;
        self.edges.extend(self.operations.iter().filter(is_managed).map(|it| (barrier, it.step, Strength::Required)));
        barrier
    }

    /// Marks the nodes that read a resource which changes, other than through another resource.
    fn readers_of_changes(&self) -> Vec<bool> {
        let mut reads = vec![false; self.graph.len()];
        self.operations.iter().for_each(|operation| reads[operation.node.0] = true);
        for &id in self.graph.order.iter().filter(|&&id| self.graph[NodeId(id)].resource().is_none()) {
            reads[id] = self.graph[NodeId(id)].edges.iter().any(|edge| reads[edge.to.0]);
        }
        reads
    }

    /// Turns the nodes whose values or conditions matter into steps. The others remain as barriers.
    pub(super) fn choose_evaluations(&mut self) {
        let after_changes = self.readers_of_changes();
        let matters = |id: NodeId, node: &Node<'_>| match node.kind {
            _ if self.plan.mode == PlanMode::Destroy || node.selected == Selected::No => false,
            Kind::Output(_) if is_unplanned_output(node, self.plan) => after_changes[id.0],
            Kind::Output(output) => node.module == ModuleId::ROOT || !output.preconditions.is_empty(),
            Kind::Variable(variable) => !variable.validations.is_empty(),
            Kind::Check(_) => true,
            _ => false,
        };
        let roots = self.graph.nodes().filter(|(id, node)| matters(*id, node)).map(|(id, _)| id);
        let needed = self.graph.needed_by(roots.chain(self.roots.drain(..)));
        for (index, _) in needed.into_iter().enumerate().filter(|(_, needed)| *needed) {
            self.steps[index] = Step::Evaluate(NodeId(index));
        }
    }
}
