//! What every operation starts from, and the root variables as they were given.

use std::collections::BTreeMap;
use std::sync::Arc;

use tempeh_config::addr::Name;
use tempeh_config::testing::Fakes;
use tempeh_config::{Config, Environment, Input, Inputs};
use tempeh_plan::EventSink;
use tempeh_syntax::{Diagnostic, Diagnostics, SourceMap};
use tempeh_value::Value;

use crate::{Parallelism, Profile, Providers, Stop};

/// A configuration and all that it takes to run it.
///
/// Its operations block. Call them outside any async runtime, on a thread with a worker's stack. Each adds
/// what it has to say to `diagnostics`, and has failed if that includes an error.
#[derive(Clone)]
pub struct Engine<'a> {
    pub config: &'a Config,
    pub sources: &'a SourceMap,
    pub environment: &'a Environment,
    pub inputs: &'a Inputs,
    pub providers: &'a Providers,
    pub events: Arc<dyn EventSink>,
    pub stop: &'a Stop,
    pub parallelism: Parallelism,
    pub profile: Option<&'a Profile>,
    /// Set while a test runs.
    pub fakes: Option<&'a Fakes>,
}

/// The root variables that were set, as they were given.
pub(crate) type Given = BTreeMap<Name, Value>;

impl Engine<'_> {
    /// Reads the inputs, and reports those that are undeclared, deprecated or, if `all_required`, missing.
    pub(crate) fn given_variables(&self, all_required: bool, diagnostics: &mut Diagnostics) -> Option<Given> {
        let mut problems = Diagnostics::new();
        self.inputs.check_declared(self.config.root(), self.sources, &mut problems);
        let mut given = Given::new();
        for (name, variable) in &self.config.root().variables {
            match problems.ok(self.inputs.given(variable, self.sources)) {
                Some(Some(value)) => {
                    problems
                        .extend(variable.deprecated.iter().map(|advice| deprecated(name, advice).at(variable.span)));
                    given.insert(name.clone(), value);
                }
                Some(None) if all_required => drop(problems.ok(variable.settle(None, variable.span, self.sources))),
                Some(None) | None => {}
            }
        }
        let failed = problems.has_errors();
        diagnostics.extend(problems);
        (!failed).then_some(given)
    }

    /// Where each root variable was set, in words.
    pub(crate) fn variable_origins(&self) -> BTreeMap<Name, String> {
        let origin = |name: &Name| match self.inputs.get(name)? {
            Input::Environment(_) => Some(format!("by TF_VAR_{name}")),
            Input::Flag(_) => Some("by -var".into()),
            Input::File { name_span, .. } => Some(format!("at {}", self.sources.locate(*name_span)?)),
            Input::Value(_) => None,
        };
        self.config.root().variables.keys().filter_map(|name| Some((name.clone(), origin(name)?))).collect()
    }
}

pub(crate) fn deprecated(variable: &str, advice: &str) -> Diagnostic {
    Diagnostic::warning("Deprecated variable", format!("The variable {variable:?} is deprecated: {advice}"))
}
