//! Whether a later value keeps the promises of a planned one. Faults never quote a value, which may be secret.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use tempeh_value::schema::{Block, Member, Nesting};
use tempeh_value::{Kind, Value};

use super::{Verdict, fault, same_keys, within};

/// Both objects are unmarked. `actual` may still hold unknowns where `planned` does.
pub(crate) fn check_compatible(schema: &Block, planned: &Value, actual: &Value) -> Verdict {
    if planned.entries().is_none() || actual.entries().is_none() {
        return check_value(planned, actual);
    }
    let values = planned.children().iter().zip(actual.children());
    for (index, ((_, kind), (was, is))) in schema.members().zip(values).enumerate() {
        match kind {
            Member::Attribute(_) => check_value(was, is),
            Member::Block(nested) if nested.nesting.is_single() => check_compatible(&nested.block, was, is),
            // Providers differ on whether no blocks are null or empty.
            Member::Block(_) if was.is_unknown() || is.is_unknown() || was.is_null() || is.is_null() => Ok(()),
            Member::Block(nested) => {
                let check = |was: &Value, is: &Value| check_compatible(&nested.block, was, is);
                if nested.nesting == Nesting::Set { check_set(was, is, check) } else { check_children(was, is, check) }
            }
        }
        .map_err(within(planned, index))?;
    }
    Ok(())
}

fn check_value(planned: &Value, actual: &Value) -> Verdict {
    match (planned.kind(), actual.kind()) {
        (Kind::Unknown(..), Kind::Unknown(..)) | (Kind::Null(_), Kind::Null(_)) => Ok(()),
        (Kind::Unknown(..), _) if planned.may_become(actual) => Ok(()),
        (Kind::Unknown(..), _) => fault("the value is outside what was planned for it"),
        (_, Kind::Unknown(..)) => fault("it was known, and is now unknown"),
        (Kind::Null(_), _) => fault("it was null, and now has a value"),
        (_, Kind::Null(_)) => fault("it had a value, and is now null"),
        _ if planned == actual => Ok(()),
        (Kind::Set(_), Kind::Set(_)) => check_set(planned, actual, check_value),
        (Kind::List(_), Kind::List(_))
        | (Kind::Tuple(_), Kind::Tuple(_))
        | (Kind::Map(_), Kind::Map(_))
        | (Kind::Object(_), Kind::Object(_)) => check_children(planned, actual, check_value),
        _ => fault("the value differs from the planned one"),
    }
}

fn check_children(planned: &Value, actual: &Value, check: impl Fn(&Value, &Value) -> Verdict) -> Verdict {
    if !same_keys(planned, actual) {
        return fault("its elements differ from the planned ones in number or keys");
    }
    let mut pairs = planned.children().iter().zip(actual.children()).enumerate();
    pairs.try_for_each(|(at, (was, is))| check(was, is).map_err(within(planned, at)))
}

/// Each element of either set must fit one of the other. Elements with unknowns may have merged.
fn check_set(planned: &Value, actual: &Value, check: impl Fn(&Value, &Value) -> Verdict) -> Verdict {
    if actual.len() > planned.len() {
        return fault("the set has more elements than planned");
    }
    // Only elements that agree in the simple parts that were known can fit, so group by those.
    let mut groups: FxHashMap<Vec<bool>, FxHashMap<u64, Vec<&Value>>> = FxHashMap::default();
    for element in planned.children() {
        let known: Vec<bool> = parts(element).iter().map(|part| part.is_known() && part.ty().is_primitive()).collect();
        let digest = digest(element, &known);
        groups.entry(known).or_default().entry(digest).or_default().push(element);
    }
    let mut unmatched = groups.clone();
    for is in actual.children() {
        let mut fits_any = false;
        for (known, group) in &groups {
            let digest = digest(is, known);
            let Some(candidates) = group.get(&digest) else { continue };
            fits_any = fits_any || candidates.iter().any(|was| check(was, is).is_ok());
            if let Some(waiting) = unmatched.get_mut(known).and_then(|group| group.get_mut(&digest)) {
                waiting.retain(|was| check(was, is).is_err());
            }
        }
        if !fits_any {
            return fault("the set has an element that was not planned");
        }
    }
    let all_matched = unmatched.values().flat_map(FxHashMap::values).all(Vec::is_empty);
    if all_matched { Ok(()) } else { fault("the set lacks a planned element") }
}

fn parts(element: &Value) -> &[Value] {
    if matches!(element.kind(), Kind::Object(_)) { element.children() } else { std::slice::from_ref(element) }
}

fn digest(element: &Value, chosen: &[bool]) -> u64 {
    let mut hasher = FxHasher::default();
    let chosen = parts(element).iter().zip(chosen).filter(|(part, chosen)| **chosen && !part.is_null());
    chosen.for_each(|(part, _)| part.hash(&mut hasher));
    hasher.finish()
}
