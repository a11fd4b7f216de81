//! Providers that you write in Rust, and that run in your process.
//!
//! You describe each type's attributes and implement its life cycle. The library plans the changes, and orders,
//! journals and checks them as it does a plugin's. `examples/provider.rs` is a whole one.
//!
//! Methods are called on the library's threads, several at once, and may block. A panic in one fails that object
//! alone. If it was being changed, it stays on record as interrupted.

mod adapter;
mod schema;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tempeh_engine::Stop;

pub use self::schema::{Attribute, Schema, Type};
use crate::Value;

/// A provider's types. Give it to [`LoadOptions::provider`](crate::LoadOptions::provider).
#[derive(Clone, Default)]
#[must_use]
pub struct Provider {
    config: Schema,
    resources: BTreeMap<String, Arc<dyn Resource>>,
    data_sources: BTreeMap<String, Arc<dyn DataSource>>,
}

impl Provider {
    /// One without types or arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares the arguments of its `provider` block.
    pub fn config(self, schema: Schema) -> Self {
        Self { config: schema, ..self }
    }

    /// Adds a resource type, by its whole name: `notes_note`, for a provider called `notes`.
    pub fn resource(mut self, name: impl Into<String>, resource: impl Resource) -> Self {
        self.resources.insert(name.into(), Arc::new(resource));
        self
    }

    /// Adds a data source, by its whole name.
    pub fn data_source(mut self, name: impl Into<String>, data_source: impl DataSource) -> Self {
        self.data_sources.insert(name.into(), Arc::new(data_source));
        self
    }
}

/// A type of managed object. Objects are values that fit its schema; optional and computed attributes may be left out.
#[expect(clippy::missing_errors_doc, reason = "the errors are the implementer's")]
pub trait Resource: Send + Sync + 'static {
    /// Its attributes. Stored objects lose those that you remove, and have null for those that you add.
    fn schema(&self) -> Schema;

    /// Makes an object. Returns `planned` with a value for each attribute that is unknown, and no other change.
    fn create(&self, planned: &Value, context: &Context) -> Result<Value, Failure>;

    /// The object as it really is, or `None` if it is gone.
    fn read(&self, prior: &Value, context: &Context) -> Result<Option<Value>, Failure>;

    /// Changes an object in place, and returns what [`Self::create`] would.
    fn update(&self, prior: &Value, planned: &Value, context: &Context) -> Result<Value, Failure>;

    /// Destroys an object.
    fn delete(&self, prior: &Value, context: &Context) -> Result<(), Failure>;

    /// Enough of the object with this ID for [`Self::read`] to find the rest. By default, importing is refused.
    fn import(&self, _id: &str, _context: &Context) -> Result<Value, Failure> {
        Err("This resource type cannot be imported.".into())
    }
}

/// A type of `data` block.
#[expect(clippy::missing_errors_doc, reason = "the errors are the implementer's")]
pub trait DataSource: Send + Sync + 'static {
    /// Its attributes.
    fn schema(&self) -> Schema;

    /// Returns `config` with the computed attributes set.
    fn read(&self, config: &Value, context: &Context) -> Result<Value, Failure>;
}

/// What a call is made under.
#[derive(Debug)]
pub struct Context {
    config: Value,
    stop: Stop,
}

impl Context {
    /// The arguments of the object's `provider` block. While planning, some may be unknown.
    pub fn provider_config(&self) -> &Value {
        &self.config
    }

    /// Whether the plan or apply was cancelled. It waits for running calls, so a long one should look at this.
    pub fn is_cancelled(&self) -> bool {
        self.stop.is_requested()
    }
}

/// Why a call failed. Any error or string converts to it. Its text is shown, so keep secrets out of that.
///
/// A failed creation, update or deletion is taken to have done nothing, unless it says what it is [`Self::leaving`].
#[derive(Debug)]
pub struct Failure {
    error: Box<dyn std::error::Error + Send + Sync>,
    object: Option<Value>,
}

impl Failure {
    /// Has the state keep the object as it now is. One that was being created is tainted, and so replaced next time.
    #[must_use]
    pub fn leaving(self, object: Value) -> Self {
        Self { object: Some(object), ..self }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), object: None }
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("resources", &self.resources.keys())
            .field("data_sources", &self.data_sources.keys())
            .finish_non_exhaustive()
    }
}
