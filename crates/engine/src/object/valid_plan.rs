//! Whether a provider's plan respects the configuration. Faults never quote a value, which may be secret.

use tempeh_value::Value;
use tempeh_value::schema::{Attribute, Block, Member, Nesting};

use super::{Verdict, counterpart, fault, member, same_keys, same_shape, within};

pub(crate) fn check_plan(schema: &Block, prior: &Value, config: &Value, planned: &Value) -> Verdict {
    match (config.is_null(), planned.is_null()) {
        (true, true) => return Ok(()),
        (false, true) => return fault("it is configured, but planned to be absent"),
        (true, false) => return fault("it is not configured, but planned to exist"),
        (false, false) if planned.is_unknown() => return fault("a configured object is planned as wholly unknown"),
        (false, false) => {}
    }
    let values = config.children().iter().zip(planned.children());
    for (index, ((_, kind), (config, planned_member))) in schema.members().zip(values).enumerate() {
        if same_shape(config, planned_member) {
            continue;
        }
        let prior = member(prior, index, kind);
        match kind {
            Member::Attribute(attribute) => check_attribute(attribute, &prior, config, planned_member),
            Member::Block(_) if config.is_unknown() => {
                fault("blocks are planned where the configured ones are unknown")
            }
            Member::Block(nested) => check_nested(&nested.block, nested.nesting, &prior, config, planned_member),
        }
        .map_err(within(planned, index))?;
    }
    Ok(())
}

/// For a planned value that is not the configured one.
fn check_attribute(attribute: &Attribute, prior: &Value, config: &Value, planned: &Value) -> Verdict {
    let is_left_to_provider = attribute.computed && (config.is_null() || !attribute.optional);
    // A provider may judge the configured value to mean the same as the prior one.
    let keeps_prior = !prior.is_null() && !config.is_null() && same_shape(prior, planned);
    match &attribute.nested {
        _ if is_left_to_provider || keeps_prior || attribute.write_only && planned.is_null() => Ok(()),
        _ if config.is_null() => fault("a value is planned for an attribute that is neither configured nor computed"),
        Some(nested) => check_nested(&nested.block, nested.nesting, prior, config, planned),
        None => fault("the planned value is neither the configured one nor the prior one"),
    }
}

fn check_nested(block: &Block, nesting: Nesting, prior: &Value, config: &Value, planned: &Value) -> Verdict {
    if nesting.is_single() {
        return check_plan(block, prior, config, planned);
    }
    if planned.is_null() || planned.is_unknown() != config.is_unknown() {
        return fault("the configured objects are planned as null or unknown");
    }
    if nesting == Nesting::Set {
        // Elements that hold unknowns cannot be paired.
        let is_vague = planned.children().iter().any(Value::is_unknown) && config.is_wholly_known();
        return if is_vague { fault("a configured object is planned as wholly unknown") } else { Ok(()) };
    }
    if !config.is_null() && !same_keys(config, planned) || config.is_null() && !planned.is_empty() {
        return fault("the planned objects are not the configured ones in number or keys");
    }
    let absent = Value::null(block.ty().clone());
    for (at, (config, element)) in config.children().iter().zip(planned.children()).enumerate() {
        if !same_shape(config, element) {
            let prior = counterpart(planned, at, prior).unwrap_or(&absent);
            check_plan(block, prior, config, element).map_err(within(planned, at))?;
        }
    }
    Ok(())
}
