//! Turns a plan's changes into steps, and orders the two halves of each replacement.

use rustc_hash::{FxHashMap, FxHashSet};
use tempeh_addr::{Checkable, InstanceKey, Mode, ModuleInstance, ResourceAddr};
use tempeh_plan::{Action, Change, PlanMode};
use tempeh_state::{CheckStatus, ObjectAddr};
use tempeh_syntax::Diagnostic;

use super::draft::{Draft, InstanceSet, Operation, Strength, Timing};
use super::{Group, GroupId, Rule, Step, changed_since_plan, step_of};
use crate::dag::Dag;
use crate::graph::{ResourceNode, Why};
use crate::ids::{ChangeId, Flags, NodeId, StepId, table};

pub(super) fn add_steps(draft: &mut Draft<'_, '_>) -> Result<(), Diagnostic> {
    let mut is_named_by_key: Flags<NodeId> = table(draft.graph.len());
    for (id, node) in draft.graph.nodes() {
        for edge in node.edges.iter().filter(|edge| edge.key.is_some()) {
            is_named_by_key[edge.to] = true;
        }
        is_named_by_key[id] |= node.resource().is_some_and(|resource| !resource.own_references.is_empty());
    }
    let mut adder = StepAdder { draft, is_named_by_key, groups: FxHashMap::default() };
    adder.add_changes()?;
    adder.add_data_checks();
    adder.add_invocations()
}

struct StepAdder<'d, 'g, 'a> {
    draft: &'d mut Draft<'g, 'a>,
    /// The resources of which some reference names one instance.
    is_named_by_key: Flags<NodeId>,
    groups: FxHashMap<(NodeId, &'a ModuleInstance), GroupId>,
}

impl<'a> StepAdder<'_, '_, 'a> {
    fn add_changes(&mut self) -> Result<(), Diagnostic> {
        let graph = self.draft.graph;
        let mut orphans: FxHashMap<&ResourceAddr, NodeId> = FxHashMap::default();
        for (id, resource) in graph.resources().filter(|(_, resource)| resource.config.is_none()) {
            orphans.extend(resource.stored.iter().map(|(addr, _)| (*addr, id)));
        }
        let mut next_id = ChangeId::new(0);
        for changes in self.draft.plan.changes.chunk_by(|a, b| a.addr.instance.resource == b.addr.instance.resource) {
            let addr = &changes[0].addr.instance.resource;
            let node = graph.declaring(addr).or_else(|| orphans.get(addr).copied());
            let node = node.ok_or_else(|| changed_since_plan(addr))?;
            for change in changes {
                self.add_change(node, next_id, change);
                next_id += 1;
            }
        }
        Ok(())
    }

    fn add_change(&mut self, node: NodeId, id: ChangeId, change: &'a Change) {
        match change.action {
            Action::NoOp => {
                if self.draft.graph[node].resource().is_some_and(ResourceNode::has_conditions) {
                    self.add_check(node, &change.addr.instance.resource.module, &change.addr.instance.key);
                }
            }
            // An object that is forgotten for a new one stays in the state until that takes its place.
            Action::Create | Action::Read | Action::Update | Action::ForgetThenCreate => {
                self.add_apply(node, id, change);
            }
            Action::Delete => {
                self.add_destroy(node, id, change);
            }
            Action::Forget => {
                self.draft.steps.push(Step::Destroy { node, change: id });
            }
            Action::DeleteThenCreate => {
                let apply = self.add_apply(node, id, change);
                let destroy = self.add_destroy(node, id, change);
                self.draft.wait(apply, destroy, Rule::Replacement);
            }
            Action::CreateThenDelete => {
                let apply = self.add_apply(node, id, change);
                let destroy = self.add_destroy(node, id, change);
                self.draft.wait(destroy, apply, Rule::Replacement);
            }
        }
    }

    /// A data source that the plan has read has no change. If one of its conditions was unknown then, as one that
    /// calls `timestamp()` is, the apply must still evaluate it before anything that depends on the data source.
    fn add_data_checks(&mut self) {
        let graph = self.draft.graph;
        let plan = self.draft.plan;
        if plan.mode != PlanMode::Normal {
            return;
        }
        let reads = plan.changes.iter().filter(|change| change.action == Action::Read);
        let read_in_apply: FxHashSet<&ObjectAddr> = reads.map(|change| &change.addr).collect();
        for result in &plan.checks {
            let Checkable::Resource(name) = &result.subject else { continue };
            if name.mode != Mode::Data {
                continue;
            }
            for object in result.objects.iter().filter(|object| object.status == CheckStatus::Unknown) {
                let resource = ResourceAddr { module: object.module.clone(), name: name.clone() };
                let addr = ObjectAddr::from(resource.instance(object.key.clone()));
                if let Some(node) = graph.declaring(&resource)
                    && plan.prior_state.object(&addr).is_some()
                    && !read_in_apply.contains(&addr)
                {
                    self.add_check(node, &object.module, &object.key);
                }
            }
        }
    }

