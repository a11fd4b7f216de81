//! Converting a value to a type.

use crate::{Kind, Number, ObjectType, Refinements, Step, Type, Value, ValueError, unify};

type Outcome = Result<Value, ValueError>;

/// Converts a value to the constraint `wanted`, keeping its marks. One that already has that type is only cloned.
pub fn convert(value: &Value, wanted: &Type) -> Outcome {
    if wanted.is_dynamic() || is_already(value, wanted) {
        return Ok(value.clone());
    }
    let converted = match (value.kind(), wanted) {
        (Kind::Null(ty), _) if can_convert(ty, wanted) => Value::null(resolve_dynamic(ty, wanted)),
        (Kind::Unknown(ty, _), _) if can_convert(ty, wanted) => convert_unknown(value, resolve_dynamic(ty, wanted)),
        (Kind::Bool(value), Type::String) => Value::string(if value { "true" } else { "false" }),
        (Kind::Number(number), Type::String) => number.with_text(|text| Value::string(text)),
        (Kind::String(text), Type::Number) => {
            Number::parse(text).map_err(|error| ValueError::new(error.to_string()))?.into()
        }
        (Kind::String(text), Type::Bool) => match text.as_str() {
            "true" | "1" => Value::TRUE,
            "false" | "0" => Value::FALSE,
            _ => return Err(ValueError::new("expected a bool; only the strings \"true\" and \"false\" stand for one")),
        },
        (Kind::List(_) | Kind::Set(_) | Kind::Tuple(_), Type::List(element) | Type::Set(element))
        | (Kind::Map(_) | Kind::Object(_), Type::Map(element)) => to_collection(value, wanted, element)?,
        (Kind::Tuple(items), Type::Tuple(types)) if items.len() == types.len() => {
            Value::tuple(convert_children(value, |position| &types[position])?)
        }
        (Kind::Tuple(items), Type::Tuple(types)) => {
            return Err(ValueError::new(format!(
                "expected a tuple of {} elements, found {}",
                types.len(),
                items.len()
            )));
        }
        (Kind::Object(_), Type::Object(object)) => to_object(value, object)?,
        (Kind::Map(_), Type::Object(object)) if can_convert(value.ty(), wanted) => to_object(value, object)?,
        _ => return Err(mismatch(value.ty(), wanted)),
    };
    Ok(converted.with_marks(value.marks()))
}

fn is_already(value: &Value, wanted: &Type) -> bool {
    match (value.kind(), wanted) {
        (Kind::Tuple(_), Type::Tuple(_)) | (Kind::Object(_), Type::Object(_)) => {
            *value.ty() == wanted.without_optional()
        }
        // Spares computing the type of a literal that is bound for a collection.
        (Kind::Tuple(_) | Kind::Object(_), _) => false,
        _ => value.ty() == wanted || wanted.has_optional() && *value.ty() == wanted.without_optional(),
    }
}

fn mismatch(given: &Type, wanted: &Type) -> ValueError {
    let (given, wanted) = (given.to_string(), wanted.constraint_name());
    ValueError::new(if given == wanted {
        format!("this {given} has other attributes or elements than the one expected")
    } else {
        format!("expected {wanted}, found {given}")
    })
}

/// Whether some values of the type `given` convert to `wanted`.
pub fn can_convert(given: &Type, wanted: &Type) -> bool {
    match (given, wanted) {
        (Type::Dynamic, _)
        | (_, Type::Dynamic)
        | (Type::Bool | Type::Number, Type::String)
        | (Type::String, Type::Bool | Type::Number) => true,
        _ if given == wanted => true,
        (Type::List(from) | Type::Set(from), Type::List(to) | Type::Set(to)) | (Type::Map(from), Type::Map(to)) => {
            can_convert(from, to)
        }
        (Type::Tuple(_), Type::List(to) | Type::Set(to)) | (Type::Object(_), Type::Map(to)) => {
            let from = given.children();
            element_type(from.iter(), wanted, to).is_some_and(|to| from.iter().all(|from| can_convert(from, &to)))
        }
        (Type::Tuple(from), Type::Tuple(to)) => {
            from.len() == to.len() && from.iter().zip(to.iter()).all(|(from, to)| can_convert(from, to))
        }
        (Type::Object(from), Type::Object(to)) => to.iter().enumerate().all(|(index, (name, ty))| {
            from.get(name).map_or_else(|| to.is_optional_at(index), |from| can_convert(from, ty))
        }),
        (Type::Map(from), Type::Object(to)) => {
            to.types().iter().enumerate().all(|(index, ty)| to.is_optional_at(index) || can_convert(from, ty))
        }
        _ => false,
    }
}

