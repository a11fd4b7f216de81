//! Values written back as configuration. Marks are dropped, and an unknown is written as null.

use std::fmt::Write;

use tempeh_syntax::{is_identifier, lay_out};
use tempeh_value::text::is_printable;
use tempeh_value::{Entries, Kind, Value};

/// An expression that evaluates to the value.
pub fn expression(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value);
    lay_out(&out)
}

/// A line `key = value` for each entry.
pub fn attributes(entries: Entries<'_>) -> String {
    let mut out = String::new();
    write_entries(&mut out, entries);
    lay_out(&out)
}

/// Writes text in quotes, so that it parses back as the same string.
pub fn write_quoted(out: &mut impl Write, text: &str) -> std::fmt::Result {
    out.write_char('"')?;
    for (at, c) in text.char_indices() {
        match c {
            '\n' | '\r' | '\t' | '"' | '\\' => write!(out, "{}", c.escape_default())?,
            '$' | '%' if text[at + 1..].starts_with('{') => write!(out, "{c}{c}")?,
            _ if is_printable(c) => out.write_char(c)?,
            '\0'..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(c))?,
            _ => write!(out, "\\U{:08x}", u32::from(c))?,
        }
    }
    out.write_char('"')
}

fn write_value(out: &mut String, value: &Value) {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(..) => out.push_str("null"),
        Kind::Bool(truth) => out.push_str(if truth { "true" } else { "false" }),
        Kind::Number(number) => out.push_str(&number.to_string()),
        Kind::String(string) => _ = write_quoted(out, string),
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_value(out, item);
            }
            out.push(']');
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            out.push_str(if entries.is_empty() { "{" } else { "{\n" });
            write_entries(out, entries);
            out.push('}');
        }
    }
}

fn write_entries(out: &mut String, entries: Entries<'_>) {
    for (key, value) in entries {
        if is_identifier(key) {
            out.push_str(key);
        } else {
            _ = write_quoted(out, key);
        }
        out.push_str(" = ");
        write_value(out, value);
        out.push('\n');
    }
}
