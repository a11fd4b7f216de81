//! Providers and provisioners: their traits, their schemas, the plugin client and the built-in ones.
//!
//! Values cross this crate without marks. No call panics or returns a Rust error: whatever goes wrong
//! is a diagnostic in its [`Reply`]. No plugin outlives this process. Nothing here knows the graph.

mod api;
mod builtin;
mod plugin;
pub mod provisioner;
mod reply;
mod request;
mod schema;
pub mod wire;

pub use api::{Provider, ProviderFactory};
pub use builtin::{BuiltinFactory, RemoteStateReader};
pub use plugin::PluginFactory;
pub use reply::{Changed, Deferral, Diagnostic, Imported, Lease, Object, Opened, Reply};
pub use request::{ApplyRequest, ImportTarget, MoveRequest, PlanRequest, RawIdentity, RawState, ReadRequest};
pub use schema::{
    Capabilities, FunctionSchema, IdentitySchema, Parameter, ProviderSchema, ResourceSchema, SchemaError,
};
pub use tempeh_syntax::Severity;
