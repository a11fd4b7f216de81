//! What is reviewed: one plan, or the plans of several roots.

use tempeh_plan::{Explanations, Link, Plan};

use super::notices::{self, Notice};
use super::{escape_line, headline};
use crate::Style;
use crate::roots::{self, Status, Verdict};

pub struct Review<'a> {
    /// Each comes after those that it follows.
    pub parts: Vec<Part<'a>>,
    /// The links of all the parts' explanations. A chain may lead from one root's into another's.
    pub links: &'a [Link],
    /// How many of the shards that were planned are not here.
    pub missing_shards: usize,
    /// How many roots of the set `-root` has left out.
    pub unselected_roots: usize,
}

pub struct Part<'a> {
    pub root: String,
    /// Absent for a plan that is reviewed by itself.
    pub verdict: Option<Verdict>,
    /// Absent if the root was skipped or deferred, or failed before it had one.
    pub plan: Option<&'a Plan>,
    /// Only the page shows them. Their ids are positions in [`Review::links`].
    pub explanations: Option<&'a Explanations>,
}

impl<'a> Review<'a> {
    pub fn of_plan(plan: &'a Plan, explanations: Option<&'a Explanations>) -> Self {
        let part = Part { root: plan.root.clone(), verdict: None, plan: Some(plan), explanations };
        let links = explanations.map_or(&[][..], |explanations| &explanations.links);
        Self { parts: vec![part], links, missing_shards: 0, unselected_roots: 0 }
    }

    /// The plan, if one is reviewed by itself.
    pub(super) fn lone_plan(&self) -> Option<&'a Plan> {
        self.parts.first().filter(|part| part.verdict.is_none())?.plan
    }

    pub(super) fn verdicts(&self) -> Vec<(String, Verdict)> {
        self.parts.iter().filter_map(|part| Some((part.root.clone(), part.verdict.clone()?))).collect()
    }

    pub(super) fn title(&self) -> String {
        match self.lone_plan() {
            Some(plan) if plan.root.is_empty() => headline(plan),
            Some(plan) => format!("{}: {}", escape_line(&plan.root), headline(plan)),
            None => roots::totals(&self.verdicts()),
        }
    }

    /// Each with its root, in a set. Errors come first.
    pub(super) fn notices(&self) -> Vec<(Option<&str>, Notice)> {
        let gaps =
            [(self.missing_shards, "shards are missing"), (self.unselected_roots, "roots are left out by -root")];
        let gap = |(count, what)| {
            (None, Notice::warning(format!("This is not the whole set: {count} of its {what}"), Vec::new()))
        };
        let mut all: Vec<_> = gaps.into_iter().filter(|(count, _)| *count > 0).map(gap).collect();
        for part in &self.parts {
            let root = part.verdict.is_some().then_some(part.root.as_str());
            let own = part.plan.map_or_else(|| part.lack_of_plan().into_iter().collect(), notices::of);
            all.extend(own.into_iter().map(|notice| (root, notice)));
        }
        all.sort_by_key(|(_, notice)| !notice.is_error);
        all
    }
}

impl Part<'_> {
    fn lack_of_plan(&self) -> Option<Notice> {
        let verdict = self.verdict.as_ref().filter(|verdict| verdict.status != Status::Unchanged)?;
        let notice = Notice::warning("This root has no plan", vec![verdict.detail.clone()]);
        Some(Notice { is_error: verdict.status.is_failure(), ..notice })
    }
}

/// The notices of a set, and then its table.
pub fn overview(review: &Review<'_>, style: Style) -> String {
    super::summary::notices(review, style) + &roots::table(&review.verdicts(), style)
}
