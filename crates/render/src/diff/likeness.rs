//! Whether values look the same: equality without marks and types, where what is unknown is absent or null.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use tempeh_value::{EcoString, Entries, Kind, Value};

use super::embedded::is_number_text;

#[derive(Clone, Copy)]
pub(super) struct Look<'a>(pub(super) &'a Value);

fn known(entries: Entries<'_>) -> impl Iterator<Item = (&EcoString, Look<'_>)> {
    entries.iter().filter(|(_, value)| value.is_known()).map(|(key, value)| (key, Look(value)))
}

impl PartialEq for Look<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.0.kind(), other.0.kind()) {
            (Kind::Null(_) | Kind::Unknown(..), Kind::Null(_) | Kind::Unknown(..)) => true,
            (Kind::Bool(left), Kind::Bool(right)) => left == right,
            (Kind::Number(left), Kind::Number(right)) => left == right,
            (Kind::String(left), Kind::String(right)) => {
                left == right && is_number_text(self.0) == is_number_text(other.0)
            }
            (Kind::Map(left) | Kind::Object(left), Kind::Map(right) | Kind::Object(right)) => {
                known(left).eq(known(right))
            }
            _ => match (self.0.elements(), other.0.elements()) {
                (Some(left), Some(right)) => left.iter().map(Look).eq(right.iter().map(Look)),
                _ => false,
            },
        }
    }
}

impl Eq for Look<'_> {}

impl Hash for Look<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0.kind() {
            Kind::Null(_) | Kind::Unknown(..) => state.write_u8(2),
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => number.hash(state),
            Kind::String(text) => text.hash(state),
            Kind::Map(entries) | Kind::Object(entries) => known(entries).for_each(|entry| entry.hash(state)),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                state.write_usize(items.len());
                for item in items {
                    Look(item).hash(state);
                }
            }
        }
    }
}

/// Numbers the items of two sequences so that equal ones, and only they, share a number.
pub(super) fn classify<T: Hash + Eq>(
    before: impl Iterator<Item = T>,
    after: impl Iterator<Item = T>,
) -> [Vec<usize>; 2] {
    let mut classes = FxHashMap::default();
    let mut class = |item| {
        let next = classes.len();
        *classes.entry(item).or_insert(next)
    };
    [before.map(&mut class).collect(), after.map(&mut class).collect()]
}
