//! The steps of an apply and their order, derived from the plan alone.

mod draft;
mod ordering;

use draft::Draft;
use rustc_hash::FxHashMap;
use tempeh_config::ModuleId;
use tempeh_config::addr::ModuleInstance;
use tempeh_plan::{Action, Change, Plan, Selection};
use tempeh_state::DeposedKey;
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::dag::Dag;
use crate::graph::{Graph, Kind, Node, NodeId};

pub(crate) struct Schedule {
    /// The first of them stand for the graph's nodes. A resource's is the barrier after all of its instances.
    pub steps: Vec<Step>,
    pub dag: Dag,
    /// The resources, each in one module instance, that have instances to apply.
    pub groups: Vec<(NodeId, ModuleInstance)>,
    /// By change: where a create-before-destroy replacement puts the old object.
    pub deposed_keys: FxHashMap<usize, DeposedKey>,
    /// By step: whether its object is stored as create-before-destroy. Empty if none is.
    flagged: Vec<bool>,
}

pub(crate) enum Step {
    /// Joins N steps to M with N + M edges.
    Barrier,
    Evaluate(NodeId),
    /// Finds a group's module instance and `each.value`s.
    Expand(usize),
    /// Creates, updates or reads an instance, or checks the conditions of one that does not change.
    Apply {
        group: usize,
        change: usize,
    },
    /// Destroys or forgets an object.
    Destroy {
        node: NodeId,
        change: usize,
    },
}

impl Schedule {
    pub(crate) fn new(graph: &Graph<'_>, plan: &Plan) -> Result<Self, Diagnostics> {
        let schedule = Self::allowing_cycles(graph, plan)?;
        if schedule.dag.order().len() == schedule.steps.len() {
            return Ok(schedule);
        }
        let describe = |cycle: Vec<usize>| {
            let names: Vec<_> = cycle.iter().filter_map(|&step| schedule.name(step, graph, plan)).collect();
            let detail =
                format!("Each of these waits for the next, and the last for the first:\n  {}", names.join("\n  "));
            Diagnostic::error("Cycle in the order of changes", detail)
        };
        Err(schedule.dag.cycles().into_iter().map(describe).collect())
    }

    pub(crate) fn allowing_cycles(graph: &Graph<'_>, plan: &Plan) -> Result<Self, Diagnostics> {
        let mut draft = Draft::new(graph, plan);
        draft.add_changes()?;
        draft.follow_configuration();
        let flagged = draft.create_before_destroy_steps();
        ordering::follow_stored_dependencies(&mut draft);
        draft.choose_evaluations();
        let replaced = plan.changes.iter().enumerate().filter(|(_, change)| change.action == Action::CreateThenDelete);
        let deposed_keys = replaced.map(|(index, change)| (index, unused_key(plan, change))).collect();
        Ok(Self {
            dag: ordering::resolve(draft.steps.len(), draft.edges),
            steps: draft.steps,
            groups: draft.groups,
            deposed_keys,
            flagged,
        })
    }

    pub(crate) fn is_create_before_destroy(&self, step: usize) -> bool {
        self.flagged.get(step) == Some(&true)
    }

    /// What a step is called, unless it is only plumbing.
    pub(crate) fn name(&self, step: usize, graph: &Graph<'_>, plan: &Plan) -> Option<String> {
        match self.steps[step] {
            Step::Barrier | Step::Expand(_) => None,
            Step::Evaluate(id) => Some(graph.name(id)),
            Step::Apply { change, .. } => Some(plan.changes[change].addr.to_string()),
            Step::Destroy { change, .. } => Some(format!("{} (destroy)", plan.changes[change].addr)),
        }
    }
}

/// A root output that a targeted plan says nothing of. Its apply updates it if it can.
pub(crate) fn is_unplanned_output(node: &Node<'_>, plan: &Plan) -> bool {
    let Kind::Output(output) = node.kind else { return false };
    node.module == ModuleId::ROOT
        && plan.selection != Selection::Everything
        && plan.outputs.binary_search_by(|change| change.name.cmp(&output.name)).is_err()
}

fn unused_key(plan: &Plan, change: &Change) -> DeposedKey {
    let instance = plan.prior_state.instance(&change.addr.instance);
    loop {
        let key = DeposedKey::random();
        if instance.is_none_or(|instance| !instance.deposed.contains_key(&key)) {
            return key;
        }
    }
}

pub(crate) fn changed_since_plan(instance: &dyn std::fmt::Display) -> Diagnostic {
    let detail =
        format!("The plan has {instance}, which the configuration no longer gives. Has a file that it reads changed?");
    Diagnostic::error("Instances changed since the plan", detail)
}
