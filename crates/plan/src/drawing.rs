//! What `graph` shows.

/// A graph to be looked at: named nodes in name order, and only those edges that no longer path implies.
#[derive(Clone, Debug, Default)]
pub struct Drawing {
    pub nodes: Vec<(String, NodeKind)>,
    pub edges: Vec<DrawnEdge>,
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
