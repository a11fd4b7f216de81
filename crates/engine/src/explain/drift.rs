//! What was changed outside the engine, down to the part of a value that was.

use tempeh_addr::{InstanceAddr, ResourceAddr};
use tempeh_plan::{Action, Change, LinkId, LinkKind};
use tempeh_syntax::StepKind;
use tempeh_value::{Kind, Value};

use super::arguments::argument_name;
use super::path::{Path, PathStep, can_look_inside, differs_at, spell};
use super::{Cause, Explainer, MAX_FOLLOWED, Weight};
use crate::object::step_of;

impl<'a> Explainer<'a> {
    /// What was done to an instance outside the engine. A mere move is not drift.
    pub(super) fn drift(&self, addr: &InstanceAddr) -> Option<&'a Change> {
        let position = self.plan.drift.binary_search_by(|drift| drift.addr.instance.cmp(addr)).ok()?;
        let drift = &self.plan.drift[position];
        if drift.action == Action::NoOp { None } else { Some(drift) }
    }

    /// The link that states drift which no change of the plan answers, as in a refresh.
    pub(super) fn explain_drift(&mut self, drift: &Change) -> LinkId {
        let (verb, causes) = match drift.action {
            Action::Delete => ("was deleted outside the engine", Vec::new()),
            _ => ("has changed", self.drift_of_own_part(drift, &[]).into_iter().map(|cause| cause.link).collect()),
        };
        let link = self.add_link(LinkKind::Change, format!("{} {verb}", drift.addr), None, causes);
        self.about(&drift.addr, link)
    }

    /// The drift in a part of an object, as its own change is told of it.
    pub(super) fn drift_of_own_part(&mut self, drift: &Change, path: &Path) -> Option<Cause> {
        self.drift_in(drift, path, argument_name)
    }

    /// The same, as what uses that part is told of it.
    pub(super) fn drift_of_used_part(&mut self, addr: &InstanceAddr, path: &Path) -> Option<Cause> {
        let drift = self.drift(addr)?;
        self.drift_in(drift, path, |part| format!("{addr}{}", spell(part)))
    }

    /// The same for the instances of a resource that the plan has no changes for. `key` names one of them.
    pub(super) fn drift_of_resource(
        &mut self,
        addr: &ResourceAddr,
        key: Option<&InstanceAddr>,
        path: &Path,
    ) -> Vec<Cause> {
        if let Some(instance) = key {
            return self.drift_of_used_part(instance, path).into_iter().collect();
        }
        let all = &self.plan.drift;
        let start = all.partition_point(|drift| drift.addr.instance.resource < *addr);
        let drifted = all[start..].iter().take_while(|drift| drift.addr.instance.resource == *addr);
        let causes = drifted.filter_map(|drift| self.drift_of_used_part(&drift.addr.instance, path)).collect();
        self.abridge(causes)
    }

    fn drift_in(&mut self, drift: &Change, path: &Path, name: impl Fn(&Path) -> String) -> Option<Cause> {
        if !differs_at(drift, path) {
            return None;
        }
        let mut parts = Vec::new();
        differing_parts(&drift.before, &drift.after, path, &mut Vec::new(), &mut parts);
        if parts.is_empty() || parts.len() > MAX_FOLLOWED {
            parts = vec![path.to_vec()];
        }
        let names: Vec<String> = parts.iter().map(|part| name(part)).filter(|name| !name.is_empty()).collect();
        let text = match &names[..] {
            [] => "much of it was changed outside the engine".into(),
            [only] if drift.action == Action::Delete => format!("{only} was deleted outside the engine"),
            [only] => format!("{only} was changed outside the engine"),
            [first @ .., last] => format!("{} and {last} were changed outside the engine", first.join(", ")),
        };
        let link = self.add_fact(LinkKind::Drift, text);
        Some(Cause { weight: Weight::Changes, link: self.about(&drift.addr, link) })
    }
}

/// Collects the smallest parts within `wanted` in which two values differ, up to one more than is listed. It looks into
/// no secret, whose keys are secret too, and into no set or list whose elements have no counterparts.
fn differing_parts(
    before: &Value,
    after: &Value,
    wanted: &Path,
    at: &mut Vec<PathStep>,
    found: &mut Vec<Vec<PathStep>>,
) {
    if before == after || found.len() > MAX_FOLLOWED {
        return;
    }
    let steps: Vec<StepKind> = match (before.kind(), after.kind(), wanted.first()) {
        _ if !can_look_inside(before) || !can_look_inside(after) => Vec::new(),
        (Kind::Set(_), ..) | (_, _, Some(PathStep::Keys)) => Vec::new(),
        _ if before.is_null() || after.is_null() => Vec::new(),
        (_, _, Some(PathStep::To(step))) => vec![step.clone()],
        (Kind::Object(old), Kind::Object(new), _) | (Kind::Map(old), Kind::Map(new), _) => {
            let step = if matches!(before.kind(), Kind::Map(_)) { StepKind::Key } else { StepKind::Attr };
            let added = new.keys().iter().filter(|key| old.get(key).is_none());
            old.keys().iter().chain(added).cloned().map(step).collect()
        }
        (Kind::List(old) | Kind::Tuple(old), Kind::List(new) | Kind::Tuple(new), _) if old.len() == new.len() => {
            (0..).take(old.len()).map(StepKind::Index).collect()
        }
        _ => Vec::new(),
    };
    if steps.is_empty() {
        found.push(at.clone());
    }
    for step in steps {
        let child = |value: &Value| step_of(&step).get(value).cloned().unwrap_or(Value::NULL);
        let (before, after) = (child(before), child(after));
        at.push(PathStep::To(step));
        differing_parts(&before, &after, wanted.get(1..).unwrap_or_default(), at, found);
        at.pop();
    }
}
