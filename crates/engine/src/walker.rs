//! Runs the steps of a graph on all cores, each after those that it waits for.
//!
//! Every thread takes ready steps from one queue and drives their futures itself, so steps may borrow, and a step that
//! never waits costs no task. The runtime only serves the providers' sockets and processes.
//!
//! A thread goes on with the steps that it made ready itself, whose inputs are in its cache. They are in the queue too,
//! as one batch, so that a slow step holds nothing up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use async_channel::{Receiver, Sender};
use futures_util::StreamExt;
use futures_util::future::poll_immediate;
use futures_util::stream::FuturesUnordered;
use tempeh_platform::workers::{self, STACK_SIZE};
use tokio::runtime::Handle;

use crate::dag::Dag;

/// Until a walk has taken this long, starting a thread costs more than it gains.
const TIME_ALONE: Duration = Duration::from_micros(500);

/// Visits every step whose predecessors all returned true.
pub(crate) fn walk<F: Future<Output = bool>>(runtime: &Handle, dag: &Dag, visit: impl Fn(usize) -> F + Sync) {
    if dag.len() == 0 {
        return;
    }
    let (progress, start) = (&Progress::new(dag), Instant::now());
    let help = || runtime.block_on(progress.work(&visit, || ()));
    std::thread::scope(|scope| {
        let mut is_alone = true;
        let call_for_help = || {
            if is_alone && !progress.ready.1.is_empty() && start.elapsed() > TIME_ALONE {
                is_alone = false;
                for _ in 1..workers::count() {
                    // If the system refuses a thread, the others do its share.
                    drop(std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, help));
                }
            }
        };
        runtime.block_on(progress.work(&visit, call_for_help));
    });
}

struct Progress {
    waiters: Dag,
    waiting: Vec<AtomicUsize>,
    blocked: Vec<AtomicBool>,
    unfinished: AtomicUsize,
    ready: (Sender<Arc<Batch>>, Receiver<Arc<Batch>>),
}

/// Steps that became ready together. Any thread may claim the next.
struct Batch {
    steps: Vec<usize>,
    claimed: AtomicUsize,
}

impl Batch {
    fn claim(&self) -> Option<usize> {
        self.steps.get(self.claimed.fetch_add(1, Ordering::Relaxed)).copied()
    }

    fn unclaimed(&self) -> usize {
        self.steps.len().saturating_sub(self.claimed.load(Ordering::Relaxed))
    }
}

/// The batches that a thread is working through, the latest last.
#[derive(Default)]
struct Agenda(Vec<Arc<Batch>>);

impl Agenda {
    fn claim(&mut self) -> Option<usize> {
        loop {
            if let Some(step) = self.0.last()?.claim() {
                return Some(step);
            }
            self.0.pop();
        }
    }
}

impl Progress {
    fn new(dag: &Dag) -> Self {
        let progress = Self {
            waiters: dag.reversed(),
            waiting: (0..dag.len()).map(|step| dag.waits_for(step).len().into()).collect(),
            blocked: (0..dag.len()).map(|_| false.into()).collect(),
            unfinished: dag.len().into(),
            ready: async_channel::unbounded(),
        };
        progress.release((0..dag.len()).filter(|&step| dag.waits_for(step).is_empty()).collect());
        progress
    }

    async fn work<F: Future<Output = bool>>(&self, visit: impl Fn(usize) -> F, mut before_step: impl FnMut()) {
        let _stop_others_on_panic = CloseOnDrop(&self.ready.0);
        let visit = &visit;
        let run = |step: usize| async move { (step, !self.blocked[step].load(Ordering::Acquire) && visit(step).await) };
        let (mut suspended, mut agenda) = (FuturesUnordered::new(), Agenda::default());
        loop {
            let mut next = tokio::select! {
                biased;
                Some(outcome) = suspended.next() => self.finish(outcome, &mut agenda),
                step = self.claim(&mut agenda) => match step {
                    Some(step) => Some(step),
                    None => return,
                },
            };
            while let Some(step) = next.take() {
                before_step();
                let mut running = Box::pin(run(step));
                match poll_immediate(&mut running).await {
                    Some(outcome) => next = self.finish(outcome, &mut agenda),
                    None => suspended.push(running),
                }
            }
        }
    }

    /// Waits for a ready step, or for the end of the walk.
    async fn claim(&self, agenda: &mut Agenda) -> Option<usize> {
        loop {
            if let Some(step) = agenda.claim() {
                return Some(step);
            }
            let batch = self.ready.1.recv().await.ok()?;
            if batch.unclaimed() > 1 {
                self.offer(Arc::clone(&batch));
            }
            agenda.0.push(batch);
        }
    }

    /// Returns the first of the steps that became ready, and releases the others.
    fn finish(&self, (step, succeeded): (usize, bool), agenda: &mut Agenda) -> Option<usize> {
        let mut ready = self.waiters.waits_for(step).iter().copied().filter(|&waiter| {
            if !succeeded {
                self.blocked[waiter].store(true, Ordering::Release);
            }
            self.waiting[waiter].fetch_sub(1, Ordering::AcqRel) == 1
        });
        let (next, others) = (ready.next(), ready.collect::<Vec<_>>());
        if !others.is_empty() {
            agenda.0.push(self.release(others));
        }
        if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.ready.0.close();
        }
        next
    }

    fn release(&self, steps: Vec<usize>) -> Arc<Batch> {
        let batch = Arc::new(Batch { steps, claimed: AtomicUsize::new(0) });
        self.offer(Arc::clone(&batch));
        batch
    }

    fn offer(&self, batch: Arc<Batch>) {
        // Once the queue is closed, every step is done, or a panic is ending the walk.
        let _ = self.ready.0.try_send(batch);
    }
}

struct CloseOnDrop<'a>(&'a Sender<Arc<Batch>>);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}
