//! Calling asynchronous code from code that blocks.

use crate::Failure;

/// Runs the work on a thread of its own, since the caller may be inside another runtime.
pub fn wait<T: Send>(work: impl Future<Output = T> + Send) -> Result<T, Failure> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(runtime.map_err(Failure::other)?.block_on(work))
    };
    let outcome = std::thread::scope(|scope| scope.spawn(run).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
