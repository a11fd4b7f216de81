use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use tempeh_config::addr::Name;
use tempeh_config::{Config, Environment, Inputs};
use tempeh_plan::EventSink;
use tempeh_syntax::{Diagnostic, Diagnostics, SourceMap};
use tempeh_value::Value;

use crate::{Providers, Stop};

/// A configuration and all that it takes to run it.
///
/// Its operations block. Call them outside any async runtime, on a thread with [`STACK_SIZE`](crate::STACK_SIZE) of
/// stack. Each adds what it has to say to `diagnostics`, and has failed if that includes an error.
#[derive(Clone)]
pub struct Engine<'a> {
    pub config: &'a Config,
    pub sources: &'a SourceMap,
    pub environment: &'a Environment,
    pub inputs: &'a Inputs,
    pub providers: &'a Providers,
    pub events: Arc<dyn EventSink>,
    pub stop: &'a Stop,
    /// How many objects providers work on at once.
    pub parallelism: NonZeroUsize,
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
                Some(None) if all_required => drop(problems.ok(variable.settle(None, variable.span))),
                Some(None) | None => {}
            }
        }
        let failed = problems.has_errors();
        diagnostics.extend(problems);
        (!failed).then_some(given)
    }
}

pub(crate) fn deprecated(variable: &str, advice: &str) -> Diagnostic {
    Diagnostic::warning("Deprecated variable", format!("The variable {variable:?} is deprecated: {advice}"))
}
