//! The graph and the schedule, as the `graph` command and the progress board show them.

use fixedbitset::FixedBitSet;
use index_vec::{Idx, IndexVec, define_index_type};
use rustc_hash::{FxHashMap, FxHashSet};
use tempeh_plan::{Drawing, DrawnEdge, NodeKind, Plan, PlanMode};
use tempeh_state::State;
use tempeh_syntax::Diagnostics;

use crate::Engine;
use crate::dag::Dag;
use crate::executor::Steps;
use crate::graph::{Graph, GraphOptions, ImportBlocks, Kind};
use crate::ids::{NodeId, table};
use crate::schedule::{Schedule, Step};

define_index_type! {
    /// A node of a drawing. They are numbered in the order of their labels.
    struct Number = u32;
}

/// A node's name in a drawing, and its shape.
type Label = (String, NodeKind);

impl Engine<'_> {
    /// The graph that a plan walks. To destroy, that is the stored resources, each waiting for those that use it.
    pub fn draw(
        &self,
        state: &State,
        mode: PlanMode,
        allows_cycles: bool,
        diagnostics: &mut Diagnostics,
    ) -> Option<Drawing> {
        let options = GraphOptions { imports: ImportBlocks::MayGenerate, allows_cycles, ..GraphOptions::default() };
        let graph = self.graph(state, options, diagnostics)?;
        if diagnostics.has_errors() {
            return None;
        }
        Some(match mode {
            PlanMode::Destroy => draw_destruction(&graph),
            PlanMode::Normal | PlanMode::RefreshOnly => draw(graph.dag(), |id| label(&graph, id)),
        })
    }

    /// The steps that applying a plan takes.
    pub fn draw_schedule(&self, plan: &Plan, allows_cycles: bool, diagnostics: &mut Diagnostics) -> Option<Drawing> {
        let (schedule, cycles) = diagnostics.ok(self.schedule_with_cycles(plan))?;
        if !allows_cycles {
            diagnostics.ok(cycles.into_result(()))?;
        }
        Some(draw(schedule.dag(), |step| match schedule.steps[step] {
            Step::Evaluate(id) => label(&schedule.graph, id),
            _ => Some((schedule.name(step)?, NodeKind::Resource)),
        }))
    }
}

impl Schedule<'_> {
    /// What the apply does to objects, and which of that waits for which.
    pub fn draw_operations(&self) -> Drawing {
        draw(self.dag(), |step| match self.steps[step] {
            Step::Evaluate(_) => None,
            _ => Some((self.name(step)?, NodeKind::Resource)),
        })
    }
}

fn draw_destruction(graph: &Graph<'_>) -> Drawing {
    let stored = graph.resources().filter(|(_, resource)| !resource.stored.is_empty());
    let ids: FxHashMap<String, NodeId> = stored.clone().map(|(id, _)| (graph.name(id), id)).collect();
    let mut edges = FxHashSet::default();
    for (id, resource) in stored {
        let dependencies = resource.stored_objects().flat_map(|object| object.dependencies.iter());
        for &used in dependencies.filter_map(|name| ids.get(name.as_str())) {
            edges.insert((used, id));
        }
        if let Some(binding) = &resource.binding {
            edges.insert((id, binding.node));
        }
    }
    draw(&Dag::new(graph.len(), &edges.iter().copied()), |id| match &graph[id].kind {
        Kind::Resource(node) if !node.stored.is_empty() => {
            Some((format!("{} (destroy)", node.addr), NodeKind::Resource))
        }
        Kind::Provider(_) => label(graph, id),
        _ => None,
    })
}

fn label(graph: &Graph<'_>, id: NodeId) -> Option<Label> {
    let kind = match graph[id].kind {
        Kind::Entry | Kind::Exit if graph.path(id).is_root() => return None,
        Kind::Entry | Kind::Exit => NodeKind::Module,
        Kind::Triggers(_) => return None,
        Kind::Provider(_) => NodeKind::Provider,
        Kind::Resource(_) => NodeKind::Resource,
        Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) | Kind::Check(_) => NodeKind::Value,
    };
    Some((graph.name(id), kind))
}

/// Steps without a label are left out, and their neighbours joined.
fn draw<I: Idx>(dag: &Dag<I>, label: impl Fn(I) -> Option<Label>) -> Drawing {
    let mut labelled: IndexVec<Number, (Label, I)> =
        dag.steps().filter_map(|step| Some((label(step)?, step))).collect();
    labelled.sort();
    let mut numbers: IndexVec<I, Option<Number>> = table(dag.len());
    for (number, (_, step)) in labelled.iter_enumerated() {
        numbers[*step] = Some(number);
    }
    let mut links = Vec::new();
    for (number, (_, step)) in labelled.iter_enumerated() {
        links.extend(nearest_labelled(dag, *step, &numbers).into_iter().map(|target| (number, target)));
    }

    // The edges of cycles are all drawn. The others are drawn only if no longer path implies them.
    let components = Dag::new(labelled.len(), &links.iter().copied()).components();
    let (cyclic, acyclic): (Vec<_>, Vec<_>) =
        links.into_iter().partition(|&(from, to)| components[from] == components[to]);
    let mut edges = Vec::new();
    let mut implied_edges = Vec::new();
    let reduced: FxHashSet<_> =
        transitive_reduction(&Dag::new(labelled.len(), &acyclic.iter().copied())).into_iter().collect();
    for (node, waits_for) in acyclic {
        let list = if reduced.contains(&(node, waits_for)) { &mut edges } else { &mut implied_edges };
        list.push(DrawnEdge { node: node.index(), waits_for: waits_for.index(), is_in_cycle: false });
    }
    for (node, waits_for) in cyclic {
        edges.push(DrawnEdge { node: node.index(), waits_for: waits_for.index(), is_in_cycle: true });
    }
    edges.sort_unstable();
    Drawing { nodes: labelled.into_iter().map(|(label, _)| label).collect(), edges, implied_edges }
}

/// The numbers of the labelled steps that a step waits for, directly or through steps without a label.
fn nearest_labelled<I: Idx>(dag: &Dag<I>, start: I, numbers: &IndexVec<I, Option<Number>>) -> Vec<Number> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut stack = dag.waits_for(start).to_vec();
    while let Some(step) = stack.pop() {
        if !seen.insert(step) {
            continue;
        }
        match numbers[step] {
            Some(number) => found.push(number),
            None => stack.extend(dag.waits_for(step)),
        }
    }
    found
}

/// The edges of a graph without cycles that no longer path implies.
fn transitive_reduction(dag: &Dag<Number>) -> Vec<(Number, Number)> {
    let mut reachable_from: IndexVec<Number, FixedBitSet> = table(dag.len());
    let mut edges = Vec::new();
    for step in dag.order() {
        let direct = dag.waits_for(step);
        let mut reachable = FixedBitSet::new();
        for &next in direct {
            reachable.union_with(&reachable_from[next]);
        }
        edges.extend(direct.iter().filter(|&&next| !reachable.contains(next.index())).map(|&next| (step, next)));
        for &next in direct {
            reachable.grow_and_insert(next.index());
        }
        reachable_from[step] = reachable;
    }
    edges
}
