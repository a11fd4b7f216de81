//! The order that destruction imposes, which comes from what the state says each object used. A new object, and a data
//! source, count as using what their configuration depends on.
//!
//! | B used A, and | order | if the destroyed one is create-before-destroy |
//! | --- | --- | --- |
//! | both are destroyed | destroy B, destroy A | the same |
//! | A is destroyed, B changes | destroy A, apply B | apply B, destroy A |
//! | B is destroyed, A changes | destroy B, apply A | apply A, destroy B |

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tempeh_config::addr::{ModuleInstance, Name, ResourceAddr};
use tempeh_plan::{Action, Change, Plan};
use tempeh_state::Dependencies;

use super::Step;
use super::draft::Draft;
use crate::dag::Dag;
use crate::graph::{NodeId, is_in_module};

/// How much an edge matters. Where edges contradict each other, the weakest of those in the cycle give way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    Preferred,
    /// The configuration has the dependency, but the object has not been applied with it yet.
    NotYetApplied,
    /// Between objects of different providers, one of which may be configured from the other's.
    AcrossProviders,
    /// Between a destruction and a creation or update.
    BetweenKinds,
    /// Between destructions, against the order that the configuration now has.
    AgainstConfiguration,
    Required,
}

/// A step that changes a real object.
pub(super) struct Operation {
    pub step: usize,
    pub node: NodeId,
    pub change: usize,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Timing {
    Apply,
    EarlyDestroy,
    LateDestroy,
}

impl Timing {
    pub(super) fn of_destroy(plan: &Plan, change: &Change) -> Self {
        let is_flagged = || plan.prior_state.object(&change.addr).is_some_and(|object| object.create_before_destroy);
        match change.action {
            Action::CreateThenDelete => Self::LateDestroy,
            Action::Delete if change.addr.deposed.is_some() || is_flagged() => Self::LateDestroy,
            _ => Self::EarlyDestroy,
        }
    }

    /// Whether an operation on a user goes before one on what it used, if they are ordered at all.
    fn user_goes_first(self, used: Self) -> Option<bool> {
        match (self, used) {
            (Self::Apply, Self::Apply) => None,
            (Self::Apply, Self::EarlyDestroy) | (Self::LateDestroy, Self::Apply) => Some(false),
            _ => Some(true),
        }
    }
}

/// Operations between two barriers.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    /// Any one of them.
    operation: usize,
}

/// Operations that used the same things, and what they had used before this plan's refresh added to that.
type Users<'a> = (NodeId, &'a ModuleInstance, Timing, &'a Dependencies, Option<&'a Dependencies>);
/// The operations on one block: in one module instance, or in all.
type Used<'a> = (Name, Option<&'a ModuleInstance>, Timing);

pub(super) fn follow_stored_dependencies(draft: &mut Draft<'_>) {
    if draft.operations.iter().all(|operation| operation.timing == Timing::Apply) {
        return;
    }
    let (graph, plan, nothing) = (draft.graph, draft.plan, Dependencies::default());
    let (mut users, mut used): (FxHashMap<Users<'_>, Span>, FxHashMap<Used<'_>, Span>) = Default::default();
    let mut names: FxHashMap<NodeId, Name> = FxHashMap::default();
    for index in 0..draft.operations.len() {
        let Operation { node, change, timing, .. } = draft.operations[index];
        let (change, name) = (&plan.changes[change], names.entry(node).or_insert_with(|| graph.name(node).into()));
        let module = &change.addr.instance.resource.module;
        // Its users may still know it by its former address. OpenTofu overlooks that, which harms only a destruction.
        let former = change.moved_from.as_ref().map(|addr| &addr.resource);
        let known_as = former.filter(|_| timing != Timing::Apply);
        let former_name = known_as.map(|it| Name::from(it.block().to_string())).filter(|former| former != name);
        for name in former_name.into_iter().chain([name.clone()]) {
            for module in modules_across_move(known_as, module).map(Some).chain([None]) {
                include(draft, &mut used, (name.clone(), module, timing), index);
            }
        }
        let stored = plan.prior_state.object(&change.addr).filter(|_| change.action != Action::Read);
        let (dependencies, used_before) = match stored {
            Some(object) => (&object.dependencies, change.used_before.as_ref()),
            None => (graph.dependencies(node), Some(&nothing)),
        };
        for module in modules_across_move(former, module).filter(|_| !dependencies.is_empty()) {
            include(draft, &mut users, (node, module, timing, dependencies, used_before), index);
        }
    }
    let mut ranks = vec![0; graph.len()];
    graph.order.iter().enumerate().for_each(|(rank, &node)| ranks[node] = rank);
    for (user, span) in &users {
        link(draft, user, *span, &used, &ranks);
    }
}

