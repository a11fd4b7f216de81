//! Validations, preconditions, postconditions and assertions, and the record of how they came out.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tempeh_config::addr::{Checkable, InstanceKey, ModuleInstance};
use tempeh_config::module::{Check, Condition};
use tempeh_lang::{describe_references, eval_as};
use tempeh_state::{CheckResult, CheckStatus, CheckedObject};
use tempeh_syntax::{Diagnostic, Diagnostics, Severity, Span};
use tempeh_value::Type;

use super::{InstanceScope, Outcome, Phase, Walk, all};
use crate::graph::{Graph, Kind, Node, NodeId};

/// One instance of a node that has conditions.
pub(crate) struct Subject<'w> {
    pub id: NodeId,
    pub scope: InstanceScope<'w>,
}

type Instance = (ModuleInstance, InstanceKey);

/// A node is absent until its instances are known.
#[derive(Default)]
pub(crate) struct Checks(Mutex<BTreeMap<NodeId, BTreeMap<Instance, Tally>>>);

#[derive(Default)]
struct Tally {
    passed: usize,
    has_error: bool,
    failures: Vec<String>,
}

impl Tally {
    fn status(&self, rules: usize) -> CheckStatus {
        match self {
            Self { has_error: true, .. } => CheckStatus::Error,
            Self { failures, .. } if !failures.is_empty() => CheckStatus::Fail,
            Self { passed, .. } if *passed < rules => CheckStatus::Unknown,
            _ => CheckStatus::Pass,
        }
    }
}

/// What a node is called in the results, and how many rules it has, if it has any.
fn rules(node: &Node<'_>) -> Option<(Checkable, usize)> {
    let some = |count: usize| (count > 0).then_some(count);
    match &node.kind {
        Kind::Variable(it) => some(it.validations.len()).map(|count| (Checkable::Variable(it.name.clone()), count)),
        Kind::Output(it) => some(it.preconditions.len()).map(|count| (Checkable::Output(it.name.clone()), count)),
        Kind::Check(it) => Some((Checkable::Check(it.name.clone()), it.asserts.len())),
        Kind::Resource(it) => {
            let lifecycle = &it.config?.lifecycle;
            let count = some(lifecycle.preconditions.len() + lifecycle.postconditions.len())?;
            Some((Checkable::Resource(it.addr.name.clone()), count))
        }
        _ => None,
    }
}

impl Checks {
    /// Notes instances whose conditions are yet to be evaluated.
    pub(crate) fn expect(&self, id: NodeId, instances: impl Iterator<Item = Instance>) {
        let mut nodes = self.0.lock();
        let tallies = nodes.entry(id).or_default();
        instances.for_each(|instance| _ = tallies.entry(instance).or_default());
    }

    /// Expects the instances that a plan found.
    pub(crate) fn expect_planned(&self, graph: &Graph<'_>, planned: &[CheckResult]) {
        let planned: BTreeMap<_, _> =
            planned.iter().map(|result| ((&result.module, &result.subject), result)).collect();
        for (id, node) in graph.nodes() {
            let result = rules(node).and_then(|(subject, _)| planned.get(&(graph.path(id), &subject)).copied());
            if let Some(result) = result.filter(|it| !it.objects.is_empty() || it.status == CheckStatus::Pass) {
                self.expect(id, result.objects.iter().map(|object| (object.module.clone(), object.key.clone())));
            }
        }
    }

    fn tally<T>(&self, subject: &Subject<'_>, change: impl FnOnce(&mut Tally) -> T) -> T {
        let instance = (subject.scope.module_addr().clone(), subject.scope.key());
        change(self.0.lock().entry(subject.id).or_default().entry(instance).or_default())
    }

