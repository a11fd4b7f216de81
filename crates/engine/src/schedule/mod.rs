//! The steps of an apply, and their order.
//!
//! [`Engine::schedule`] derives it from a plan and the configuration. Planning calls it to find cycles before the plan
//! is shown; the apply carries out its result; the progress board and `graph` draw it.
//!
//! Every edge has a [`Rule`] as its reason. These five order the changes to real objects:
//!
//! | rule | relation | order | if the destroyed object is create-before-destroy | made in |
//! | --- | --- | --- | --- | --- |
//! | `Reference` | B refers to A | apply A, apply B | the same | [`references`] |
//! | `Replacement` | X is replaced | destroy X, apply X | apply X, destroy X | [`changes`] |
//! | `BothDestroyed` | B used A; both are destroyed | destroy B, destroy A | the same | [`destruction`] |
//! | `UsedDestroyed` | B used A; A is destroyed, B changes | destroy A, apply B | apply B, destroy A | [`destruction`] |
//! | `UserDestroyed` | B used A; B is destroyed, A changes | destroy B, apply A | apply A, destroy B | [`destruction`] |
//!
//! "Refers to" is read from the configuration. "Used" is read from the state, because an object that is destroyed may
//! have lost its block, or may have been made when the block said something else. The two can contradict each other,
//! and [`cycles`] then decides which edge gives way.

mod actions;
mod changes;
mod cycles;
mod destruction;
mod draft;
mod evaluations;
mod references;

use std::fmt::{self, Display, Write};

use destruction::Grouping;
use draft::{Draft, Edge};
pub(crate) use evaluations::is_unplanned_output;
use index_vec::{IndexVec, define_index_type};
use tempeh_addr::{InstanceAddr, InstanceKey, ModuleInstance, ResourceAddr};
use tempeh_plan::{Change, Invocation, Plan};
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::Engine;
use crate::dag::Dag;
use crate::executor::Steps;
use crate::graph::{Graph, UpstreamResources};
use crate::ids::{self, ChangeId, Flags, NodeId, StepId};

define_index_type! {
    /// A position in a schedule's list of groups.
    pub(crate) struct GroupId = u32;
}

/// A plan that is ready to be applied.
pub struct Schedule<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) graph: Graph<'a>,
    pub(crate) upstream: UpstreamResources,
    /// The first of them stand for the graph's nodes: see [`step_of`].
    pub(crate) steps: IndexVec<StepId, Step<'a>>,
    pub(crate) groups: IndexVec<GroupId, Group<'a>>,
    dag: Dag<StepId>,
    stores_create_before_destroy: Flags<StepId>,
    warnings: Diagnostics,
}

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    /// Does nothing. N steps wait for M through one of these, with N + M edges.
    Join,
    /// A join at the start or the end of a batch of operations, of which this is one.
    Around(StepId),
    /// Computes a value, configures a provider, or opens an ephemeral resource.
    Evaluate(NodeId),
    /// Finds a group's module instance and its `each.value`s.
    Expand(GroupId),
    /// Creates, updates or reads an instance.
    Apply { group: GroupId, change: ChangeId },
    /// Evaluates the conditions of an instance that does not change.
    Check { group: GroupId, key: &'a InstanceKey },
    /// Destroys or forgets an object.
    Destroy { node: NodeId, change: ChangeId },
    /// Runs an action.
    Invoke { group: GroupId, invocation: &'a Invocation },
}

/// A resource in one module instance, of which some instances are applied, checked or invoked.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub node: NodeId,
    pub module: &'a ModuleInstance,
    /// Its [`Step::Expand`].
    start: StepId,
}

/// Why one step waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It only ties a step to a join, or to its group.
    Membership,
    Reference,
    Replacement,
    BothDestroyed,
    UsedDestroyed,
    UserDestroyed,
    /// A destruction needs its provider configured.
    Provider,
    /// A check block's data source looks at the result of the whole apply.
    CheckAfterApply,
    /// An action runs before or after the change that sets it off, and after the action that is listed before it.
    Action,
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Membership => "they belong to one block",
            Self::Reference => "the configuration has the one depend on the other",
            Self::Replacement => "they are the two halves of one replacement",
            Self::BothDestroyed => "an object is destroyed only after those that used it",
            Self::UsedDestroyed => "the object that changes used the one that is destroyed",
            Self::UserDestroyed => "the object that is destroyed used the one that changes",
            Self::Provider => "destroying an object takes its provider",
            Self::CheckAfterApply => "a check block's data source is read after the changes",
            Self::Action => "an action_trigger puts them in that order",
        })
    }
}

/// The step that ends when a node is done. For a resource it is the join after all of its instances.
pub(crate) fn step_of(node: NodeId) -> StepId {
    StepId::from_raw(node.raw())
}