/// The module instances in which to match a stored dependency: the object at its other end may have moved too, or not.
fn modules_across_move<'a>(
    former: Option<&'a ResourceAddr>,
    current: &'a ModuleInstance,
) -> impl Iterator<Item = &'a ModuleInstance> {
    former.map(|addr| &addr.module).filter(|former| *former != current).into_iter().chain([current])
}

fn include<K: Eq + std::hash::Hash>(draft: &mut Draft<'_>, spans: &mut FxHashMap<K, Span>, key: K, operation: usize) {
    let span = *spans.entry(key).or_insert_with(|| Span {
        start: draft.add(Step::Barrier),
        end: draft.add(Step::Barrier),
        operation,
    });
    let step = draft.operations[operation].step;
    draft.wait(step, span.start);
    draft.wait(span.end, step);
}

fn link<'a>(draft: &mut Draft<'_>, group: &Users<'a>, span: Span, used: &FxHashMap<Used<'a>, Span>, ranks: &[usize]) {
    let &(node, module, timing, dependencies, used_before) = group;
    let own_name = &Name::from(draft.graph.name(node));
    let prefix = module.path().prefix().to_string();
    let provider = |span: Span| Arc::clone(&draft.plan.changes[draft.operations[span.operation].change].provider);
    let follows_configuration = |other: Span| ranks[draft.operations[other.operation].node.0] < ranks[node.0];
    // An earlier refresh has stored a reversed dependency beside the old one. Applying it would have ended the old.
    let is_mutual = |other: Span| {
        let addr = &draft.plan.changes[draft.operations[other.operation].change].addr;
        let object = draft.plan.prior_state.object(addr);
        object.is_some_and(|object| object.dependencies.binary_search(own_name).is_ok())
    };
    let mut edges = Vec::new();
    for name in dependencies.iter() {
        let is_sibling = is_in_module(name, &prefix);
        for theirs in [Timing::Apply, Timing::EarlyDestroy, Timing::LateDestroy] {
            let Some(user_goes_first) = timing.user_goes_first(theirs) else { continue };
            let Some(&other) = used.get(&(name.clone(), is_sibling.then_some(module), theirs)) else { continue };
            let strength = match (timing, theirs) {
                _ if used_before.is_some_and(|before| before.binary_search(name).is_err()) => Strength::NotYetApplied,
                _ if follows_configuration(other) && is_mutual(other) => Strength::NotYetApplied,
                _ if provider(span) != provider(other) => Strength::AcrossProviders,
                (Timing::Apply, _) | (_, Timing::Apply) => Strength::BetweenKinds,
                _ if !follows_configuration(other) => Strength::AgainstConfiguration,
                _ => Strength::Required,
            };
            edges.push(if user_goes_first {
                (other.start, span.end, strength)
            } else {
                (span.start, other.end, strength)
            });
        }
    }
    draft.edges.append(&mut edges);
}

/// The order, without the weakest edges of any cycles. Cycles of required edges remain.
pub(super) fn resolve(steps: usize, mut edges: Vec<(usize, usize, Strength)>) -> Dag {
    loop {
        let dag = Dag::new(steps, &edges.iter().map(|&(step, first, _)| (step, first)));
        if edges.iter().all(|edge| edge.2 == Strength::Required) || dag.order().len() == steps {
            return dag;
        }
        let components = dag.components();
        let is_in_cycle = |&(step, first, _): &(usize, usize, Strength)| components[step] == components[first];
        match edges.iter().filter(|edge| is_in_cycle(edge)).map(|edge| edge.2).min() {
            None | Some(Strength::Required) => return dag,
            Some(weakest) => edges.retain(|edge| edge.2 != weakest || !is_in_cycle(edge)),
        }
    }
}
