//! Pure functions over one object's values: what to propose to a provider, and whether its answers hold together.

mod compatible;
mod ignore;
mod normalize;
mod paths;
mod propose;
mod valid_plan;

pub(crate) use compatible::check_compatible;
pub(crate) use ignore::{ignore_all, ignore_paths};
pub(crate) use normalize::normalize;
pub(crate) use paths::{depth_in, is_write_only, path_of};
pub(crate) use propose::{propose, propose_unknown};
use tempeh_value::{Kind, Value, ValueError};
pub(crate) use valid_plan::check_plan;

type Verdict = Result<(), ValueError>;

fn fault(message: &str) -> Verdict {
    Err(ValueError::new(message))
}

/// Structural equality, except that any two unknowns of one type are alike.
fn same_shape(a: &Value, b: &Value) -> bool {
    if a.is_wholly_known() || b.is_wholly_known() {
        return a == b;
    }
    match (a.kind(), b.kind()) {
        (Kind::Unknown(a, _), Kind::Unknown(b, _)) => a == b,
        (Kind::Unknown(..), _) | (_, Kind::Unknown(..)) => false,
        _ => same_keys(a, b) && a.children().iter().zip(b.children()).all(|(a, b)| same_shape(a, b)),
    }
}

/// Whether two known containers have children at the same places.
fn same_keys(a: &Value, b: &Value) -> bool {
    match (a.entries(), b.entries()) {
        (Some(a), Some(b)) => a.has_same_keys(b),
        (None, None) => a.len() == b.len(),
        _ => false,
    }
}

/// The child of `other` that stands where `container` has its child number `position`.
fn counterpart<'a>(container: &Value, position: usize, other: &'a Value) -> Option<&'a Value> {
    match container.entries() {
        Some(entries) => other.attr(&entries.keys()[position]),
        None => other.elements()?.get(position),
    }
}

/// Places a fault found in a child. A set's elements are their own keys, and may be secret, so the path stops there.
fn within(container: &Value, position: usize) -> impl FnOnce(ValueError) -> ValueError {
    move |error| match container.kind() {
        Kind::Set(_) => ValueError::new(error.message),
        _ => error.within(container.step_to(position)),
    }
}

/// The attribute of an object at `index` in its schema. A null object has null attributes, an unknown one unknown ones.
fn member(object: &Value, index: usize, member: &tempeh_value::schema::Member) -> Value {
    match object.children().get(index) {
        Some(value) => value.clone(),
        None if object.is_null() => Value::null(member.ty()),
        None => Value::unknown(member.ty()),
    }
}
