//! What no recorded scenario reaches: odd schemas, hostile text, huge collections, and the passing of time.

mod diagnostics;
mod fixture;
mod plan;
mod progress;
