//! Reading values.

use rmp::Marker;

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::{
    ObjectBuilder, child_type, deeper, finish_map, finish_sequence, unexpected_attribute, wrong_tuple_length,
};
use crate::{Number, NumberBound, ObjectType, Refinements, Step, Type, Value, ValueError, json};

type Result<T> = std::result::Result<T, ValueError>;

/// Reads a value of the given type.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value> {
    Decoder { rest: bytes, ignores_extra: false }.value(ty, 0)
}

/// As [`decode`], but attributes that the type lacks are dropped, and those that the value lacks are null.
pub fn decode_ignoring_extra(bytes: &[u8], ty: &Type) -> Result<Value> {
    Decoder { rest: bytes, ignores_extra: true }.value(ty, 0)
}

/// The start of a value: all of it, unless it is an array or map.
enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

struct Decoder<'a> {
    rest: &'a [u8],
    ignores_extra: bool,
}

#[cold]
fn expected(what: &str) -> ValueError {
    ValueError::new(format!("expected {what} in the msgpack data"))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| expected("valid UTF-8"))
}

impl<'a> Decoder<'a> {
    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value> {
        match (self.token()?, ty) {
            (Token::Nil, _) => Ok(Value::null(ty.clone())),
            (Token::Extension(_, [] | [_]), _) => Ok(Value::unknown(ty.clone())),
            (Token::Extension(REFINED_UNKNOWN, body), _) => Decoder { rest: body, ..*self }.refined_unknown(ty, depth),
            (Token::Bool(value), Type::Bool) => Ok(value.into()),
            (Token::Number(number), Type::Number) => Ok(number.into()),
            (Token::Bytes(text), Type::Number) => {
                Number::parse(utf8(text)?).map(Value::from).map_err(|_| expected("a number"))
            }
            // Some providers put raw bytes in strings. Refusing them would lose track of the object.
            (Token::Bytes(text), Type::String) => {
                Ok(str::from_utf8(text).map_or_else(|_| Value::from(&*String::from_utf8_lossy(text)), Value::from))
            }
            (Token::Array(2), Type::Dynamic) => {
                let Token::Bytes(type_json) = self.token()? else { return Err(expected("a type")) };
                self.value(&json::decode_type(type_json)?, deeper(depth)?)
            }
            (Token::Array(length), _) if ty.is_sequence() => self.sequence(ty, length, deeper(depth)?),
            (Token::Map(length), Type::Map(element)) => self.map(ty, element, length, deeper(depth)?),
            (Token::Map(length), Type::Object(object)) => self.object(object, length, deeper(depth)?),
            _ => Err(expected(&ty.constraint_name())),
        }
    }

    fn sequence(&mut self, ty: &Type, length: usize, depth: usize) -> Result<Value> {
        let mut items = Vec::with_capacity(length.min(1024));
        for position in 0..length {
            let element = child_type(ty, position).ok_or_else(|| wrong_tuple_length(ty))?;
            items.push(self.value(element, depth).map_err(|error| error.within(Step::index(position)))?);
        }
        finish_sequence(ty, items)
    }

    fn map(&mut self, ty: &Type, element: &Type, length: usize, depth: usize) -> Result<Value> {
        let mut entries = Vec::with_capacity(length.min(1024));
        for _ in 0..length {
            let key = self.string()?;
            entries.push((key.into(), self.value(element, depth).map_err(|error| error.within(Step::index(key)))?));
        }
        finish_map(ty, entries)
    }

    fn object(&mut self, ty: &ObjectType, length: usize, depth: usize) -> Result<Value> {
        if length < ty.len() && !self.ignores_extra {
            return Err(expected(&format!("{} attributes, not {length},", ty.len())));
        }
        let mut object = ObjectBuilder::new(ty);
        for _ in 0..length {
            let name = self.string()?;
            match object.index_of(name) {
                Some(index) => {
                    let value =
                        self.value(&ty.types()[index], depth).map_err(|error| error.within(Step::attr(name)))?;
                    object.set(index, value);
                }
                None if self.ignores_extra => self.skip_value()?,
                None => return Err(unexpected_attribute(name)),
            }
        }
        Ok(object.finish())
    }

