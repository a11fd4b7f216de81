//! Values written as configuration: `encode_expr` and `encode_tfvars` of the built-in provider.

use std::fmt::Write;

use tempeh_value::text::graphemes;
use tempeh_value::{Entries, Kind, Value, text};

use crate::FunctionError;
use crate::call::{Result, refuse};

/// An expression that evaluates to the value. The result has none of the value's marks: the caller carries them over.
pub fn encode_expr(value: &Value) -> Result<String> {
    let mut writer = Writer::default();
    writer.value(value)?;
    Ok(writer.finish())
}

/// The text of a `.tfvars` file that sets each attribute of an object. Marks are as for [`encode_expr`].
pub fn encode_tfvars(value: &Value) -> Result<String> {
    let Kind::Object(entries) = value.kind() else { return refuse(0, "expected an object") };
    if !entries.keys().iter().all(|name| is_identifier(name)) {
        return refuse(0, "each attribute's name must be one that a variable could have");
    }
    let mut writer = Writer::default();
    writer.attributes(entries)?;
    Ok(writer.finish())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first))
        && name.chars().all(|character| character == '-' || unicode_ident::is_xid_continue(character))
}

#[derive(Default)]
struct Line {
    key: Option<String>,
    text: String,
    /// Brackets opened, less those closed.
    opened: isize,
}

impl Line {
    /// Only an attribute that ends on its own line has its `=` lined up with its neighbours'.
    fn aligned_width(&self) -> Option<usize> {
        self.key.as_ref().filter(|_| self.opened == 0).map(|key| graphemes(key).count())
    }
}

#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    line: Line,
}

impl Writer {
    fn put(&mut self, text: &str, opened: isize) {
        self.line.text.push_str(text);
        self.line.opened += opened;
    }

    fn end_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.line));
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match value.kind() {
            Kind::Unknown(..) => return Err(FunctionError::at(0, "the value is not wholly known")),
            Kind::Null(_) => self.put("null", 0),
            Kind::Bool(value) => self.put(&value.to_string(), 0),
            Kind::Number(number) => self.put(&number.to_string(), 0),
            Kind::String(string) => self.put(&quoted(string), 0),
            Kind::Map(entries) | Kind::Object(entries) => {
                self.put("{", 1);
                if !entries.is_empty() {
                    self.end_line();
                }
                self.attributes(entries)?;
                self.put("}", -1);
            }
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                self.put("[", 1);
                for (position, item) in items.iter().enumerate() {
                    self.put(if position == 0 { "" } else { ", " }, 0);
                    self.value(item)?;
                }
                self.put("]", -1);
            }
        }
        Ok(())
    }

    fn attributes(&mut self, entries: Entries<'_>) -> Result<()> {
        for (key, value) in entries {
            self.line.key = Some(if is_identifier(key) { key.to_string() } else { quoted(key) });
            self.value(value)?;
            self.end_line();
        }
        Ok(())
    }

    /// Lays the lines out as the formatter does: a line indents what follows once, however many brackets it opens.
    fn finish(mut self) -> String {
        self.end_line();
        let (mut out, mut levels) = (String::new(), Vec::<isize>::new());
        for group in self.lines.chunk_by(|left, right| left.aligned_width().and(right.aligned_width()).is_some()) {
            let width = group.iter().filter_map(Line::aligned_width).max().unwrap_or(0);
            for line in group {
                let mut closed = -line.opened;
                while closed > 0
                    && let Some(level) = levels.pop()
                {
                    levels.extend((level > closed).then_some(level - closed));
                    closed -= level;
                }
                out.push_str(&"  ".repeat(levels.len()));
                if let Some(key) = &line.key {
                    let _ = write!(out, "{key}{} = ", " ".repeat(width - line.aligned_width().unwrap_or(0)));
                }
                let _ = writeln!(out, "{}", line.text);
                levels.extend((line.opened > 0).then_some(line.opened));
            }
        }
        out.pop();
        out
    }
}

fn quoted(string: &str) -> String {
    let mut out = String::from('"');
    for (index, character) in string.char_indices() {
        let _ = match character {
            '\n' | '\r' | '\t' | '"' | '\\' => write!(out, "{}", character.escape_default()),
            '$' | '%' if string[index + 1..].starts_with('{') => write!(out, "{character}{character}"),
            _ if text::is_printable(character) => out.write_char(character),
            '\0'..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(character)),
            _ => write!(out, "\\U{:08x}", u32::from(character)),
        };
    }
    out + "\""
}
