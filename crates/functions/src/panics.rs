//! Calling a library that panics on some bad input.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will become an ordinary error. A panic hook should then do nothing.
pub fn is_panic_expected() -> bool {
    IS_EXPECTED.get()
}

pub(crate) fn contain<T>(call: impl FnOnce() -> T) -> Option<T> {
    IS_EXPECTED.set(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    IS_EXPECTED.set(false);
    result.ok()
}
