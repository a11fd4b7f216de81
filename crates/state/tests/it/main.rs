#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod file;
mod journal;
