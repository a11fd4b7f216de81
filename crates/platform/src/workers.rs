//! Threads for work that only computes. They are a pool of our own: rayon's global one is the embedding program's.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Evaluation recurses as deeply as expressions and templates may nest, so every thread that evaluates has this much.
pub const STACK_SIZE: usize = 32 << 20;

/// Without it, as when the system has no threads to spare, callers do their own work.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    // Each core gets two stacks, which must not use up a limited address space.
    let space = rustix::process::getrlimit(rustix::process::Resource::As).current;
    let most = space.and_then(|bytes| usize::try_from(bytes).ok()).map(|bytes| (bytes / 16 / STACK_SIZE).max(1));
    let threads = most.map_or(0, |most| std::thread::available_parallelism().map_or(1, usize::from).min(most));
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE).build().ok()
});

/// How many threads are worth running at once.
pub fn count() -> usize {
    POOL.as_ref().map_or(1, ThreadPool::current_num_threads)
}

/// The results in order. No thread is handed fewer than `least` items, so for few items none is started.
pub fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    least: usize,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    let items: Vec<T> = items.into_iter().collect();
    if items.len() >= 2 * least
        && let Some(pool) = &*POOL
    {
        return pool.install(|| items.into_par_iter().with_min_len(least).map(work).collect());
    }
    items.into_iter().map(work).collect()
}
