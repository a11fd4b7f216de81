//! The graph, as the `graph` command shows it.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use tempeh_plan::{Drawing, DrawnEdge, NodeKind, Plan, PlanMode};
use tempeh_state::State;
use tempeh_syntax::Diagnostics;

use crate::Engine;
use crate::dag::Dag;
use crate::graph::{Graph, Kind, NodeId, Purpose, Selector};
use crate::schedule::{Schedule, Step};

impl Engine<'_> {
    /// The graph that a plan walks. To destroy, that is the stored resources, each waiting for those that use it.
    pub fn draw(
        &self,
        state: &State,
        mode: PlanMode,
        allow_cycles: bool,
        diagnostics: &mut Diagnostics,
    ) -> Option<Drawing> {
        let purpose = if allow_cycles { Purpose::Drawing } else { Purpose::Plan { generate: true } };
        let graph = Graph::build(self, state, &Selector::default(), purpose, diagnostics)
            .filter(|_| !diagnostics.has_errors())?;
        if mode != PlanMode::Destroy {
            return Some(drawing(&graph.dag, |step| label(&graph, NodeId(step))));
        }
        let stored =
            || graph.nodes().filter_map(|(id, node)| Some((id, node.resource().filter(|it| !it.stored.is_empty())?)));
        let ids: rustc_hash::FxHashMap<_, _> = stored().map(|(id, _)| (graph.name(id), id.0)).collect();
        let mut edges = FxHashSet::default();
        for (id, node) in stored() {
            let objects =
                node.stored.iter().flat_map(|(_, it)| it.instances.values()).flat_map(tempeh_state::Instance::objects);
            let used =
                objects.flat_map(|(_, object)| object.dependencies.iter()).filter_map(|name| ids.get(name.as_str()));
            edges.extend(
                used.map(|&used| (used, id.0)).chain(node.binding.as_ref().map(|binding| (id.0, binding.node.0))),
            );
        }
        let name = |step| match &graph[NodeId(step)].kind {
            Kind::Resource(node) if !node.stored.is_empty() => {
                Some((format!("{} (destroy)", node.addr), NodeKind::Resource))
            }
            Kind::Provider(_) => label(&graph, NodeId(step)),
            _ => None,
        };
        Some(drawing(&Dag::new(graph.len(), &edges.iter().copied()), name))
    }

    /// A plan's resource blocks, and which depend on which.
    pub fn draw_resources(&self, plan: &Plan, diagnostics: &mut Diagnostics) -> Option<Drawing> {
        let graph = Graph::for_plan(self, plan, diagnostics)?;
        Some(drawing(&graph.dag, |step| label(&graph, NodeId(step)).filter(|(_, kind)| *kind == NodeKind::Resource)))
    }

    /// What applying a plan does to objects, and which of that waits for which.
    pub fn draw_operations(&self, plan: &Plan) -> Option<Drawing> {
        let graph = Graph::for_plan(self, plan, &mut Diagnostics::new())?;
        let schedule = Schedule::new(&graph, plan).ok()?;
        let is_operation = |&step: &usize| !matches!(schedule.steps[step], Step::Evaluate(_));
        Some(drawing(&schedule.dag, |step| {
            Some((schedule.name(Some(step).filter(is_operation)?, &graph, plan)?, NodeKind::Resource))
        }))
    }

    /// The steps that applying a plan takes.
    pub fn draw_schedule(&self, plan: &Plan, allow_cycles: bool, diagnostics: &mut Diagnostics) -> Option<Drawing> {
        let graph = Graph::for_plan(self, plan, diagnostics)?;
        let build = if allow_cycles { Schedule::allowing_cycles } else { Schedule::new };
        let schedule = diagnostics.ok(build(&graph, plan))?;
        Some(drawing(&schedule.dag, |step| match schedule.steps[step] {
            Step::Evaluate(id) => label(&graph, id),
            _ => Some((schedule.name(step, &graph, plan)?, NodeKind::Resource)),
        }))
    }
}

fn label(graph: &Graph<'_>, id: NodeId) -> Option<(String, NodeKind)> {
    let kind = match graph[id].kind {
        Kind::Entry | Kind::Exit if graph.path(id).is_root() => return None,
        Kind::Entry | Kind::Exit => NodeKind::Module,
        Kind::Provider(_) => NodeKind::Provider,
        Kind::Resource(_) => NodeKind::Resource,
        Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) | Kind::Check(_) => NodeKind::Value,
    };
    Some((graph.name(id), kind))
}

/// Steps without a label are left out, and their neighbours joined.
fn drawing(dag: &Dag, label: impl Fn(usize) -> Option<(String, NodeKind)>) -> Drawing {
    let mut labelled: Vec<_> = (0..dag.len()).filter_map(|step| Some((label(step)?, step))).collect();
    labelled.sort();
    let mut numbers = vec![None; dag.len()];
    labelled.iter().enumerate().for_each(|(number, (_, step))| numbers[*step] = Some(number));
    let neighbours = |&(_, step): &(_, usize)| nearest_labelled(dag, step, &numbers);
    let edges: Vec<_> = labelled
        .iter()
        .map(neighbours)
        .enumerate()
        .flat_map(|(from, all)| all.into_iter().map(move |to| (from, to)))
        .collect();
    let components = Dag::new(labelled.len(), &edges.iter().copied()).components();
    let (cyclic, plain): (Vec<_>, Vec<_>) =
        edges.into_iter().partition(|&(from, to)| components[from] == components[to]);
    let edge = |is_in_cycle| move |(node, waits_for)| DrawnEdge { node, waits_for, is_in_cycle };
    let plain = reduce(&Dag::new(labelled.len(), &plain.iter().copied())).into_iter().map(edge(false));
    let mut edges: Vec<_> = plain.chain(cyclic.into_iter().map(edge(true))).collect();
    edges.sort_unstable();
    Drawing { nodes: labelled.into_iter().map(|(node, _)| node).collect(), edges }
}

fn nearest_labelled(dag: &Dag, start: usize, numbers: &[Option<usize>]) -> Vec<usize> {
    let (mut found, mut seen, mut stack) = (Vec::new(), FxHashSet::default(), dag.waits_for(start).to_vec());
    while let Some(step) = stack.pop() {
        match numbers[step] {
            _ if !seen.insert(step) => {}
            Some(number) => found.push(number),
            None => stack.extend(dag.waits_for(step)),
        }
    }
    found
}

/// The transitive reduction of a graph without cycles.
fn reduce(dag: &Dag) -> Vec<(usize, usize)> {
    let (mut beyond, mut edges) = (vec![FixedBitSet::new(); dag.len()], Vec::new());
    for step in dag.order() {
        let mut reached = FixedBitSet::new();
        dag.waits_for(step).iter().for_each(|&next| reached.union_with(&beyond[next]));
        edges.extend(dag.waits_for(step).iter().filter(|&&next| !reached.contains(next)).map(|&next| (step, next)));
        dag.waits_for(step).iter().for_each(|&next| reached.grow_and_insert(next));
        beyond[step] = reached;
    }
    edges
}
