//! Threads for work that only computes. They are a pool of our own: rayon's global one is the embedding program's.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Evaluation recurses as deeply as expressions and templates may nest, so every thread that evaluates has this much.
pub const STACK_SIZE: usize = 32 << 20;

/// Without it, as when the system has no threads to spare, callers do their own work.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(count()).stack_size(STACK_SIZE).build().ok());

/// How many threads are worth running at once. `RAYON_NUM_THREADS` overrides the number of cores.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        let cores = asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        // Each core gets two stacks, which must not use up a limited address space.
        let space = crate::process::address_space().and_then(|bytes| usize::try_from(bytes).ok());
        space.map_or(cores, |bytes| (bytes / 16 / STACK_SIZE).clamp(1, cores))
    });
    *COUNT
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
