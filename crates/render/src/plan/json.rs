//! A plan as `show -json` gives it.

use std::collections::BTreeMap;
use std::io::Write;

use tempeh_addr::{InstanceAddr, ProviderSource};
use tempeh_config::Config;
use tempeh_plan::{Action, Change, Deferred, Ephemeral, ImportKey, OutputChange, Plan};
use tempeh_state::journal::Interrupted;
use tempeh_value::{Type, Value};

use super::{is_reported, listed_ephemerals, reported_drift};
use crate::json::{Configuration, Json};
use crate::module_tree::ModuleTree;
use crate::state::DecodedState;
use crate::{RenderError, Schemas};

pub fn json(out: &mut dyn Write, plan: &Plan, config: &Config, schemas: Schemas<'_>) -> Result<(), RenderError> {
    let prior_state = DecodedState::new(&plan.prior_state, schemas)?;
    let configuration = Configuration::new(config, schemas)?;
    let changes = entries(plan, is_reported);
    let drift: Vec<_> = reported_drift(plan).filter(|change| is_reported(change)).collect();
    let document = Json::line(|json| {
        json.field("format_version").string("1.2");
        json.field("terraform_version").display(plan.dialect.level);
        variables(json, plan, config);
        json.field("planned_values").object(|json| planned_values(json, plan));
        json.objects("resource_drift", &drift, |json, change| resource_change(json, change));
        json.objects("resource_changes", &changes, |json, entry| match entry {
            Entry::Change(change) => resource_change(json, change),
            Entry::Opening(ephemeral) => opening(json, ephemeral),
        });
        json.table("output_changes", plan.outputs.iter().map(|output| (&output.name, output)), output_change);
        super::actions::write_all(json, plan);
        if !plan.prior_state.is_empty() {
            json.field("prior_state").object(|json| prior_state.write_values(json, plan.dialect));
        }
        json.field("configuration").object(|json| configuration.write(json));
        relevant_attributes(json, plan);
        json.checks(&plan.checks);
        json.field("timestamp").display(format_args!("{:.0}", plan.timestamp));
        if plan.dialect.reports_plan_status {
            json.field("applyable").bool(plan.is_applyable());
            let is_whole = !plan.selection.is_targeted() && plan.deferred.is_empty();
            json.field("complete").bool(is_whole && !plan.errored);
        } else if plan.allows_deferral {
            json.field("complete").bool(plan.deferred.is_empty() && !plan.errored);
        }
        json.objects("deferred_changes", &plan.deferred, deferred_change);
        json.objects("interrupted_operations", &plan.interrupted, interrupted_operation);
        json.field("errored").bool(plan.errored);
    });
    Ok(out.write_all(document.as_bytes())?)
}

pub(crate) fn interrupted_operation(json: &mut Json, interrupted: &Interrupted) {
    json.field("address").display(&interrupted.addr.instance);
    json.optional("deposed", interrupted.addr.deposed.as_ref().map(|key| key.0.as_str()));
    json.field("operation").string(interrupted.operation.name());
    json.field("times").number(interrupted.times);
    json.field("message").display(interrupted);
}

enum Entry<'p> {
    Change(&'p Change),
    Opening(&'p Ephemeral),
}

impl Entry<'_> {
    fn addr(&self) -> &InstanceAddr {
        match self {
            Self::Change(change) => &change.addr.instance,
            Self::Opening(ephemeral) => &ephemeral.addr,
        }
    }
}

/// Some of the changes, and the ephemeral instances, in address order.
fn entries(plan: &Plan, is_wanted: fn(&Change) -> bool) -> Vec<Entry<'_>> {
    let mut entries: Vec<_> = plan.changes.iter().filter(|change| is_wanted(change)).map(Entry::Change).collect();
    let ephemerals = listed_ephemerals(plan);
    if !ephemerals.is_empty() {
        entries.extend(ephemerals.iter().map(Entry::Opening));
        entries.sort_by(|left, right| left.addr().cmp(right.addr()));
    }
    entries
}

fn opening(json: &mut Json, Ephemeral { addr, provider }: &Ephemeral) {
    json.field("address").display(addr);
    place(json, addr, provider);
    json.field("change").raw(
        r#"{"actions":["open"],"before":null,"after":null,"after_unknown":{},"before_sensitive":false,"after_sensitive":false}"#,
    );
}

fn place(json: &mut Json, addr: &InstanceAddr, provider: &ProviderSource) {
    if !addr.resource.module.is_root() {
        json.field("module_address").display(&addr.resource.module);
    }
    json.instance_fields(addr, provider);
}

/// A whole block is deferred, so its address has no keys and there is no change to give.
pub(crate) fn deferred_change(json: &mut Json, deferred: &Deferred) {
    let Deferred { block, provider, reason, .. } = deferred;
    json.field("reason").raw(&serde_json::to_string(reason).unwrap_or_default());
    json.field("explanation").string(&super::deferral_reason(deferred));
    json.field("resource_change").object(|json| {
        json.field("address").display(block);
        if !block.module.is_root() {
            json.field("module_address").display(&block.module);
        }
        json.field("mode").string(block.name.mode.as_str());
        json.field("type").string(&block.name.ty);
        json.field("name").string(&block.name.name);
        if let Some(provider) = provider {
            json.field("provider_name").display(provider);
        }
    });
}

fn variables(json: &mut Json, plan: &Plan, config: &Config) {
    let declared = config.root().variables.iter();
    let defaults = declared.filter_map(|(name, variable)| Some((name, variable.default.as_ref()?)));
    let values: BTreeMap<_, _> = defaults.chain(&plan.variables).collect();
    json.table("variables", values, |json, value| json.field("value").value(value));
}

