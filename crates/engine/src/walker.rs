//! Runs the steps of a graph on all cores, each after those that it waits for.
//!
//! Every thread takes ready steps from one queue and drives their futures itself, so steps may borrow, and a step that
//! never waits costs no task. The runtime only serves the providers' sockets and processes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_channel::{Receiver, Sender};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::Handle;

use crate::dag::Dag;

/// Evaluation recurses as deeply as expressions and templates may nest.
pub const STACK_SIZE: usize = 32 << 20;
/// Below this, starting a thread costs more than it gains.
const STEPS_FOR_THREADS: usize = 64;

/// Visits every step whose predecessors all returned true.
pub(crate) fn walk<F: Future<Output = bool>>(runtime: &Handle, dag: &Dag, visit: impl Fn(usize) -> F + Sync) {
    if dag.len() == 0 {
        return;
    }
    let progress = Progress::new(dag);
    let work = || runtime.block_on(progress.work(&visit));
    std::thread::scope(|scope| {
        let threads = if dag.len() < STEPS_FOR_THREADS { 1 } else { rayon::current_num_threads() };
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            drop(std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work));
        }
        work();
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

    async fn work<F: Future<Output = bool>>(&self, visit: impl Fn(usize) -> F) {
        let _stop_others_on_panic = CloseOnDrop(&self.ready.0);
        let visit = &visit;
        let run = |step: usize| async move { (step, !self.blocked[step].load(Ordering::Acquire) && visit(step).await) };
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some((step, succeeded)) = running.next() => self.finish(step, succeeded),
                step = self.ready.1.recv() => match step {
                    Ok(step) => running.push(run(step)),
                    Err(_) => return,
                },
            }
        }
    }

    fn finish(&self, step: usize, succeeded: bool) {
        for &waiter in self.waiters.waits_for(step) {
            if !succeeded {
                self.blocked[waiter].store(true, Ordering::Release);
            }
            if self.waiting[waiter].fetch_sub(1, Ordering::AcqRel) == 1 {
                self.release(waiter);
            }
        }
        if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.ready.0.close();
        }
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