    pub(crate) fn results(&self, graph: &Graph<'_>) -> Vec<CheckResult> {
        let nodes = self.0.lock();
        let result = |(id, node): (NodeId, &Node<'_>)| {
            let (subject, rules) = rules(node)?;
            let object = |((module, key), tally): (&Instance, &Tally)| CheckedObject {
                module: module.clone(),
                key: key.clone(),
                status: tally.status(rules),
                failure_messages: tally.failures.iter().filter(|message| !message.is_empty()).cloned().collect(),
            };
            let objects: Option<Vec<_>> = nodes.get(&id).map(|tallies| tallies.iter().map(object).collect());
            let worst =
                |objects: &Vec<CheckedObject>| objects.iter().map(|it| it.status).fold(CheckStatus::Pass, Ord::max);
            let status = objects.as_ref().map_or(CheckStatus::Unknown, worst);
            Some(CheckResult { module: graph.path(id).clone(), subject, status, objects: objects.unwrap_or_default() })
        };
        graph.nodes().filter_map(result).collect()
    }
}

/// What a set of conditions protects.
#[derive(Clone, Copy)]
pub(crate) enum Guarded {
    /// With where its value was given, which takes the blame.
    Variable(Span),
    Output,
    ResourceBefore,
    ResourceAfter,
}

const ASSERTION_FAILED: &str = "Check block assertion failed";

impl Guarded {
    fn summary(self) -> &'static str {
        match self {
            Self::Variable(_) => "Invalid value for variable",
            Self::Output => "Module output value precondition failed",
            Self::ResourceBefore => "Resource precondition failed",
            Self::ResourceAfter => "Resource postcondition failed",
        }
    }
}

/// Whether a diagnostic tells of a condition that came out false. Its address is then the object that has it.
pub fn is_failed_condition(diagnostic: &Diagnostic) -> bool {
    let guarded = [Guarded::Variable(Span::DETACHED), Guarded::Output, Guarded::ResourceBefore, Guarded::ResourceAfter];
    diagnostic.summary == ASSERTION_FAILED || guarded.iter().any(|it| diagnostic.summary == it.summary())
}

enum Verdict {
    Pass,
    Unknown,
    Fail(String),
}

