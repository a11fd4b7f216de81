//! The plans of several roots, for one review.

use tempeh_plan::{Drawing, Explanations, Link, Plan};

use super::{markdown, summary};
use crate::Style;
use crate::roots::{self, Verdict};

pub struct Set<'a> {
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
    /// The roots that it follows.
    pub after: Vec<String>,
    pub verdict: Verdict,
    /// Absent if the root was skipped or deferred, or failed before it had one.
    pub plan: Option<Explained<'a>>,
}

/// A plan, with what only the page shows of it. For the other formats that is empty.
#[derive(Clone, Copy)]
pub struct Explained<'a> {
    pub plan: &'a Plan,
    /// In a set, its ids are positions in [`Set::links`].
    pub explanations: &'a Explanations,
    pub resources: &'a Drawing,
}

impl Set<'_> {
    /// What keeps the set from being all that was planned.
    fn gaps(&self) -> Vec<String> {
        let gaps =
            [(self.missing_shards, "shards are missing"), (self.unselected_roots, "roots are left out by -root")];
        let gaps = gaps.into_iter().filter(|(count, _)| *count > 0);
        gaps.map(|(count, what)| format!("This is not the whole set: {count} of its {what}.")).collect()
    }
}

pub fn set_table(set: &Set<'_>, style: Style) -> String {
    let verdicts: Vec<_> = set.parts.iter().map(|part| (part.root.clone(), part.verdict.clone())).collect();
    set.gaps().iter().fold(roots::table(&verdicts, style), |out, gap| out + gap + "\n")
}

pub fn set_summary(set: &Set<'_>, style: Style) -> String {
    let part = |part: &Part<'_>| Some(roots::heading(&part.root, style) + &summary(part.plan?.plan, style));
    set_table(set, style) + &set.parts.iter().filter_map(part).collect::<String>()
}

pub fn set_markdown(set: &Set<'_>, style: Style) -> String {
    let part = |part: &Part<'_>| Some(format!("## {}\n\n{}", part.root, markdown(part.plan?.plan, style)));
    set.parts.iter().filter_map(part).collect()
}

pub fn set_page(set: &Set<'_>, style: Style) -> String {
    set_table(set, style)
}
