//! One command's use of a state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tempeh_state::journal::{self, Interrupted, Ledger, Replay};
use tempeh_state::{EncodedState, Journal, ObjectAddr, Operation, Revision, State, StateFile};
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::sink::OpenJournal;
use crate::{Error, LockInfo, LockOptions, StateStore, notices};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// End it with [`Self::close`], which releases the lock.
pub struct Session {
    store: Arc<dyn StateStore>,
    locked: bool,
    stored: Option<Snapshot>,
    /// Of the state that was handed out or saved last.
    revision: Option<Revision>,
    interrupted: Vec<Interrupted>,
    journal: JournalState,
}

struct Snapshot {
    revision: Revision,
    bytes: Vec<u8>,
}

enum JournalState {
    Absent,
    Stored,
    /// Holds work that the state lacks, so it is copied before it is replaced.
    Unmatched(Vec<u8>),
    Open(OpenJournal),
}

pub struct Loaded {
    /// Empty when nothing is stored.
    pub state: State,
    /// Warnings about what was recovered or interrupted, which every command should show.
    pub notices: Diagnostics,
}

impl Session {
    /// Takes the lock unless `lock` is `None`, and loads the state with all that its journal adds.
    ///
    /// With the lock, recovered work is saved at once, where the peers see it too. Without it, nothing is written.
    pub async fn open(store: Arc<dyn StateStore>, lock: Option<&LockOptions>) -> Result<(Self, Loaded), Error> {
        Self::open_until(store, lock, std::future::pending()).await
    }

    /// As [`Self::open`], but stops waiting for another's lock when `give_up` completes.
    pub async fn open_until(
        store: Arc<dyn StateStore>,
        lock: Option<&LockOptions>,
        give_up: impl Future<Output = ()>,
    ) -> Result<(Self, Loaded), Error> {
        // Without a real lock, a journal may be that of a running apply, and must be left alone.
        let lock = lock.filter(|_| store.can_lock());
        if let Some(options) = lock {
            acquire(&*store, options, give_up).await?;
        }
        let (locked, journal) = (lock.is_some(), JournalState::Absent);
        let mut session = Self { store, locked, stored: None, revision: None, interrupted: Vec::new(), journal };
        match session.load().await {
            Ok(Loaded { state, notices: later }) => {
                let mut notices = Diagnostics::new();
                notices.extend(session.take_notices().into_iter().chain(later));
                Ok((session, Loaded { state, notices }))
            }
            Err(error) => {
                let _ = session.close().await;
                Err(error)
            }
        }
    }

    /// The lineage and serial, or `None` when there is no state yet. Recovered work counts as a new serial.
    pub fn revision(&self) -> Option<&Revision> {
        self.revision.as_ref()
    }

    pub fn location(&self) -> String {
        self.store.location()
    }

    /// The store's warnings since the last call. Beginning an apply may bring one.
    pub fn take_notices(&self) -> Vec<Diagnostic> {
        self.store.take_notices()
    }

    pub fn interrupted(&self) -> &[Interrupted] {
        &self.interrupted
    }

    /// Puts another state's interrupted operations on this one's record, from the next save on.
    pub fn adopt(&mut self, interrupted: &[Interrupted]) {
        self.interrupted.extend_from_slice(interrupted);
    }

    /// Takes interrupted operations off the record, from the next save on, and returns them.
    pub fn settle(&mut self, mut is_settled: impl FnMut(&Interrupted) -> bool) -> Vec<Interrupted> {
        self.interrupted.extract_if(.., |interrupted| is_settled(interrupted)).collect()
    }

    /// Saves the state that an apply starts from, and opens the journal for its records, until the next save.
    ///
    /// `refreshed` says whether the plan read an object from its provider: that settles an interrupted
    /// update or deletion.
    pub async fn begin_apply(
        &mut self,
        state: &State,
        refreshed: impl Fn(&ObjectAddr) -> bool,
    ) -> Result<Arc<dyn Journal>, Error> {
        self.close_journal(state).await;
        self.settle(|open| open.operation != Operation::Create && refreshed(&open.addr));
        let revision = self.write_if_changed(state).await?;
        self.restart_journal(&revision).await?;
        let mut open = OpenJournal::new(Arc::clone(&self.store), Ledger::new(self.interrupted.clone()));
        if self.store.needs_checkpoints() {
            open.start_checkpoints(Arc::clone(&self.store), state.clone(), revision);
        }
        let sink = Arc::clone(&open.sink);
        self.journal = JournalState::Open(open);
        Ok(sink)
    }

    /// Saves a snapshot, with the next serial if it differs from the stored one, and folds the journal away.
    /// After a failure the journal remains, and the next command recovers from it.
    pub async fn save(&mut self, state: &State) -> Result<(), Error> {
        self.close_journal(state).await;
        let revision = self.write_if_changed(state).await?;
        self.fold_journal(&revision).await
    }

    /// Saves a snapshot under its own lineage and serial, as pushing and migrating do.
    pub async fn replace(&mut self, file: &StateFile) -> Result<(), Error> {
        self.close_journal(&file.state).await;
        self.write(&EncodedState::new(&file.state)?, file.revision.clone()).await?;
        self.fold_journal(&file.revision).await
    }

    pub async fn close(self) -> Result<(), Error> {
        if let JournalState::Open(open) = self.journal {
            open.close().await;
        }
        if self.locked { self.store.unlock().await } else { Ok(()) }
    }

