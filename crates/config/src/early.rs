//! Evaluation before there is a graph: for module sources, backends, encryption and providers' `for_each`.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use tempeh_lang::{FunctionContext, Scope, eval};
use tempeh_syntax::{Diagnostic, Diagnostics, Expr, SourceMap, Span, Traversal, did_you_mean};
use tempeh_value::{Type, Value, convert};

use crate::module::Condition;
use crate::tree::{Config, ModuleId};
use crate::{Environment, Inputs};
use tempeh_addr::{Name, Reference, Referent};

/// How long a chain of variables and locals an early value may come through.
const MAX_CHAIN: usize = 200;

type Outcome = Result<Value, Diagnostics>;

/// Evaluates what depends only on variables, locals, paths and the workspace.
pub struct Early<'a> {
    config: &'a Config,
    sources: &'a SourceMap,
    environment: &'a Environment,
    inputs: &'a Inputs,
    functions: FunctionContext,
    /// Failures are kept too, or locals that use each other twice would take exponential time.
    known: Mutex<FxHashMap<(ModuleId, Referent), Outcome>>,
}

/// The scope of one module, which remembers how it was reached so as to notice a cycle.
pub struct EarlyScope<'a> {
    early: &'a Early<'a>,
    module: ModuleId,
    reached_through: Option<(&'a EarlyScope<'a>, &'a Referent)>,
}

impl<'a> Early<'a> {
    pub fn new(config: &'a Config, sources: &'a SourceMap, environment: &'a Environment, inputs: &'a Inputs) -> Self {
        let functions = environment.functions();
        Self { config, sources, environment, inputs, functions, known: Mutex::default() }
    }

    pub fn scope(&self, module: ModuleId) -> EarlyScope<'_> {
        EarlyScope { early: self, module, reached_through: None }
    }

    /// Reports each of a module's variables with `const = true` whose value cannot be had before planning.
    pub fn check_const_variables(&self, module: ModuleId, diagnostics: &mut Diagnostics) {
        let call = self.config.call(module);
        for variable in self.config[module].module.variables.values().filter(|it| it.constant == Some(true)) {
            let argument = call.and_then(|(_, call)| call.arguments.get(&variable.name));
            let span = argument.map_or(variable.span, |argument| argument.expr.span);
            let reference = Reference { referent: Referent::Variable(variable.name.clone()), steps: 1, span };
            let Err(errors) = self.scope(module).compute(&reference, &variable.name) else {
                diagnostics.extend(variable.validations.iter().filter_map(|rule| self.objection(module, rule, span)));
                continue;
            };
            diagnostics.extend(errors);
            if argument.is_some() {
                let detail = format!("{} has const = true, so it must be known before planning.", reference.referent);
                diagnostics.push(Diagnostic::error("Const variable is not known", detail).at(span));
            }
        }
    }

    /// The error for a validation that is known to fail. One that needs more than is known now is left to the plan.
    fn objection(&self, module: ModuleId, rule: &Condition, span: Span) -> Option<Diagnostic> {
        let value = |expr| eval(expr, &self.scope(module)).ok();
        value(&rule.test)?.as_bool().filter(|holds| !holds)?;
        let message = value(&rule.message).filter(|message| !message.is_marked())?;
        Some(Diagnostic::error("Invalid value for variable", message.as_str()?.trim()).at(span))
    }

    /// A string that will be shown and stored, or nothing for null.
    pub(crate) fn text(&self, module: ModuleId, expr: &Expr) -> Result<Option<String>, Diagnostics> {
        let invalid = |detail: &str| Diagnostic::error("Unsuitable value", detail).at(expr.span);
        let value = convert(&eval(expr, &self.scope(module))?, &Type::String);
        match value.map_err(|_| invalid("A string belongs here."))? {
            value if value.is_marked() => Err(invalid("A sensitive or ephemeral value cannot be used here.").into()),
            value if value.is_unknown() => Err(invalid("This must be known before planning.").into()),
            value => Ok(value.as_str().map(str::to_owned)),
        }
    }
}

