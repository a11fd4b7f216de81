//! Building lists and tuples from others.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tempeh_value::{Kind, Marks, Number, Refinements, Type, Value, unify};

use crate::call::{Call, Result, refuse};
use crate::function::{any, list, number};
use crate::{Function, FunctionError};

pub(crate) fn functions() -> Vec<Function> {
    let (strings, any_list) = (Type::list(Type::String), Type::list(Type::Dynamic));
    let chunks = Type::list(any_list.clone());
    vec![
        Function::new("chunklist", [list("list", Type::Dynamic).marked(), number("size").marked()], chunks, chunklist)
            .inferring(|call| Ok(Type::list(call[0].ty().clone()))),
        Function::new("compact", [list("list", Type::String)], strings.clone(), |call| Ok(compact(&call[0]))),
        Function::generic("concat", [], concat_type, concat).and_more(any("seqs").marked()),
        Function::new("distinct", [list("list", Type::Dynamic)], any_list, |call| Ok(distinct(&call[0])))
            .inferring(|call| Ok(call[0].ty().clone())),
        Function::new("flatten", [any("list").marked()], Type::Dynamic, flatten),
        Function::new("range", [], Type::list(Type::Number), range).and_more(number("params")),
        Function::generic("reverse", [any("list").marked()], reverse_type, reverse),
        Function::generic(
            "slice",
            [any("list").marked(), number("start_index"), number("end_index")],
            slice_type,
            slice,
        ),
        Function::new("sort", [list("list", Type::String).unknown()], strings, sort),
    ]
}

/// A tuple if `model` is one, and otherwise a list of its element type.
fn ordered_like(model: &Value, items: Vec<Value>) -> Value {
    match model.kind() {
        Kind::Tuple(_) => Value::tuple(items),
        _ => Value::list(model.ty().element().cloned().unwrap_or(Type::Dynamic), items),
    }
    .with_marks(model.marks())
}

fn chunklist(call: &Call<'_>) -> Result<Value> {
    let size = Some(call.count(1)?).filter(|&size| size > 0).unwrap_or(usize::MAX);
    let chunks = call[0].children().chunks(size).map(|chunk| Value::sequence_of(call[0].ty(), chunk.to_vec()));
    Ok(Value::list(call[0].ty().clone(), chunks).with_marks(call.marks()))
}

/// The elements that pass a test, which needs them all to be known.
fn filter<'a>(list: &'a Value, mut keep: impl FnMut(&'a Value) -> bool) -> Value {
    if !list.is_wholly_known() {
        return Value::unknown(list.ty().clone());
    }
    Value::sequence_of(list.ty(), list.children().iter().filter(|item| keep(item)).cloned().collect())
}

fn compact(list: &Value) -> Value {
    filter(list, |item| item.as_str().is_some_and(|text| !text.is_empty()))
}

fn distinct(list: &Value) -> Value {
    let mut seen = FxHashSet::default();
    filter(list, |item| seen.insert(item))
}

/// The type of the result if it is a list: all arguments are lists, and their elements have a common type.
fn concat_list_type(call: &Call<'_>) -> Result<Option<Type>> {
    if call.is_empty() {
        return Err(FunctionError::new("at least one list is needed"));
    }
    // Nothing after a list of unknown length is checked until it is known.
    let checked = call.iter().take_while(|arg| !matches!(arg.kind(), Kind::Unknown(Type::List(_), _))).count();
    (0..checked).try_for_each(|index| call.check_ordered(index))?;
    let all_lists = call.iter().all(|arg| !matches!(arg.kind(), Kind::Tuple(_)) && matches!(arg.ty(), Type::List(_)));
    Ok(if all_lists { unify(call.iter().map(Value::ty)) } else { None })
}

fn concat_type(call: &Call<'_>) -> Result<Type> {
    if let Some(list) = concat_list_type(call)? {
        return Ok(list);
    }
    let mut types = Vec::new();
    for arg in call.iter() {
        match arg.kind() {
            Kind::Unknown(Type::Tuple(elements), _) => types.extend_from_slice(elements),
            Kind::Unknown(..) => return Ok(Type::Dynamic),
            _ => types.extend(arg.children().iter().map(Value::ty).cloned()),
        }
    }
    Ok(Type::tuple(types))
}

fn concat(call: &Call<'_>) -> Result<Value> {
    let ty = concat_list_type(call)?.unwrap_or(Type::Dynamic);
    let mut items = Vec::with_capacity(call.iter().map(Value::len).sum());
    for (index, arg) in call.iter().enumerate() {
        items.extend_from_slice(call.convert(index, arg, &ty)?.children());
    }
    if ty.has_dynamic() && ty.is_collection() && !Value::have_one_type(&items) {
        return Err(FunctionError::new("the elements of the lists have no common type"));
    }
    Ok(Value::sequence_of(&ty, items).with_marks(call.marks()))
}