/// The type that the members of a tuple or object take on as elements of `collection`.
fn element_type<'a>(
    mut members: impl ExactSizeIterator<Item = &'a Type> + Clone,
    collection: &Type,
    element: &Type,
) -> Option<Type> {
    if !element.is_dynamic() || members.len() == 0 {
        return Some(element.clone());
    }
    unify(members.clone()).filter(|ty| !ty.is_dynamic() || collection.is_mapping() || members.all(Type::is_dynamic))
}

/// `wanted`, with what it leaves dynamic filled in from `given`.
fn resolve_dynamic(given: &Type, wanted: &Type) -> Type {
    if given.is_dynamic() || !wanted.has_dynamic() {
        return wanted.clone();
    }
    let children = match (given, wanted) {
        (_, Type::Dynamic) => return given.clone(),
        (Type::Object(from), Type::Object(to)) => to
            .iter()
            .map(|(name, to)| from.get(name).map_or_else(|| to.clone(), |from| resolve_dynamic(from, to)))
            .collect(),
        (Type::Map(from), Type::Object(to)) => to.types().iter().map(|to| resolve_dynamic(from, to)).collect(),
        (Type::Tuple(from), Type::Tuple(to)) if from.len() == to.len() => {
            from.iter().zip(to.iter()).map(|(from, to)| resolve_dynamic(from, to)).collect()
        }
        (_, Type::List(to) | Type::Set(to) | Type::Map(to)) => {
            vec![resolve_dynamic(&unify(given.children()).unwrap_or(Type::Dynamic), to)]
        }
        _ => return wanted.clone(),
    };
    wanted.with_children(children)
}

fn convert_unknown(value: &Value, ty: Type) -> Value {
    let (mut min_length, max_length) = value.length_bounds();
    if matches!(ty, Type::Set(_)) {
        min_length = min_length.min(1);
    }
    Value::refined(
        ty,
        Refinements { not_null: value.is_definitely_not_null(), min_length, max_length, ..Refinements::NONE },
    )
}

fn convert_children<'a>(value: &Value, type_at: impl Fn(usize) -> &'a Type) -> Result<Vec<Value>, ValueError> {
    let mut converted = Vec::with_capacity(value.len());
    for (position, child) in value.children().iter().enumerate() {
        converted.push(convert(child, type_at(position)).map_err(|error| value.locate(error, position))?);
    }
    Ok(converted)
}

fn to_collection(value: &Value, wanted: &Type, element: &Type) -> Outcome {
    let no_common_type =
        || ValueError::new(format!("the elements of a {} must have one type", wanted.constraint_name()));
    let element = if let Kind::Tuple(_) | Kind::Object(_) = value.kind() {
        element_type(value.children().iter().map(Value::ty), wanted, element).ok_or_else(no_common_type)?
    } else {
        let given = value.ty().element().unwrap_or(element);
        if value.is_empty() && !can_convert(given, element) {
            return Err(mismatch(value.ty(), wanted));
        }
        if matches!(wanted, Type::List(_)) && value.length().is_unknown() {
            // Unknown elements of a set may turn out equal, so not even the list's length is known.
            convert_children(value, |_| element)?;
            return Ok(Value::unknown(Type::list(resolve_dynamic(given, element))));
        }
        if element.is_dynamic() { given.clone() } else { element.clone() }
    };
    let mut items = convert_children(value, |_| &element)?;
    if element.has_dynamic() && !Value::have_one_type(&items) {
        // Each item filled in the dynamic parts in its own way. Only lists and maps try to reconcile them.
        let common = unify(items.iter().map(Value::ty)).filter(|_| !matches!(wanted, Type::Set(_)));
        let common = common.ok_or_else(no_common_type)?;
        for (position, item) in items.iter_mut().enumerate() {
            *item = convert(item, &common).map_err(|error| value.locate(error, position))?;
        }
        if !Value::have_one_type(&items) {
            return Err(no_common_type());
        }
    }
    let ty = if wanted.has_dynamic() { &wanted.with_children(vec![element]) } else { wanted };
    Ok(match value.entries() {
        Some(entries) => Value::map_with_keys(ty, entries.keys.clone(), items),
        None => Value::sequence_of(ty, items),
    })
}

/// Attributes that `wanted` lacks are dropped, and optional ones that the value lacks become null.
fn to_object(value: &Value, wanted: &ObjectType) -> Outcome {
    let mut values = Vec::with_capacity(wanted.len());
    for (index, (name, ty)) in wanted.iter().enumerate() {
        values.push(match value.attr(name) {
            Some(given) => convert(given, ty).map_err(|error| {
                if value.is_marked() { ValueError::new(error.message) } else { error }.within(Step::attr(name))
            })?,
            None if wanted.is_optional_at(index) => Value::null(ty.clone()),
            None => return Err(ValueError::new(format!("the attribute {name:?} is required"))),
        });
    }
    Ok(Value::object_of(wanted, values))
}
