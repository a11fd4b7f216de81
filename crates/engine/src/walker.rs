//! Runs the steps of a graph on all cores, each after those that it waits for.
//!
//! Every thread takes ready steps from one queue and drives their futures itself, so steps may borrow, and a step that
//! never waits costs no task. The runtime only serves the providers' sockets and processes.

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
    ready: (Sender<usize>, Receiver<usize>),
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
        (0..dag.len()).filter(|&step| dag.waits_for(step).is_empty()).for_each(|step| progress.release(step));
        progress
    }

    async fn work<F: Future<Output = bool>>(&self, visit: impl Fn(usize) -> F, mut before_step: impl FnMut()) {
        let _stop_others_on_panic = CloseOnDrop(&self.ready.0);
        let visit = &visit;
        let run = |step: usize| async move { (step, !self.blocked[step].load(Ordering::Acquire) && visit(step).await) };
        let mut suspended = FuturesUnordered::new();
        loop {
            let mut next = tokio::select! {
                biased;
                Some(outcome) = suspended.next() => self.finish(outcome),
                step = self.ready.1.recv() => match step {
                    Ok(step) => Some(step),
                    Err(_) => return,
                },
            };
            while let Some(step) = next.take() {
                before_step();
                let mut running = Box::pin(run(step));
                match poll_immediate(&mut running).await {
                    Some(outcome) => next = self.finish(outcome),
                    None => suspended.push(running),
                }
            }
        }
    }

    /// Queues the steps that became ready, except the first: its inputs are in this core's cache.
    fn finish(&self, (step, succeeded): (usize, bool)) -> Option<usize> {
        let mut next = None;
        for &waiter in self.waiters.waits_for(step) {
            if !succeeded {
                self.blocked[waiter].store(true, Ordering::Release);
            }
            if self.waiting[waiter].fetch_sub(1, Ordering::AcqRel) == 1 && *next.get_or_insert(waiter) != waiter {
                self.release(waiter);
            }
        }
        if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.ready.0.close();
        }
        next
    }

    fn release(&self, step: usize) {
        // The queue is closed early only by a panic, which ends the walk anyway.
        let _ = self.ready.0.try_send(step);
    }
}

struct CloseOnDrop<'a>(&'a Sender<usize>);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}
