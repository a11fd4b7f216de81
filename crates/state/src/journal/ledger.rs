//! The operations that were started and not finished.

use std::collections::BTreeMap;

use crate::{ObjectAddr, Operation, Record, State};

/// An operation whose outcome nobody learnt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interrupted {
    pub addr: ObjectAddr,
    pub operation: Operation,
    /// The state held an object at the address then, as it does in a create-before-destroy replacement.
    pub had_object: bool,
}

/// Follows records, to know which operations are open.
#[derive(Debug, Default)]
pub struct Ledger {
    in_flight: BTreeMap<ObjectAddr, Operation>,
    /// From earlier applies.
    unsettled: BTreeMap<ObjectAddr, Interrupted>,
}

impl Ledger {
    pub fn new(unsettled: Vec<Interrupted>) -> Self {
        let mut ledger = Self::default();
        for interrupted in unsettled {
            ledger.carry(interrupted);
        }
        ledger
    }

    pub fn observe(&mut self, record: &Record) {
        let addr = match record {
            Record::Intent(addr, operation) => {
                self.in_flight.insert(addr.clone(), *operation);
                return;
            }
            // A create that fails may fail just because the interrupted one succeeded, so it settles nothing.
            Record::Abandoned(addr) => {
                self.in_flight.remove(addr);
                return;
            }
            Record::Stored(stored) => &stored.addr,
            Record::Removed(addr) => addr,
        };
        let finished = self.in_flight.remove(addr);
        let settles = |old: &Interrupted| match old.operation {
            Operation::Create => finished == Some(Operation::Create) && matches!(record, Record::Stored(_)),
            Operation::Update | Operation::Delete => finished.is_some(),
        };
        if self.unsettled.get(addr).is_some_and(settles) {
            self.unsettled.remove(addr);
        }
    }

    /// What is open beside `state`, in address order.
    pub fn into_interrupted(mut self, state: &State) -> Vec<Interrupted> {
        self.unsettled.retain(|addr, old| {
            let has_object = state.object(addr).is_some();
            if old.operation != Operation::Create {
                return has_object;
            }
            // An object where there was none has been imported, or created by another tool.
            old.had_object &= has_object;
            old.had_object || !has_object
        });
        for (addr, operation) in self.in_flight {
            // Only a create can lose an object, so one on record outranks whatever came later.
            if self.unsettled.get(&addr).is_none_or(|old| old.operation != Operation::Create) {
                let had_object = state.object(&addr).is_some();
                self.unsettled.insert(addr.clone(), Interrupted { addr, operation, had_object });
            }
        }
        self.unsettled.into_values().collect()
    }

    pub(super) fn carry(&mut self, interrupted: Interrupted) {
        self.unsettled.insert(interrupted.addr.clone(), interrupted);
    }

    pub(super) fn take_in_flight(&mut self, take: impl Fn(&ObjectAddr, Operation) -> bool) -> Vec<ObjectAddr> {
        self.in_flight.extract_if(.., |addr, operation| take(addr, *operation)).map(|(addr, _)| addr).collect()
    }
}