fn flatten(call: &Call<'_>) -> Result<Value> {
    if !call[0].is_wholly_known() && call[0].elements().is_none() {
        return Ok(Value::DYNAMIC);
    }
    call.elements(0)?;
    let (mut items, mut marks) = (Vec::new(), Marks::NONE);
    let is_known = flatten_into(&call[0], &mut items, &mut marks);
    Ok(if is_known { Value::tuple(items) } else { Value::DYNAMIC }.with_marks(marks))
}

/// Returns whether the number of items is known.
fn flatten_into(value: &Value, items: &mut Vec<Value>, marks: &mut Marks) -> bool {
    let is_sequence = match value.kind() {
        Kind::Unknown(ty, _) => ty.is_sequence() || ty.is_dynamic(),
        _ => value.elements().is_some(),
    };
    if !is_sequence {
        items.push(value.clone());
        return true;
    }
    *marks |= value.marks();
    let has_known_length = value.is_known() && value.length().is_known();
    value.children().iter().fold(has_known_length, |is_known, child| flatten_into(child, items, marks) & is_known)
}

fn range(call: &Call<'_>) -> Result<Value> {
    const LONGEST: usize = 1024;
    let (start, end) = match call.len() {
        1 => (&Number::ZERO, call.number(0)),
        2 | 3 => (call.number(0), call.number(1)),
        _ => return Err(FunctionError::new("expected one, two or three arguments")),
    };
    let unit = Number::from_machine_integer(if end < start { -1 } else { 1 });
    let step = if call.len() == 3 { call.number(2) } else { &unit };
    let is_before = |left: &Number, right: &Number| if step.is_negative() { left > right } else { left < right };
    if is_before(end, start) {
        return refuse(1, "the step leads away from the end");
    }
    let (mut next, mut items) = (start.clone(), Vec::new());
    while is_before(&next, end) {
        if items.len() == LONGEST {
            return Err(FunctionError::new(format!("a range may have at most {LONGEST} numbers")));
        }
        items.push(next.clone().into());
        next = next.add(step)?;
    }
    Ok(Value::list(Type::Number, items))
}

fn reverse_type(call: &Call<'_>) -> Result<Type> {
    match call[0].ty() {
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element.clone())),
        _ => Err(call.expected(0, "a list, set or tuple")),
    }
}

fn reverse(call: &Call<'_>) -> Result<Value> {
    Ok(ordered_like(&call[0], call.elements(0)?.iter().rev().cloned().collect()))
}

/// Checks what is known of the indexes, and returns them if both are.
fn slice_range(call: &Call<'_>) -> Result<Option<Range<usize>>> {
    call.check_ordered(0)?;
    let length = if call[0].is_unknown() && call[0].ty().is_collection() { None } else { call[0].length_bounds().1 };
    let bound = |index: usize| match call[index].is_known().then(|| call.count(index)).transpose()? {
        Some(bound) if length.is_some_and(|length| bound > length) => {
            refuse(index, "the index is past the end of the list")
        }
        bound => Ok(bound),
    };
    match bound(1)?.zip(bound(2)?) {
        Some((start, end)) if start > end => refuse(1, "the start is past the end"),
        bounds => Ok(bounds.map(|(start, end)| start..end)),
    }
}

fn slice_type(call: &Call<'_>) -> Result<Type> {
    Ok(match (slice_range(call)?, call[0].ty()) {
        (Some(range), Type::Tuple(types)) => Type::tuple(types[range].iter().cloned()),
        (None, Type::Tuple(_)) => Type::Dynamic,
        (_, list) => list.clone(),
    })
}

fn slice(call: &Call<'_>) -> Result<Value> {
    let range = slice_range(call)?.unwrap_or_default();
    Ok(ordered_like(&call[0], call[0].children()[range].to_vec()))
}

fn sort(call: &Call<'_>) -> Result<Value> {
    let list = &call[0];
    if !list.is_wholly_known() {
        let (min_length, max_length) = list.length_bounds();
        return Ok(Value::refined(list.ty().clone(), Refinements { min_length, max_length, ..Refinements::NONE }));
    }
    if list.children().iter().any(Value::is_null) {
        return refuse(0, "a null element cannot be sorted");
    }
    let mut items = list.children().to_vec();
    items.sort_unstable_by(|left, right| left.as_str().cmp(&right.as_str()));
    Ok(Value::sequence_of(list.ty(), items))
}