    fn add_invocations(&mut self) -> Result<(), Diagnostic> {
        for invocation in &self.draft.plan.invocations {
            let addr = &invocation.addr.resource;
            let node = self.draft.graph.declaring(addr).ok_or_else(|| changed_since_plan(addr))?;
            let group = self.group(node, &addr.module);
            let step = self.draft.steps.push(Step::Invoke { group, invocation });
            self.draft.wait(step, self.draft.groups[group].start, Rule::Membership);
        }
        Ok(())
    }

    fn add_check(&mut self, node: NodeId, module: &'a ModuleInstance, key: &'a InstanceKey) {
        let group = self.group(node, module);
        self.add_instance_step(Step::Check { group, key }, group, key);
    }

    fn add_apply(&mut self, node: NodeId, id: ChangeId, change: &'a Change) -> StepId {
        let group = self.group(node, &change.addr.instance.resource.module);
        let step = self.add_instance_step(Step::Apply { group, change: id }, group, &change.addr.instance.key);
        self.draft.operations.push(Operation { step, node, change: id, timing: Timing::Apply });
        step
    }

    /// A data source too is "destroyed" in its turn, so that it stays in the state for as long as a user of it does.
    fn add_destroy(&mut self, node: NodeId, id: ChangeId, change: &Change) -> StepId {
        let step = self.draft.steps.push(Step::Destroy { node, change: id });
        if change.addr.instance.mode() == Mode::Managed {
            // These lead to its own provider, and to those whose functions its provisioners call.
            for edge in self.draft.graph[node].edges.iter().filter(|edge| edge.why == Why::Provider) {
                self.draft.wait(step, step_of(edge.to), Rule::Provider);
            }
        }
        let timing = self.timing_of_destroy(change);
        self.draft.operations.push(Operation { step, node, change: id, timing });
        step
    }

    /// An object without a successor goes by the setting that it was stored with, since its block may be gone.
    fn timing_of_destroy(&self, change: &Change) -> Timing {
        let is_late = match change.action {
            Action::CreateThenDelete => true,
            Action::Delete => {
                let stored = self.draft.plan.prior_state.object(&change.addr);
                change.addr.deposed.is_some() || stored.is_some_and(|object| object.create_before_destroy)
            }
            _ => false,
        };
        if is_late { Timing::LateDestroy } else { Timing::EarlyDestroy }
    }

    fn group(&mut self, node: NodeId, module: &'a ModuleInstance) -> GroupId {
        *self.groups.entry((node, module)).or_insert_with(|| {
            let start = self.draft.steps.push(Step::Expand(self.draft.groups.next_idx()));
            self.draft.groups.push(Group { node, module, start })
        })
    }

    /// Puts a step after its group's start, and before each join that a reference to its instance may wait for.
    fn add_instance_step(&mut self, step: Step<'a>, group: GroupId, key: &'a InstanceKey) -> StepId {
        let Group { node, module, start } = self.draft.groups[group];
        let step = self.draft.steps.push(step);
        self.draft.wait(step, start, Rule::Membership);
        self.draft.wait(step_of(node), step, Rule::Membership);

        let in_this_module_instance = InstanceSet { node, module: Some(module), key: None };
        self.join(in_this_module_instance, step);
        if self.is_named_by_key[node] {
            let this_instance = InstanceSet { node, module: Some(module), key: Some(key) };
            // A local or an output is one step for all instances of its module.
            let with_this_key_anywhere = InstanceSet { node, module: None, key: Some(key) };
            self.join(this_instance, step);
            self.join(with_this_key_anywhere, step);
        }
        step
    }

    fn join(&mut self, instances: InstanceSet<'a>, step: StepId) {
        let draft = &mut *self.draft;
        let join = *draft.after_instances.entry(instances).or_insert_with(|| draft.steps.push(Step::Join));
        draft.wait(join, step, Rule::Membership);
    }
}

/// The steps whose objects are stored as create-before-destroy: those that ask for it, and all that they wait for.
///
/// In OpenTofu only the instances that are applied force the setting on others here, and in Terraform every block that
/// declares it. The next plan stores it for the rest, before it orders anything.
pub(super) fn create_before_destroy_steps(draft: &Draft<'_, '_>) -> Flags<StepId> {
    let declares =
        |node: NodeId| draft.graph[node].resource_config().is_some_and(|it| it.lifecycle.create_before_destroy);
    let is_declared = |group: GroupId| declares(draft.groups[group].node);
    let asks = |step: &Step<'_>| match *step {
        Step::Apply { group, change } => draft.change(change).action == Action::CreateThenDelete || is_declared(group),
        Step::Check { group, .. } => is_declared(group),
        _ => false,
    };
    let mut asking: Vec<StepId> =
        draft.steps.iter_enumerated().filter(|(_, step)| asks(step)).map(|(id, _)| id).collect();
    if draft.plan.dialect.stores_every_forced_setting {
        asking.extend(draft.graph.resources().map(|(id, _)| id).filter(|id| declares(*id)).map(step_of));
    }
    if asking.is_empty() {
        return Flags::new();
    }
    let required = draft.edges.iter().filter(|edge| edge.strength == Strength::Required);
    Dag::new(draft.steps.len(), &required.map(|edge| (edge.step, edge.waits_for))).reach(asking)
}
