//! Values as msgpack, the form that providers exchange. It carries unknowns and their refinements, but no marks.

mod decode;
mod encode;

pub use decode::{decode, decode_ignoring_extra};
pub use encode::encode;

/// The extension type of an unknown with refinements, whose body is a map with the keys below.
const REFINED_UNKNOWN: i8 = 12;
const IS_NULL: u8 = 1;
const PREFIX: u8 = 2;
const LOWER_BOUND: u8 = 3;
const UPPER_BOUND: u8 = 4;
const MIN_LENGTH: u8 = 5;
const MAX_LENGTH: u8 = 6;
