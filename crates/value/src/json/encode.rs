//! Writing values.

use std::io::Write;

use super::encode_type;
use crate::codec::{child_type, has_outline_of};
use crate::{Kind, Type, Value, ValueError, convert};

/// Writes a value so that [`decode`](super::decode) with the same type gives it back.
pub fn encode(value: &Value, ty: &Type, out: &mut Vec<u8>) -> Result<(), ValueError> {
    write_value(value, Some(ty), out)
}

/// A value without any types, as `jsonencode` writes it.
pub fn to_plain_string(value: &Value) -> Result<String, ValueError> {
    // A guess, which spares a large text most of its growing.
    let mut out = Vec::with_capacity(value.weight().saturating_mul(24).clamp(128, 1 << 24));
    write_value(value, None, &mut out)?;
    String::from_utf8(out).map_err(|error| ValueError::new(error.to_string()))
}

fn write_value(value: &Value, ty: Option<&Type>, out: &mut Vec<u8>) -> Result<(), ValueError> {
    if value.marks().is_ephemeral() {
        return Err(ValueError::new("an ephemeral value cannot be written out"));
    }
    match ty {
        Some(Type::Dynamic) if !value.has_dynamic_type() => {
            out.extend_from_slice(b"{\"value\":");
            write_value(value, None, out)?;
            out.extend_from_slice(b",\"type\":");
            encode_type(value.ty(), out);
            out.push(b'}');
            return Ok(());
        }
        Some(ty) if !has_outline_of(value, ty) => return write_value(&convert(value, ty)?, Some(ty), out),
        _ => {}
    }
    match value.kind() {
        Kind::Unknown(..) => return Err(ValueError::new("an unknown value has no JSON form")),
        Kind::Number(number) if number.is_infinite() => return Err(ValueError::new("infinity has no JSON form")),
        Kind::Null(_) => out.extend_from_slice(b"null"),
        Kind::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
        Kind::Number(number) => number.with_text(|text| out.extend_from_slice(text.as_bytes())),
        Kind::String(text) => write_string(text, out),
        _ => write_container(value, ty, out)?,
    }
    Ok(())
}

fn write_container(value: &Value, ty: Option<&Type>, out: &mut Vec<u8>) -> Result<(), ValueError> {
    let keys = value.entries().map(crate::Entries::keys);
    out.push(if keys.is_some() { b'{' } else { b'[' });
    for (position, child) in value.children().iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        if let Some(keys) = keys {
            write_string(&keys[position], out);
            out.push(b':');
        }
        write_value(child, ty.and_then(|ty| child_type(ty, position)), out)
            .map_err(|error| value.locate(error, position))?;
    }
    out.push(if keys.is_some() { b'}' } else { b']' });
    Ok(())
}

const SEPARATOR_LEAD: u8 = 0xe2;
const MAY_NEED_ESCAPE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte <= SEPARATOR_LEAD {
        table[byte as usize] = matches!(byte, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&' | SEPARATOR_LEAD);
        byte += 1;
    }
    table
};

/// Writes a string in quotes. Like Go, this also escapes `<`, `>`, `&` and the line and paragraph separators.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + 2);
    out.push(b'"');
    while let Some(index) = rest.iter().position(|&byte| MAY_NEED_ESCAPE[usize::from(byte)]) {
        out.extend_from_slice(&rest[..index]);
        let byte = rest[index];
        rest = &rest[index + 1..];
        match (byte, rest) {
            (SEPARATOR_LEAD, [0x80, last @ (0xa8 | 0xa9), after @ ..]) => {
                out.extend_from_slice(if *last == 0xa8 { b"\\u2028" } else { b"\\u2029" });
                rest = after;
            }
            (SEPARATOR_LEAD, _) => out.push(byte),
            (b'"' | b'\\', _) => out.extend_from_slice(&[b'\\', byte]),
            (8..=10 | 12 | 13, _) => out.extend_from_slice(&[b'\\', b"btnvfr"[usize::from(byte) - 8]]),
            _ => drop(write!(out, "\\u{byte:04x}")),
        }
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}
