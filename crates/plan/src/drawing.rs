//! What `graph` shows.

/// A graph to be looked at: named nodes in name order, and the edges between them.
#[derive(Clone, Debug, Default)]
pub struct Drawing {
    pub nodes: Vec<(String, NodeKind)>,
    /// Those that no longer path implies.
    pub edges: Vec<DrawnEdge>,
    /// The rest, which would only clutter a picture of the whole.
    pub implied_edges: Vec<DrawnEdge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKind {
    Module,
    Provider,
    Resource,
    Value,
}

/// Both ends are positions in `nodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrawnEdge {
    pub node: usize,
    pub waits_for: usize,
    pub is_in_cycle: bool,
}
