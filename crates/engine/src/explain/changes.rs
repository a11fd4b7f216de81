//! Why an object is created, read, updated, replaced or destroyed.

use tempeh_config::module::Resource;
use tempeh_plan::{Action, Change, LinkId, LinkKind, PlanMode, Reason};
use tempeh_syntax::StepKind;
use tempeh_value::{Step, Value};

use super::arguments::argument_name;
use super::path::{Path, PathStep, differs_at, spell};
use super::{ChangeRange, Explainer};
use crate::evaluator::InstanceScope;
use crate::graph::ResourceNode;
use crate::ids::{ChangeId, NodeId};
use crate::triggers::{Trigger, modifies};
use crate::with_stack;

/// The block that declares a changing object.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    pub id: NodeId,
    pub node: &'a ResourceNode<'a>,
    pub config: &'a Resource,
    /// The scope of the object's module instance. It is absent if that instance is gone.
    pub scope: Option<InstanceScope<'a>>,
}

impl<'a> Explainer<'a> {
    /// The link that states a change, with all its causes behind it.
    pub(super) fn explain_change(&mut self, id: ChangeId) -> LinkId {
        if let Some(&link) = self.memo.changes.get(&id) {
            return link;
        }
        let change = self.change(id);
        let declaration = self.declaration_of(change);
        let mut causes = match change.action {
            Action::NoOp => {
                let drift = self.drift(&change.addr.instance).and_then(|drift| self.drift_of_own_part(drift, &[]));
                let text = "its configuration accepts it as it is now, and it differs from what was stored";
                let link = drift.map(|drift| self.add_link(LinkKind::Setting, text, None, vec![drift.link]));
                link.map(|link| self.about(&change.addr, link)).into_iter().collect()
            }
            Action::Create => self.explain_creation(id, declaration),
            Action::Read => self.explain_deferred_read(id, declaration),
            Action::Update => self.explain_update(id),
            Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => {
                self.explain_replacement(id, declaration)
            }
            Action::Delete | Action::Forget => vec![self.explain_removal(change, declaration)],
        };
        if let Some(from) = &change.moved_from {
            causes.push(self.add_fact(LinkKind::Setting, format!("it has moved from {from}")));
        }
        if change.import.is_some() {
            let span = self.import_block(change);
            causes.push(self.add_link(LinkKind::Setting, "an import block adopts it", span, Vec::new()));
        }
        if let Some(declaration) = declaration {
            causes.extend(self.explain_targeting(declaration.id, change));
        }
        let text = format!("{} {}", change.addr, describe_action(change));
        let span = declaration.map(|declaration| declaration.config.span);
        // A replacement's chain tells only what forces it.
        let lesser = if self.is_thorough && change.action.is_replace() {
            self.explain_changed_arguments(id)
        } else {
            Vec::new()
        };
        let link = self.add_link(LinkKind::Change, text, span, causes);
        self.add_lesser(link, lesser);
        self.about(&change.addr, link);
        self.memo.changes.insert(id, link);
        link
    }

