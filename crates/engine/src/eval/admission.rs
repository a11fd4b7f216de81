//! `-parallelism`: how many objects are worked on at once, and which go first when more are ready.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use parking_lot::Mutex;
use tempeh_config::addr::ProviderSource;
use tokio::sync::oneshot;

/// How many objects providers work on at once.
#[derive(Clone, Debug)]
pub struct Parallelism {
    /// Shared by all providers without a limit of their own.
    pub shared: NonZeroUsize,
    pub by_provider: BTreeMap<ProviderSource, NonZeroUsize>,
}

impl From<NonZeroUsize> for Parallelism {
    fn from(shared: NonZeroUsize) -> Self {
        Self { shared, by_provider: BTreeMap::new() }
    }
}

pub(crate) struct Admission {
    shared: Gate,
    by_provider: BTreeMap<ProviderSource, Gate>,
}

impl Admission {
    pub(super) fn new(limits: &Parallelism) -> Self {
        let by_provider =
            limits.by_provider.iter().map(|(source, limit)| (source.clone(), Gate::new(*limit))).collect();
        Self { shared: Gate::new(limits.shared), by_provider }
    }

    pub(crate) fn gate(&self, provider: &ProviderSource) -> &Gate {
        self.by_provider.get(provider).unwrap_or(&self.shared)
    }
}

/// A semaphore that admits the most urgent waiter first, and equals in the order they came.
pub(crate) struct Gate {
    pub capacity: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    inside: usize,
    arrivals: u64,
    waiting: BTreeMap<(Reverse<u32>, u64), oneshot::Sender<()>>,
}

pub(crate) struct Place<'a>(&'a Gate);

impl Gate {
    fn new(capacity: NonZeroUsize) -> Self {
        Self { capacity: capacity.get(), queue: Mutex::default() }
    }

    pub(crate) async fn enter(&self, urgency: u32) -> Place<'_> {
        let turn = {
            let mut queue = self.queue.lock();
            if queue.inside < self.capacity {
                queue.inside += 1;
                return Place(self);
            }
            let ((sender, turn), arrival) = (oneshot::channel(), queue.arrivals);
            queue.arrivals += 1;
            queue.waiting.insert((Reverse(urgency), arrival), sender);
            turn
        };
        // The sender lives in this gate until a place is handed over through it.
        let _ = turn.await;
        Place(self)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        while let Some((_, waiter)) = queue.waiting.pop_first() {
            if waiter.send(()).is_ok() {
                return;
            }
        }
        queue.inside -= 1;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[test]
    fn the_most_urgent_waiter_goes_first() {
        let (gate, order) = (&Gate::new(NonZeroUsize::MIN), &Mutex::new(Vec::new()));
        let first = pollster::block_on(gate.enter(0));
        let waiter = async |(name, urgency)| {
            let _place = gate.enter(urgency).await;
            order.lock().push(name);
        };
        let waiters = join_all([("short", 1), ("long", 9), ("short too", 1)].map(waiter));
        pollster::block_on(futures_util::future::join(waiters, async { drop(first) }));
        assert_eq!(*order.lock(), ["long", "short", "short too"]);
    }
}
