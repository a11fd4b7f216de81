//! `csvdecode`: RFC 4180, strict about quotes, with blank lines skipped.

use tempeh_value::{ObjectType, Type, Value};

use crate::FunctionError;
use crate::call::{Call, Result, refuse};

pub(super) fn decode(call: &Call<'_>) -> Result<Value> {
    let text = call.str(0).replace("\r\n", "\n");
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut rest = text;
    let error = |rest: &str, why: &str| {
        FunctionError::at(
            0,
            format!("on line {} of the CSV, {why}", text[..text.len() - rest.len()].split('\n').count()),
        )
    };
    let Some(header) = record(&mut rest).map_err(|why| error(rest, why))? else {
        return refuse(0, "the CSV has no header line");
    };
    let ty = ObjectType::new(header.iter().filter_map(Value::as_string).map(|name| (name, Type::String)));
    if ty.len() < header.len() {
        return refuse(0, "two columns have the same name");
    }
    let mut columns: Vec<usize> = (0..header.len()).collect();
    columns.sort_by_key(|&column| header[column].as_str());
    let mut rows = Vec::new();
    while let Some(fields) = record(&mut rest).map_err(|why| error(rest, why))? {
        if fields.len() != header.len() {
            return Err(error(rest, "the number of fields is not that of the header"));
        }
        rows.push(Value::object_of(&ty, columns.iter().map(|&column| fields[column].clone())));
    }
    Ok(Value::list(ty.into(), rows))
}

fn record(rest: &mut &str) -> std::result::Result<Option<Vec<Value>>, &'static str> {
    *rest = rest.trim_start_matches('\n');
    if rest.is_empty() {
        return Ok(None);
    }
    let mut fields = Vec::new();
    loop {
        fields.push(field(rest)?);
        match rest.chars().next() {
            Some(',') => *rest = &rest[1..],
            Some('\n') | None => return Ok(Some(fields)),
            Some(_) => return Err("a quote is in the middle of a field"),
        }
    }
}

fn field(rest: &mut &str) -> std::result::Result<Value, &'static str> {
    let mut parts = Vec::new();
    while let Some(quoted) = rest.strip_prefix('"') {
        let part;
        (part, *rest) = quoted.split_once('"').ok_or("a quote is not closed")?;
        parts.push(part);
    }
    if !parts.is_empty() {
        return Ok(parts.join("\"").into());
    }
    let plain;
    (plain, *rest) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
    Ok(plain.into())
}
