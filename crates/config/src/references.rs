//! The variables that an expression or an undecoded body uses.

use tempeh_lang::visit_variables;
use tempeh_syntax::{Body, Expr, Traversal};

pub fn traversals(expr: &Expr) -> Vec<Traversal> {
    let mut found = Vec::new();
    visit_variables(expr, |traversal| found.push(traversal.clone()));
    found
}

/// Those of a body's own arguments, for bodies that have no nested blocks.
pub(crate) fn body_traversals(body: &Body) -> Vec<Traversal> {
    body.attributes.iter().flat_map(|attribute| traversals(&attribute.expr)).collect()
}
