//! Planning a `terraform_remote_state` with outputs that are themselves only planned, and holding the apply to those.

use tempeh_plan::{Change, Forecast, ForecastRead};
use tempeh_syntax::Diagnostic;
use tempeh_value::Value;

use crate::client::Client;
use crate::object::check_compatible;

/// The plans of the other root modules that will be applied before this one.
pub trait Forecasts: Sync + Send {
    /// The forecast for the state that a `terraform_remote_state` names with these known, unmarked arguments.
    fn of(&self, arguments: &Value) -> Option<&Forecast>;
}

/// Fails if the value that the apply has read is not the one that the plan was made with.
pub(crate) fn check_fulfilled(
    client: &Client<'_>,
    read: &ForecastRead,
    change: &Change,
    actual: &Value,
) -> Result<(), Diagnostic> {
    let planned = change.after.unmark_deep().0;
    let actual = actual.unmark_deep().0;
    let (Some(planned_outputs), Some(actual_outputs)) = (planned.attr("outputs"), actual.attr("outputs")) else {
        return Ok(());
    };
    // An output that was unknown may have turned out null, and so not be stored.
    let mut outputs: Vec<_> =
        actual_outputs.entries().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())).collect();
    for (name, value) in planned_outputs.entries().into_iter().flatten() {
        if value.is_unknown() && actual_outputs.attr(name).is_none() {
            outputs.push((name.clone(), Value::null(value.ty().clone())));
        }
    }
    let actual = actual.with_attr("outputs", Value::object(outputs));
    check_compatible(client.schema(), &planned, &actual).map_err(|_| {
        // What differs is not named, since the keys of a secret are secret too.
        let detail = format!(
            "{} was planned with the outputs that the root {:?} was going to have, and its state has others. Plan again.",
            client.addr, read.root
        );
        client.error("Upstream outputs differ from the plan", detail)
    })
}
