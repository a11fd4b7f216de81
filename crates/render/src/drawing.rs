//! A graph in the languages of other tools.

use std::fmt::Write;

use tempeh_plan::{Drawing, NodeKind};

pub fn dot(drawing: &Drawing) -> String {
    let name = |node: usize| drawing.nodes[node].0.replace('\\', "\\\\").replace('"', "\\\"");
    let mut out = String::from("digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n");
    for (node, (_, kind)) in drawing.nodes.iter().enumerate() {
        let shape = match kind {
            NodeKind::Module => "ellipse",
            NodeKind::Provider => "diamond",
            NodeKind::Resource => "box",
            NodeKind::Value => "note",
        };
        let _ = writeln!(out, "\t\t\"[root] {0}\" [label = \"{0}\", shape = \"{shape}\"]", name(node));
    }
    for edge in &drawing.edges {
        let style = if edge.is_in_cycle { " [color = \"red\", penwidth = \"2.0\"]" } else { "" };
        let _ = writeln!(out, "\t\t\"[root] {}\" -> \"[root] {}\"{style}", name(edge.node), name(edge.waits_for));
    }
    out + "\t}\n}\n"
}

pub fn mermaid(drawing: &Drawing) -> String {
    let mut out = String::from("flowchart RL\n");
    for (node, (name, kind)) in drawing.nodes.iter().enumerate() {
        let (open, close) = match kind {
            NodeKind::Module => ("([", "])"),
            NodeKind::Provider => ("{{", "}}"),
            NodeKind::Resource => ("[", "]"),
            NodeKind::Value => ("(", ")"),
        };
        // A label may hold markup, so only what is plainly harmless goes in as it is.
        let is_plain = |c: char| c.is_alphanumeric() || "._-/ ".contains(c);
        let label: String =
            name.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect();
        let _ = writeln!(out, "  n{node}{open}\"{label}\"{close}");
    }
    for edge in &drawing.edges {
        let _ = writeln!(
            out,
            "  n{} {} n{}",
            edge.node,
            if edge.is_in_cycle { "==>|cycle|" } else { "-->" },
            edge.waits_for
        );
    }
    out
}
