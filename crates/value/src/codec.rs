//! What the JSON and msgpack codecs have in common.

use ecow::EcoString;

use crate::{Kind, ObjectType, Type, Value, ValueError};

/// How deeply decoded values may nest, so that nothing that recurses over one can run out of stack.
const MAX_DEPTH: usize = 256;

/// The depth of a value inside a container at `depth`.
pub(crate) fn deeper(depth: usize) -> Result<usize, ValueError> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(ValueError::new(format!("nested more than {MAX_DEPTH} levels deep")))
    }
}

/// Whether the value can be written as a `ty` without converting it first, its children aside.
pub(crate) fn has_outline_of(value: &Value, ty: &Type) -> bool {
    match (value.kind(), ty) {
        (Kind::Null(_) | Kind::Unknown(..), _)
        | (Kind::Bool(_), Type::Bool)
        | (Kind::Number(_), Type::Number)
        | (Kind::String(_), Type::String)
        | (Kind::List(_), Type::List(_))
        | (Kind::Set(_), Type::Set(_))
        | (Kind::Map(_), Type::Map(_)) => true,
        (Kind::Tuple(items), Type::Tuple(types)) => items.len() == types.len(),
        (Kind::Object(entries), Type::Object(object)) => crate::keys::same_keys(entries.keys, object.keys()),
        _ => false,
    }
}

/// The type of the child at `position` of a container of the type `ty`.
pub(crate) fn child_type(ty: &Type, position: usize) -> Option<&Type> {
    ty.element().or_else(|| ty.children().get(position))
}

pub(crate) fn finish_sequence(ty: &Type, items: Vec<Value>) -> Result<Value, ValueError> {
    match ty {
        Type::Tuple(types) if types.len() != items.len() => Err(wrong_tuple_length(ty)),
        Type::Tuple(_) => Ok(Value::tuple(items)),
        _ => check_one_type(ty, &items).map(|()| Value::sequence_of(ty, items)),
    }
}

pub(crate) fn wrong_tuple_length(ty: &Type) -> ValueError {
    ValueError::new(format!("expected a tuple of {} elements", ty.children().len()))
}

pub(crate) fn finish_map(ty: &Type, entries: Vec<(EcoString, Value)>) -> Result<Value, ValueError> {
    let (keys, values) = crate::keys::sorted_by_key(entries);
    check_one_type(ty, &values).map(|()| Value::map_with_keys(ty, keys, values))
}

fn check_one_type(ty: &Type, items: &[Value]) -> Result<(), ValueError> {
    if ty.has_dynamic() && !Value::have_one_type(items) {
        return Err(ValueError::new("the elements of a collection must have one type"));
    }
    Ok(())
}

/// Gathers an object's attributes in any order, and fastest in sorted order. Those left out are null.
pub(crate) struct ObjectBuilder<'a> {
    ty: &'a ObjectType,
    values: Vec<Value>,
}

impl<'a> ObjectBuilder<'a> {
    pub(crate) fn new(ty: &'a ObjectType) -> Self {
        Self { ty, values: Vec::with_capacity(ty.len()) }
    }

    pub(crate) fn index_of(&self, name: &str) -> Option<usize> {
        let next = self.values.len();
        if self.ty.names().get(next).is_some_and(|expected| expected == name) {
            return Some(next);
        }
        self.ty.index_of(&crate::text::normalize(name.into()))
    }

    pub(crate) fn set(&mut self, index: usize, value: Value) {
        if index < self.values.len() {
            self.values[index] = value;
        } else {
            self.fill_up_to(index);
            self.values.push(value);
        }
    }

    fn fill_up_to(&mut self, end: usize) {
        self.values.extend(self.ty.types()[self.values.len()..end].iter().cloned().map(Value::null));
    }

    pub(crate) fn finish(mut self) -> Value {
        self.fill_up_to(self.ty.len());
        Value::object_of(self.ty, self.values)
    }
}

pub(crate) fn unexpected_attribute(name: &str) -> ValueError {
    ValueError::new(format!("the attribute {name:?} is not expected"))
}
