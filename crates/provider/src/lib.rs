//! What a provider is: the trait that the engine calls, schemas, and the built-in provider.
//!
//! Values cross the trait without marks, but for the concealed outputs of a remote state. No call panics or returns a
//! Rust error: whatever goes wrong is a diagnostic in its [`Reply`]. A schema is kept in the protocol's encoding until
//! it is needed, which is why [`wire`] is here. Nothing here starts a process or knows the graph.

mod api;
mod builtin;
mod reply;
mod request;
mod schema;
pub mod wire;

pub use api::{Progress, Provider, ProviderFactory};
pub use builtin::{BuiltinFactory, RemoteStateReader, remote_state_with};
pub use reply::{Changed, Deferral, Diagnostic, Imported, Lease, Listed, Object, Opened, Reply};
pub use request::{
    ApplyRequest, ImportKey, ListRequest, MoveRequest, PlanRequest, RawIdentity, RawState, ReadRequest, identity_text,
};
pub use schema::{FunctionSchema, IdentitySchema, Parameter, ProviderSchema, ResourceSchema, SchemaError};