    fn refined_unknown(&mut self, ty: &Type, depth: usize) -> Result<Value> {
        let Token::Map(length) = self.token()? else { return Err(expected("refinements")) };
        let mut refinements = Refinements::NONE;
        for _ in 0..length {
            match u8::try_from(self.count()?) {
                Ok(IS_NULL) if self.bool()? => return Ok(Value::null(ty.clone())),
                Ok(IS_NULL) => refinements.not_null = true,
                Ok(PREFIX) => refinements.prefix = crate::text::normalize(self.string()?.into()),
                Ok(LOWER_BOUND) => refinements.lower = Some(self.bound(depth)?),
                Ok(UPPER_BOUND) => refinements.upper = Some(self.bound(depth)?),
                Ok(MIN_LENGTH) => refinements.min_length = self.count()?,
                Ok(MAX_LENGTH) => refinements.max_length = Some(self.count()?),
                // The protocol lets later versions add refinements, and knowing less is always safe.
                _ => self.skip_value()?,
            }
        }
        Ok(Value::refined(ty.clone(), refinements))
    }

    fn bound(&mut self, depth: usize) -> Result<NumberBound> {
        let Token::Array(2) = self.token()? else { return Err(expected("a bound")) };
        let value =
            self.value(&Type::Number, deeper(depth)?)?.as_number().cloned().ok_or_else(|| expected("a number"))?;
        Ok(NumberBound { value, inclusive: self.bool()? })
    }

    fn bool(&mut self) -> Result<bool> {
        if let Token::Bool(value) = self.token()? { Ok(value) } else { Err(expected("a bool")) }
    }

    fn count(&mut self) -> Result<usize> {
        let count = if let Token::Number(number) = self.token()? { number.as_usize() } else { None };
        count.ok_or_else(|| expected("a whole number"))
    }

    fn string(&mut self) -> Result<&'a str> {
        if let Token::Bytes(text) = self.token()? { utf8(text) } else { Err(expected("a string")) }
    }

    fn skip_value(&mut self) -> Result<()> {
        let mut pending = 1_usize;
        while pending > 0 {
            pending = (pending - 1).saturating_add(match self.token()? {
                Token::Array(length) => length,
                Token::Map(length) => length.saturating_mul(2),
                _ => 0,
            });
        }
        Ok(())
    }

    fn token(&mut self) -> Result<Token<'a>> {
        let integer = |value: i64| Token::Number(Number::from_machine_integer(value));
        let float =
            |value: f64| Number::from_f64(value).map(Token::Number).ok_or_else(|| expected("a number, not NaN,"));
        let [marker] = self.array()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(value) => integer(value.into()),
            Marker::FixNeg(value) => integer(value.into()),
            Marker::U8 => integer(u8::from_be_bytes(self.array()?).into()),
            Marker::U16 => integer(u16::from_be_bytes(self.array()?).into()),
            Marker::U32 => integer(u32::from_be_bytes(self.array()?).into()),
            Marker::U64 => {
                let value = u64::from_be_bytes(self.array()?);
                i64::try_from(value).map_or_else(|_| Token::Number(value.into()), integer)
            }
            Marker::I8 => integer(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => integer(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => integer(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => integer(i64::from_be_bytes(self.array()?)),
            Marker::F32 => float(f32::from_be_bytes(self.array()?).into())?,
            Marker::F64 => float(f64::from_be_bytes(self.array()?))?,
            Marker::FixStr(length) => Token::Bytes(self.take(length.into())?),
            Marker::Str8 | Marker::Bin8 => self.bytes(1)?,
            Marker::Str16 | Marker::Bin16 => self.bytes(2)?,
            Marker::Str32 | Marker::Bin32 => self.bytes(4)?,
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.length(2)?),
            Marker::Array32 => Token::Array(self.length(4)?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.length(2)?),
            Marker::Map32 => Token::Map(self.length(4)?),
            Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
                self.extension(1 << (marker - Marker::FixExt1.to_u8()))?
            }
            Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
                let length = self.length(1 << (marker - Marker::Ext8.to_u8()))?;
                self.extension(length)?
            }
            Marker::Reserved => return Err(expected("a value")),
        })
    }

    fn extension(&mut self, length: usize) -> Result<Token<'a>> {
        Ok(Token::Extension(i8::from_be_bytes(self.array()?), self.take(length)?))
    }

    fn bytes(&mut self, length_width: usize) -> Result<Token<'a>> {
        let length = self.length(length_width)?;
        self.take(length).map(Token::Bytes)
    }

    fn length(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| expected("more bytes"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| expected("more bytes"))
    }
}
