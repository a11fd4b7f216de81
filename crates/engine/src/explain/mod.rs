//! Explaining a finished plan: following each change back, through the references that it really used, to its origins.
//!
//! The values are evaluated again from the plan, with no provider, so planning pays nothing for this. The earlier
//! configuration and inputs are not known, so a value that nothing in the plan changes is traced to the variables that
//! feed it, without claiming that they changed.
//!
//! The search asks one question again and again: what gives *this part* of this value? A [`path`] names the part.
//!
//! ```text
//! changes ──► arguments ──► blocks ──► expressions ──► references ──► changes, arguments or expressions again
//!    │                                   │    │
//!    ├─► repetition                    calls  loops
//!    └─► dependencies
//! ```
//!
//! Each answer is remembered, so that many changes with one cause share its links and its cost.

mod actions;
mod arguments;
mod blocks;
mod calls;
mod changes;
mod dependencies;
mod drift;
mod expressions;
mod frame;
mod layout;
mod loops;
mod outputs;
mod path;
mod references;
mod repetition;
mod shared;

use std::ops::Range;

use rustc_hash::FxHashMap;
use tempeh_addr::{InstanceAddr, Name, ResourceAddr};
use tempeh_config::ModuleId;
use tempeh_plan::{Action, Change, Crossing, Explanations, Link, LinkId, LinkKind, OutputChange, Plan, PlanMode};
use tempeh_state::ObjectAddr;
use tempeh_syntax::{Diagnostics, Span};
use tempeh_value::Value;

use self::frame::Occurrence;
use self::path::PathStep;
use self::shared::Shared;
use crate::Engine;
use crate::evaluator::{Evaluator, Member};
use crate::ids::{self, ChangeId, NodeId, Ordinal};

/// How many instances or elements a reference to all of them is followed into.
const MAX_FOLLOWED: usize = 5;

/// Which parts of a plan to explain.
#[derive(Clone, Copy)]
pub struct Questions<'q> {
    pub changes: &'q dyn Fn(&Change) -> bool,
    pub actions: &'q dyn Fn(&InstanceAddr) -> bool,
    pub outputs: &'q dyn Fn(&OutputChange) -> bool,
    /// Whether to find every cause, for a picture of them, and not only those that a chain lists.
    pub is_thorough: bool,
}

impl Questions<'_> {
    pub const NONE: Self = Self { changes: &|_| false, actions: &|_| false, outputs: &|_| false, is_thorough: false };
    /// All that the plan does, but for its outputs.
    pub const CHANGES: Self = Self { changes: &Change::does_anything, actions: &|_| true, ..Self::NONE };
    pub const EVERYTHING: Self = Self { outputs: &|output| output.action != Action::NoOp, ..Self::CHANGES };
}

impl Engine<'_> {
    pub fn explain(
        &self,
        plan: &Plan,
        questions: Questions<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Explanations> {
        self.evaluate_over_plan(plan, diagnostics, |evaluator| {
            let mut explainer = Explainer {
                evaluator: &evaluator,
                plan,
                is_thorough: questions.is_thorough,
                links: Vec::new(),
                subjects: Vec::new(),
                crossings: Vec::new(),
                memo: Memo::default(),
            };
            let mut explanations = Explanations::default();
            for (id, change) in ids::changes(plan).iter_enumerated() {
                if (questions.changes)(change) {
                    explanations.changes.insert(change.addr.clone(), explainer.explain_change(id));
                }
            }
            for drift in plan.drift.iter().filter(|drift| drift.action != Action::NoOp && (questions.changes)(drift)) {
                if plan.mode == PlanMode::RefreshOnly {
                    explanations.changes.insert(drift.addr.clone(), explainer.explain_drift(drift));
                }
            }
            let mut invocations: Vec<_> = plan.invocations.iter().filter(|it| (questions.actions)(&it.addr)).collect();
            invocations.sort_by_key(|invocation| &invocation.addr);
            for runs in invocations.chunk_by(|a, b| a.addr == b.addr) {
                explanations.changes.insert(runs[0].addr.clone().into(), explainer.explain_invocations(runs));
            }
            for output in plan.outputs.iter().filter(|output| (questions.outputs)(output)) {
                explanations.outputs.insert(output.name.clone(), explainer.explain_output(output));
            }
            explanations.links = explainer.links;
            explanations.subjects = explainer.subjects;
            explanations.crossings = explainer.crossings;
            explanations
        })
    }
}

struct Explainer<'a> {
    evaluator: &'a Evaluator<'a>,
    plan: &'a Plan,
    is_thorough: bool,
    links: Vec<Link>,
    subjects: Vec<(LinkId, ObjectAddr)>,
    crossings: Vec<Crossing>,
    memo: Memo,
}

/// The answers that have been worked out so far. A `Vec<PathStep>` in a key is the part that was asked about.
#[derive(Default)]
struct Memo {
    changes: FxHashMap<ChangeId, LinkId>,
    arguments: FxHashMap<(ChangeId, Vec<PathStep>), Option<Cause>>,
    /// The causes of a variable, local, output or resource in one module instance.
    named_values: FxHashMap<(NodeId, Ordinal, Vec<PathStep>), Option<Cause>>,
    /// The causes of a module call's value, by the called module and the instance of its caller.
    module_calls: FxHashMap<(ModuleId, Ordinal, Vec<PathStep>), Vec<Cause>>,
    loops: FxHashMap<(Occurrence, Vec<PathStep>), Vec<Cause>>,
    /// The causes of the calls and splats that mean the same in every instance or iteration.
    shared_expressions: FxHashMap<(Occurrence, Vec<PathStep>), Vec<Cause>>,
    /// The instances that a resource block declares in one module instance, in key order.
    members: FxHashMap<(NodeId, Ordinal), Vec<Member>>,
    values: FxHashMap<Occurrence, Value>,
    loop_outcomes: Shared<loops::LoopOutcome>,
    layouts: Shared<layout::Layout>,
    /// The arguments of a `try` or `coalesce` that may have given its result.
    alternatives: FxHashMap<Occurrence, Range<usize>>,
    /// By the other root, and its output.
    crossings: FxHashMap<(String, Name), LinkId>,
    indexes: dependencies::Indexes,
}

