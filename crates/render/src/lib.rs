//! A plan, state, event or diagnostic as text or JSON.
//!
//! Invariants:
//! - This crate does not know how its inputs were computed, and writes only where its caller says.
//! - Diff bodies, resource headers, summary lines and every JSON shape are OpenTofu's, to the letter.
//! - Text shows a sensitive value only when asked to. JSON documents hold such values, and say which they are.
//! - No control character from a user or provider is written as it is, except by [`outputs::raw`].

pub mod diagnostics;
mod diff;
pub mod drawing;
pub mod explanation;
mod json;
mod module_tree;
pub mod outputs;
pub mod plan;
mod progress;
pub mod query;
pub mod review;
pub mod roots;
pub mod schema;
pub mod state;
pub mod stream;
mod style;

use std::sync::Arc;

pub use progress::{ERASE_BELOW, Format, Measure, Progress};
pub use style::{Ink, Product, Style, printable};
use tempeh_addr::{ProviderSource, ResourceName};
use tempeh_provider::{ProviderSchema, ResourceSchema};
use tempeh_syntax::Diagnostic;

/// Finds a provider's schema.
pub type Schemas<'a> = &'a (dyn Fn(&ProviderSource) -> Option<Arc<ProviderSchema>> + Sync);

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Nothing was written.
    #[error(transparent)]
    Invalid(#[from] Diagnostic),
}

impl From<RenderError> for Diagnostic {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Io(error) => Self::error("Cannot write the output", error.to_string()),
            RenderError::Invalid(diagnostic) => diagnostic,
        }
    }
}

fn resource_schema(
    schemas: Schemas<'_>,
    source: &ProviderSource,
    name: &ResourceName,
) -> Result<Arc<ResourceSchema>, Diagnostic> {
    schemas(source).and_then(|provider| provider.resource(name.mode, &name.ty).cloned()).ok_or_else(|| {
        let detail = format!("The provider {source} is not installed, or has no schema for {name}.");
        Diagnostic::error("Missing resource schema", detail)
    })
}

/// How many items one thread renders at a time. Fewer than this do not start the thread pool.
const CHUNK: usize = 256;
