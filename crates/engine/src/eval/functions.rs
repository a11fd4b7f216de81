//! Calls of the functions that providers define.

use std::sync::Arc;

use tempeh_config::addr::ProviderName;
use tempeh_lang::ProviderFunction;
use tempeh_provider::{FunctionSchema, Provider};
use tempeh_syntax::{Diagnostic, Diagnostics, did_you_mean};
use tempeh_value::{Marks, Value, convert};

use super::{InstanceScope, Outcome, Phase};

/// Evaluation is synchronous, so this blocks. The runtime's own threads serve the call meanwhile.
pub(super) fn call(scope: &InstanceScope<'_>, function: &ProviderFunction, arguments: &[Value]) -> Outcome<Value> {
    let _runtime = scope.walk.engine.providers.runtime.enter();
    let provider = provider_of(scope, function)?;
    let Some(schema) = block_on(provider.function(&function.function)) else {
        let hint = did_you_mean(&function.function, provider.schema().function_names());
        let detail = format!("The provider has no function {:?}.{hint}", function.function.as_str());
        // Some providers have a function only once they are configured.
        let may_appear = scope.walk.phase == Phase::Validate
            && hint.is_empty()
            && provider.schema().function_names().next().is_none();
        return if may_appear {
            Ok(Value::DYNAMIC)
        } else {
            Err(Diagnostic::error("Function not found in provider", detail).into())
        };
    };
    let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
    let Some(arguments) = prepare(function, &schema, arguments)? else {
        return Ok(Value::unknown(schema.result.clone()).with_marks(marks));
    };
    let reply = block_on(provider.call_function(&function.function, &arguments));
    let failure = |problem: tempeh_provider::Diagnostic| {
        let why = if marks.is_empty() {
            format!("{} {}", problem.summary, problem.detail)
        } else {
            "an argument is secret".into()
        };
        Diagnostic::error("Error in function call", format!("{function} failed: {}", why.trim()))
    };
    let value = reply.result.ok_or_else(|| reply.diagnostics.into_iter().map(failure).collect::<Diagnostics>())?;
    Ok(value.with_marks(marks))
}

/// The enclosing task's share of polls is no concern of a call that blocks it.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

fn provider_of(scope: &InstanceScope<'_>, function: &ProviderFunction) -> Outcome<Arc<dyn Provider>> {
    let walk = scope.walk;
    let name = ProviderName { local: function.provider.clone(), alias: function.alias.clone() };
    if let Some(provider) =
        walk.graph.module(scope.module).function_providers.get(&name).and_then(|&id| walk.any_provider(id))
    {
        return Ok(Arc::clone(provider));
    }
    // The console and template files call functions that the graph never saw.
    let required = walk.graph.config[scope.module].module.required_providers.get(&name.local).ok_or_else(|| {
        let detail = format!("To call its functions, list {} in this module's required_providers.", name.local);
        Diagnostic::error("Unknown provider function", detail)
    })?;
    block_on(walk.engine.providers.for_functions(&required.source))
}

/// The arguments as the provider takes them, or nothing if it cannot be asked until they are known.
fn prepare(function: &ProviderFunction, schema: &FunctionSchema, arguments: &[Value]) -> Outcome<Option<Vec<Value>>> {
    let wanted = schema.parameters.len();
    let miscounted = || {
        let at_least = if schema.variadic.is_some() { "at least " } else { "" };
        let detail = format!("{function} takes {at_least}{wanted}, and was given {}.", arguments.len());
        Diagnostic::error("Wrong number of function arguments", detail)
    };
    if arguments.len() < wanted {
        return Err(miscounted().into());
    }
    let (mut prepared, mut must_wait) = (Vec::new(), false);
    for (index, argument) in arguments.iter().enumerate() {
        let parameter = schema.parameter(index).ok_or_else(miscounted)?;
        let invalid =
            |rule: String| Diagnostic::error("Invalid function argument", format!("{:?} must {rule}.", parameter.name));
        let value =
            convert(&argument.unmark_deep().0, &parameter.ty).map_err(|_| invalid(format!("be a {}", parameter.ty)))?;
        if value.is_null() && !parameter.allow_null {
            return Err(invalid("not be null".into()).into());
        }
        must_wait |= !value.is_wholly_known() && !parameter.allow_unknown;
        prepared.push(value);
    }
    Ok((!must_wait).then_some(prepared))
}
