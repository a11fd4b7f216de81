//! What must hold of our parsers for any bytes. Each function panics if it does not.
//!
//! `fuzz/` hands them to libFuzzer. This crate's test feeds them seeded mutations of the inputs in `fuzz/seeds`.

mod language;
mod names;
mod stored;
mod values;

pub use language::{expressions, hcl};
pub use names::names;
pub use stored::stored;
pub use values::values;