fn planned_values(json: &mut Json, plan: &Plan) {
    let outputs = plan.outputs.iter().filter(|output| output.action != Action::Delete);
    json.table("outputs", outputs.map(|output| (&output.name, output)), |json, output| {
        json.field("sensitive").bool(output.sensitive);
        if output.after.is_wholly_known() {
            json.field("type").ty(if output.after.is_null() { &Type::Dynamic } else { output.after.ty() });
            json.field("value").value(&output.after);
        }
    });
    let remaining = entries(plan, |change| change.action != Action::Delete && change.addr.deposed.is_none());
    let mut remaining: Vec<_> = remaining.iter().map(|entry| (entry.addr().to_string(), entry)).collect();
    // Here the order is that of the text, in which `[10]` comes before `[2]`.
    remaining.sort_by(|(left, _), (right, _)| left.cmp(right));
    let tree = ModuleTree::new(remaining.iter().map(|named| (&named.1.addr().resource.module, named)));
    tree.write(json, &|json, (address, entry)| {
        let (provider, version, value) = match entry {
            Entry::Change(change) => (&change.provider.source, change.schema.version, &change.after),
            Entry::Opening(ephemeral) => (&ephemeral.provider, 0, &Value::NULL),
        };
        json.field("address").string(address);
        json.instance_fields(entry.addr(), provider);
        json.field("schema_version").number(version);
        json.attribute_fields(value);
        if let Entry::Change(change) = entry
            && let (Some(schema), Some(identity)) = (&change.schema.identity, change.identity_after())
        {
            json.field("identity_schema_version").number(schema.version);
            json.field("identity").value(identity);
        }
    });
}

fn resource_change(json: &mut Json, change: &Change) {
    let instance = &change.addr.instance;
    json.field("address").display(instance);
    if let Some(from) = &change.moved_from {
        json.field("previous_address").display(from);
    }
    place(json, instance, &change.provider.source);
    json.optional("deposed", change.addr.deposed.as_ref().map(|key| key.0.as_str()));
    json.field("change").object(|json| {
        json.field("actions").raw(actions(change.action));
        json.field("before").value(&change.before);
        json.field("after").value(&change.after);
        json.field("after_unknown");
        if change.after.is_wholly_known() {
            json.raw("{}");
        } else {
            json.unknown_mask(&change.after);
        }
        json.field("before_sensitive").sensitive_mask(&change.before);
        json.field("after_sensitive").sensitive_mask(&change.after);
        if !change.replace_paths.is_empty() {
            json.field("replace_paths").list(&change.replace_paths, Json::path);
        }
        if let Some(key) = &change.import {
            json.field("importing").object(|json| match &**key {
                ImportKey::Id(id) | ImportKey::SensitiveId(id) => json.optional("id", id.as_str()),
                ImportKey::Identity(identity) => json.field("identity").value(identity),
            });
        }
        json.optional("generated_config", change.generated_config.as_deref());
        if let Some(identity) = change.identity_before() {
            json.field("before_identity").value(identity);
        }
        if let Some(identity) = change.identity_after() {
            json.field("after_identity").value(identity);
        }
    });
    if let Some(reason) = change.reason.and_then(|reason| serde_json::to_string(&reason).ok()) {
        json.field("action_reason").raw(&reason);
    }
}

fn output_change(json: &mut Json, output: &OutputChange) {
    json.field("actions").raw(actions(output.action));
    json.field("before").value(&output.before);
    if output.after.is_known() {
        json.field("after").value(&output.after);
    }
    json.field("after_unknown");
    if output.after.is_wholly_known() {
        json.bool(false);
    } else {
        json.unknown_mask(&output.after);
    }
    json.field("before_sensitive").bool(output.sensitive);
    json.field("after_sensitive").bool(output.sensitive);
}

fn relevant_attributes(json: &mut Json, plan: &Plan) {
    let mut attributes: Vec<_> =
        plan.relevant_attributes.iter().map(|it| (it.resource.to_string(), &it.path)).collect();
    attributes.sort_by(|(left, _), (right, _)| left.cmp(right));
    json.objects("relevant_attributes", &attributes, |json, (resource, path)| {
        json.field("resource").string(resource);
        json.field("attribute").path(path);
    });
}

fn actions(action: Action) -> &'static str {
    match action {
        Action::NoOp => r#"["no-op"]"#,
        Action::Create => r#"["create"]"#,
        Action::Read => r#"["read"]"#,
        Action::Update => r#"["update"]"#,
        Action::DeleteThenCreate => r#"["delete","create"]"#,
        Action::CreateThenDelete => r#"["create","delete"]"#,
        Action::Delete => r#"["delete"]"#,
        Action::Forget => r#"["forget"]"#,
        Action::ForgetThenCreate => r#"["forget","create"]"#,
    }
}

/// The `configuration` of a JSON plan by itself, as `show -config` gives it.
pub fn configuration_json(out: &mut dyn Write, config: &Config, schemas: Schemas<'_>) -> Result<(), RenderError> {
    let configuration = Configuration::new(config, schemas)?;
    Ok(out.write_all(Json::line(|json| configuration.write(json)).as_bytes())?)
}

/// What can be told of one module without its providers and the modules that it calls, as `show -module` gives it.
pub fn module_json(config: &Config) -> String {
    Json::line(|json| Configuration::outline(config).write(json))
}
