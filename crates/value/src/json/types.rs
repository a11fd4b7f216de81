//! Types as JSON: `"string"`, `["list","number"]`, `["object",{"a":"bool"},["a"]]`.

use ecow::EcoString;
use serde::ser::{Serialize, Serializer};

use super::reader::{Reader, Result, Token};
use super::write_string;
use crate::{ObjectType, Type};

fn keyword(ty: &Type) -> &'static str {
    match ty {
        Type::Dynamic => "dynamic",
        Type::Bool => "bool",
        Type::Number => "number",
        Type::String => "string",
        Type::List(_) => "list",
        Type::Set(_) => "set",
        Type::Map(_) => "map",
        Type::Tuple(_) => "tuple",
        Type::Object(_) => "object",
    }
}

fn optional_names(object: &ObjectType) -> Vec<&str> {
    (0..object.len())
        .filter(|&index| object.is_optional_at(index))
        .map(|index| object.names()[index].as_str())
        .collect()
}

pub fn encode_type(ty: &Type, out: &mut Vec<u8>) {
    if ty.is_primitive() || ty.is_dynamic() {
        return write_string(keyword(ty), out);
    }
    out.push(b'[');
    write_string(keyword(ty), out);
    out.push(b',');
    match ty {
        Type::Tuple(types) => write_each(*b"[]", types.iter(), out, encode_type),
        Type::Object(object) => {
            write_each(*b"{}", object.iter(), out, |(name, ty), out| {
                write_string(name, out);
                out.push(b':');
                encode_type(ty, out);
            });
            let optional = optional_names(object);
            if !optional.is_empty() {
                out.push(b',');
                write_each(*b"[]", optional.into_iter(), out, write_string);
            }
        }
        _ => encode_type(&ty.children()[0], out),
    }
    out.push(b']');
}

fn write_each<T>(
    brackets: [u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

/// The same form as [`encode_type`] writes, for types inside larger documents.
impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let keyword = keyword(self);
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => (keyword, element).serialize(serializer),
            Self::Tuple(types) => (keyword, &types[..]).serialize(serializer),
            Self::Object(object) => {
                let attributes: std::collections::BTreeMap<_, _> = object.iter().collect();
                match optional_names(object) {
                    optional if optional.is_empty() => (keyword, attributes).serialize(serializer),
                    optional => (keyword, attributes, optional).serialize(serializer),
                }
            }
            _ => keyword.serialize(serializer),
        }
    }
}

pub fn decode_type(bytes: &[u8]) -> Result<Type> {
    Reader::document(bytes, read_type)
}

pub(super) fn read_type(reader: &mut Reader<'_>) -> Result<Type> {
    let ty = match reader.token()? {
        Token::String(name) => {
            [Type::String, Type::Number, Type::Bool, Type::Dynamic].into_iter().find(|ty| keyword(ty) == name)
        }
        Token::Array => {
            let (mut kind, mut ty) = (None, None);
            reader.elements(|reader| {
                match (&kind, &ty) {
                    (None, _) => kind = Some(reader.string()?),
                    (Some(kind), None) => ty = Some(read_contents(reader, kind)?),
                    (_, Some(Type::Object(object))) => ty = Some(read_optional_names(reader, object)?),
                    _ => return Err(reader.expected("the end of a type")),
                }
                Ok(())
            })?;
            ty
        }
        _ => None,
    };
    ty.ok_or_else(|| reader.expected("a type"))
}

fn read_contents(reader: &mut Reader<'_>, kind: &str) -> Result<Type> {
    match kind {
        "list" => read_type(reader).map(Type::list),
        "set" => read_type(reader).map(Type::set),
        "map" => read_type(reader).map(Type::map),
        "tuple" if reader.punctuation(b'[') => {
            let mut types = Vec::new();
            reader.elements(|reader| read_type(reader).map(|ty| types.push(ty)))?;
            Ok(Type::tuple(types))
        }
        "object" if reader.punctuation(b'{') => {
            let mut attributes: Vec<(EcoString, Type)> = Vec::new();
            reader.members(|reader, name| read_type(reader).map(|ty| attributes.push((name.into(), ty))))?;
            Ok(Type::object(attributes))
        }
        // Go writes `null` for a list or map that was never allocated.
        "tuple" if matches!(reader.token()?, Token::Null) => Ok(Type::tuple([])),
        "object" if matches!(reader.token()?, Token::Null) => Ok(Type::object::<EcoString>([])),
        _ => Err(reader.expected("a type")),
    }
}

fn read_optional_names(reader: &mut Reader<'_>, object: &ObjectType) -> Result<Type> {
    let mut optional = vec![false; object.len()];
    if !reader.punctuation(b'[') {
        return Err(reader.expected("a list of optional attributes"));
    }
    reader.elements(|reader| {
        let index = object.index_of(&reader.string()?).ok_or_else(|| reader.expected("the name of an attribute"))?;
        optional[index] = true;
        Ok(())
    })?;
    Ok(ObjectType::from_parts(object.keys().clone(), object.types().to_vec(), optional).into())
}
