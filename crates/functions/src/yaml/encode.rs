//! Writing YAML with the bytes that OpenTofu writes: block style, every string quoted or literal, folded at 80.

use tempeh_value::{Entries, Kind, Value};

const FOLD_AFTER: usize = 80;
const LONGEST_SIMPLE_KEY: usize = 128;

/// The value is wholly known.
pub(super) fn encode(value: &Value) -> String {
    let mut writer = Writer::default();
    writer.node(value, None, false);
    writer.start_line(0);
    if value.is_null() || matches!(value.kind(), Kind::Bool(_) | Kind::Number(_)) {
        writer.out.push_str("...\n");
    }
    writer.out
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
    /// Whether the line has more than indentation and the `-`, `?` and `:` that a nested block may follow.
    has_content: bool,
    needs_space: bool,
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

fn suits_literal_style(text: &str) -> bool {
    let ends_a_line_in_space = text.split(is_break).any(|line| line.ends_with(' '));
    text.contains('\n') && text.chars().all(is_printable) && !ends_a_line_in_space
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    fn word(&mut self, text: &str) {
        if self.needs_space {
            self.put(" ");
        }
        self.put(text);
        (self.needs_space, self.has_content) = (true, true);
    }

    /// Moves to the column, on this line if nothing is in the way.
    fn start_line(&mut self, indent: usize) {
        if self.has_content || self.column + usize::from(self.needs_space) > indent {
            self.out.push('\n');
            self.column = 0;
        }
        self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.needs_space, self.has_content) = (indent, false, false);
    }

    fn block_indicator(&mut self, indicator: &str, indent: usize) {
        self.start_line(indent);
        self.word(indicator);
        self.has_content = false;
    }

    /// `outer` is the indentation of the collection that holds the value.
    fn node(&mut self, value: &Value, outer: Option<usize>, follows_simple_key: bool) {
        let inner = outer.map_or(0, |outer| outer + 2);
        match value.kind() {
            Kind::Null(_) | Kind::Unknown(..) => self.word("null"),
            Kind::Bool(value) => self.word(if value { "true" } else { "false" }),
            Kind::Number(number) => self.word(&number.to_string()),
            Kind::String(text) => self.string(text, inner.max(2)),
            Kind::Map(entries) | Kind::Object(entries) if entries.is_empty() => self.word("{}"),
            Kind::Map(entries) | Kind::Object(entries) => self.mapping(entries, inner),
            _ if value.is_empty() => self.word("[]"),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                let indent = outer.filter(|_| follows_simple_key).unwrap_or(inner);
                for item in items {
                    self.block_indicator("-", indent);
                    self.node(item, Some(indent), false);
                }
            }
        }
    }

    fn mapping(&mut self, entries: Entries<'_>, indent: usize) {
        for (key, value) in entries {
            let is_simple = key.len() <= LONGEST_SIMPLE_KEY && !key.contains(is_break);
            if is_simple {
                self.start_line(indent);
                self.quoted(key, None);
                self.put(":");
            } else {
                self.block_indicator("?", indent);
                self.string(key, indent + 2);
                self.block_indicator(":", indent);
            }
            self.node(value, Some(indent), is_simple);
        }
    }

    fn string(&mut self, text: &str, indent: usize) {
        if suits_literal_style(text) { self.literal(text, indent) } else { self.quoted(text, Some(indent)) }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.word("|");
        if text.starts_with(|first| first == ' ' || is_break(first)) {
            self.put("2");
        }
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(before) if before.is_empty() || before.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.out.push('\n');
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.out.extend(std::iter::repeat_n(' ', indent));
            }
            self.out.push_str(line);
        }
        (self.column, self.needs_space, self.has_content) = (0, false, !text.ends_with(is_break));
    }

    fn quoted(&mut self, text: &str, fold_indent: Option<usize>) {
        // OpenTofu's emitter escapes every character of a string that starts with a byte-order mark.
        let escapes_all = text.starts_with('\u{feff}');
        self.word("\"");
        for (index, character) in text.char_indices() {
            let is_inner_gap = || index > 0 && index + 1 < text.len() && !text[..index].ends_with(' ');
            if escapes_all || !is_printable(character) || is_break(character) || matches!(character, '"' | '\\') {
                self.put(&escape(character));
            } else if let Some(indent) =
                fold_indent.filter(|_| character == ' ' && self.column > FOLD_AFTER && is_inner_gap())
            {
                self.start_line(indent);
                self.has_content = true;
                self.put(if text[index + 1..].starts_with(' ') { "\\" } else { "" });
            } else {
                self.out.push(character);
                self.column += 1;
            }
        }
        self.put("\"");
        self.needs_space = true;
    }
}

fn escape(character: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    match (NAMED.chars().zip("0abtnvfre\"\\N_LP".chars()).find(|(named, _)| *named == character), u32::from(character))
    {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
