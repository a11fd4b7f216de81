//! Types and type constraints.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use ecow::EcoString;

use crate::keys::{Keys, find_key, same_keys, sorted_by_key};

/// A type, or a constraint on one. Cloning copies a pointer, and equality tries the pointer first.
///
/// Displays as a friendly name, such as `list of string`; `Debug` gives the whole type as the language spells it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// Any type (in a constraint), or a type not decided yet (of a null or unknown value).
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(TupleType),
    Object(ObjectType),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        let elements: Box<[Type]> = elements.into_iter().collect();
        let has_dynamic = elements.iter().any(Type::has_dynamic);
        let has_optional = elements.iter().any(Type::has_optional);
        Self::Tuple(TupleType(Arc::new(TupleData { elements, has_dynamic, has_optional })))
    }

    /// An object type from attributes in any order. Of two with one name, the later wins.
    pub fn object<K: Into<EcoString>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        Self::Object(ObjectType::new(attributes))
    }

    /// An object constraint from `(name, type, is optional)` in any order.
    pub fn object_with_optional<K: Into<EcoString>>(attributes: impl IntoIterator<Item = (K, Type, bool)>) -> Self {
        let (names, rest) = sorted_by_key(attributes.into_iter().map(|(name, ty, optional)| (name, (ty, optional))));
        let (types, optional) = rest.into_iter().unzip();
        Self::Object(ObjectType::from_parts(names, types, optional))
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Whether this is a list, set or map.
    pub fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// Whether this is a list, set or tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Tuple(_))
    }

    /// Whether this is a map or an object.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&ObjectType> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The types of a tuple's elements, an object's attributes or a collection's element.
    pub fn children(&self) -> &[Type] {
        match self {
            Self::Tuple(elements) => elements,
            Self::Object(object) => object.types(),
            _ => self.element().map_or(&[], std::slice::from_ref),
        }
    }

    /// Whether the dynamic type occurs at any depth.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Tuple(tuple) => tuple.0.has_dynamic,
            Self::Object(object) => object.0.has_dynamic,
            _ => self.element().is_some_and(Type::has_dynamic),
        }
    }

    /// Whether an optional attribute occurs at any depth.
    pub(crate) fn has_optional(&self) -> bool {
        match self {
            Self::Tuple(tuple) => tuple.0.has_optional,
            Self::Object(object) => object.0.has_optional,
            _ => self.element().is_some_and(Type::has_optional),
        }
    }

    /// The type that values converted to this constraint have: no attribute is optional, at any depth.
    pub fn without_optional(&self) -> Type {
        if !self.has_optional() {
            return self.clone();
        }
        let rebuild = || self.with_children(self.children().iter().map(Type::without_optional).collect());
        match self {
            Self::Object(object) => object.0.without_optional.get_or_init(rebuild).clone(),
            _ => rebuild(),
        }
    }

    /// The same kind of type around other [`children`](Self::children), none of them optional.
    pub(crate) fn with_children(&self, mut children: Vec<Type>) -> Type {
        let mut element = || children.pop().unwrap_or(Type::Dynamic);
        match self {
            Self::List(_) => Self::list(element()),
            Self::Set(_) => Self::set(element()),
            Self::Map(_) => Self::map(element()),
            Self::Tuple(_) => Self::tuple(children),
            Self::Object(object) => Self::Object(ObjectType::from_parts(object.keys().clone(), children, Vec::new())),
            _ => self.clone(),
        }
    }

    /// Whether both are the same kind of type, with the same attribute names or number of elements.
    pub(crate) fn has_shape_of(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Tuple(left), Self::Tuple(right)) => left.len() == right.len(),
            (Self::Object(left), Self::Object(right)) => same_keys(left.keys(), right.keys()),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Whether this type is `constraint`, except where that is dynamic.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        constraint.is_dynamic()
            || self == constraint
            || self.has_shape_of(constraint)
                && self.children().iter().zip(constraint.children()).all(|(given, wanted)| given.conforms_to(wanted))
    }

    /// As `Display` gives it, but the dynamic type reads as "any type".
    pub fn constraint_name(&self) -> String {
        self.to_string().replace("of dynamic", "of any single type").replace("dynamic", "any type")
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("dynamic"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Set(element) => write!(f, "set of {element}"),
            Self::Map(element) => write!(f, "map of {element}"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("any"),
            Self::List(element) => write!(f, "list({element:?})"),
            Self::Set(element) => write!(f, "set({element:?})"),
            Self::Map(element) => write!(f, "map({element:?})"),
            Self::Tuple(elements) => write!(f, "tuple({:?})", &elements[..]),
            Self::Object(object) => write!(f, "object({object:?})"),
            _ => write!(f, "{self}"),
        }
    }
}

/// The types of a tuple's elements; dereferences to a slice of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TupleType(Arc<TupleData>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct TupleData {
    elements: Box<[Type]>,
    has_dynamic: bool,
    has_optional: bool,
}

impl Deref for TupleType {
    type Target = [Type];

    fn deref(&self) -> &[Type] {
        &self.0.elements
    }
}

/// The attributes of an object, sorted by name.
#[derive(Clone)]
pub struct ObjectType(Arc<ObjectData>);

struct ObjectData {
    names: Keys,
    types: Box<[Type]>,
    /// One flag an attribute, or empty when none is optional.
    optional: Box<[bool]>,
    has_dynamic: bool,
    has_optional: bool,
    without_optional: OnceLock<Type>,
}

impl ObjectType {
    /// From attributes in any order. Of two with one name, the later wins.
    pub fn new<K: Into<EcoString>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        let (names, types) = sorted_by_key(attributes);
        Self::from_parts(names, types, Vec::new())
    }

    pub(crate) fn from_parts(names: Keys, types: Vec<Type>, optional: Vec<bool>) -> Self {
        let optional: Box<[bool]> = if optional.contains(&true) { optional.into() } else { Box::default() };
        Self(Arc::new(ObjectData {
            has_dynamic: types.iter().any(Type::has_dynamic),
            has_optional: !optional.is_empty() || types.iter().any(Type::has_optional),
            names,
            types: types.into(),
            optional,
            without_optional: OnceLock::new(),
        }))
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.0.names
    }

    pub fn names(&self) -> &[EcoString] {
        &self.0.names
    }

    /// The attributes' types, in the order of their names.
    pub fn types(&self) -> &[Type] {
        &self.0.types
    }

    pub fn len(&self) -> usize {
        self.0.types.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.types.is_empty()
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        find_key(self.names(), name)
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.index_of(name).map(|index| &self.0.types[index])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&EcoString, &Type)> + Clone {
        self.names().iter().zip(self.types())
    }

    pub(crate) fn is_optional_at(&self, index: usize) -> bool {
        self.0.optional.get(index) == Some(&true)
    }
}

impl PartialEq for ObjectType {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || same_keys(self.keys(), other.keys())
                && self.0.optional == other.0.optional
                && self.0.types == other.0.types
    }
}

impl Eq for ObjectType {}

impl Hash for ObjectType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names().hash(state);
        self.types().hash(state);
    }
}

impl fmt::Debug for ObjectType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (name, ty)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            if self.is_optional_at(index) {
                write!(f, "{separator}{name} = optional({ty:?})")?;
            } else {
                write!(f, "{separator}{name} = {ty:?}")?;
            }
        }
        f.write_str("}")
    }
}

impl From<ObjectType> for Type {
    fn from(object: ObjectType) -> Self {
        Self::Object(object)
    }
}
