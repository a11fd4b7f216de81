//! Lines up the elements of two sequences or sets.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tempeh_value::Value;

use super::likeness::{Look, classify};

/// The positions, before and after, of one element of a diff.
pub(super) type Row = (Option<usize>, Option<usize>);

/// Beyond this many comparisons, a common subsequence is found that may not be the longest.
const EXACT_LIMIT: usize = 1 << 24;

/// Keeps what the sequences have in common. Of the rest, two elements share a row if they are `comparable`.
pub(super) fn sequences<T: Hash + Eq>(
    before: impl ExactSizeIterator<Item = T>,
    after: impl ExactSizeIterator<Item = T>,
    comparable: impl Fn(usize, usize) -> bool,
) -> Vec<Row> {
    if before.len() == 0 || after.len() == 0 {
        let removed = (0..before.len()).map(|index| (Some(index), None));
        return removed.chain((0..after.len()).map(|index| (None, Some(index)))).collect();
    }
    let [before, after] = classify(before, after);
    let mut rows = Vec::with_capacity(after.len());
    let (mut old, mut new) = (0, 0);
    for anchor in common_subsequence(&before, &after).into_iter().map(Some).chain([None]) {
        let is_stray = |class: Option<&usize>| class.is_some_and(|&class| Some(class) != anchor);
        while is_stray(before.get(old)) {
            let partner = (is_stray(after.get(new)) && comparable(old, new)).then_some(new);
            rows.push((Some(old), partner));
            (old, new) = (old + 1, new + usize::from(partner.is_some()));
        }
        // As in OpenTofu, this may use up the old anchor. The new one then shares its row with whatever comes next.
        while is_stray(after.get(new)) {
            let partner = (old < before.len() && comparable(old, new)).then_some(old);
            rows.push((partner, Some(new)));
            (old, new) = (old + usize::from(partner.is_some()), new + 1);
        }
        if anchor.is_some() {
            rows.push(((old < before.len()).then_some(old), Some(new)));
            (old, new) = (old + 1, new + 1);
        }
    }
    rows
}

/// Every old element, with its equal if it has one, and then the new ones.
pub(super) fn sets(before: &[Value], after: &[Value]) -> Vec<Row> {
    let candidates = after.iter().enumerate().filter(|(_, item)| !before.is_empty() && item.is_wholly_known());
    let mut unmatched: FxHashMap<_, _> = candidates.map(|(index, item)| (Look(item), index)).collect();
    let mut rows: Vec<Row> =
        before.iter().enumerate().map(|(index, item)| (Some(index), unmatched.remove(&Look(item)))).collect();
    let mut is_new = vec![true; after.len()];
    rows.iter().filter_map(|row| row.1).for_each(|index| is_new[index] = false);
    rows.extend((0..after.len()).filter(|&index| is_new[index]).map(|index| (None, Some(index))));
    rows
}

fn common_subsequence(before: &[usize], after: &[usize]) -> Vec<usize> {
    let suffix = before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&before[..before.len() - suffix], &after[..after.len() - suffix]);
    let prefix = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[prefix..], &new[prefix..]);
    let middle = if old.len().saturating_mul(new.len()) <= EXACT_LIMIT { longest(old, new) } else { long(old, new) };
    [&before[..prefix], &middle, &before[before.len() - suffix..]].concat()
}

/// Of several longest subsequences, this gives the one that OpenTofu shows.
fn longest(before: &[usize], after: &[usize]) -> Vec<usize> {
    let mut lengths = vec![0_u32; before.len() + 1];
    let mut drops_old = Vec::with_capacity(before.len() * after.len());
    for new in after {
        let mut diagonal = 0;
        for (column, old) in before.iter().enumerate() {
            let (left, above) = (lengths[column], lengths[column + 1]);
            drops_old.push(left > above);
            lengths[column + 1] = if old == new { diagonal + 1 } else { left.max(above) };
            diagonal = above;
        }
    }
    let mut common = Vec::new();
    let (mut old, mut new) = (before.len(), after.len());
    while old > 0 && new > 0 {
        if before[old - 1] == after[new - 1] {
            common.push(before[old - 1]);
            (old, new) = (old - 1, new - 1);
        } else if drops_old[(new - 1) * before.len() + old - 1] {
            old -= 1;
        } else {
            new -= 1;
        }
    }
    common.reverse();
    common
}

/// Matches each element's nth occurrences, and keeps the longest run of matches that is in order on both sides.
/// That is a longest common subsequence if nothing repeats.
fn long(before: &[usize], after: &[usize]) -> Vec<usize> {
    let mut places: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    after.iter().enumerate().rev().for_each(|(place, &class)| places.entry(class).or_default().push(place));
    let mut run_ends: Vec<usize> = Vec::new();
    let mut previous = vec![None; after.len()];
    for place in before.iter().filter_map(|class| places.get_mut(class)?.pop()) {
        let length = run_ends.partition_point(|&end| end < place);
        previous[place] = length.checked_sub(1).map(|shorter| run_ends[shorter]);
        match run_ends.get_mut(length) {
            Some(end) => *end = place,
            None => run_ends.push(place),
        }
    }
    let run = std::iter::successors(run_ends.last().copied(), |&place| previous[place]);
    let mut common: Vec<_> = run.map(|place| after[place]).collect();
    common.reverse();
    common
}
