//! What the expressions of a test file can see.

use std::collections::BTreeMap;

use tempeh_addr::{Name, Reference, Referent};
use tempeh_lang::{FunctionContext, ProviderFunction, Scope};
use tempeh_syntax::{Diagnostic, Traversal};
use tempeh_value::Value;
use tempeh_workdir::{Outcome, Workdir};

pub(crate) type Values = BTreeMap<Name, Value>;

#[derive(Clone)]
pub(crate) struct TestScope<'a> {
    pub(crate) variables: Values,
    /// The outputs of earlier runs.
    pub(crate) runs: &'a Values,
    /// For assertions: the module's own scope, and its outputs.
    pub(crate) module: Option<(&'a dyn Scope, Value)>,
    functions: FunctionContext,
}

impl<'a> TestScope<'a> {
    pub(crate) fn new(workdir: &Workdir, variables: Values, runs: &'a Values) -> Self {
        Self { variables, runs, module: None, functions: workdir.environment.functions() }
    }

    fn is_given(&self, variable: &Traversal) -> bool {
        let referent = Reference::parse(variable).map(|reference| reference.referent);
        matches!(referent, Ok(Referent::Variable(name)) if self.variables.contains_key(&name))
    }
}

impl Scope for TestScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Outcome<(Value, usize)> {
        let whole = |values: &Values| Ok((Value::object(values.clone()), 0));
        match (traversal.root.as_str(), &self.module) {
            ("run", _) => whole(self.runs),
            ("output", Some((_, outputs))) => Ok((outputs.clone(), 0)),
            // A variable that has failed its validation, as a run may expect it to, is unknown in the module.
            ("var", Some((module, _))) => match module.resolve(traversal) {
                Ok((value, steps)) if value.is_known() || !self.is_given(traversal) => Ok((value, steps)),
                _ => whole(&self.variables),
            },
            ("var", None) => whole(&self.variables),
            (_, Some((module, _))) => module.resolve(traversal),
            (_, None) => Err(Diagnostic::error("Invalid reference", "Only var and run can be used here.")
                .at(traversal.span)
                .into()),
        }
    }

    fn functions(&self) -> &FunctionContext {
        self.module.as_ref().map_or(&self.functions, |(module, _)| module.functions())
    }

    fn call_provider(&self, function: &ProviderFunction, arguments: Vec<Value>) -> Outcome<Value> {
        self.module
            .as_ref()
            .map_or(&tempeh_lang::EmptyScope as &dyn Scope, |(module, _)| *module)
            .call_provider(function, arguments)
    }
}
