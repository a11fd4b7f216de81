//! Validates, plans and applies: graph passes, the walker, and the life of each resource instance.
//!
//! This crate knows neither the terminal, nor the plugin protocol, nor where a state is kept. It reports through
//! diagnostics and typed events, and changes a state only through records that it also hands to a journal. Results
//! never depend on the order in which steps happened to run, and a walk in which a step failed always reports an
//! error. `docs/architecture.md` says which of its modules may use which.

mod apply;
mod client;
mod dag;
mod drawing;
mod engine;
mod eval;
mod explain;
mod graph;
mod inspect;
mod mock;
mod moves;
mod object;
mod plan;
mod profile;
mod providers;
mod schedule;
mod stop;
mod validate;
mod walker;

pub use engine::Engine;
pub use eval::{Parallelism, is_failed_condition};
pub use plan::{PlanOptions, Refresh};
pub use profile::Profile;
pub use providers::Providers;
pub use stop::Stop;
