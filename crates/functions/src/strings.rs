//! Strings. Lengths and offsets count grapheme clusters.

use tempeh_value::text::graphemes;
use tempeh_value::{Type, Value};

use crate::call::{Call, Result, check_size, refuse};
use crate::function::{list, number, string};
use crate::{Function, FunctionError};

pub(crate) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::new(name, [string("str")], Type::String, body);
    let binary = |name, second, returns, body| Function::new(name, [string("str"), string(second)], returns, body);
    vec![
        unary("chomp", |call| Ok(call.str(0).trim_end_matches(['\r', '\n']).into())),
        unary("lower", |call| Ok(recase(call.str(0), str::to_ascii_lowercase, lower))),
        unary("upper", |call| Ok(recase(call.str(0), str::to_ascii_uppercase, upper))),
        unary("title", |call| Ok(title(call.str(0)).into())),
        unary("strrev", |call| {
            Ok(graphemes(call.str(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>().into())
        }),
        unary("trimspace", |call| Ok(call.str(0).trim().into())),
        binary("trim", "cutset", Type::String, |call| Ok(call.str(0).trim_matches(|c| call.str(1).contains(c)).into())),
        binary("trimprefix", "prefix", Type::String, |call| {
            Ok(call.str(0).strip_prefix(call.str(1)).unwrap_or(call.str(0)).into())
        }),
        binary("trimsuffix", "suffix", Type::String, |call| {
            Ok(call.str(0).strip_suffix(call.str(1)).unwrap_or(call.str(0)).into())
        }),
        binary("endswith", "suffix", Type::Bool, |call| Ok(call.str(0).ends_with(call.str(1)).into())),
        binary("strcontains", "substr", Type::Bool, |call| Ok(call.str(0).contains(call.str(1)).into())).nullable(),
        Function::new("startswith", [string("str").unknown(), string("prefix")], Type::Bool, |call| {
            Ok(starts_with(&call[0], call.str(1)))
        }),
        Function::new("indent", [number("spaces"), string("str")], Type::String, indent),
        Function::new("join", [string("separator")], Type::String, join).and_more(list("lists", Type::String)),
        Function::new("split", [string("separator"), string("str")], Type::list(Type::String), |call| {
            Ok(split(call.str(0), call.str(1)))
        }),
        Function::new("substr", [string("str"), number("offset"), number("length")], Type::String, substr),
    ]
}

fn recase(text: &str, ascii: fn(&str) -> String, character: fn(char) -> char) -> Value {
    Value::from(if text.is_ascii() { ascii(text) } else { text.chars().map(character).collect() })
}

// Case changes one character into one, whatever its neighbours: `ß` has no capital.
fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn upper(character: char) -> char {
    let shifted = |by| char::from_u32(u32::from(character) + by).unwrap_or(character);
    let mut capitals = character.to_uppercase();
    match character {
        _ if capitals.len() == 1 => capitals.next().unwrap_or(character),
        // Greek letters with an iota below.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ => character,
    }
}

fn title(text: &str) -> String {
    let mut starts_word = true;
    let capitalize = |character: char| {
        let is_separator = if character.is_ascii() {
            !character.is_ascii_alphanumeric() && character != '_'
        } else {
            character.is_whitespace()
        };
        if !std::mem::replace(&mut starts_word, is_separator) {
            return character;
        }
        match character {
            'Ǆ'..='ǆ' => 'ǅ',
            'Ǉ'..='ǉ' => 'ǈ',
            'Ǌ'..='ǌ' => 'ǋ',
            'Ǳ'..='ǳ' => 'ǲ',
            'ა'..='ჿ' => character,
            _ => upper(character),
        }
    };
    text.chars().map(capitalize).collect()
}

fn starts_with(text: &Value, prefix: &str) -> Value {
    match text.refinements() {
        Some(known) if known.prefix.len() >= prefix.len() => known.prefix.starts_with(prefix).into(),
        _ => text.as_str().map_or(Value::unknown(Type::Bool), |text| text.starts_with(prefix).into()),
    }
}

/// Replaces every occurrence, unless the result would be too large.
pub(crate) fn replace_all(text: &str, old: &str, new: &str) -> Result<Value> {
    if new.len() > old.len() {
        check_size(text.matches(old).count().saturating_mul(new.len()))?;
    }
    Ok(text.replace(old, new).into())
}

fn indent(call: &Call<'_>) -> Result<Value> {
    let spaces = call.count(0)?;
    check_size(spaces)?;
    replace_all(call.str(1), "\n", &("\n".to_owned() + &" ".repeat(spaces)))
}

fn join(call: &Call<'_>) -> Result<Value> {
    if call.len() < 2 {
        return Err(FunctionError::new("at least one list is needed"));
    } else if !call.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(Type::String));
    }
    let mut parts = Vec::with_capacity(call[1].len());
    for (index, list) in call.iter().enumerate().skip(1) {
        for (position, item) in list.children().iter().enumerate() {
            let Some(part) = item.as_str() else { return refuse(index, format!("element {position} is null")) };
            parts.push(part);
        }
    }
    check_size(parts.len().saturating_mul(call.str(0).len()))?;
    Ok(parts.join(call.str(0)).into())
}

fn split(separator: &str, text: &str) -> Value {
    if separator.is_empty() {
        return Value::list(Type::String, text.split_inclusive(|_| true).map(Value::from));
    }
    Value::list(Type::String, text.split(separator).map(Value::from))
}

fn substr(call: &Call<'_>) -> Result<Value> {
    let (text, offset, length) = (call.str(0), call.integer(1)?, call.integer(2)?);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let skipped = if offset < 0 { graphemes(text).count().saturating_sub(distance) } else { distance };
    // After a negative offset, a length of zero also means "to the end".
    let taken = usize::try_from(length).ok().filter(|&length| length > 0 || offset >= 0).unwrap_or(usize::MAX);
    Ok(graphemes(text).skip(skipped).take(taken).collect::<String>().into())
}
