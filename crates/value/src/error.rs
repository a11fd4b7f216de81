//! The one error of conversion, coercion and the codecs.

use std::fmt;

use crate::{Path, Step, Value};

/// What is wrong with a value, and where inside it. Displays as `at .a[0]: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    pub path: Path,
    pub message: String,
}

impl ValueError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Path::new(), message: message.into() }
    }

    /// The same error, seen from the container one step further out.
    pub fn within(mut self, step: Step) -> Self {
        self.path.prepend(step);
        self
    }
}

impl Value {
    /// Places an error about a child, unless that would reveal the keys or elements of a marked container.
    pub(crate) fn locate(&self, error: ValueError, position: usize) -> ValueError {
        if self.is_marked() { ValueError::new(error.message) } else { error.within(self.step_to(position)) }
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "at {}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ValueError {}