impl EarlyScope<'_> {
    fn named_value(&self, reference: &Reference, name: &Name) -> Result<Value, Diagnostics> {
        let key = (self.module, reference.referent.clone());
        let known = || self.early.known.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&key).cloned();
        let outcome = if let Some(outcome) = found {
            outcome
        } else {
            self.check_chain(reference)?;
            let mut outcome = self.compute(reference, name);
            if let Err(errors) = &mut outcome {
                let mut seen = FxHashSet::default();
                errors.retain(|error| seen.insert(error.clone()));
            }
            known().insert(key, outcome.clone());
            outcome
        };
        outcome.map_err(|mut errors| {
            if errors.iter().all(|error| error.span != Some(reference.span)) {
                let detail = format!("This is needed before planning, and {} has no value then.", reference.referent);
                errors.push(Diagnostic::error("Unable to compute static value", detail).at(reference.span));
            }
            errors
        })
    }

    fn check_chain(&self, Reference { referent, span, .. }: &Reference) -> Result<(), Diagnostic> {
        let mut chain = std::iter::successors(self.reached_through, |(outer, _)| outer.reached_through).enumerate();
        if chain
            .any(|(depth, (outer, through))| depth > MAX_CHAIN || (outer.module, through) == (self.module, referent))
        {
            let detail = format!("{referent} depends on itself, or on a chain of over {MAX_CHAIN} values.");
            return Err(Diagnostic::error("Circular reference", detail).at(*span));
        }
        Ok(())
    }

    fn compute(&self, reference: &Reference, name: &Name) -> Result<Value, Diagnostics> {
        let Early { config, sources, inputs, .. } = self.early;
        let module = &config[self.module].module;
        let scope =
            |module| EarlyScope { early: self.early, module, reached_through: Some((self, &reference.referent)) };
        let undeclared = |hint: String| {
            let detail = format!("This module does not declare {}.{hint}", reference.referent);
            Diagnostic::error("Reference to undeclared value", detail).at(reference.span)
        };
        if matches!(reference.referent, Referent::Local(_)) {
            let local = module.locals.get(name).ok_or_else(|| undeclared(did_you_mean(name, module.locals.keys())))?;
            return eval(&local.expr, &scope(self.module));
        }
        let variables = &module.variables;
        let variable = variables.get(name).ok_or_else(|| undeclared(did_you_mean(name, variables.keys())))?;
        if variable.constant == Some(false) {
            let detail = format!("This is needed before planning, and {} has const = false.", reference.referent);
            return Err(Diagnostic::error("Variable is not constant", detail).at(reference.span).into());
        }
        let value = match config.call(self.module) {
            None => inputs.early_value(variable, sources)?,
            Some((parent, call)) => {
                let argument = call.arguments.get(name).map(|argument| &argument.expr);
                let given = argument.map(|expr| eval(expr, &scope(parent))).transpose()?;
                variable.settle(given, argument.map_or(call.span, |expr| expr.span), sources)?
            }
        };
        Ok(value.with_marks(variable.marks()))
    }
}

impl Scope for EarlyScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        let Early { config, environment, .. } = self.early;
        let reference = Reference::parse(traversal)?;
        let value = match &reference.referent {
            Referent::Variable(name) | Referent::Local(name) => self.named_value(&reference, name)?,
            Referent::Path(kind) => environment.path(*kind, &config[self.module].module.dir, &config.root().dir),
            Referent::Workspace => Value::string(environment.workspace.as_str()),
            other => {
                let detail = format!(
                    "This is needed before planning, when {other} has no value. \
                     Use only variables, locals, paths and the workspace."
                );
                return Err(Diagnostic::error("Dynamic value in static context", detail).at(reference.span).into());
            }
        };
        Ok((value, reference.steps))
    }

    fn functions(&self) -> &FunctionContext {
        &self.early.functions
    }
}
