//! What the user wrote: addresses, typed modules and the module tree.
//!
//! This crate knows neither state nor providers, so the bodies of resources stay undecoded here. A module's files
//! are parsed once, however often it is called.

mod decode;
mod dialect;
mod early;
mod environment;
mod files;
mod inputs;
mod load;
pub mod module;
mod provider_rules;
mod references;
pub mod testing;
mod tree;
pub mod version;

pub use dialect::{Dialect, DialectError, Level, Rules, TestRules};
pub use early::{Early, EarlyScope};
pub use environment::Environment;
pub use files::{
    Snapshot, is_configuration_file, is_local_source, is_tofu_file, local_dir, parse_file, read_bytes, read_source,
    refuse_stack,
};
pub use inputs::{Input, Inputs, Prompt, read_values};
pub use load::{Loader, ModuleLocator, ModuleRequest, Origin};
pub use references::traversals;
pub use tree::{Config, ModuleId, ModuleNode};
