//! Values that take long to free, which a process that is about to end need not do.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};

static FREES: AtomicBool = AtomicBool::new(true);

/// From now on every [`Bulky`] value is leaked. Only for a process that runs one command.
pub fn never_free() {
    FREES.store(false, Ordering::Relaxed);
}

pub struct Bulky<T>(Option<T>);

impl<T> From<T> for Bulky<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Bulky<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes the value")
    }
}

impl<T> DerefMut for Bulky<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only dropping takes the value")
    }
}

impl<T> Drop for Bulky<T> {
    fn drop(&mut self) {
        if !FREES.load(Ordering::Relaxed) {
            std::mem::forget(self.0.take());
        }
    }
}
