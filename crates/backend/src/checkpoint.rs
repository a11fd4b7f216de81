//! Snapshots during an apply, for a state whose journal would vanish with this machine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tempeh_state::{EncodedState, Journal, Revision, State};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::sink::Sink;
use crate::{Error, StateStore};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// So that uploads take at most a fifth of the time.
const PAUSE_PER_UPLOAD: u32 = 4;

pub(crate) struct Checkpoints {
    /// Dropping it ends the task.
    running: oneshot::Sender<()>,
    task: JoinHandle<Option<Revision>>,
}

impl Checkpoints {
    pub(crate) fn start(sink: Arc<Sink>, store: Arc<dyn StateStore>, mut state: State, base: Revision) -> Self {
        let (running, mut stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let (mut last, mut pause, mut has_failed) = (None, SHORTEST_PAUSE, false);
            while tokio::time::timeout(pause, &mut stopped).await.is_err() {
                pause = SHORTEST_PAUSE;
                if !has_failed && !sink.has_unsaved() {
                    continue;
                }
                let (began, revision) = (Instant::now(), last.as_ref().unwrap_or(&base).next());
                sink.announce_checkpoint(&revision).iter().for_each(|record| state.apply(record));
                if sink.sync().await.is_err() {
                    break;
                }
                // The journal still has everything, and the final save reports a lasting failure.
                has_failed = upload(&*store, &state, &revision).await.is_err();
                (last, pause) = (Some(revision), pause.max(began.elapsed() * PAUSE_PER_UPLOAD));
            }
            last
        });
        Self { running, task }
    }

    /// Waits for an upload under way, which must not overtake the final one. Returns the last revision tried.
    pub(crate) async fn stop(self) -> Option<Revision> {
        drop(self.running);
        self.task.await.ok().flatten()
    }
}

async fn upload(store: &dyn StateStore, state: &State, revision: &Revision) -> Result<(), Error> {
    store.write(&EncodedState::new(state)?.to_file(revision)).await
}
