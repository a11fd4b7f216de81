//! The value of an output, and storing those of the root module.

use tempeh_addr::Name;
use tempeh_config::ModuleId;
use tempeh_config::module::Output;
use tempeh_state::State;
use tempeh_syntax::Diagnostic;
use tempeh_value::{Marks, Value};

use super::{Evaluator, InstanceScope, conditions};
use crate::ids::{NodeId, Ordinal};
use crate::log::Fallible;

pub(super) fn evaluate(id: NodeId, output: &Output, scope: &InstanceScope<'_>) -> Fallible<Value> {
    conditions::output_preconditions(id, output, scope)?;
    let mut value = scope.evaluator.constant_or_eval(id, &output.expr, scope)?;
    if let Some(constraint) = &output.constraint {
        value = constraint.convert_once(&value, &scope.evaluator.memo, output.span).map_err(|error| {
            // The keys on the path to the mistake are part of the secret.
            let is_secret = output.sensitive || output.ephemeral || !value.deep_marks().is_empty();
            let why = if is_secret { "it has the wrong type".to_owned() } else { error.to_string() };
            let detail = format!("The value does not fit the type of the output {:?}: {why}.", output.name);
            Diagnostic::error("Invalid output value", detail).at(output.expr.span)
        })?;
    }
    let is_root = scope.module == ModuleId::ROOT;
    // A module that is meant to be called is tested as a root.
    if is_root && output.ephemeral && scope.evaluator.engine.fakes.is_none() {
        let detail = "Root outputs are stored, so none can be ephemeral.";
        return Err(Diagnostic::error("Invalid output configuration", detail).at(output.span).into());
    }
    check_marks(output, value.deep_marks(), is_root)?;
    if output.sensitive {
        value = value.with_marks(Marks::SENSITIVE);
    }
    if output.ephemeral {
        value = value.with_marks(Marks::EPHEMERAL);
    }
    Ok(value)
}

fn check_marks(output: &Output, marks: Marks, is_root: bool) -> Result<(), Diagnostic> {
    if marks.is_ephemeral() && !output.ephemeral {
        let detail = "The value is ephemeral, and the output is not declared with ephemeral = true.";
        return Err(Diagnostic::error("Output does not allow ephemeral value", detail).at(output.expr.span));
    }
    if is_root && marks.is_sensitive() && !output.sensitive && !output.ephemeral {
        let detail = "The value is sensitive. To confirm that it should leave the module, add sensitive = true.";
        return Err(Diagnostic::error("Output refers to sensitive values", detail).at(output.span));
    }
    Ok(())
}

pub(crate) struct RootOutput<'a> {
    pub id: NodeId,
    pub name: &'a Name,
    /// Its value may hold unknowns.
    pub output: tempeh_state::Output,
}

/// The root module's outputs that have been published.
pub(crate) fn root_outputs<'a>(evaluator: &'a Evaluator<'a>) -> impl Iterator<Item = RootOutput<'a>> {
    let blocks = evaluator.graph.config.root().outputs.values();
    let nodes = &evaluator.graph.module(ModuleId::ROOT).outputs;
    blocks.zip(nodes).filter_map(|(block, (name, id))| {
        let value =
            evaluator.values.get(*id, Ordinal::FIRST)?.without_marks_deep(Marks::ENFORCED).with_storable_numbers();
        let deprecated = block.deprecated.as_ref().map(|deprecation| deprecation.message.clone());
        let output = tempeh_state::Output { value, sensitive: block.sensitive || block.ephemeral, deprecated };
        Some(RootOutput { id: *id, name, output })
    })
}

/// A state holds no null output, and no unknowns.
pub(crate) fn store_output(state: &mut State, name: &Name, output: tempeh_state::Output) {
    if output.value.is_null() {
        state.outputs.remove(name);
    } else {
        state.outputs.insert(name.clone(), tempeh_state::Output { value: output.value.unknown_as_null(), ..output });
    }
}
