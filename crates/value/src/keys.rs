//! The sorted names of an object or a map.

use std::sync::Arc;

use ecow::EcoString;

use crate::text::normalize;

/// Sorted, distinct names, shared between a type and the objects made from it.
pub(crate) type Keys = Arc<[EcoString]>;

pub(crate) fn same_keys(left: &Keys, right: &Keys) -> bool {
    Arc::ptr_eq(left, right) || left == right
}

#[inline]
pub(crate) fn find_key(keys: &[EcoString], name: &str) -> Option<usize> {
    // Most keys differ in length, which is quicker to compare than their order.
    if keys.len() <= 8 {
        return keys.iter().position(|key| key.as_str() == name);
    }
    keys.binary_search_by(|key| key.as_str().cmp(name)).ok()
}

/// Normalises and sorts the keys, keeping the last entry of each.
pub(crate) fn sorted_by_key<K: Into<EcoString>, V>(entries: impl IntoIterator<Item = (K, V)>) -> (Keys, Vec<V>) {
    let mut entries: Vec<_> = entries.into_iter().map(|(key, item)| (normalize(key.into()), item)).collect();
    if !entries.is_sorted_by(|left, right| left.0 < right.0) {
        entries.reverse();
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        entries.dedup_by(|later, earlier| later.0 == earlier.0);
    }
    let keys = entries.iter_mut().map(|entry| std::mem::take(&mut entry.0)).collect();
    (keys, entries.into_iter().map(|entry| entry.1).collect())
}
