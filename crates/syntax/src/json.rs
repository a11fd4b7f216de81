//! The parser of HCL's JSON syntax. It stops at the first error.

use std::sync::Arc;

use crate::parser::{template_in, too_deep};
use crate::{Body, Diagnostic, Diagnostics, Expr, ExprKind, JsonString, MAX_DEPTH, Name, ObjectItem, Source, Span};

/// Parses a JSON file of arguments and blocks.
pub fn parse_json(source: &Source) -> (Body, Diagnostics) {
    let mut parser = Parser { source, at: if source.text.starts_with('\u{FEFF}') { 3 } else { 0 } };
    let mut diagnostics = Diagnostics::new();
    if let Some(root) = diagnostics.ok(parser.document()) {
        return (Body::from_json(&root, &mut diagnostics), diagnostics);
    }
    // OpenTofu also reports the start of the file, and tools that compare places expect it.
    let start = parser.span_from(source.text.len() - source.text.trim_start().len()).at_start();
    let line = |span: Span| source.position(span.start).line;
    if diagnostics[0].span.is_some_and(|span| line(span) > line(start)) {
        let detail = "Nothing in this file can be used until its syntax is right.";
        diagnostics.push(Diagnostic::error("Unreadable JSON file", detail).at(start));
    }
    (Body::empty(start), diagnostics)
}

type Parsed<T> = Result<T, Diagnostic>;

struct Parser<'a> {
    source: &'a Source,
    at: usize,
}

impl<'a> Parser<'a> {
    fn document(&mut self) -> Parsed<Expr> {
        let root = self.value(0)?;
        if self.peek().is_some() {
            return Err(self.unexpected("The file should end after its one value."));
        }
        if !matches!(root.kind, ExprKind::JsonObject(_) | ExprKind::Tuple(_)) {
            return Err(invalid("The file must hold an object, or an array of objects.", root.span));
        }
        Ok(root)
    }

    fn rest(&self) -> &'a str {
        &self.source.text[self.at..]
    }

    fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.rest().bytes().next()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn span_from(&self, start: usize) -> Span {
        Span::new(self.source.id, start, self.at)
    }

    fn unexpected(&self, detail: &str) -> Diagnostic {
        invalid(detail, Span::new(self.source.id, self.at, self.at + self.rest().ceil_char_boundary(1)))
    }

    fn value(&mut self, depth: usize) -> Parsed<Expr> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            _ if depth >= MAX_DEPTH => return Err(too_deep(self.span_from(start))),
            Some(b'{') => ExprKind::JsonObject(self.items(b'}', |parser| parser.property(depth + 1))?),
            Some(b'[') => ExprKind::Tuple(self.items(b']', |parser| parser.value(depth + 1))?),
            Some(b'"') => self.string()?,
            _ => self.scalar()?,
        };
        Ok(Expr::new(kind, self.span_from(start)))
    }

    fn items<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Arc<[T]>> {
        let open = self.at;
        self.at += 1;
        let mut items = Vec::new();
        let mut comma = None;
        while !self.eat(close) {
            if self.peek().is_none() && comma.is_none() {
                return Err(invalid("The file ends before this is closed.", Span::new(self.source.id, open, open + 1)));
            }
            if !items.is_empty() && comma.is_none() {
                return Err(self.unexpected(&format!("A comma or {} belongs here.", char::from(close))));
            }
            items.push(item(self)?);
            comma = self.eat(b',').then(|| self.span_from(self.at - 1));
        }
        comma.map_or(Ok(items.into()), |comma| Err(invalid("JSON allows no comma after the last item.", comma)))
    }

    fn property(&mut self, depth: usize) -> Parsed<ObjectItem> {
        if self.peek() != Some(b'"') {
            return Err(self.unexpected("A property's name, in double quotes, belongs here."));
        }
        let start = self.at;
        let key = Expr::new(self.string()?, self.span_from(start));
        if !self.eat(b':') {
            return Err(self.unexpected("A colon must follow a property's name."));
        }
        Ok(ObjectItem { key, value: self.value(depth)? })
    }

    fn scalar(&mut self) -> Parsed<ExprKind> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte);
        let text = &self.rest()[..self.rest().bytes().take_while(is_part).count()];
        let kind = match text {
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            _ if is_number(text) => text.parse().map_or_else(|_| ExprKind::Decimal(text.into()), ExprKind::Int),
            "" if self.rest().starts_with(['/', '#']) => return Err(self.unexpected("JSON has no comments.")),
            "" if self.rest().is_empty() => return Err(self.unexpected("The file ends where a value should start.")),
            _ => return Err(self.unexpected("An object, array, string, number, true, false or null belongs here.")),
        };
        self.at += text.len();
        Ok(kind)
    }

    fn string(&mut self) -> Parsed<ExprKind> {
        let start = self.at;
        self.at += 1;
        let mut text = Name::new();
        loop {
            let plain = self.rest().bytes().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            text.push_str(&self.rest()[..plain]);
            self.at += plain;
            match self.rest().bytes().next() {
                Some(b'"') => break,
                Some(b'\\') => text.push(self.escape().ok_or_else(|| self.unexpected("JSON has no such escape."))?),
                _ => return Err(self.unexpected("A string must end on its line, and escape control characters.")),
            }
        }
        let inside = self.span_from(start + 1);
        self.at += 1;
        let template = if text.as_bytes().contains(&b'{') {
            template_in(&text, inside)
        } else {
            Ok(Expr::new(ExprKind::String(text.clone()), inside))
        };
        Ok(ExprKind::JsonString(Arc::new(JsonString { text, template })))
    }

    fn escape(&mut self) -> Option<char> {
        let character = match self.rest().as_bytes().get(1)? {
            byte @ (b'"' | b'\\' | b'/') => char::from(*byte),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => {
                let units = [Some(code_unit(self.rest())?), code_unit(&self.rest()[6..])];
                let character = char::decode_utf16(units.into_iter().flatten()).next()?;
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                self.at += 6 * character.len_utf16();
                return Some(character);
            }
        };
        self.at += 2;
        Some(character)
    }
}

fn invalid(detail: &str, span: Span) -> Diagnostic {
    Diagnostic::error("Invalid JSON", detail).at(span)
}

/// Reads a leading `\uNNNN`.
fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}

fn is_number(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    is_digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && is_digits(fraction)
        && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}
