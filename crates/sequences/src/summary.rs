//! The part of a plan or a state on which engines must agree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rules::list;

const UNORDERED: [&str; 3] = ["dependencies", "replace_paths", "sensitive_attributes"];

#[derive(Deserialize, Serialize)]
pub(crate) struct Observation {
    what: String,
    facts: BTreeSet<String>,
    /// Shown beside a difference, and not compared.
    errors: String,
}

pub(crate) fn of_plan(step: u32, code: i32, printed: &str, plan: &Value) -> Observation {
    let sections = ["resource_drift", "resource_changes", "relevant_attributes"].into_iter();
    let entries = sections.flat_map(|name| list(&plan[name]).iter().map(move |entry| json!({ name: entry })));
    let outputs = json!({ "output_changes": plan["output_changes"] });
    observe(format!("the plan of step {step}"), code, printed, entries.chain([outputs]))
}

pub(crate) fn of_apply(step: u32, code: i32, printed: &str, state: &Value) -> Observation {
    let instances = list(&state["resources"]).iter().flat_map(|resource| {
        let place = ["module", "mode", "name", "provider"].map(|name| &resource[name]);
        list(&resource["instances"]).iter().map(move |instance| json!([place, instance]))
    });
    let outputs = state["outputs"].as_object().into_iter().flatten().map(|output| json!(output));
    observe(format!("the apply of step {step}"), code, printed, instances.chain(outputs))
}

fn observe(what: String, code: i32, printed: &str, entries: impl Iterator<Item = Value>) -> Observation {
    let totals = printed.lines().filter(|line| line.starts_with("Plan: ") || line.starts_with("Apply complete!"));
    let entries = entries.map(|mut entry| {
        make_canonical(&mut entry);
        entry.to_string()
    });
    let facts = entries.chain(totals.map(Into::into)).chain([format!("exit {code}")]).collect();
    Observation { what, facts, errors: printed.find("Error: ").map_or("", |start| &printed[start..]).to_owned() }
}

fn make_canonical(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_canonical),
        Value::Object(entries) => {
            entries.sort_keys();
            for (key, value) in entries {
                make_canonical(value);
                match value {
                    Value::Array(items) if UNORDERED.contains(&key.as_str()) => items.sort_by_key(Value::to_string),
                    _ if key == "deposed" => *value = true.into(),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// The first only, since the rest follow from it.
pub(crate) fn difference(reference: &[Observation], ours: &[Observation]) -> Option<String> {
    let (theirs, ours) = reference.iter().zip(ours).find(|(theirs, ours)| theirs.facts != ours.facts)?;
    let only = |sign: &str, one: &Observation, other: &Observation| {
        let lines = one.facts.difference(&other.facts).map(String::as_str).chain(one.errors.lines());
        lines.filter(|line| !line.is_empty()).map(|line| format!("\n{sign} {line}")).collect::<Vec<_>>().concat()
    };
    Some(format!("{} differs (- reference, + ours){}{}", ours.what, only("-", theirs, ours), only("+", ours, theirs)))
}
