//! Rules for strings that several crates must agree on.

use std::fmt::Write;

use ecow::EcoString;
use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_segmentation::UnicodeSegmentation;

/// The text in Unicode normal form C.
#[inline]
pub fn normalize(text: EcoString) -> EcoString {
    if text.is_ascii() { text } else { compose(text) }
}

#[cold]
fn compose(text: EcoString) -> EcoString {
    if is_nfc_quick(text.chars()) == IsNormalized::Yes { text } else { text.nfc().collect() }
}

/// The grapheme clusters of Unicode 15.0, which OpenTofu counts. Later versions also join Indic conjuncts.
pub fn graphemes(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let length = match rest.as_bytes() {
            [b' '..=b'~'] | [b' '..=b'~', ..0x80, ..] => 1,
            _ => length_before_conjunct(rest.graphemes(true).next()?),
        };
        let cluster;
        (cluster, rest) = rest.split_at(length);
        Some(cluster)
    })
}

fn length_before_conjunct(cluster: &str) -> usize {
    let is_attached = |character| is_combining_mark(character) || character == '\u{200d}';
    let is_consonant = |character: char| {
        matches!(character, '\u{900}'..='\u{dff}' | '\u{1000}'..='\u{1bff}' | '\u{a800}'..='\u{abff}')
            && !is_attached(character)
    };
    let mut pairs = cluster.chars().zip(cluster.char_indices().skip(1));
    pairs
        .find(|&(before, (_, next))| is_attached(before) && is_consonant(next))
        .map_or(cluster.len(), |(_, (index, _))| index)
}

/// The part of a string's start that nothing appended later can change by combining with it.
pub(crate) fn stable_prefix(prefix: &str) -> &str {
    const NEVER_COMBINE: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    match prefix.grapheme_indices(true).next_back() {
        Some((start, last)) if last.len() > 1 || !NEVER_COMBINE.contains(last) => &prefix[..start],
        _ => prefix,
    }
}

/// Whether the character is a letter, mark, number, punctuation, symbol or the ASCII space.
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // The standard library escapes exactly the other categories, and combining marks only at the start of a string.
    let mut pair = [b'a'; 5];
    let length = 1 + character.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.escape_debug().count() == 2)
}

/// Appends the text in double quotes, escaped as Go's `%q` does it.
pub fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        out.push_str(text);
    } else {
        text.chars().for_each(|character| write_escaped(out, character));
    }
    out.push('"');
}

fn write_escaped(out: &mut String, character: char) {
    let code = u32::from(character);
    let _ = match character {
        '"' | '\\' => write!(out, "\\{character}"),
        '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
        _ if is_printable(character) => out.write_char(character),
        '\0'..='\x7f' => write!(out, "\\x{code:02x}"),
        '\u{80}'..='\u{ffff}' => write!(out, "\\u{code:04x}"),
        _ => write!(out, "\\U{code:08x}"),
    };
}

/// The text in double quotes, escaped as Go's `%q` does it.
pub fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    write_quoted(&mut out, text);
    out
}
