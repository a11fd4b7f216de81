//! The functions that turn values into the language's own syntax and back.

use std::collections::BTreeMap;

use bytes::Bytes;
use tempeh_syntax::{Source, is_identifier, lay_out, parse_native};
use tempeh_value::{Entries, Kind, Type, Value};

use crate::wire::Function;

pub(super) fn schemas() -> BTreeMap<String, Bytes> {
    [
        ("decode_tfvars", "Reads a variables file into an object", ("content", Type::String), Type::Dynamic),
        ("encode_expr", "Writes a value as an expression", ("expr", Type::Dynamic), Type::String),
        ("encode_tfvars", "Writes an object as a variables file", ("input", Type::Dynamic), Type::String),
    ]
    .map(|(name, summary, parameter, result)| (name.to_owned(), Function::encoded(summary, &[parameter], &result)))
    .into()
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
    let mut out = String::new();
    match (name, arguments) {
        ("decode_tfvars", [text]) => return decode_tfvars(text.as_str().ok_or("The content must be a string.")?),
        ("encode_expr", [value]) => write_value(&mut out, value)?,
        ("encode_tfvars", [value]) => {
            let Kind::Object(entries) = value.kind() else { return Err("The input must be an object.".into()) };
            if !entries.keys().iter().all(|key| is_identifier(key)) {
                return Err("Each key of the input must be a valid name for a variable.".into());
            }
            write_entries(&mut out, entries)?;
        }
        _ => return Err(format!("The built-in provider has no function {name:?} of {} arguments.", arguments.len())),
    }
    Ok(Value::string(lay_out(&out)))
}

fn decode_tfvars(text: &str) -> Result<Value, String> {
    let source = Source::detached(text);
    let (body, mut diagnostics) = parse_native(&source);
    let mut variables = Vec::new();
    for attribute in body.just_attributes(&mut diagnostics) {
        let value = diagnostics.ok(tempeh_lang::eval_constant(&attribute.expr));
        variables.extend(value.map(|value| (attribute.name.clone(), value)));
    }
    // The text may be sensitive, and an error's detail may quote it.
    match diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        None => Ok(Value::object(variables)),
        Some(error) => {
            let line = error.span.map_or(1, |span| source.position(span.start).line);
            Err(format!("The content is not a valid variables file, on its line {line}: {}.", error.summary))
        }
    }
}

fn write_value(out: &mut String, value: &Value) -> Result<(), String> {
    match value.kind() {
        Kind::Unknown(..) => return Err("The value is not known yet.".into()),
        Kind::Null(_) => out.push_str("null"),
        Kind::Bool(truth) => out.push_str(if truth { "true" } else { "false" }),
        Kind::Number(number) => out.push_str(&number.to_string()),
        Kind::String(string) => write_string(out, string),
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_value(out, item)?;
            }
            out.push(']');
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            out.push_str(if entries.is_empty() { "{" } else { "{\n" });
            write_entries(out, entries)?;
            out.push('}');
        }
    }
    Ok(())
}

fn write_entries(out: &mut String, entries: Entries<'_>) -> Result<(), String> {
    for (key, value) in entries {
        if is_identifier(key) {
            out.push_str(key);
        } else {
            write_string(out, key);
        }
        out.push_str(" = ");
        write_value(out, value)?;
        out.push('\n');
    }
    Ok(())
}

/// A quoted string is written as an instance key is, but for the brackets.
fn write_string(out: &mut String, string: &str) {
    let key = tempeh_config::addr::InstanceKey::Str(string.into()).to_string();
    out.push_str(&key[1..key.len() - 1]);
}
