//! The sorted names of an object or a map.

use std::cell::RefCell;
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
    let keys = take_keys(&mut entries);
    // `collect` would reuse the entries' larger block, which boxing must then shrink.
    let mut items = Vec::with_capacity(entries.len());
    items.extend(entries.into_iter().map(|entry| entry.1));
    (keys, items)
}

thread_local! {
    /// The last keys of each small length. A loop makes many objects with the same names, which then share them.
    static RECENT: RefCell<[Option<Keys>; 9]> = const { RefCell::new([const { None }; 9]) };
}

fn take_keys<V>(entries: &mut [(EcoString, V)]) -> Keys {
    RECENT.with_borrow_mut(|recent| match recent.get_mut(entries.len()) {
        Some(Some(keys)) if keys.iter().zip(&*entries).all(|(key, entry)| *key == entry.0) => Arc::clone(keys),
        slot => {
            let keys: Keys = entries.iter_mut().map(|entry| std::mem::take(&mut entry.0)).collect();
            if let Some(slot) = slot {
                *slot = Some(Arc::clone(&keys));
            }
            keys
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys_of(names: &[&str]) -> Keys {
        sorted_by_key(names.iter().map(|&name| (name, ()))).0
    }

    #[test]
    fn only_the_same_names_are_shared() {
        let first = keys_of(&["b", "a"]);
        assert!(Arc::ptr_eq(&first, &keys_of(&["a", "b", "a"])));
        assert_eq!(*keys_of(&["a", "c"]), ["a", "c"]);
        assert_eq!(*keys_of(&["a"]), ["a"]);
        assert_eq!(*first, ["a", "b"]);
    }
}
