//! Reading an expression by its form, without evaluating it.

use crate::{Expr, ExprKind, Name};

impl Expr {
    /// The text of a literal string. A JSON string counts as literal.
    pub fn as_string(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::String(text) => Some(text),
            ExprKind::JsonString(string) => Some(&string.text),
            _ => None,
        }
    }
}
