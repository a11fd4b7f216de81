//! Explaining a finished plan: following each change back, through the references that it really used, to its origins.
//!
//! The values are evaluated again from the plan, with no provider, so planning pays nothing for this. The earlier
//! configuration and inputs are not known, so a value that nothing in the plan changes is traced to the variables that
//! feed it, without claiming that they changed.

mod changes;
mod dependencies;
mod expressions;
mod references;

use rustc_hash::FxHashMap;
use tempeh_config::addr::{InstanceAddr, ResourceAddr};
use tempeh_plan::{Action, Change, Explanations, Link, LinkId, LinkKind, Plan};
use tempeh_syntax::{Diagnostics, Span, StepKind};

use crate::Engine;
use crate::eval::{Member, Walk};
use crate::graph::NodeId;

/// The way into a value. An absent step stands for every element.
type Trail = [Option<StepKind>];
type OwnedTrail = Vec<Option<StepKind>>;

/// How well a cause accounts for a change. Only the best of a value's causes are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It feeds the value, and may or may not have changed.
    Feeds,
    Changes,
    Unknown,
}

type Cause = (Weight, LinkId);

struct Explainer<'a> {
    walk: &'a Walk<'a>,
    plan: &'a Plan,
    links: Vec<Link>,
    /// By position in the plan.
    changes: FxHashMap<usize, LinkId>,
    /// By position in the plan, and the way into the object.
    arguments: FxHashMap<(usize, OwnedTrail), Option<Cause>>,
    /// By node, module instance, and the way into its value.
    values: FxHashMap<(NodeId, usize, OwnedTrail), Option<Cause>>,
    /// By node and module instance.
    members: FxHashMap<(NodeId, usize), Vec<Member>>,
    dependencies: dependencies::Routes,
}

impl Engine<'_> {
    /// Explains those of the plan's changes that `wanted` accepts.
    pub fn explain(
        &self,
        plan: &Plan,
        wanted: impl Fn(&Change) -> bool,
        diagnostics: &mut Diagnostics,
    ) -> Option<Explanations> {
        let graph = self.graph_for(plan, diagnostics)?;
        let walk = Walk::over_plan(self, &graph, plan);
        let (links, changes, arguments, values, members, dependencies) = Default::default();
        let mut explainer = Explainer { walk: &walk, plan, links, changes, arguments, values, members, dependencies };
        let chosen = plan.changes.iter().enumerate().filter(|(_, change)| wanted(change));
        let changes = chosen.map(|(index, change)| (change.addr.clone(), explainer.change(index))).collect();
        Some(Explanations { links: explainer.links, changes })
    }
}

impl<'a> Explainer<'a> {
    fn link(
        &mut self,
        kind: LinkKind,
        text: impl Into<String>,
        span: impl Into<Option<Span>>,
        causes: Vec<LinkId>,
    ) -> LinkId {
        let place = span.into().and_then(|span| self.walk.engine.sources.locate(span));
        self.links.push(Link { kind, text: text.into(), place, causes });
        self.links.len() - 1
    }

    /// The positions in the plan of a resource's changes.
    fn changes_of(&self, addr: &ResourceAddr) -> std::ops::Range<usize> {
        let changes = &self.plan.changes;
        changes.partition_point(|it| it.addr.instance.resource < *addr)
            ..changes.partition_point(|it| it.addr.instance.resource <= *addr)
    }

    fn position(&self, addr: &InstanceAddr) -> Option<usize> {
        self.plan.changes.binary_search_by(|it| (&it.addr.instance, &it.addr.deposed).cmp(&(addr, &None))).ok()
    }

    fn drift(&self, addr: &InstanceAddr) -> Option<&'a Change> {
        let drift = &self.plan.drift;
        Some(&drift[drift.binary_search_by(|it| it.addr.instance.cmp(addr)).ok()?])
            .filter(|it| it.action != Action::NoOp)
    }
}

/// A chain of causes is as long as the configuration's longest chain of references.
fn with_stack<T>(follow: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, follow)
}

/// The weightiest of some causes, each once.
fn best(mut causes: Vec<Cause>) -> Option<(Weight, Vec<LinkId>)> {
    let weight = causes.iter().map(|(weight, _)| *weight).max()?;
    causes.retain(|cause| cause.0 == weight);
    causes.sort_unstable();
    causes.dedup();
    Some((weight, causes.into_iter().map(|(_, link)| link).collect()))
}

/// A trail as it is written in an expression.
fn spell(trail: &Trail) -> String {
    trail.iter().map(|step| step.as_ref().map_or_else(|| "[*]".into(), ToString::to_string)).collect()
}

/// The parts of a value that a trail leads to. It ends early at an unknown, and at a secret, whose keys are secret too.
fn parts<'v>(value: &'v tempeh_value::Value, trail: &Trail) -> Vec<&'v tempeh_value::Value> {
    match trail.split_first() {
        Some((step, rest)) if value.is_known() && !value.is_marked() => match step {
            None => value.children().iter().flat_map(|child| parts(child, rest)).collect(),
            Some(step) => {
                crate::object::path_of([step])[0].get(value).map(|child| parts(child, rest)).unwrap_or_default()
            }
        },
        _ => vec![value],
    }
}

fn is_unknown_at(value: &tempeh_value::Value, trail: &Trail) -> bool {
    !value.is_wholly_known() && parts(value, trail).iter().any(|part| !part.is_wholly_known())
}

fn differs_at(change: &Change, trail: &Trail) -> bool {
    parts(&change.before, trail) != parts(&change.after, trail)
}
