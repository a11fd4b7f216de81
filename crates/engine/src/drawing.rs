//! The graph, as the `graph` command shows it.

use std::fmt::Write;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use tempeh_plan::{Plan, PlanMode};
use tempeh_state::State;
use tempeh_syntax::Diagnostics;

use crate::Engine;
use crate::apply::{Schedule, Step};
use crate::dag::Dag;
use crate::graph::{Graph, Kind, NodeId, Purpose, Selector};

/// Named nodes, and only those edges that no longer path implies.
pub struct Drawing {
    /// Each with its DOT shape.
    nodes: Vec<(String, &'static str)>,
    /// A node, what it waits for, and whether that is part of a cycle.
    edges: Vec<(usize, usize, bool)>,
}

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
            return Some(Drawing::new(&graph.dag, |step| label(&graph, NodeId(step))));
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
            Kind::Resource(node) if !node.stored.is_empty() => Some((format!("{} (destroy)", node.addr), "box")),
            Kind::Provider(_) => label(&graph, NodeId(step)),
            _ => None,
        };
        Some(Drawing::new(&Dag::new(graph.len(), &edges.iter().copied()), name))
    }

    /// The steps that applying a plan takes.
    pub fn draw_schedule(&self, plan: &Plan, allow_cycles: bool, diagnostics: &mut Diagnostics) -> Option<Drawing> {
        let graph = self.graph_for(plan, diagnostics)?;
        let build = if allow_cycles { Schedule::allowing_cycles } else { Schedule::new };
        let schedule = diagnostics.ok(build(&graph, plan))?;
        Some(Drawing::new(&schedule.dag, |step| match schedule.steps[step] {
            Step::Evaluate(id) => label(&graph, id),
            _ => Some((schedule.name(step, &graph, plan)?, "box")),
        }))
    }
}

fn label(graph: &Graph<'_>, id: NodeId) -> Option<(String, &'static str)> {
    let shape = match graph[id].kind {
        Kind::Entry | Kind::Exit if graph.path(id).is_root() => return None,
        Kind::Entry | Kind::Exit => "ellipse",
        Kind::Provider(_) => "diamond",
        Kind::Resource(_) => "box",
        Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) | Kind::Check(_) => "note",
    };
    Some((graph.name(id), shape))
}

impl Drawing {
    /// Steps without a label are left out, and their neighbours joined.
    fn new(dag: &Dag, label: impl Fn(usize) -> Option<(String, &'static str)>) -> Self {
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
        let plain =
            reduce(&Dag::new(labelled.len(), &plain.iter().copied())).into_iter().map(|(from, to)| (from, to, false));
        let mut edges: Vec<_> = plain.chain(cyclic.into_iter().map(|(from, to)| (from, to, true))).collect();
        edges.sort_unstable();
        Self { nodes: labelled.into_iter().map(|(node, _)| node).collect(), edges }
    }

    pub fn to_dot(&self) -> String {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let mut out = String::from("digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n");
        for (name, shape) in &self.nodes {
            let _ = writeln!(out, "\t\t\"[root] {0}\" [label = \"{0}\", shape = \"{shape}\"]", escape(name));
        }
        for &(from, to, is_cyclic) in &self.edges {
            let style = if is_cyclic { " [color = \"red\", penwidth = \"2.0\"]" } else { "" };
            let _ = writeln!(
                out,
                "\t\t\"[root] {}\" -> \"[root] {}\"{style}",
                escape(&self.nodes[from].0),
                escape(&self.nodes[to].0)
            );
        }
        out + "\t}\n}\n"
    }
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
