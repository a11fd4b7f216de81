//! Files of plain settings: nested blocks, lists and literals, without expressions.
//!
//! CLI configuration is written in the first version of HCL, which the language's parser refuses: names
//! may be quoted, `=` is optional before a block, and `${…}` is text. JSON and lock files fit it too.

use std::path::Path;

use tempeh_platform::if_present;
use tempeh_syntax::{Diagnostic, Source, SourceMap, Span, cannot, decode_text};

const MAX_DEPTH: usize = 32;

/// `name = value`. Labels nest: `a "b" { … }` is read as `a { b { … } }`.
pub(crate) struct Setting {
    pub(crate) name: String,
    pub(crate) span: Span,
    value: Value,
}

enum Value {
    /// A string, or a bare word or number.
    Text(String),
    List(Vec<Value>),
    Block(Vec<Setting>),
}

/// A missing file gives `None`.
pub(crate) fn read(path: &Path, sources: &SourceMap) -> Result<Option<Vec<Setting>>, Diagnostic> {
    read_as(&path.strip_prefix(".").unwrap_or(path).to_string_lossy(), path, sources)
}

/// The same, with the name that diagnostics give the file.
pub(crate) fn read_as(name: &str, path: &Path, sources: &SourceMap) -> Result<Option<Vec<Setting>>, Diagnostic> {
    let Some(bytes) = if_present(std::fs::read(path)).map_err(cannot("read", path))? else { return Ok(None) };
    // It may hold a registry's token.
    sources.keep_secret(name);
    let text = decode_text(sources, name, &bytes)?;
    let source = sources.add(name, text);
    let mut parser = Parser { source: &source, at: 0 };
    let is_json = parser.eat('{');
    let settings = parser.settings(0)?;
    if (is_json && !parser.eat('}')) || parser.peek().is_some() {
        return Err(parser.expected("balanced braces"));
    }
    Ok(Some(settings))
}

impl Setting {
    pub(crate) fn text(&self) -> Result<&str, Diagnostic> {
        self.value.text().ok_or_else(|| self.invalid("It must be a string."))
    }

    pub(crate) fn texts(&self) -> Result<Vec<&str>, Diagnostic> {
        let texts = if let Value::List(items) = &self.value { items.iter().map(Value::text).collect() } else { None };
        texts.ok_or_else(|| self.invalid("It must be a list of strings."))
    }

    /// The settings in a block.
    pub(crate) fn block(&self) -> Result<Vec<&Self>, Diagnostic> {
        Ok(self.bodies()?.into_iter().flatten().collect())
    }

    /// The setting of that name in a block.
    pub(crate) fn argument(&self, name: &str) -> Result<Option<&Self>, Diagnostic> {
        Ok(self.block()?.into_iter().find(|setting| setting.name == name))
    }

    /// The bodies of a block, which JSON may repeat in a list.
    pub(crate) fn bodies(&self) -> Result<Vec<&[Self]>, Diagnostic> {
        let parts = if let Value::List(items) = &self.value { items } else { std::slice::from_ref(&self.value) };
        let bodies = parts.iter().map(|part| if let Value::Block(body) = part { Some(&body[..]) } else { None });
        bodies.collect::<Option<_>>().ok_or_else(|| self.invalid("It must be a block."))
    }

    pub(crate) fn invalid(&self, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(format!("Invalid setting {:?}", self.name), detail).at(self.span)
    }
}

impl Value {
    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// The inside of the string that starts `text`, if it has quotes within a `${…}`, where they need no backslash.
fn template_with_quotes(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('"')?;
    let mut depth = 0_usize;
    for (at, character) in inside.char_indices() {
        match character {
            '\\' | '\n' => return None,
            '{' if depth > 0 || inside[..at].ends_with('$') => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            '"' if depth == 0 => return Some(&inside[..at]).filter(|template| template.contains('"')),
            _ => {}
        }
    }
    None
}

struct Parser<'a> {
    source: &'a Source,
    at: usize,
}

impl<'a> Parser<'a> {
    fn settings(&mut self, depth: usize) -> Result<Vec<Setting>, Diagnostic> {
        let mut settings = Vec::new();
        while !matches!(self.peek(), None | Some('}')) {
            settings.push(self.setting(depth)?);
            self.eat(',');
        }
        Ok(settings)
    }

    fn setting(&mut self, depth: usize) -> Result<Setting, Diagnostic> {
        self.check_depth(depth)?;
        let start = self.at;
        let name = self.text()?;
        let span = Span::new(self.source.id, start, self.at);
        let value = if self.eat('=') || self.eat(':') || self.peek() == Some('{') {
            self.value(depth + 1)?
        } else {
            Value::Block(vec![self.setting(depth + 1)?])
        };
        Ok(Setting { name, span, value })
    }

    fn value(&mut self, depth: usize) -> Result<Value, Diagnostic> {
        self.check_depth(depth)?;
        if self.eat('{') {
            let settings = self.settings(depth)?;
            return if self.eat('}') { Ok(Value::Block(settings)) } else { Err(self.expected("a closing brace")) };
        }
        if !self.eat('[') {
            return self.text().map(Value::Text);
        }
        let mut items = Vec::new();
        while !self.eat(']') {
            items.push(self.value(depth + 1)?);
            if !self.eat(',') && self.peek() != Some(']') {
                return Err(self.expected("a comma or a closing bracket"));
            }
        }
        Ok(Value::List(items))
    }

    fn text(&mut self) -> Result<String, Diagnostic> {
        if self.peek() == Some('"') {
            if let Some(template) = template_with_quotes(self.rest()) {
                self.at += template.len() + 2;
                return Ok(template.into());
            }
            let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
            let text = strings.next().and_then(Result::ok).ok_or_else(|| self.expected("a well-formed string"))?;
            self.at += strings.byte_offset();
            return Ok(text);
        }
        let word = self.rest().split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).next().unwrap_or_default();
        if word.is_empty() {
            return Err(self.expected("a name or a value"));
        }
        self.at += word.len();
        Ok(word.to_owned())
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    /// The next character after blanks and comments.
    fn peek(&mut self) -> Option<char> {
        loop {
            let rest = self.rest().trim_start();
            self.at = self.source.text.len() - rest.len();
            self.at += if rest.starts_with('#') || rest.starts_with("//") {
                rest.find('\n').unwrap_or(rest.len())
            } else if let Some(length) = rest.strip_prefix("/*").and_then(|comment| comment.find("*/")) {
                length + "/**/".len()
            } else {
                return rest.chars().next();
            };
        }
    }

    fn rest(&self) -> &'a str {
        &self.source.text[self.at..]
    }

    fn check_depth(&self, depth: usize) -> Result<(), Diagnostic> {
        if depth > MAX_DEPTH { Err(self.expected(&format!("at most {MAX_DEPTH} levels of nesting"))) } else { Ok(()) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let place = Span::new(self.source.id, self.at, self.at);
        Diagnostic::error(format!("Invalid syntax in {}", self.source.name), format!("Expected {what} here.")).at(place)
    }
}
