//! The arguments by which a key provider signs in to a cloud. They mean what they mean to that cloud's backend.

use tempeh_backend::remote_kind;
use tempeh_lang::eval;
use tempeh_signin::Arguments;
use tempeh_syntax::{Body, Diagnostics};
use tempeh_value::Value;

use super::Request;

type Values = Vec<(&'static str, Value)>;

impl Request<'_> {
    /// The values of the arguments with these names, and the body without them.
    pub(super) fn split(&self, names: &[&'static str]) -> Result<(Values, Body), Diagnostics> {
        let (mut reader, mut diagnostics) = (self.body.reader(), Diagnostics::new());
        let mut values = Vec::new();
        for &name in names {
            if let Some(attribute) = reader.attribute(name) {
                values.push((name, eval(&attribute.expr, self.visit)?.unmark_deep().0));
            }
        }
        let rest = reader.remainder(&mut diagnostics);
        diagnostics.into_result((values, rest))
    }

    pub(super) fn as_backend(&self, kind: &str, values: Values) -> Result<Arguments, Diagnostics> {
        let kind = remote_kind(kind).ok_or_else(|| self.error("Its cloud is not supported"))?;
        let (owner, values) = (self.block.to_string(), Value::object(values));
        let arguments = kind.arguments_for(owner, &values, self.visit.working_dir(), self.visit.env_vars());
        arguments.map_err(|error| self.invalid(error))
    }

    /// As [`Self::error`], for a whole sentence.
    pub(super) fn invalid(&self, sentence: impl std::fmt::Display) -> Diagnostics {
        self.error(format!("{sentence}").trim_end_matches('.'))
    }
}
