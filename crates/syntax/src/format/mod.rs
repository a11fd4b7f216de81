//! The canonical style of native syntax. Only spaces change, apart from a few legacy forms that are modernised.

mod layout;
mod legacy;
mod skim;

use crate::lexer::{Goal, tokenize};
use crate::{Diagnostics, Source, parse_native};

/// The text of a file in canonical style, unless it has syntax errors.
pub fn format(source: &Source) -> Result<String, Diagnostics> {
    let tokens = tokenize(&source.text, Goal::CodeWithComments);
    if skim::is_plain(&source.text, &tokens) {
        debug_assert_eq!(modernized(source), Ok(None), "skimming accepted what it must leave to the parser");
    } else if let Some(text) = modernized(source)? {
        return Ok(lay_out(&text));
    }
    Ok(layout::of_tokens(&source.text, &tokens))
}

fn modernized(source: &Source) -> Result<Option<String>, Diagnostics> {
    let (body, diagnostics) = parse_native(source);
    diagnostics.into_result(body).map(|body| legacy::modernize(source, &body))
}

/// Indents and aligns native syntax, and changes nothing but its spaces.
pub fn lay_out(text: &str) -> String {
    layout::of_tokens(text, &tokenize(text, Goal::CodeWithComments))
}
