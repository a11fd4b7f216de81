//! Planning one resource block: expanding it, fanning out over its objects, and gathering the results.

use futures_util::{StreamExt, stream};
use tempeh_config::addr::{InstanceKey, Mode, ResourceAddr};
use tempeh_config::module::Repetition;
use tempeh_plan::{Action, Change, Reason};
use tempeh_platform::workers;
use tempeh_state::{ObjectAddr, Record};
use tempeh_syntax::Diagnostics;
use tempeh_value::Value;

use super::imports::Imports;
use super::jobs::{Group, Job, Task, Wanted};
use super::{Planner, modifies};
use crate::client::Client;
use crate::eval::{InstanceScope, Member, Outcome, assemble, stored_value};
use crate::graph::{NodeId, ResourceNode, Selected};

/// From this many objects of an in-process provider on, a block is planned on all cores.
const BATCH: usize = 128;

/// What was planned for one resource in one module instance.
pub(super) struct ResourcePlan {
    pub addr: ResourceAddr,
    /// Sorted.
    pub declared: Vec<InstanceKey>,
    /// In address order.
    pub changes: Vec<Change>,
    /// Whether an existing instance is updated or replaced.
    pub is_modified: bool,
    pub drift: Vec<Change>,
    /// They turn the stored state into the plan's prior state.
    pub records: Vec<Record>,
}

/// What was planned for one object.
#[derive(Default)]
pub(super) struct ObjectPlan {
    pub change: Option<Change>,
    pub drift: Option<Box<Change>>,
    pub record: Option<Box<Record>>,
    /// What references to it see.
    pub value: Option<Value>,
    /// Why the change may not be made. The failed plan still shows it.
    pub objection: Option<Diagnostics>,
}

impl ObjectPlan {
    /// For a data source that is gone: it leaves the state without a change.
    pub(super) fn dropped(addr: ObjectAddr) -> Self {
        Self { record: Some(Box::new(Record::Removed(addr))), ..Self::default() }
    }
}

