//! The events that `-json` prints, one a line, apart from those of [`Progress`](crate::Progress).

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use tempeh_addr::{InstanceAddr, Name};
use tempeh_config::Dialect;
use tempeh_plan::{Action, Change, Counts, Plan, Reason};
use tempeh_state::Output;
use tempeh_syntax::{Diagnostic, SourceMap};

use crate::Product;
use crate::json::Json;
use crate::plan::{notable_changes, reported_drift, summary};

pub fn version(dialect: Dialect, product: Product) -> String {
    info(dialect, format_args!("{} {}", product.name(), dialect.level), "version", |json| {
        json.field(dialect.program).display(dialect.level);
        json.field("ui").string(dialect.ui_version);
    })
}

/// Any other event. `level` is `info`, `warn` or `error`; an empty `kind` is left out.
pub fn event(dialect: Dialect, level: &str, message: &str, kind: &str, fields: &[(&str, serde_json::Value)]) -> String {
    line(dialect, level, message, kind, |json| {
        for (name, value) in fields {
            json.key(name).foreign(&value.to_string());
        }
    })
}

/// `labels` are more fields for each event.
pub fn diagnostics(
    dialect: Dialect,
    diagnostics: &[Diagnostic],
    sources: &SourceMap,
    labels: &[(&str, &str)],
) -> String {
    let event = |diagnostic: &Diagnostic| {
        let (level, label) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        line(dialect, level, format_args!("{label}: {}", diagnostic.summary), "diagnostic", |json| {
            for (name, text) in labels {
                json.key(name).string(text);
            }
            crate::diagnostics::write_json(json.field("diagnostic"), diagnostic, sources);
        })
    };
    crate::diagnostics::ordered(diagnostics, sources).into_iter().map(event).collect()
}

/// The drift, the planned changes, their summary and the changes to outputs.
pub fn plan(plan: &Plan) -> String {
    let dialect = plan.dialect;
    let mut out = String::new();
    for drift in reported_drift(plan) {
        let message = format_args!("{}: Drift detected ({})", drift.addr.instance, change_name(drift));
        out += &info(dialect, message, "resource_drift", |json| write_change(json, drift));
    }
    out += &planned_changes(plan);
    for tempeh_plan::Ephemeral { addr, .. } in crate::plan::listed_ephemerals(plan) {
        out += &info(dialect, format_args!("{addr}: Plan to open"), "planned_change", |json| {
            json.field("change").object(|json| {
                write_resource(json.field("resource"), addr);
                json.field("action").string("open");
            });
        });
    }
    for invocation in &plan.invocations {
        let message = format_args!("planned action invocation: {}", invocation.addr);
        out += &info(dialect, message, "planned_action_invocation", |json| {
            json.field("invocation").object(|json| crate::plan::actions::write_planned(json, invocation));
        });
    }
    for deferred in &plan.deferred {
        let message = format_args!("{}: Deferred", deferred.block);
        out += &info(dialect, message, "deferred_change", |json| crate::plan::deferred_change(json, deferred));
    }
    for open in &plan.interrupted {
        out += &line(dialect, "warn", open, "interrupted_operation", |json| {
            crate::plan::interrupted_operation(json, open);
        });
    }
    out += &change_summary(dialect, &format!("Plan: {}", summary(plan)), "plan", plan.counts());
    if !plan.outputs.is_empty() {
        out += &info(dialect, format_args!("Outputs: {}", plan.outputs.len()), "outputs", |json| {
            json.table("outputs", plan.outputs.iter().map(|output| (&output.name, output)), |json, output| {
                json.field("sensitive").bool(output.sensitive);
                json.field("action").string(action_name(output.action));
            });
        });
    }
    out
}

pub fn planned_changes(plan: &Plan) -> String {
    let dialect = plan.dialect;
    let event = |change: &Change| {
        let message = format_args!("{}: Plan to {}", change.addr.instance, change_name(change));
        info(dialect, message, "planned_change", |json| write_change(json, change))
    };
    notable_changes(plan).map(event).collect()
}

/// Nothing if there are no outputs. The values of sensitive ones are left out.
pub fn outputs(dialect: Dialect, outputs: &BTreeMap<Name, Output>) -> String {
    if outputs.is_empty() {
        return String::new();
    }
    info(dialect, format_args!("Outputs: {}", outputs.len()), "outputs", |json| {
        json.field("outputs").object(|json| {
            for (name, output) in outputs {
                let sensitive = output.sensitive || output.value.deep_marks().is_concealed();
                let output = Output { sensitive, ..output.clone() };
                json.key(name).object(|json| crate::outputs::fields(json, &output, !sensitive));
            }
        });
    })
}

pub(crate) fn change_summary(dialect: Dialect, message: &str, operation: &str, counts: Counts) -> String {
    info(dialect, message, "change_summary", |json| {
        json.field("changes").object(|json| {
            json.field("add").number(counts.add);
            json.field("change").number(counts.change);
            json.field("import").number(counts.import);
            json.field("remove").number(counts.destroy);
            if dialect.counts_forgotten {
                json.field("forget").number(counts.forget);
            }
            if dialect.always_counts_actions || counts.invoke > 0 {
                json.field("action_invocation").number(counts.invoke);
            }
            json.field("operation").string(operation);
        });
    })
}

pub(crate) fn info(dialect: Dialect, message: impl Display, kind: &str, fields: impl FnOnce(&mut Json)) -> String {
    line(dialect, "info", message, kind, fields)
}

fn line(dialect: Dialect, level: &str, message: impl Display, kind: &str, fields: impl FnOnce(&mut Json)) -> String {
    Json::line(|json| {
        json.field("@level").string(level);
        json.field("@message").display(message);
        json.field("@module").display(format_args!("{}.ui", dialect.program));
        json.field("@timestamp").display(format_args!("{:.6}", Timestamp::now()));
        fields(json);
        json.optional("type", kind);
    })
}

fn write_change(json: &mut Json, change: &Change) {
    json.field("change").object(|json| {
        write_resource(json.field("resource"), &change.addr.instance);
        if let Some(from) = &change.moved_from {
            write_resource(json.field("previous_resource"), from);
        }
        json.field("action").string(change_name(change));
        match change.reason {
            None => {}
            Some(Reason::ReplaceBecauseTainted) => json.field("reason").string("tainted"),
            Some(Reason::ReplaceByRequest) => json.field("reason").string("requested"),
            Some(Reason::ReplaceByTriggers) => json.field("reason").string("replace_triggered_by"),
            Some(Reason::ReplaceBecauseCannotUpdate) => json.field("reason").string("cannot_update"),
            Some(other) => json.field("reason").raw(&serde_json::json!(other).to_string()),
        }
        if let Some(key) = &change.import {
            json.field("importing").object(|json| json.optional("id", key.shown_id()));
        }
        json.optional("generated_config", change.generated_config.as_deref());
    });
}

pub(crate) fn write_resource(json: &mut Json, addr: &InstanceAddr) {
    let name = &addr.resource.name;
    json.object(|json| {
        json.field("addr").display(addr);
        json.field("module").display(&addr.resource.module);
        json.field("resource").display(format_args!("{name}{}", addr.key));
        json.field("implied_provider").string(name.implied_provider());
        json.field("resource_type").string(&name.ty);
        json.field("resource_name").string(&name.name);
        json.field("resource_key").instance_key(&addr.key);
    });
}

fn change_name(change: &Change) -> &'static str {
    match change.action {
        Action::NoOp if change.moved_from.is_some() => "move",
        Action::NoOp if change.import.is_some() => "import",
        action => action_name(action),
    }
}

pub(crate) fn action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}
