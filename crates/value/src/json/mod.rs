//! Values and types as JSON, with the bytes that OpenTofu writes.
//!
//! Where the type says dynamic, a value travels as `{"value":…,"type":…}`. Encoders append to the caller's buffer,
//! write sensitive values like any other, and refuse unknown and ephemeral ones.

mod decode;
mod encode;
mod reader;
mod types;

pub use decode::{decode, decode_ignoring_extra, decode_implied};
pub use encode::{encode, to_plain_string, write_string};
pub use types::{decode_type, encode_type};
