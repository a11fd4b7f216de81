//! The journal's format, and what a journal adds to its snapshot.
//!
//! A journal is lines of `CRC JSON`, where `CRC` is the CRC-32 of the JSON in eight hex digits. The
//! first line names the format's version and the snapshot that the records follow. Then come the
//! operations that earlier applies left unsettled, and then the records, in order. A checkpoint among
//! them names a later snapshot, which the records after it follow too.

mod ledger;
mod line;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::ledger::{Interrupted, Ledger};
use self::line::Entry;
pub use self::line::{checkpoint, encode, is_start, lines, start};
use crate::{FormatError, Object, ObjectAddr, Operation, Record, Revision, State};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Replay {
    /// How many objects the records changed.
    pub recovered: usize,
    pub interrupted: Vec<Interrupted>,
    /// Present when records could not be replayed, because they are damaged, or follow a damaged line or another
    /// snapshot, and the state may lack their work. Lists the objects known to be concerned.
    pub unmatched: Option<Vec<ObjectAddr>>,
}

/// Applies a journal to `state`, which is the snapshot `revision`. A torn last line is dropped: its
/// sync never returned, so nothing relied on it.
pub fn replay(journal: &[u8], revision: Option<&Revision>, state: &mut State) -> Result<Replay, FormatError> {
    let mut ledger = Ledger::default();
    let mut changed = BTreeSet::new();
    let mut skipped: BTreeMap<ObjectAddr, Option<Arc<Object>>> = BTreeMap::new();
    let (mut follows_state, mut has_gap) = (false, false);
    for entry in line::entries(journal) {
        let Some(entry) = entry? else {
            has_gap = true;
            continue;
        };
        match entry {
            Entry::Header(base) => follows_state = revision == Some(&base),
            // Announced before it was written, so another tool may have used its serial instead.
            Entry::Checkpoint(saved) if !follows_state && revision == Some(&saved) => {
                follows_state = skipped.iter().all(|(addr, object)| is_same(object.as_ref(), state.object(addr)));
                if follows_state {
                    skipped.clear();
                }
            }
            Entry::Checkpoint(_) => {}
            Entry::Unsettled(interrupted) => ledger.carry(interrupted),
            Entry::Record(record) => {
                ledger.observe(&record);
                let Some((addr, object)) = outcome(&record) else { continue };
                if follows_state && !has_gap {
                    state.apply(&record);
                    changed.insert(addr.clone());
                } else {
                    skipped.insert(addr.clone(), object.cloned());
                }
            }
        }
    }
    // A crash between saving a snapshot and removing its journal leaves records that add nothing.
    skipped.retain(|addr, object| !is_same(object.as_ref(), state.object(addr)));
    let mut unmatched: BTreeSet<_> = skipped.into_keys().collect();
    if !follows_state {
        // Another tool has filled the address since, and so no later apply would settle it.
        unmatched.extend(
            ledger.take_in_flight(|addr, operation| operation == Operation::Create && state.object(addr).is_some()),
        );
    }
    let unmatched = (has_gap || !unmatched.is_empty()).then(|| unmatched.into_iter().collect());
    Ok(Replay { recovered: changed.len(), interrupted: ledger.into_interrupted(state), unmatched })
}

/// What a record leaves at its address, if it changes anything.
fn outcome(record: &Record) -> Option<(&ObjectAddr, Option<&Arc<Object>>)> {
    match record {
        Record::Stored(stored) => Some((&stored.addr, Some(&stored.object))),
        Record::Removed(addr) => Some((addr, None)),
        Record::Intent(..) | Record::Abandoned(_) => None,
    }
}

fn is_same(a: Option<&Arc<Object>>, b: Option<&Arc<Object>>) -> bool {
    let essence = |object: &Arc<Object>| (object.status, object.attributes.to_json().map(String::from));
    a.map(essence) == b.map(essence)
}
