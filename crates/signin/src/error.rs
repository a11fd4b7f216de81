//! A mistake in the arguments, and a failure to get something.

use std::fmt::Display;

/// A whole sentence about an argument.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// The texts are clauses, and hold no credential.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Denied(String),
    /// The server cannot be reached, or is in trouble. That may pass.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn other(problem: impl Display) -> Self {
        Self::Other(problem.to_string())
    }

    /// The same kind of failure, in other words.
    pub(crate) fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Denied(problem) => Self::Denied(reword(problem)),
            Self::Unavailable(problem) => Self::Unavailable(reword(problem)),
            Self::Other(problem) => Self::Other(reword(problem)),
        }
    }
}

impl From<tempeh_http::Error> for Failure {
    fn from(error: tempeh_http::Error) -> Self {
        if error.is_transient { Self::Unavailable(error.to_string()) } else { Self::other(error) }
    }
}
