//! What an apply records, and when it waits for the disk.

use parking_lot::Mutex;
use tempeh_state::{Journal, ObjectAddr, Operation, Record, State};
use tempeh_syntax::Diagnostic;

use crate::client::Client;
use crate::eval::Outcome;

/// The state of a running apply. Whatever changes it also goes to the journal, in the same order.
pub(super) struct Ledger<'a> {
    state: Mutex<State>,
    journal: &'a dyn Journal,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(state: State, journal: &'a dyn Journal) -> Self {
        Self { state: Mutex::new(state), journal }
    }

    pub(super) fn into_state(self) -> State {
        self.state.into_inner()
    }

    /// For a change that touches nothing outside the state, and so need not wait for the disk.
    pub(super) fn note(&self, record: &Record) {
        let mut state = self.state.lock();
        state.apply(record);
        self.journal.append(record);
    }

    /// Makes it known that a provider is about to be called. If that fails, it must not be.
    pub(super) async fn intend(&self, client: &Client<'_>, operation: Operation) -> Outcome {
        if client.provider.is_in_process() {
            return Ok(());
        }
        self.note(&Record::Intent(client.addr.clone(), operation));
        self.sync(client.addr).await.inspect_err(|_| self.note(&Record::Abandoned(client.addr.clone())))
    }

    /// Records a result, and waits until it is safe, so that nothing builds on what a crash could lose.
    pub(super) async fn commit(&self, client: &Client<'_>, record: &Record) -> Outcome {
        self.note(record);
        if client.provider.is_in_process() && client.node.provisioners.is_empty() {
            Ok(())
        } else {
            self.sync(client.addr).await
        }
    }

    async fn sync(&self, addr: &ObjectAddr) -> Outcome {
        let failure =
            |error| Diagnostic::error("Failed to write the journal", format!("Work stopped at {addr}: {error}"));
        Ok(self.journal.sync().await.map_err(failure)?)
    }
}
