//! The canonical style of native syntax. Only spaces change, apart from a few legacy forms that are modernised.

mod layout;
mod legacy;

pub use self::layout::lay_out;
use crate::{Diagnostics, Source, parse_native};

/// The text of a file in canonical style, unless it has syntax errors.
pub fn format(source: &Source) -> Result<String, Diagnostics> {
    let (body, diagnostics) = parse_native(source);
    diagnostics.into_result(())?;
    Ok(lay_out(&legacy::modernize(source, &body)))
}
