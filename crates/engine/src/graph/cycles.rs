//! The pass that orders the nodes, and reports each cycle edge by edge.

use std::fmt::Write;

use tempeh_syntax::Diagnostic;

use super::{Builder, NodeId};
use crate::dag::Dag;

/// Orders the nodes, or reports why they have no order.
pub(super) fn find(builder: &mut Builder<'_, '_>) {
    let graph = &mut builder.graph;
    let edges = graph.nodes().flat_map(|(id, node)| node.edges.iter().map(move |edge| (id.0, edge.to.0)));
    let dag = Dag::new(graph.len(), &edges);
    drop(edges);
    (graph.order, graph.dag) = (dag.order(), dag);
    if graph.order.len() < graph.len() && graph.purpose != super::Purpose::Drawing {
        for cycle in graph.dag.cycles() {
            builder.give_up(describe(builder, &cycle));
        }
    }
}

fn describe(Builder { graph, sources, .. }: &Builder<'_, '_>, cycle: &[usize]) -> Diagnostic {
    let mut detail = String::from("Nothing in this loop can go first:\n");
    let mut first_span = None;
    for (from, to) in cycle.iter().zip(cycle.iter().cycle().skip(1)).map(|(&from, &to)| (NodeId(from), NodeId(to))) {
        let Some(edge) = graph[from].edges.iter().find(|edge| edge.to == to) else { continue };
        let place = edge.span.and_then(|span| sources.locate(span)).map(|place| format!(" ({place})"));
        let _ = write!(detail, "\n  {} {} {}{}", graph.name(from), edge.why, graph.name(to), place.unwrap_or_default());
        first_span = first_span.or(edge.span);
    }
    let names: Vec<_> = cycle.iter().take(8).map(|&id| graph.name(NodeId(id))).collect();
    let summary = match cycle.len() {
        1 => format!("Self-referential block: {}", names[0]),
        length => format!("Cycle: {}{}", names.join(", "), if length > names.len() { ", ..." } else { "" }),
    };
    Diagnostic::error(summary, detail).at(first_span)
}
