//! The journal of a running apply. One task writes whatever has queued up since its last sync, so the
//! number of syncs follows the speed of the disk and not the number of records.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tempeh_state::journal::{self, Ledger};
use tempeh_state::{Journal, JournalError, Record, Revision, State};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

use crate::StateStore;
use crate::checkpoint::Checkpoints;

pub(crate) struct Sink {
    queue: Mutex<Queue>,
    work: Notify,
    /// How many records are durable. After a failure nothing more is written, so there is never a gap.
    progress: watch::Sender<Result<u64, JournalError>>,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    appended: u64,
    ledger: Ledger,
    /// The changes since the last checkpoint, if checkpoints are made.
    unsaved: Option<Vec<Record>>,
    closed: bool,
}

/// The session's end of a [`Sink`].
pub(crate) struct OpenJournal {
    pub(crate) sink: Arc<Sink>,
    writer: JoinHandle<()>,
    checkpoints: Option<Checkpoints>,
}

impl OpenJournal {
    pub(crate) fn new(store: Arc<dyn StateStore>, ledger: Ledger) -> Self {
        let queue = Mutex::new(Queue { ledger, ..Queue::default() });
        let sink = Arc::new(Sink { queue, work: Notify::new(), progress: watch::Sender::new(Ok(0)) });
        Self { writer: tokio::spawn(Arc::clone(&sink).write_until_closed(store)), sink, checkpoints: None }
    }

    /// `state` is the stored snapshot `revision`.
    pub(crate) fn start_checkpoints(&mut self, store: Arc<dyn StateStore>, state: State, revision: Revision) {
        self.sink.queue().unsaved = Some(Vec::new());
        self.checkpoints = Some(Checkpoints::start(Arc::clone(&self.sink), store, state, revision));
    }

    /// Writes what is still queued, and returns what is still open, and the last checkpoint that was tried.
    pub(crate) async fn close(mut self) -> (Ledger, Option<Revision>) {
        let checkpoint = match self.checkpoints.take() {
            Some(checkpoints) => checkpoints.stop().await,
            None => None,
        };
        self.sink.stop();
        let _ = (&mut self.writer).await;
        (mem::take(&mut self.sink.queue().ledger), checkpoint)
    }
}

impl Drop for OpenJournal {
    fn drop(&mut self) {
        self.sink.stop();
    }
}

impl Sink {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        self.queue().unsaved.as_ref().is_some_and(|records| !records.is_empty())
    }

    /// Returns the changes since the last call, and notes in the journal that `revision` will hold them.
    pub(crate) fn announce_checkpoint(&self, revision: &Revision) -> Vec<Record> {
        let mut queue = self.queue();
        queue.bytes.extend(journal::checkpoint(revision));
        queue.appended += 1;
        self.work.notify_one();
        queue.unsaved.as_mut().map(mem::take).unwrap_or_default()
    }

    fn stop(&self) {
        self.queue().closed = true;
        self.work.notify_one();
    }

    /// The first failure stays.
    fn publish(&self, outcome: Result<u64, JournalError>) {
        self.progress.send_modify(|progress| {
            if progress.is_ok() {
                *progress = outcome;
            }
        });
    }

    async fn write_until_closed(self: Arc<Self>, store: Arc<dyn StateStore>) {
        while self.progress.borrow().is_ok() {
            self.work.notified().await;
            let (bytes, appended, closed) = {
                let mut queue = self.queue();
                (mem::take(&mut queue.bytes), queue.appended, queue.closed)
            };
            if !bytes.is_empty() {
                let written = store.append_journal(bytes).await;
                self.publish(written.map(|()| appended).map_err(|error| JournalError(error.to_string())));
            }
            if closed {
                self.publish(Err(JournalError("The journal is closed.".into())));
            }
        }
    }
}

#[async_trait]
impl Journal for Sink {
    fn append(&self, record: &Record) {
        let line = journal::encode(record);
        let mut queue = self.queue();
        queue.ledger.observe(record);
        if let (Some(unsaved), Record::Stored(_) | Record::Removed(_)) = (&mut queue.unsaved, record) {
            unsaved.push(record.clone());
        }
        queue.appended += 1;
        match line {
            Ok(line) if self.progress.borrow().is_ok() => queue.bytes.extend(line),
            Ok(_) => {}
            Err(error) => self.publish(Err(JournalError(format!("A record cannot be encoded: {error}.")))),
        }
        drop(queue);
        self.work.notify_one();
    }

    async fn sync(&self) -> Result<(), JournalError> {
        let wanted = self.queue().appended;
        let mut progress = self.progress.subscribe();
        let outcome = progress.wait_for(|progress| !progress.as_ref().is_ok_and(|durable| *durable < wanted)).await;
        outcome.map_err(|error| JournalError(error.to_string()))?.clone().map(drop)
    }
}
