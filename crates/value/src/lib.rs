//! The language's types and values, conversion between them, provider schemas, and their wire formats.
//!
//! Invariants:
//! - This crate knows no syntax and does no I/O.
//! - A [`Value`] is immutable, at most 32 bytes, and cloned without allocating. Whether it holds an unknown or a mark
//!   is known in constant time.
//! - Strings and keys are in Unicode normal form C, and keys are sorted.
//! - A set is free of duplicates and in OpenTofu's order; the marks of its elements sit on the set itself.
//! - The type of a value never has optional attributes: only constraints do.
//! - Neither `Debug` nor any error shows a sensitive or ephemeral value.

mod codec;
mod convert;
mod error;
pub mod json;
mod keys;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod refinements;
pub mod schema;
pub mod text;
mod types;
mod unify;
mod value;

pub use convert::{can_convert, convert};
pub use ecow::EcoString;
pub use error::ValueError;
pub use marks::{Marks, PathMarks};
pub use number::{Number, NumberError};
pub use path::{Path, Step};
pub use refinements::{NumberBound, Refinements};
pub use types::{ObjectType, TupleType, Type};
pub use unify::unify;
pub use value::{Entries, Kind, Value};
