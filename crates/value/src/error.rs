//! The one error of conversion, coercion and the codecs.

use std::fmt;

use crate::{Path, Step};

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

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "at {}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ValueError {}
