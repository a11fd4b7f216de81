//! What no recorded scenario reaches: odd schemas, hostile text, huge collections, and the passing of time.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod diagnostics;
mod fixture;
mod plan;
mod progress;
