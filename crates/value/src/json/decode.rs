//! Reading values.

use ecow::EcoString;

use super::reader::{Reader, Result, Token};
use super::types::read_type;
use crate::codec::{ObjectBuilder, child_type, finish_map, finish_sequence, unexpected_attribute, wrong_tuple_length};
use crate::{Number, ObjectType, Step, Type, Value, ValueError, convert};

/// Reads a value of the given type. Attributes that the JSON lacks are null.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value> {
    Reader::document(bytes, |reader| Decoder { ignores_extra: false }.value(reader, ty))
}

/// As [`decode`], but attributes that the type lacks are dropped instead of refused.
pub fn decode_ignoring_extra(bytes: &[u8], ty: &Type) -> Result<Value> {
    Reader::document(bytes, |reader| Decoder { ignores_extra: true }.value(reader, ty))
}

/// Reads any JSON, as `jsondecode` does: arrays become tuples, and objects become objects.
pub fn decode_implied(bytes: &[u8]) -> Result<Value> {
    Reader::document(bytes, |reader| read_implied(reader).inspect(|_| reader.skip_surplus_closing()))
}

fn read_implied(reader: &mut Reader<'_>) -> Result<Value> {
    Ok(match reader.token()? {
        Token::Null => Value::NULL,
        Token::Bool(value) => value.into(),
        Token::Number(text) => number(text)?,
        Token::String(text) => Value::from(&*text),
        Token::Array => {
            let mut items = Vec::new();
            reader.elements(|reader| read_implied(reader).map(|item| items.push(item)))?;
            Value::tuple(items)
        }
        Token::Object => {
            let mut entries: Vec<(EcoString, Value)> = Vec::with_capacity(8);
            reader.members(|reader, key| read_implied(reader).map(|value| entries.push((key.into(), value))))?;
            if entries.is_sorted_by(|left, right| left.0 < right.0 && left.0.is_ascii() && right.0.is_ascii()) {
                return Ok(Value::object(entries));
            }
            let object = Value::object(entries.iter().cloned());
            let conflicts =
                |(key, value): &(EcoString, Value)| object.attr(key).is_some_and(|kept| kept.ty() != value.ty());
            if object.len() < entries.len() && entries.iter().any(conflicts) {
                return Err(ValueError::new("a JSON object repeats a key with a value of another type"));
            }
            object
        }
    })
}

fn number(text: &str) -> Result<Value> {
    Number::parse(text).map(Value::from).map_err(|error| ValueError::new(error.to_string()))
}

#[derive(Clone, Copy)]
struct Decoder {
    ignores_extra: bool,
}

impl Decoder {
    fn value(self, reader: &mut Reader<'_>, ty: &Type) -> Result<Value> {
        match (reader.token()?, ty) {
            (Token::Null, _) => Ok(Value::null(ty.clone())),
            (Token::String(text), Type::String) => Ok(Value::from(&*text)),
            (Token::Bool(value), Type::Bool) => Ok(value.into()),
            (Token::Number(text), Type::Number) => number(text),
            (Token::Number(text), Type::String) => Ok(text.into()),
            (Token::Bool(value), Type::String) => convert(&value.into(), ty),
            (Token::String(text), Type::Bool | Type::Number) => convert(&Value::from(&*text), ty),
            (Token::Array, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.sequence(reader, ty),
            (Token::Object, Type::Map(element)) => self.map(reader, ty, element),
            (Token::Object, Type::Object(object)) => self.object(reader, object),
            (Token::Object, Type::Dynamic) => self.dynamic(reader),
            (_, Type::Dynamic) => Err(ValueError::new("expected an object that holds a value and its type")),
            _ => Err(ValueError::new(format!("expected {}", ty.constraint_name()))),
        }
    }

    fn sequence(self, reader: &mut Reader<'_>, ty: &Type) -> Result<Value> {
        let mut items = Vec::new();
        reader.elements(|reader| {
            let element = child_type(ty, items.len()).ok_or_else(|| wrong_tuple_length(ty))?;
            items.push(self.value(reader, element).map_err(|error| error.within(Step::index(items.len())))?);
            Ok(())
        })?;
        finish_sequence(ty, items)
    }

    fn map(self, reader: &mut Reader<'_>, ty: &Type, element: &Type) -> Result<Value> {
        let mut entries = Vec::new();
        reader.members(|reader, key| {
            entries.push((key.into(), self.value(reader, element).map_err(|error| error.within(Step::index(key)))?));
            Ok(())
        })?;
        finish_map(ty, entries)
    }

    fn object(self, reader: &mut Reader<'_>, ty: &ObjectType) -> Result<Value> {
        let mut object = ObjectBuilder::new(ty);
        reader.members(|reader, name| match object.index_of(name) {
            Some(index) => {
                let value = self.value(reader, &ty.types()[index]).map_err(|error| error.within(Step::attr(name)))?;
                object.set(index, value);
                Ok(())
            }
            None if self.ignores_extra => reader.skip_value(),
            None => Err(unexpected_attribute(name)),
        })?;
        Ok(object.finish())
    }

    fn dynamic(self, reader: &mut Reader<'_>) -> Result<Value> {
        let (mut ty, mut at_value) = (None, None);
        reader.members(|reader, key| match key {
            "type" => read_type(reader).map(|read| ty = Some(read)),
            "value" => {
                at_value = Some(reader.clone());
                reader.skip_value()
            }
            _ => Err(unexpected_attribute(key)),
        })?;
        let (ty, mut at_value) =
            ty.zip(at_value).ok_or_else(|| ValueError::new("expected both a value and its type"))?;
        self.value(&mut at_value, &ty)
    }
}
