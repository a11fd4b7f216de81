//! The canonical style of native syntax. Only spaces change, apart from a few legacy forms that are modernised.

mod layout;
mod legacy;

use std::borrow::Cow;

use crate::lexer::{Goal, Kind, tokenize};
use crate::parser::parse_tokens;
use crate::{Diagnostics, Source};

/// The text of a file in canonical style, unless it has syntax errors.
pub fn format(source: &Source) -> Result<String, Diagnostics> {
    let tokens = tokenize(&source.text, Goal::CodeWithComments);
    let mut code = Cow::from(&tokens);
    if tokens.iter().any(|token| token.kind == Kind::Comment) {
        code.to_mut().retain(|token| token.kind != Kind::Comment);
    }
    let (body, diagnostics) = parse_tokens(source, &code);
    diagnostics.into_result(())?;
    Ok(legacy::modernize(source, &body).map_or_else(|| layout::of_tokens(&source.text, &tokens), |text| lay_out(&text)))
}

/// Indents and aligns native syntax, and changes nothing but its spaces.
pub fn lay_out(text: &str) -> String {
    layout::of_tokens(text, &tokenize(text, Goal::CodeWithComments))
}