    async fn load(&mut self) -> Result<Loaded, Error> {
        // In this order, an apply that ends between the two reads cannot make us miss its work.
        let journal = self.store.read_journal().await?;
        let mut state = self.read_snapshot().await?;
        let mut notices = Diagnostics::new();
        let Some(journal) = journal else { return Ok(Loaded { state, notices }) };

        let mut location = self.store.journal_location();
        let replay = journal::replay(&journal, self.revision.as_ref(), &mut state);
        let unreadable = |problem| Error::Unreadable { location: location.clone(), problem, backup: None };
        let Replay { recovered, interrupted, unmatched } = replay.map_err(|error| unreadable(error.to_string()))?;
        self.interrupted = interrupted;
        self.journal = JournalState::Stored;
        if recovered > 0 {
            self.revision = self.revision.as_ref().map(Revision::next);
            notices.push(notices::recovered(recovered, &location));
        }
        if self.locked && recovered > 0 {
            if unmatched.is_some() {
                location = self.store.keep_journal(&journal).await?;
            }
            self.save(&state).await?;
        } else if unmatched.is_some() {
            self.journal = JournalState::Unmatched(journal);
        }
        if let Some(objects) = unmatched {
            notices.push(notices::unmatched(&objects, &self.store.location(), &location));
        }
        notices.extend(self.interrupted.iter().map(notices::interrupted));
        // The journal of an apply that is still running is no sign of a crash.
        if !self.locked && self.store.is_in_use().await {
            notices = Diagnostics::new();
        }
        Ok(Loaded { state, notices })
    }

    async fn read_snapshot(&mut self) -> Result<State, Error> {
        let Some(bytes) = self.store.read().await? else { return Ok(State::default()) };
        let location = self.store.location();
        match StateFile::decode(&bytes) {
            Ok(Some(StateFile { revision, state, .. })) => {
                self.revision = Some(revision.clone());
                self.stored = Some(Snapshot { revision, bytes });
                Ok(state)
            }
            Ok(None) => match self.store.backup().await {
                Some((backup, bytes)) if may_hold_resources(&bytes) => Err(Error::Emptied { location, backup }),
                _ => Ok(State::default()),
            },
            Err(problem) => {
                let backup = self.store.backup().await.map(|(location, _)| location);
                Err(Error::Unreadable { location, problem: problem.to_string(), backup })
            }
        }
    }

    async fn write_if_changed(&mut self, state: &State) -> Result<Revision, Error> {
        let encoded = EncodedState::new(state)?;
        let revision = match &self.stored {
            None => Revision::first(),
            Some(stored) if !encoded.is_content_of(&stored.bytes) => stored.revision.next(),
            Some(stored) if self.store.writes_elsewhere() => stored.revision.clone(),
            Some(stored) => return Ok(self.revision.insert(stored.revision.clone()).clone()),
        };
        self.write(&encoded, revision.clone()).await?;
        Ok(revision)
    }

    async fn write(&mut self, state: &EncodedState, revision: Revision) -> Result<(), Error> {
        let bytes = state.to_file(&revision);
        self.store.write(&bytes).await?;
        self.revision = Some(revision.clone());
        self.stored = Some(Snapshot { revision, bytes });
        Ok(())
    }

    /// Ends a running journal, and works out what stays on record beside `state`.
    async fn close_journal(&mut self, state: &State) {
        let ledger = match std::mem::replace(&mut self.journal, JournalState::Stored) {
            JournalState::Open(open) => {
                let (ledger, checkpoint) = open.close().await;
                if let Some(revision) = checkpoint {
                    // What is stored now is not known for sure, so the next save writes, with a higher serial.
                    self.revision = Some(revision.clone());
                    self.stored = Some(Snapshot { revision, bytes: Vec::new() });
                }
                ledger
            }
            other => {
                self.journal = other;
                Ledger::new(self.interrupted.clone())
            }
        };
        self.interrupted = ledger.into_interrupted(state);
    }

    async fn fold_journal(&mut self, revision: &Revision) -> Result<(), Error> {
        if !self.interrupted.is_empty() {
            return self.restart_journal(revision).await;
        }
        if !matches!(self.journal, JournalState::Absent) {
            self.keep_unmatched_journal().await?;
            self.store.remove_journal().await?;
            self.journal = JournalState::Absent;
        }
        Ok(())
    }

    async fn restart_journal(&mut self, revision: &Revision) -> Result<(), Error> {
        self.keep_unmatched_journal().await?;
        self.journal = JournalState::Stored;
        self.store.start_journal(&journal::start(revision, &self.interrupted)).await
    }

    async fn keep_unmatched_journal(&mut self) -> Result<(), Error> {
        if let JournalState::Unmatched(bytes) = &self.journal {
            self.store.keep_journal(bytes).await?;
            self.journal = JournalState::Stored;
        }
        Ok(())
    }
}

fn may_hold_resources(snapshot: &[u8]) -> bool {
    StateFile::decode(snapshot).map_or(true, |file| file.is_some_and(|file| file.state.instances().next().is_some()))
}

async fn acquire(
    store: &dyn StateStore,
    options: &LockOptions,
    give_up: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut give_up = std::pin::pin!(give_up);
    let start = Instant::now();
    let mut pause = FIRST_RETRY;
    loop {
        let outcome = store.lock(&LockInfo::new(&options.operation, store.location())).await;
        let left = options.timeout.saturating_sub(start.elapsed());
        if left.is_zero() || !matches!(outcome, Err(Error::Locked { .. })) {
            return outcome;
        }
        if tokio::time::timeout(pause.min(left), &mut give_up).await.is_ok() {
            return outcome;
        }
        pause = LONGEST_RETRY.min(pause * 2);
    }
}
