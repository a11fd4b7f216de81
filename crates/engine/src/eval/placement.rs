//! Giving a provider's diagnostics their place in the configuration.

use std::fmt::Display;

use tempeh_lang::Decoder;
use tempeh_provider::Reply;
use tempeh_syntax::{Diagnostic, Diagnostics, Span};

use super::{Outcome, Walk};

/// Where a provider's diagnostics belong.
pub(crate) struct Placement<'a> {
    pub span: Option<Span>,
    pub decoder: Option<&'a Decoder>,
    pub subject: &'a (dyn Display + Sync),
}

impl Placement<'_> {
    pub(crate) fn place(&self, problems: Vec<tempeh_provider::Diagnostic>) -> Diagnostics {
        let place = |problem: tempeh_provider::Diagnostic| {
            let span = problem.path.as_ref().zip(self.decoder).and_then(|(path, decoder)| decoder.span_of(path));
            Diagnostic::from(problem).at(span.or(self.span)).with_address(self.subject.to_string())
        };
        problems.into_iter().map(place).collect()
    }
}

impl Walk<'_> {
    /// A reply's result, or its errors. Its warnings are reported either way.
    pub(crate) fn accept<T>(&self, reply: Reply<T>, placement: &Placement<'_>) -> Outcome<T> {
        let diagnostics = placement.place(reply.diagnostics);
        match reply.result {
            _ if diagnostics.has_errors() => Err(diagnostics),
            Some(result) => {
                self.report(diagnostics);
                Ok(result)
            }
            None => Err(placement.place(vec![tempeh_provider::Diagnostic::error(
                "Provider gave no answer",
                "It gave neither a result nor an error.",
            )])),
        }
    }
}