    /// `None` if the object's block has left the configuration.
    pub(super) fn declaration_of(&self, change: &Change) -> Option<Declaration<'a>> {
        let addr = &change.addr.instance.resource;
        let id = self.evaluator.graph.declaring(addr)?;
        let node = self.evaluator.graph[id].resource()?;
        let scope = self.evaluator.locate(&addr.module).ok();
        Some(Declaration { id, node, config: node.config?, scope })
    }

    fn explain_creation(&mut self, id: ChangeId, declaration: Option<Declaration<'a>>) -> Vec<LinkId> {
        let addr = &self.change(id).addr.instance;
        let has_siblings = self.plan.prior_state.resources.contains_key(&addr.resource);
        let reason = if self.drift(addr).is_some() {
            self.add_fact(LinkKind::Drift, "it was deleted outside the engine")
        } else if has_siblings && let Some(declaration) = declaration {
            self.explain_membership(declaration, "now includes it")
        } else {
            self.add_fact(LinkKind::Setting, "it is declared, and not in the state")
        };
        let mut causes = vec![reason];
        causes.extend(self.explain_unknown_arguments(id));
        causes
    }

    fn explain_update(&mut self, id: ChangeId) -> Vec<LinkId> {
        let causes = self.explain_changed_arguments(id);
        if !causes.is_empty() {
            return causes;
        }
        let change = self.change(id);
        let (before, _) = change.before.unmark_deep();
        let (after, _) = change.after.unmark_deep();
        let text = if before == after {
            "only what is sensitive changes"
        } else {
            "the provider plans new values for attributes that it computes"
        };
        vec![self.add_fact(LinkKind::Computed, text)]
    }

    fn explain_deferred_read(&mut self, id: ChangeId, declaration: Option<Declaration<'a>>) -> Vec<LinkId> {
        if let Some(read) = self.plan.forecast_read(&self.change(id).addr.instance) {
            let text = format!("the root {} is applied first", read.root);
            let causes = self.trace_forecast(id, read, &[]).into_iter().map(|cause| cause.link).collect();
            return vec![self.add_link(LinkKind::Dependency, text, None, causes)];
        }
        match self.change(id).reason {
            Some(Reason::ReadBecauseConfigUnknown) => self.explain_unknown_arguments(id),
            Some(Reason::ReadBecauseDependencyPending) => {
                let link = declaration.and_then(|declaration| self.explain_pending_dependency(declaration));
                link.into_iter().collect()
            }
            _ => vec![self.add_fact(LinkKind::Setting, "a check block reads it again after the apply")],
        }
    }

    fn explain_replacement(&mut self, id: ChangeId, declaration: Option<Declaration<'a>>) -> Vec<LinkId> {
        let change = self.change(id);
        let mut causes = match (change.reason, declaration) {
            (Some(Reason::ReplaceBecauseTainted), _) => vec![self.add_fact(LinkKind::Setting, "it is tainted")],
            (Some(Reason::ReplaceByRequest), _) => vec![self.add_fact(LinkKind::Setting, "-replace names it")],
            (Some(Reason::ReplaceByTriggers), Some(declaration)) => {
                self.explain_triggers(declaration, change).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let mut paths: Vec<_> = change.replace_paths.iter().map(|path| showable_part(path, change)).collect();
        paths.dedup();
        for path in paths {
            let argument = self.explain_argument(id, &path).map(|cause| cause.link);
            let text = format!("the provider cannot change {} in place", argument_name(&path));
            let link = self.add_link(LinkKind::Argument, text, None, argument.into_iter().collect());
            causes.push(self.about(&change.addr, link));
        }
        if change.action == Action::CreateThenDelete
            && let Some(declaration) = declaration
        {
            causes.extend(self.explain_create_before_destroy(declaration));
        }
        causes
    }

    /// A link for each entry of `replace_triggered_by` that has fired.
    fn explain_triggers(&mut self, declaration: Declaration<'a>, change: &Change) -> Option<Vec<LinkId>> {
        let member = self.member_of(declaration, change)?;
        let scope = declaration.scope?;
        let mut links = Vec::new();
        for entry in &declaration.config.lifecycle.replace_triggered_by {
            let trigger = Trigger::resolve(entry, &scope.with_member(&member)).ok()?;
            let path: Vec<_> = trigger.steps.iter().cloned().map(PathStep::To).collect();
            let addr = scope.resource_addr(&trigger.resource);
            let (candidates, path_in_object) = self.changes_named_by(&scope, &addr, &path);
            if let Some(fired) = self.change_that_fires(&candidates, path_in_object) {
                let text = format!("its replace_triggered_by names {}{}", trigger.resource, spell(&path));
                let cause = with_stack(|| self.explain_change(fired));
                links.push(self.add_link(LinkKind::Setting, text, entry.span, vec![cause]));
            }
        }
        if self.plan.prior_state.object(&change.addr).is_some_and(|object| object.is_replacement_owed) {
            let text = "an earlier apply changed what its replace_triggered_by names, and ended before replacing it";
            links.push(self.add_fact(LinkKind::Setting, text));
        }
        Some(links)
    }

    /// The first candidate that modifies its object at `path`, or else the first that creates one.
    fn change_that_fires(&self, candidates: &ChangeRange, path: &Path) -> Option<ChangeId> {
        let modification = candidates.iter().find(|&id| {
            let change = self.change(id);
            modifies(change.action) && (path.is_empty() || differs_at(change, path))
        });
        modification.or_else(|| candidates.iter().find(|&id| self.change(id).action == Action::Create))
    }

    fn explain_removal(&mut self, change: &Change, declaration: Option<Declaration<'a>>) -> LinkId {
        let text = if change.reason == Some(Reason::ForgotBecauseLifecycleDestroyInConfig) {
            "it is no longer wanted, and its block has destroy = false"
        } else if change.reason == Some(Reason::ForgotBecauseLifecycleDestroyInState) {
            "it is no longer wanted, and its block had destroy = false"
        } else if change.action == Action::Forget {
            "a removed block says not to destroy it"
        } else if change.addr.deposed.is_some() {
            "an earlier replacement set it aside, and did not get to destroy it"
        } else if self.plan.mode == PlanMode::Destroy {
            "this is a plan to destroy"
        } else if change.reason == Some(Reason::DeleteBecauseNoModule) {
            return self.explain_missing_module(&change.addr.instance.resource.module);
        } else if change.reason == Some(Reason::DeleteBecauseNoMoveTarget) {
            "it has moved to an address that is not declared"
        } else if let Some(declaration) = declaration {
            return self.explain_membership(declaration, "no longer includes it");
        } else {
            "its block is no longer in the configuration"
        };
        let span = self.removed_block(change);
        self.add_link(LinkKind::Setting, text, span, Vec::new())
    }
}

/// The start of a provider's path that may be shown. It stops inside anything sensitive, whose keys are secret too, and
/// at a key that is neither a string nor a whole number, as an object in a set is.
fn showable_part(path: &tempeh_value::Path, change: &Change) -> Vec<PathStep> {
    let mut shown = Vec::new();
    let mut container = tempeh_value::Path::new();
    for step in path.steps() {
        let is_secret_in = |object: &Value| container.apply(object).is_some_and(|value| value.is_marked());
        // The names of an object's own arguments are in its schema, so they are no secret.
        let is_argument = shown.is_empty() && matches!(step, Step::Attr(_));
        if !is_argument && (is_secret_in(&change.before) || is_secret_in(&change.after)) {
            break;
        }
        let Some(written) = as_written(step) else { break };
        shown.push(PathStep::To(written));
        container.push(step.clone());
    }
    shown
}

fn as_written(step: &Step) -> Option<StepKind> {
    match step {
        Step::Attr(name) => Some(StepKind::Attr(name.clone())),
        Step::Index(key) => match key.as_string() {
            Some(text) => Some(StepKind::Key(text.clone())),
            None => key.as_number()?.as_i64().map(StepKind::Index),
        },
    }
}

fn describe_action(change: &Change) -> &'static str {
    match change.action {
        Action::NoOp if change.import.is_some() => "will be imported",
        Action::NoOp => "does not change",
        Action::Create => "will be created",
        Action::Read => "will be read during apply",
        Action::Update => "will be updated",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "will be replaced",
        Action::Delete => "will be destroyed",
        Action::Forget => "will be forgotten",
    }
}
