//! The causes of planned changes.

use std::collections::BTreeMap;

use tempeh_addr::Name;
use tempeh_state::ObjectAddr;

/// Why changes happen: statements, each with the statements that cause it. They form no cycle, and many changes may
/// share one, so whoever prints them as trees must not expand one twice.
#[derive(Clone, Debug, Default)]
pub struct Explanations {
    /// By `LinkId`. Causes come before their effects.
    pub links: Vec<Link>,
    /// The link that states each explained change.
    pub changes: BTreeMap<ObjectAddr, LinkId>,
    /// The same for the root module's outputs.
    pub outputs: BTreeMap<Name, LinkId>,
    /// The links that state something about one object: its change, an argument or its drift.
    pub subjects: Vec<(LinkId, ObjectAddr)>,
    pub crossings: Vec<Crossing>,
}

/// A link without causes, since those are in the plan of another root: they are why that root's output changes.
#[derive(Clone, Debug)]
pub struct Crossing {
    pub link: LinkId,
    pub root: String,
    pub output: Name,
}

pub type LinkId = usize;

#[derive(Clone, Debug)]
pub struct Link {
    pub kind: LinkKind,
    /// A clause that can follow "because". It names things, and never shows a value.
    pub text: String,
    /// `file:line`
    pub place: Option<String>,
    pub causes: Vec<LinkId>,
    /// What else has a part in it, and is not worth a line in a chain.
    pub lesser_causes: Vec<LinkId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    /// A planned change to an object.
    Change,
    /// An argument that changes, or is unknown.
    Argument,
    /// A value that another comes through.
    Reference,
    /// A root variable.
    Variable,
    /// Something that only the provider or the apply decides.
    Computed,
    /// A change made outside the engine.
    Drift,
    /// A `depends_on`, or any reference that matters only for order.
    Dependency,
    /// A lifecycle setting, a refactoring block, or an option of the plan.
    Setting,
}
