//! What the user wrote: addresses, typed modules and the module tree.
//!
//! This crate knows neither state nor providers, so the bodies of resources stay undecoded here. A module's files
//! are parsed once, however often it is called.

pub mod addr;
pub mod version;
