//! Writing values. Writes to a `Vec` cannot fail, so their results are dropped.

use rmp::encode as wire;

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::{child_type, has_outline_of};
use crate::{Kind, Number, Refinements, Type, Value, ValueError, convert, json, text};

/// Appends a value as the type `ty`, converting it where it has another. Marks are left out.
pub fn encode(value: &Value, ty: &Type, out: &mut Vec<u8>) -> Result<(), ValueError> {
    if ty.is_dynamic() && !value.has_dynamic_type() {
        let mut type_json = Vec::with_capacity(64);
        json::encode_type(value.ty(), &mut type_json);
        let _ = wire::write_array_len(out, 2);
        let _ = wire::write_bin(out, &type_json);
        return encode(value, value.ty(), out);
    }
    if !has_outline_of(value, ty) {
        return encode(&convert(value, ty)?, ty, out);
    }
    match value.kind() {
        Kind::Null(_) => drop(wire::write_nil(out)),
        Kind::Unknown(given, refinements) if given.conforms_to(ty) => write_unknown(refinements, out),
        Kind::Unknown(..) => write_unknown(&Refinements::NONE, out),
        Kind::Bool(value) => drop(wire::write_bool(out, value)),
        Kind::Number(number) => write_number(number, out),
        Kind::String(text) => drop(wire::write_str(out, text)),
        _ => write_container(value, ty, out)?,
    }
    Ok(())
}

fn write_container(value: &Value, ty: &Type, out: &mut Vec<u8>) -> Result<(), ValueError> {
    let length = u32::try_from(value.len()).map_err(|_| ValueError::new("the collection is too long to send"))?;
    let keys = value.entries().map(crate::Entries::keys);
    let _ = if keys.is_some() { wire::write_map_len(out, length) } else { wire::write_array_len(out, length) };
    for (position, child) in value.children().iter().enumerate() {
        if let Some(keys) = keys {
            let _ = wire::write_str(out, &keys[position]);
        }
        let ty = child_type(ty, position).unwrap_or(&Type::Dynamic);
        encode(child, ty, out).map_err(|error| value.locate(error, position))?;
    }
    Ok(())
}

fn write_number(number: &Number, out: &mut Vec<u8>) {
    if let Some(integer) = number.as_i64() {
        let _ = wire::write_sint(out, integer);
    } else if let Some(double) = number.as_exact_f64().filter(|_| !number.is_integer()) {
        let _ = wire::write_f64(out, double);
    } else {
        let _ = wire::write_str(out, &number.to_string());
    }
}

fn write_unknown(refinements: &Refinements, out: &mut Vec<u8>) {
    /// Providers refuse refinements that are longer.
    const LONGEST_PREFIX: usize = 256;
    const LONGEST_BODY: u32 = 1024;
    if refinements.is_empty() {
        return out.extend_from_slice(&[0xd4, 0, 0]);
    }
    // A map's header, whose low bits count its entries.
    let mut body = vec![0x80];
    let start_entry = |body: &mut Vec<u8>, key: u8| {
        body[0] += 1;
        body.push(key);
    };
    if refinements.not_null {
        start_entry(&mut body, IS_NULL);
        let _ = wire::write_bool(&mut body, false);
    }
    let mut prefix = refinements.prefix.as_str();
    if prefix.len() > LONGEST_PREFIX {
        prefix = text::stable_prefix(&prefix[..prefix.floor_char_boundary(LONGEST_PREFIX - 1)]);
    }
    if !prefix.is_empty() {
        start_entry(&mut body, PREFIX);
        let _ = wire::write_str(&mut body, prefix);
    }
    for (key, bound) in [(LOWER_BOUND, &refinements.lower), (UPPER_BOUND, &refinements.upper)] {
        let Some(bound) = bound else { continue };
        start_entry(&mut body, key);
        let _ = wire::write_array_len(&mut body, 2);
        write_number(&bound.value, &mut body);
        let _ = wire::write_bool(&mut body, bound.inclusive);
    }
    let min_length = Some(refinements.min_length).filter(|&length| length > 0);
    for (key, length) in [(MIN_LENGTH, min_length), (MAX_LENGTH, refinements.max_length)] {
        let Some(length) = length else { continue };
        start_entry(&mut body, key);
        let _ = wire::write_uint(&mut body, length as u64);
    }
    match u32::try_from(body.len()) {
        Ok(length @ 2..=LONGEST_BODY) => {
            let _ = wire::write_ext_meta(out, length, REFINED_UNKNOWN);
            out.extend_from_slice(&body);
        }
        _ => write_unknown(&Refinements::NONE, out),
    }
}
