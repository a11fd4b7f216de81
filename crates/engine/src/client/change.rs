//! The calls that plan and make a change.

use tempeh_config::module::IgnoreChanges;
use tempeh_provider::{ApplyRequest, Changed, PlanRequest, Reply};
use tempeh_syntax::Diagnostics;
use tempeh_value::{Path, Value, ValueError};

use super::Client;
use crate::eval::Outcome;
use crate::object::{check_compatible, check_plan, ignore_all, ignore_paths, is_write_only, propose};

/// What a provider would make of a configuration.
pub(crate) struct Proposal {
    /// Marked.
    pub value: Value,
    pub private: Vec<u8>,
    /// Those of the provider's reasons for a replacement that hold.
    pub replace_paths: Vec<Path>,
    /// Whether the value is the prior one, marks aside.
    pub is_unchanged: bool,
}

/// How an apply call ended. It can both fail and leave an object.
pub(crate) struct AppliedObject {
    /// Marked and wholly known; null if the provider returned no object.
    pub value: Value,
    pub private: Vec<u8>,
    pub errors: Diagnostics,
    /// The provider did not answer, so it may have done anything.
    pub is_uncertain: bool,
}

impl Client<'_> {
    /// Plans a create, if `prior` is null, or else an update. Both values are marked, and the configuration is valid.
    pub(crate) async fn plan(&self, prior: &Value, config: &Value, private: &[u8]) -> Outcome<Proposal> {
        let (config, marks) = self.ignoring(prior, config, ignore_all).unmark_with_paths();
        let prior = prior.unmark_deep().0;
        let proposed = propose(self.block(), &prior, &config);
        let answer = self.accept(self.ask(&prior, &proposed, &config, private).await)?;
        let mut planned = answer.object.value;
        if answer.legacy_type_system && !planned.is_null() {
            // The old SDK may undo the ignoring, and breaks the other rules too often to be held to them.
            planned = self.ignoring(&prior, &planned, |_, prior| prior.clone());
        } else if let Err(fault) = check_plan(self.block(), &prior, &config, &planned) {
            return Err(self.provider_fault("Provider produced invalid plan", &fault));
        }
        Ok(Proposal {
            replace_paths: self.replace_paths(answer.requires_replace, &prior, &planned)?,
            is_unchanged: planned.equality(&prior) == Some(true),
            value: self.block().mark_sensitive(&planned.mark_paths(&marks)),
            private: answer.object.private,
        })
    }

    /// Returns the private data for destroying an object.
    pub(crate) async fn plan_destroy(&self, prior: &Value, private: &[u8]) -> Outcome<Vec<u8>> {
        let null = self.null();
        let answer = self.accept(self.ask(&prior.unmark_deep().0, &null, &null, private).await)?.object;
        if !answer.value.is_null() {
            return Err(
                self.provider_fault("Provider produced invalid plan", &ValueError::new("it planned to keep it"))
            );
        }
        Ok(answer.private)
    }

    async fn ask(&self, prior: &Value, proposed: &Value, config: &Value, private: &[u8]) -> Reply<Changed> {
        let (type_name, provider_meta) = (self.type_name(), self.meta.as_ref());
        self.provider.plan(PlanRequest { type_name, prior, proposed, config, private, provider_meta }).await
    }

    fn ignoring(&self, prior: &Value, value: &Value, all: fn(&tempeh_value::schema::Block, &Value) -> Value) -> Value {
        match (self.node.config.map(|config| &config.lifecycle.ignore_changes), &self.node.body) {
            _ if prior.is_null() => value.clone(),
            (Some(IgnoreChanges::All), _) => all(self.block(), prior),
            (_, Some(body)) => ignore_paths(&body.ignored, prior, value),
            (_, None) => value.clone(),
        }
    }

    /// Providers name every attribute that would force a replacement, whether it changed or not.
    fn replace_paths(&self, named: Vec<Path>, prior: &Value, planned: &Value) -> Outcome<Vec<Path>> {
        let mut paths = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        for path in named.into_iter().filter(|path| !prior.is_null() && seen.insert(path.clone())) {
            let differs = match (path.apply(prior), path.apply(planned)) {
                (Some(was), Some(is)) => was.equality(&is) != Some(true),
                (Some(only), None) | (None, Some(only)) => !only.is_null(),
                (None, None) => {
                    let fault =
                        ValueError { path, message: "it does not exist, so it cannot force a replacement".into() };
                    return Err(self.provider_fault("Provider produced invalid plan", &fault));
                }
            };
            if differs || is_write_only(self.block(), &path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Makes the change from `prior` to `planned`, either of which may be null. All three values are marked.
    pub(crate) async fn apply(&self, prior: &Value, planned: &Value, config: &Value, private: &[u8]) -> AppliedObject {
        let (planned, marks) = planned.unmark_with_paths();
        let request = ApplyRequest {
            type_name: self.type_name(),
            prior: &prior.unmark_deep().0,
            planned: &planned,
            config: &config.unmark_deep().0,
            private,
            provider_meta: self.meta.as_ref(),
        };
        let Reply { result, diagnostics, unanswered, .. } = self.provider.apply(request).await;
        let mut errors = self.placement().place(diagnostics);
        let answer = result.unwrap_or_else(|| tempeh_provider::Object::from(self.null()).into());
        if !errors.has_errors() {
            self.walk.report(std::mem::take(&mut errors));
            if let Err(fault) = self.check_result(&planned, &answer) {
                errors = self.provider_fault("Provider produced inconsistent result after apply", &fault);
            }
        }
        let value = self.block().mark_sensitive(&answer.object.value.unknown_as_null().mark_paths(&marks));
        AppliedObject { value, private: answer.object.private, errors, is_uncertain: unanswered }
    }

    fn check_result(&self, planned: &Value, answer: &Changed) -> Result<(), ValueError> {
        let actual = &answer.object.value;
        match (planned.is_null(), actual.is_null()) {
            (true, false) => Err(ValueError::new("it still exists after being destroyed")),
            (false, true) => Err(ValueError::new("it does not exist after being applied")),
            _ if !actual.is_wholly_known() => Err(ValueError::new("some of its attributes are still unknown")),
            _ if answer.legacy_type_system => Ok(()),
            _ => check_compatible(self.block(), planned, actual),
        }
    }
}