impl<'a> Engine<'a> {
    /// Orders a plan's changes, or says why they have no order.
    pub fn schedule(&self, plan: &'a Plan) -> Result<Schedule<'a>, Diagnostics> {
        let (schedule, cycles) = self.schedule_with_cycles(plan)?;
        cycles.into_result(schedule)
    }

    /// The same, but cycles that no edge may give way in are returned beside the schedule, as errors.
    pub(crate) fn schedule_with_cycles(&self, plan: &'a Plan) -> Result<(Schedule<'a>, Diagnostics), Diagnostics> {
        let (graph, warnings) = self.graph_of_plan(plan)?;
        let upstream = UpstreamResources::without_orphans();

        let mut draft = self.draft(&graph, plan, &upstream, Grouping::ByList)?;
        let order = if let Some(order) = cycles::order_without_cycles(draft.steps.len(), &draft.edges) {
            order
        } else {
            draft = self.draft(&graph, plan, &upstream, Grouping::ByBlock)?;
            cycles::break_cycles(draft.steps.len(), &mut draft.edges)
        };

        let Draft { steps, groups, stores_create_before_destroy, .. } = draft;
        let dag = order.dag;
        let mut schedule =
            Schedule { plan, graph, upstream, steps, groups, dag, stores_create_before_destroy, warnings };
        for edge in &order.dropped {
            schedule.warnings.push(schedule.describe_dropped(edge));
        }
        let errors = order.cycles.iter().map(|cycle| schedule.describe_cycle(cycle)).collect();
        Ok((schedule, errors))
    }

    #[cfg_attr(
        not(feature = "simulation"),
        expect(clippy::unused_self, reason = "only a simulation leaves a rule out")
    )]
    fn draft<'g>(
        &self,
        graph: &'g Graph<'a>,
        plan: &'a Plan,
        upstream: &UpstreamResources,
        grouping: Grouping,
    ) -> Result<Draft<'g, 'a>, Diagnostic> {
        let mut draft = Draft::new(graph, plan);
        changes::add_steps(&mut draft)?;
        references::add_edges(&mut draft);
        draft.stores_create_before_destroy = changes::create_before_destroy_steps(&draft);
        actions::add_edges(&mut draft);
        destruction::add_edges(&mut draft, upstream, grouping);
        evaluations::add_steps(&mut draft);
        #[cfg(feature = "simulation")]
        if let Some(rule) = self.simulation.and_then(|simulation| simulation.without_rule) {
            draft.edges.retain(|edge| edge.rule != rule);
        }
        Ok(draft)
    }
}

impl<'a> Schedule<'a> {
    /// What the configuration is warned of without evaluating it, and each order that could not be kept.
    /// Planning has reported these, so they are news only to someone who applies a saved plan.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    pub(crate) fn change(&self, id: ChangeId) -> &'a Change {
        &ids::changes(self.plan)[id]
    }

    /// The instance that a step gives a value to, or checks.
    pub(crate) fn instance_of(&self, step: Step<'_>) -> Option<InstanceAddr> {
        match step {
            Step::Apply { change, .. } => Some(self.change(change).addr.instance.clone()),
            Step::Check { group, key } => {
                let Group { node, module, .. } = self.groups[group];
                let name = self.graph[node].resource()?.addr.name.clone();
                Some(ResourceAddr { module: module.clone(), name }.instance(key.clone()))
            }
            _ => None,
        }
    }

    /// Whether the object that a step makes is stored as create-before-destroy.
    pub(crate) fn stores_create_before_destroy(&self, step: StepId) -> bool {
        self.stores_create_before_destroy.get(step) == Some(&true)
    }

    fn describe_dropped(&self, edge: &Edge) -> Diagnostic {
        let name = |step| match self.steps[step] {
            Step::Around(operation) => self.name(operation),
            Step::Expand(group) => Some(self.graph.name(self.groups[group].node)),
            _ => self.name(step),
        };
        let waiter = name(edge.step).unwrap_or_else(|| "A step".into());
        let first = name(edge.waits_for).unwrap_or_else(|| "the other changes".into());
        let detail = format!(
            "{waiter} would wait for {first}, because {}. But other dependencies lead the opposite way, so it does not. \
             This happens when a dependency has been turned round since the last apply, or when one provider is \
             configured from another's objects. If the order matters, apply in two parts with -target.",
            edge.rule
        );
        Diagnostic::warning("One order of changes cannot be kept", detail)
    }

    fn describe_cycle(&self, cycle: &[StepId]) -> Diagnostic {
        let mut detail = String::from("Each of these waits for the next, and the last for the first:");
        for name in cycle.iter().filter_map(|&step| self.name(step)) {
            let _ = write!(detail, "\n  {name}");
        }
        Diagnostic::error("Cycle in the order of changes", detail)
    }
}

impl Steps for Schedule<'_> {
    type Id = StepId;

    fn dag(&self) -> &Dag<StepId> {
        &self.dag
    }

    fn needs_permit(&self, step: StepId) -> bool {
        matches!(self.steps[step], Step::Apply { .. } | Step::Destroy { .. } | Step::Invoke { .. })
    }

    fn name(&self, id: StepId) -> Option<String> {
        match self.steps[id] {
            Step::Join | Step::Around(_) | Step::Expand(_) => None,
            Step::Evaluate(node) => Some(self.graph.name(node)),
            step @ (Step::Apply { .. } | Step::Check { .. }) => Some(self.instance_of(step)?.to_string()),
            Step::Destroy { change, .. } => Some(format!("{} (destroy)", self.change(change).addr)),
            Step::Invoke { invocation, .. } => Some(invocation.title()),
        }
    }
}

pub(crate) fn changed_since_plan(instance: &dyn Display) -> Diagnostic {
    let detail =
        format!("The plan has {instance}, which the configuration no longer gives. Has a file that it reads changed?");
    Diagnostic::error("Instances changed since the plan", detail)
}