impl Walk<'_> {
    pub(super) fn expect_checks_in_each_module(&self, id: NodeId) {
        if rules(&self.graph[id]).is_some() {
            let instances = self.expansion(self.graph[id].module).instances.iter();
            self.checks.expect(id, instances.map(|instance| (instance.addr.clone(), InstanceKey::None)));
        }
    }

    /// For a root output that a destroy removes without evaluating it.
    pub(crate) fn expect_root_check(&self, id: NodeId) {
        self.checks.expect(id, [(ModuleInstance::root(), InstanceKey::None)].into_iter());
    }

    /// Evaluates conditions that guard an object.
    pub(crate) fn require_all(&self, subject: &Subject<'_>, conditions: &[Condition], guarded: Guarded) -> Outcome {
        let blame = if let Guarded::Variable(span) = guarded { Some(span) } else { None };
        let (summary, is_variable) = (guarded.summary(), blame.is_some());
        let severity = match self.phase {
            Phase::Explain => None,
            _ if is_variable => Some(Severity::Error),
            Phase::Plan(severity) => Some(severity),
            Phase::Apply => Some(Severity::Error),
            Phase::Validate | Phase::Inspect => None,
        };
        let require = |condition: &Condition| {
            let (Verdict::Fail(message), Some(severity)) = (self.judge(subject, condition)?, severity) else {
                return Ok(());
            };
            let mut failure = Diagnostic::new(severity, summary, message).at(blame.unwrap_or(condition.test.span));
            if failure.detail.is_empty() {
                failure.detail = "Its error message cannot be shown.".into();
            }
            if let Some(rule) = self.engine.sources.locate(condition.span).filter(|_| is_variable) {
                failure.detail = format!("{}\n\nThe rule is at {rule}.", failure.detail);
            }
            failure.address = Some(self.subject_name(subject));
            failure.values = describe_references(&condition.test, &subject.scope);
            if failure.is_error() {
                return Err(failure.into());
            }
            self.report(failure);
            Ok(())
        };
        all(conditions.iter().map(require)).map(drop)
    }

    pub(super) fn check(&self, id: NodeId, check: &Check, scope: &InstanceScope<'_>) -> Outcome {
        let subject = Subject { id, scope: *scope };
        if self.checks.tally(&subject, |tally| !tally.failures.is_empty()) {
            return Ok(());
        }
        let assert = |condition: &Condition| {
            let (summary, detail) = match self.judge(&subject, condition)? {
                _ if self.phase == Phase::Validate => return Ok(()),
                Verdict::Pass => return Ok(()),
                Verdict::Unknown => ("Check block assertion known after apply", "It will be checked then.".into()),
                Verdict::Fail(message) => (ASSERTION_FAILED, message),
            };
            let mut warning = Diagnostic::warning(summary, detail).at(condition.test.span);
            warning.values = describe_references(&condition.test, scope);
            self.report(warning.with_address(self.subject_name(&subject)));
            Ok(())
        };
        all(check.asserts.iter().map(assert)).map(drop)
    }

    /// Records that a check block's data source could not be read, which only warns.
    pub(crate) fn fail_check_data(&self, data: NodeId, scope: &InstanceScope<'_>, mut errors: Diagnostics) {
        if let Some(id) = self.graph[data].resource().and_then(|node| node.check) {
            self.checks.tally(&Subject { id, scope: *scope }, |tally| tally.failures.push(errors.to_string()));
        }
        errors.iter_mut().for_each(|error| error.severity = Severity::Warning);
        self.report(errors);
    }

    fn subject_name(&self, subject: &Subject<'_>) -> String {
        let name = rules(&self.graph[subject.id]).map(|(name, _)| name.to_string()).unwrap_or_default();
        format!("{}{name}{}", subject.scope.module_addr().prefix(), subject.scope.key())
    }

    fn judge(&self, subject: &Subject<'_>, condition: &Condition) -> Outcome<Verdict> {
        let is_variable = matches!(self.graph[subject.id].kind, Kind::Variable(_));
        let verdict = self.verdict(condition, &subject.scope, is_variable);
        self.checks.tally(subject, |tally| match &verdict {
            Ok(Verdict::Pass) => tally.passed += 1,
            Ok(Verdict::Unknown) => {}
            Ok(Verdict::Fail(message)) => tally.failures.push(message.clone()),
            Err(_) => tally.has_error = true,
        });
        verdict
    }

    fn verdict(&self, condition: &Condition, scope: &InstanceScope<'_>, is_variable: bool) -> Outcome<Verdict> {
        let Condition { test, message, .. } = condition;
        // A broken message is a mistake even while its condition holds.
        let values = all([eval_as(test, scope, &Type::Bool), eval_as(message, scope, &Type::String)])?;
        let (holds, text) = (&values[0], &values[1]);
        if holds.is_null() {
            return Err(Diagnostic::error("Invalid condition result", "It must be true or false, not null.")
                .at(test.span)
                .into());
        }
        let is_secret = text.is_known() && text.is_marked();
        if is_secret && (!is_variable || holds.as_bool() == Some(false)) {
            let detail = "It holds a sensitive or ephemeral value, so it is not shown.";
            self.report(Diagnostic::warning("Error message refers to sensitive values", detail).at(message.span));
        }
        Ok(match (holds.as_bool(), text.as_str()) {
            (None, _) => Verdict::Unknown,
            (Some(true), _) => Verdict::Pass,
            (Some(false), _) if !is_variable && (is_secret || text.is_unknown()) => Verdict::Fail(String::new()),
            (Some(false), _) if is_secret => {
                Verdict::Fail("Its error message is hidden, because it holds a sensitive value.".into())
            }
            (Some(false), Some(text)) => Verdict::Fail(text.trim().into()),
            (Some(false), None) => Verdict::Fail("Its error message is null, or not known yet.".into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_error_is_no_failed_condition() {
        for (summary, expected) in [("Resource precondition failed", true), ("412 Precondition failed", false)] {
            assert_eq!(is_failed_condition(&Diagnostic::error(summary, "")), expected, "{summary}");
        }
    }
}