impl Planner<'_> {
    pub(super) async fn plan_resource(&self, id: NodeId, node: &ResourceNode<'_>) -> Outcome {
        let groups = self.groups(id, node)?;
        let imports = &self.imports(id, node, &groups)?;
        let (selected, selector) = (self.walk.graph[id].selected, &self.request.selector);
        let all_current = matches!(selected, Selected::Current | Selected::Wholly);
        if node.config.is_some_and(tempeh_config::module::Resource::has_conditions) {
            let instances =
                groups.iter().flat_map(|it| it.members().iter().map(|member| it.addr.instance(member.key.clone())));
            let checked = instances.filter(|addr| all_current || selector.accepts(addr));
            self.walk.checks.expect(id, checked.map(|addr| (addr.resource.module, addr.key)));
        }
        let values = self.run_groups(id, node, &groups, async |job| {
            let takes_all = if job.deposed.is_some() { selected == Selected::Wholly } else { all_current };
            if takes_all || selector.accepts(&job.addr().instance) {
                self.plan_object(id, node, job, imports).await
            } else {
                Ok(skipped(node, job))
            }
        });
        self.walk.publish(id, values.await?);
        Ok(())
    }

    async fn plan_object(
        &self,
        id: NodeId,
        node: &ResourceNode<'_>,
        job: &Job<'_>,
        imports: &Imports,
    ) -> Outcome<ObjectPlan> {
        let addr = job.addr();
        match (job.task, node.mode()) {
            (Task::Declared(ordinal, member), mode) => {
                let scope = InstanceScope::new(&self.walk, self.walk.graph[id].module, ordinal).with_member(member);
                let client = Client::declared(id, &addr, &scope)?;
                let _permit = client.permit().await?;
                match mode {
                    Mode::Managed => self.plan_managed(&client, &scope, job, imports.get(&addr.instance)).await,
                    _ => Box::pin(self.plan_data(&client, &scope)).await,
                }
            }
            (Task::Remove(reason), Mode::Managed) => Box::pin(self.plan_removal(id, job, reason)).await,
            (Task::Remove(_), _) => Ok(ObjectPlan::dropped(addr)),
        }
    }

    fn groups<'g>(&self, id: NodeId, node: &ResourceNode<'g>) -> Outcome<Vec<Group<'g>>> {
        let (walk, module) = (&self.walk, self.walk.graph[id].module);
        let repetition = node.config.map_or(&Repetition::Single, |config| &config.repetition);
        let expansions = match node.config {
            Some(_) => walk.members_in_each(module, repetition)?,
            None if node.imports.is_empty() => Vec::new(),
            None => vec![vec![Member::default()]],
        };
        let declared = |(ordinal, members): (usize, _)| Group {
            addr: ResourceAddr {
                module: walk.expansion(module).instances[ordinal].addr.clone(),
                name: node.addr.name.clone(),
            },
            stored: None,
            wanted: Wanted::Members { ordinal, repetition, members },
        };
        let mut groups: Vec<_> = expansions.into_iter().enumerate().map(declared).collect();
        for &(addr, stored) in &node.stored {
            match (node.config, walk.locate(&addr.module)) {
                (Some(_), Some((_, ordinal))) => groups[ordinal].stored = Some(stored),
                (config, _) => {
                    let reason =
                        config.map_or(Reason::DeleteBecauseNoResourceConfig, |_| Reason::DeleteBecauseNoModule);
                    groups.push(Group {
                        addr: addr.clone(),
                        stored: Some(stored),
                        wanted: Wanted::Nothing(Some(reason)),
                    });
                }
            }
        }
        Ok(groups)
    }

    /// Plans every object of the groups, keeps the results, and returns the resource's value in each module instance.
    pub(super) async fn run_groups(
        &self,
        id: NodeId,
        node: &ResourceNode<'_>,
        groups: &[Group<'_>],
        plan: impl AsyncFn(&Job<'_>) -> Outcome<ObjectPlan> + Sync,
    ) -> Outcome<Vec<Value>> {
        let (mut jobs, mut counts) = (Vec::new(), Vec::with_capacity(groups.len()));
        for group in groups {
            let before = jobs.len();
            group.add_jobs(&mut jobs);
            counts.push(jobs.len() - before);
        }
        let mut results = jobs.iter().zip(self.fan_out(node, &jobs, plan).await);
        let (mut plans, mut values, mut failure) = (Vec::with_capacity(groups.len()), Vec::new(), None);
        for (group, count) in groups.iter().zip(counts) {
            let (mut plan, mut visible) = (ResourcePlan::new(group, count), Vec::with_capacity(count));
            for (job, result) in results.by_ref().take(count) {
                let errors = result.map_or_else(Some, |mut object| {
                    let objection = object.objection.take();
                    visible.extend(plan.add(object).map(|value| (job.key.clone(), value)));
                    objection
                });
                if let Some(errors) = errors {
                    failure.get_or_insert_with(Diagnostics::new).extend(errors);
                }
            }
            if let (Wanted::Members { repetition, .. }, Some(binding)) = (&group.wanted, &node.binding) {
                values.push(assemble(repetition, visible.into_iter(), binding.schema.block.ty()));
            }
            plans.push(plan);
        }
        self.keep(id, node, plans, values.len());
        failure.map_or(Ok(values), Err)
    }

    fn keep(&self, id: NodeId, node: &ResourceNode<'_>, plans: Vec<ResourcePlan>, module_instances: usize) {
        let changes = |plan: &ResourcePlan| plan.changes.iter().any(|change| change.action != Action::NoOp);
        if node.mode() == Mode::Managed && plans.iter().any(changes) {
            self.walk.note_changes(id, plans[..module_instances].iter().map(changes).collect());
        }
        self.resources[id.0].get_or_init(|| plans);
    }

    /// Work that only computes is spread over the cores; work that waits for a provider is interleaved on this one.
    async fn fan_out<T: Send>(
        &self,
        node: &ResourceNode<'_>,
        jobs: &[Job<'_>],
        plan: impl AsyncFn(&Job<'_>) -> T + Sync,
    ) -> Vec<T> {
        let provider = node.binding.as_ref().and_then(|binding| self.walk.any_provider(binding.node));
        let only_computes = node.mode() == Mode::Managed && provider.is_some_and(|provider| provider.is_in_process());
        if only_computes && jobs.len() >= BATCH {
            return workers::map(jobs, BATCH / 2, |job| pollster::block_on(plan(job)));
        }
        let mut results = Vec::with_capacity(jobs.len());
        if only_computes || jobs.len() == 1 {
            for job in jobs {
                results.push(plan(job).await);
            }
            return results;
        }
        let at_once =
            node.binding.as_ref().map_or(1, |binding| self.walk.admission.gate(&binding.addr.source).capacity);
        let plan = &plan;
        let numbered =
            stream::iter(jobs.iter().enumerate()).map(|(index, job)| async move { (index, plan(job).await) });
        let mut numbered: Vec<_> = numbered.buffer_unordered(at_once).collect().await;
        numbered.sort_unstable_by_key(|(index, _)| *index);
        results.extend(numbered.into_iter().map(|(_, result)| result));
        results
    }
}

/// An object that targeting leaves out stays as it is stored.
fn skipped(node: &ResourceNode<'_>, job: &Job<'_>) -> ObjectPlan {
    let current = job.stored.filter(|_| job.deposed.is_none()).zip(node.binding.as_ref());
    ObjectPlan {
        value: current.map(|((object, _), binding)| stored_value(object, &binding.schema)),
        ..ObjectPlan::default()
    }
}

impl ResourcePlan {
    fn new(group: &Group<'_>, objects: usize) -> Self {
        let declared = group.members().iter().map(|member| member.key.clone()).collect();
        let (changes, drift, records) = (Vec::with_capacity(objects), Vec::new(), Vec::new());
        Self { addr: group.addr.clone(), declared, changes, is_modified: false, drift, records }
    }

    /// Returns the object's value.
    fn add(&mut self, object: ObjectPlan) -> Option<Value> {
        self.is_modified |= object.change.as_ref().is_some_and(|it| modifies(it.action));
        self.changes.extend(object.change);
        self.drift.extend(object.drift.map(|drift| *drift));
        self.records.extend(object.record.map(|record| *record));
        object.value
    }
}