/// A link that helps to explain a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    weight: Weight,
    link: LinkId,
}

/// How well a cause accounts for a change, from worst to best. Only the best of a value's causes are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It feeds the value, and may or may not have changed.
    Feeds,
    /// It is known to have changed.
    Changes,
    /// It makes the value unknown until the apply.
    Unknown,
}

impl Cause {
    fn is_unknown(&self) -> bool {
        self.weight == Weight::Unknown
    }
}

/// The greatest weight among some causes, or `None` if there are no causes.
fn best_weight(causes: &[Cause]) -> Option<Weight> {
    causes.iter().map(|cause| cause.weight).max()
}

/// The links of the causes with the greatest weight, each once.
fn best_links(causes: &[Cause]) -> Vec<LinkId> {
    let best = best_weight(causes);
    let mut links: Vec<_> = causes.iter().filter(|cause| Some(cause.weight) == best).map(|cause| cause.link).collect();
    links.sort_unstable();
    links.dedup();
    links
}

/// Changes that stand next to each other in the plan, as those of one resource do.
#[derive(Default)]
struct ChangeRange(Range<usize>);

impl ChangeRange {
    fn of_one(id: ChangeId) -> Self {
        Self(id.index()..id.index() + 1)
    }

    fn iter(&self) -> impl Iterator<Item = ChangeId> {
        self.0.clone().map(ChangeId::new)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Adding links.
impl Explainer<'_> {
    fn add_link(
        &mut self,
        kind: LinkKind,
        text: impl Into<String>,
        span: impl Into<Option<Span>>,
        causes: Vec<LinkId>,
    ) -> LinkId {
        let place = span.into().and_then(|span| self.evaluator.engine.sources.locate(span));
        self.links.push(Link { kind, text: text.into(), place, causes, lesser_causes: Vec::new() });
        self.links.len() - 1
    }

    /// Adds a link whose chain goes on with the causes of the greatest weight.
    fn add_link_to_best(
        &mut self,
        kind: LinkKind,
        text: String,
        span: impl Into<Option<Span>>,
        causes: &[Cause],
    ) -> LinkId {
        let link = self.add_link(kind, text, span, best_links(causes));
        let best = best_weight(causes);
        self.add_lesser(link, causes.iter().filter(|cause| Some(cause.weight) != best).map(|cause| cause.link));
        link
    }

    fn add_lesser(&mut self, link: LinkId, causes: impl IntoIterator<Item = LinkId>) {
        if self.is_thorough {
            self.links[link].lesser_causes.extend(causes);
        }
    }

    /// Notes that a link is about this object.
    fn about(&mut self, addr: &ObjectAddr, link: LinkId) -> LinkId {
        if self.is_thorough {
            self.subjects.push((link, addr.clone()));
        }
        link
    }

    /// How many instances a reference to all of them is followed into.
    fn most_followed(&self) -> usize {
        if self.is_thorough { usize::MAX } else { MAX_FOLLOWED }
    }

    /// Adds a link that ends a chain, and has no place in the configuration.
    fn add_fact(&mut self, kind: LinkKind, text: impl Into<String>) -> LinkId {
        self.add_link(kind, text, None, Vec::new())
    }

    /// Keeps each cause once. Beyond a few of one weight, the rest are replaced by a link that counts them.
    fn abridge(&mut self, mut causes: Vec<Cause>) -> Vec<Cause> {
        causes.sort_unstable();
        causes.dedup();
        let mut kept = Vec::new();
        for alike in causes.chunk_by(|a, b| a.weight == b.weight) {
            let surplus = alike.len().saturating_sub(MAX_FOLLOWED);
            // Counting a single cause would take as much room as listing it.
            if surplus <= 1 {
                kept.extend(alike);
                continue;
            }
            let text = format!("it uses {surplus} more values, which are not listed");
            kept.extend(&alike[..MAX_FOLLOWED]);
            let link = self.add_fact(LinkKind::Reference, text);
            self.add_lesser(link, alike[MAX_FOLLOWED..].iter().map(|cause| cause.link));
            kept.push(Cause { weight: alike[0].weight, link });
        }
        kept
    }
}

/// Looking things up in the plan, whose changes and drift are in address order.
impl<'a> Explainer<'a> {
    fn change(&self, id: ChangeId) -> &'a Change {
        &ids::changes(self.plan)[id]
    }

    fn changes_of_resource(&self, addr: &ResourceAddr) -> ChangeRange {
        let changes = &self.plan.changes;
        let start = changes.partition_point(|change| change.addr.instance.resource < *addr);
        let end = changes.partition_point(|change| change.addr.instance.resource <= *addr);
        ChangeRange(start..end)
    }

    /// The change to an instance's current object, as opposed to its deposed ones.
    fn change_of_instance(&self, addr: &InstanceAddr) -> Option<ChangeId> {
        let compare = |change: &Change| (&change.addr.instance, &change.addr.deposed).cmp(&(addr, &None));
        self.plan.changes.binary_search_by(compare).ok().map(ChangeId::new)
    }
}
