//! Writes JSON straight into a buffer, and the parts that several documents share.

mod checks;
mod configuration;
mod expressions;
mod provider_keys;
mod values;

use std::fmt::Display;
use std::io::Write;

pub(crate) use configuration::Configuration;
use tempeh_platform::workers;
use tempeh_value::json::write_string;

use crate::CHUNK;
use crate::style::append;

/// Puts in the commas itself, so that a value is written the same way wherever it stands.
#[derive(Default)]
pub(crate) struct Json {
    bytes: Vec<u8>,
    scratch: String,
}

impl Json {
    pub(crate) fn text(write: impl FnOnce(&mut Self)) -> String {
        let mut json = Self::default();
        write(&mut json);
        String::from_utf8(json.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// One object on one line.
    pub(crate) fn line(members: impl FnOnce(&mut Self)) -> String {
        Self::text(|json| {
            json.object(members);
            json.bytes.push(b'\n');
        })
    }

    fn separate(&mut self) {
        if !matches!(self.bytes.last(), None | Some(b'{' | b'[' | b':')) {
            self.bytes.push(b',');
        }
    }

    /// A key that needs no escapes.
    pub(crate) fn field(&mut self, name: &'static str) -> &mut Self {
        self.separate();
        self.bytes.push(b'"');
        self.bytes.extend_from_slice(name.as_bytes());
        self.bytes.extend_from_slice(b"\":");
        self
    }

    pub(crate) fn key(&mut self, name: &str) -> &mut Self {
        self.string(name);
        self.bytes.push(b':');
        self
    }

    pub(crate) fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.raw("{");
        members(self);
        self.bytes.push(b'}');
    }

    pub(crate) fn array(&mut self, elements: impl FnOnce(&mut Self)) {
        self.raw("[");
        elements(self);
        self.bytes.push(b']');
    }

    pub(crate) fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.array(|json| items.into_iter().for_each(|item| write(json, item)));
    }

    /// A field that holds an array of objects, written on several threads. It is left out if empty.
    pub(crate) fn objects<T: Sync>(&mut self, name: &'static str, items: &[T], members: impl Fn(&mut Self, &T) + Sync) {
        let write = |json: &mut Self, items: &[T]| items.iter().for_each(|it| json.object(|json| members(json, it)));
        if items.len() > CHUNK {
            let chunk = |items| Self::text(|json| write(json, items));
            let chunks = workers::map(items.chunks(CHUNK), 1, chunk);
            self.bytes.reserve(chunks.iter().map(|chunk| chunk.len() + 1).sum());
            self.field(name).list(chunks, |json, chunk| json.raw(&chunk));
        } else if !items.is_empty() {
            self.field(name).array(|json| write(json, items));
        }
    }

    /// A field that holds an object of objects. It is left out if empty.
    pub(crate) fn table<K: AsRef<str>, T>(
        &mut self,
        name: &'static str,
        entries: impl IntoIterator<Item = (K, T)>,
        mut members: impl FnMut(&mut Self, T),
    ) {
        let mut entries = entries.into_iter().peekable();
        if entries.peek().is_some() {
            self.field(name).object(|json| {
                entries.for_each(|(key, item)| json.key(key.as_ref()).object(|json| members(json, item)));
            });
        }
    }

    pub(crate) fn raw(&mut self, json: &str) {
        self.separate();
        self.bytes.extend_from_slice(json.as_bytes());
    }

    pub(crate) fn bool(&mut self, value: bool) {
        self.raw(if value { "true" } else { "false" });
    }

    pub(crate) fn number(&mut self, number: impl Display) {
        self.separate();
        // Writing to a vector cannot fail.
        let _ = write!(self.bytes, "{number}");
    }

    pub(crate) fn string(&mut self, text: &str) {
        self.separate();
        let start = self.bytes.len();
        write_string(text, &mut self.bytes);
        // JSON allows the controls from U+007F to U+009F as they are, but a terminal obeys them.
        if text.bytes().any(|byte| byte == 0x7f || byte == 0xc2) {
            let written = self.bytes.split_off(start);
            self.append_escaping_controls(&String::from_utf8_lossy(&written));
        }
    }

    /// Compact JSON from another writer, which may have left control characters in its strings.
    pub(crate) fn foreign(&mut self, json: &str) {
        self.separate();
        self.append_escaping_controls(json);
    }

    fn append_escaping_controls(&mut self, json: &str) {
        for character in json.chars() {
            if character.is_control() {
                let _ = write!(self.bytes, "\\u{:04x}", u32::from(character));
            } else {
                self.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }

    pub(crate) fn display(&mut self, value: impl Display) {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        append(&mut text, value);
        self.string(&text);
        self.scratch = text;
    }

    /// A field that is left out unless it is true.
    pub(crate) fn flag(&mut self, name: &'static str, value: bool) {
        if value {
            self.field(name).bool(true);
        }
    }

    /// A field that is left out if it is absent or empty.
    pub(crate) fn optional<'t>(&mut self, name: &'static str, text: impl Into<Option<&'t str>>) {
        if let Some(text) = text.into().filter(|text| !text.is_empty()) {
            self.field(name).string(text);
        }
    }
}

/// Compact JSON with each member on a line of its own, two spaces deeper than its container.
pub(crate) fn indented(compact: &str) -> String {
    let mut out = String::with_capacity(compact.len() * 2);
    let new_line = |out: &mut String, depth| out.extend(std::iter::once("\n").chain(std::iter::repeat_n("  ", depth)));
    let (mut depth, mut in_string) = (0_usize, false);
    let mut characters = compact.chars().peekable();
    while let Some(character) = characters.next() {
        if !in_string && matches!(character, '}' | ']') {
            depth = depth.saturating_sub(1);
            new_line(&mut out, depth);
        }
        out.push(character);
        match character {
            '"' => in_string = !in_string,
            '\\' => out.extend(characters.next()),
            _ if in_string => {}
            '{' | '[' if matches!(characters.peek(), Some('}' | ']')) => out.extend(characters.next()),
            '{' | '[' => {
                depth += 1;
                new_line(&mut out, depth);
            }
            ',' => new_line(&mut out, depth),
            ':' => out.push(' '),
            _ => {}
        }
    }
    out
}
