//! The arguments of a method or key provider. Null is the same as absent.

use tempeh_lang::{Scope, eval, eval_as};
use tempeh_syntax::{Attribute, Body, Diagnostic, Diagnostics};
use tempeh_value::{Type, Value, convert};

use super::{Keys, ROOT, Visit};

pub(crate) struct Arguments<'a> {
    visit: &'a Visit<'a>,
    attributes: Vec<Attribute>,
    /// Empty, for its place.
    body: Body,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(visit: &'a Visit<'a>, body: &Body, names: &[&'static str]) -> Result<Self, Diagnostics> {
        let (mut reader, mut diagnostics) = (body.reader(), Diagnostics::new());
        let attributes = names.iter().filter_map(|name| reader.attribute(name)).cloned().collect();
        reader.finish(&mut diagnostics);
        diagnostics.into_result(Self { visit, attributes, body: Body::empty(body.span) })
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<String>, Diagnostics> {
        self.get(name, &Type::String, "a string", |value| value.as_str().map(str::to_owned))
    }

    /// One that is empty counts as missing.
    pub(super) fn required_text(&self, name: &str) -> Result<String, Diagnostics> {
        self.text(name)?.filter(|text| !text.is_empty()).ok_or_else(|| self.body.missing_argument(name).into())
    }

    pub(super) fn required_count(&self, name: &str) -> Result<usize, Diagnostics> {
        self.count(name)?.ok_or_else(|| self.body.missing_argument(name).into())
    }

    pub(super) fn is_on(&self, name: &str) -> Result<bool, Diagnostics> {
        Ok(self.get(name, &Type::Bool, "true or false", Value::as_bool)? == Some(true))
    }

    pub(crate) fn texts(&self, name: &str) -> Result<Option<Vec<String>>, Diagnostics> {
        let texts = |list: &Value| list.elements()?.iter().map(|item| item.as_str().map(str::to_owned)).collect();
        self.get(name, &Type::list(Type::String), "a list of strings", texts)
    }

    pub(super) fn count(&self, name: &str) -> Result<Option<usize>, Diagnostics> {
        self.get(name, &Type::Number, "a whole number", |value| value.as_number()?.as_usize())
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<Vec<u8>, Diagnostics> {
        Ok(self.get(name, &Type::Dynamic, "a list of numbers from 0 to 255", bytes)?.unwrap_or_default())
    }

    pub(crate) fn keys(&self, name: &str) -> Result<Option<Keys>, Diagnostics> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        let mut value = eval(&attribute.expr, self.visit)?.unmark_deep().0;
        // JSON names a key provider in a plain string.
        if value.as_str().is_some_and(|text| text.starts_with(ROOT)) {
            value = self.visit.resolve(&attribute.expr.as_quoted_traversal()?)?.0;
        }
        let key = |name| value.entries()?.get(name).map_or(Some(Vec::new()), bytes);
        match key("encryption_key").zip(key("decryption_key")) {
            Some((encryption, decryption)) => Ok(Some(Keys { encryption, decryption })),
            None if value.is_null() => Ok(None),
            None => Err(unsuitable(attribute, "a key provider, such as key_provider.pbkdf2.main")),
        }
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn get<T>(
        &self,
        name: &str,
        ty: &Type,
        wanted: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, Diagnostics> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        match eval_as(&attribute.expr, self.visit, ty)?.unmark_deep().0 {
            value if value.is_null() => Ok(None),
            value => read(&value).map(Some).ok_or_else(|| unsuitable(attribute, wanted)),
        }
    }
}

fn unsuitable(attribute: &Attribute, wanted: &str) -> Diagnostics {
    let detail = format!("{} must be {wanted}, known before planning.", attribute.name);
    Diagnostic::error("Unsuitable value", detail).at(attribute.expr.span).into()
}

fn bytes(value: &Value) -> Option<Vec<u8>> {
    if value.is_null() {
        return Some(Vec::new());
    }
    let list = convert(value, &Type::list(Type::Number)).ok()?;
    list.elements()?.iter().map(|byte| u8::try_from(byte.as_number()?.as_i64()?).ok()).collect()
}
