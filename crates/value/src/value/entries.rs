//! A view of a map or an object.

use std::{fmt, iter, slice};

use ecow::EcoString;

use crate::Value;
use crate::keys::{Keys, find_key, same_keys};

/// The entries of a map or an object, sorted by key.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub(crate) keys: &'a Keys,
    pub(super) values: &'a [Value],
}

impl<'a> Entries<'a> {
    pub fn keys(self) -> &'a [EcoString] {
        self.keys
    }

    pub fn values(self) -> &'a [Value] {
        self.values
    }

    pub fn len(self) -> usize {
        self.values.len()
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    pub fn index_of(self, key: &str) -> Option<usize> {
        find_key(self.keys, key)
    }

    pub fn get(self, key: &str) -> Option<&'a Value> {
        self.index_of(key).map(|index| &self.values[index])
    }

    pub fn contains_key(self, key: &str) -> bool {
        self.index_of(key).is_some()
    }

    pub fn has_same_keys(self, other: Entries<'_>) -> bool {
        same_keys(self.keys, other.keys)
    }

    pub fn iter(self) -> iter::Zip<slice::Iter<'a, EcoString>, slice::Iter<'a, Value>> {
        self.keys.iter().zip(self.values)
    }
}

impl<'a> IntoIterator for Entries<'a> {
    type Item = (&'a EcoString, &'a Value);
    type IntoIter = iter::Zip<slice::Iter<'a, EcoString>, slice::Iter<'a, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Entries<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
