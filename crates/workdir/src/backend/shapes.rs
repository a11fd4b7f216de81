//! A backend's arguments as each peer stores them, where that is not as our schema has them.
//!
//! | argument | ours, and Terraform's | OpenTofu's |
//! | --- | --- | --- |
//! | `exec` of `kubernetes` | one block, or null | a list of blocks |
//! | `workspaces.tags` of `cloud` | of any type, which is stored beside the value | a set of strings |

use serde_json::{Value as Json, json};
use tempeh_config::Dialect;
use tempeh_value::{Kind, Type, Value, convert};

use super::Settings;

/// What the dialect's peer would have made of the same block.
pub(super) fn as_peer_has_them(settings: &Settings, dialect: Dialect) -> Settings {
    let mut arguments = without_foreign(settings, dialect);
    if dialect.has_older_backend_types {
        if let Some(exec) = arguments.attr("exec") {
            let list = Type::list(exec.ty().clone());
            let blocks = if exec.is_null() { Vec::new() } else { vec![exec.clone()] };
            arguments = arguments.with_attr("exec", Value::sequence_of(&list, blocks));
        }
        if let Some(workspaces) = arguments.attr("workspaces")
            && let Some(Ok(tags)) = workspaces.attr("tags").map(|tags| convert(tags, &Type::set(Type::String)))
        {
            arguments = arguments.with_attr("workspaces", workspaces.with_attr("tags", tags));
        }
    }
    Settings { kind: settings.kind.clone(), arguments }
}

/// Whether the arguments must be stored with the type of their tags.
pub(super) fn has_untyped_tags(arguments: &Value) -> bool {
    let tags = arguments.attr("workspaces").and_then(|workspaces| workspaces.attr("tags"));
    tags.is_some_and(|tags| !matches!(tags.kind(), Kind::Null(_) | Kind::Set(_)))
}

/// Stored arguments of either peer, in the form that our schema reads. `None` if they have that form.
pub(super) fn in_our_form(stored: &str) -> Option<String> {
    let mut arguments: Json = serde_json::from_str(stored).ok()?;
    if let Some(exec) = arguments.get_mut("exec").filter(|exec| exec.is_array()) {
        *exec = exec[0].clone();
    } else {
        let tags = arguments.pointer_mut("/workspaces/tags").filter(|tags| tags.is_array())?;
        *tags = json!({ "value": tags, "type": ["set", "string"] });
    }
    Some(arguments.to_string())
}

/// Without the arguments that the dialect's peer lacks, unless they are set.
fn without_foreign(settings: &Settings, dialect: Dialect) -> Value {
    let without_unset = |object: &Value, name: &str| {
        if object.attr(name).is_some_and(Value::is_null) { object.without_attr(name) } else { object.clone() }
    };
    let mut arguments = settings.arguments.clone();
    let of_kind = dialect.foreign_backend_arguments.iter().filter(|(kind, _)| *kind == settings.kind);
    for path in of_kind.flat_map(|(_, paths)| paths.split_whitespace()) {
        arguments = match path.split_once('.') {
            None => without_unset(&arguments, path),
            Some((outer, name)) => {
                let Some(object) = arguments.attr(outer) else { continue };
                arguments.with_attr(outer, without_unset(object, name))
            }
        };
    }
    arguments
}
