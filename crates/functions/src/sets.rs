//! Operations on sets.

use tempeh_value::{Refinements, Type, Value, unify};

use crate::call::{Call, MAX_RESULT_ELEMENTS, Result};
use crate::function::any;
use crate::{Function, FunctionError, Param};

pub(crate) fn functions() -> Vec<Function> {
    let any_set = Type::set(Type::Dynamic);
    let set = |name| Param::new(name, any_set.clone());
    let operation =
        |name, params: &[Param], body| Function::new(name, params, any_set.clone(), body).inferring(common_type);
    vec![
        operation("setunion", &[set("first_set")], union).and_more(set("other_sets")),
        operation("setintersection", &[set("first_set")], |call| filter_first(call, true)).and_more(set("other_sets")),
        operation("setsubtract", &[set("a"), set("b")], |call| filter_first(call, false)),
        Function::new("setproduct", [], Type::Dynamic, product).and_more(any("sets").unknown().marked()),
    ]
}

fn common_type(call: &Call<'_>) -> Result<Type> {
    let elements = call.iter().filter_map(|set| {
        set.ty().element().filter(|element| !(element.is_dynamic() && set.is_known() && set.is_empty()))
    });
    match elements.collect::<Vec<_>>() {
        elements if elements.is_empty() => Ok(Type::set(Type::Dynamic)),
        elements => {
            unify(elements).map(Type::set).ok_or_else(|| FunctionError::new("the sets' elements have no common type"))
        }
    }
}

/// The common type, and each set converted to it.
fn unified(call: &Call<'_>) -> Result<(Type, Vec<Value>)> {
    let ty = common_type(call)?;
    let sets = call.iter().enumerate().map(|(index, set)| call.convert(index, set, &ty)).collect::<Result<_>>()?;
    Ok((ty, sets))
}

fn union(call: &Call<'_>) -> Result<Value> {
    let (ty, sets) = unified(call)?;
    let items: Vec<Value> = sets.iter().flat_map(Value::children).cloned().collect();
    if ty.has_dynamic() && !Value::have_one_type(&items) {
        return Err(FunctionError::new("the sets' elements have no common type"));
    }
    Ok(Value::sequence_of(&ty, items))
}

/// The elements of the first set that all the others hold, or that none of them does.
fn filter_first(call: &Call<'_>, in_others: bool) -> Result<Value> {
    let (ty, sets) = unified(call)?;
    if !sets.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(ty));
    }
    let kept = sets[0].children().iter().filter(|item| sets[1..].iter().all(|set| set.contains(item) == in_others));
    Ok(Value::sequence_of(&ty, kept.cloned().collect()))
}

fn factor_element_type(call: &Call<'_>, index: usize) -> Result<Type> {
    match call[index].ty() {
        ty if !ty.is_sequence() => Err(call.expected(index, "a list, set or tuple")),
        ty if ty.children().is_empty() => Ok(Type::Dynamic),
        ty => unify(ty.children()).ok_or_else(|| FunctionError::at(index, "the elements have no common type")),
    }
}

fn product(call: &Call<'_>) -> Result<Value> {
    if call.len() < 2 {
        return Err(FunctionError::new("at least two sets or lists are needed"));
    }
    let types = (0..call.len()).map(|index| factor_element_type(call, index)).collect::<Result<Vec<_>>>()?;
    let has_set = call.iter().any(|factor| matches!(factor.ty(), Type::Set(_)));
    let ty = if has_set { Type::set } else { Type::list }(Type::tuple(types.clone()));
    if call.iter().any(|factor| factor.is_unknown() || factor.length().is_unknown()) {
        return Ok(Value::refined(ty, product_length(call)).with_marks(call.marks()));
    }
    let total = call.iter().map(Value::len).fold(1, usize::saturating_mul);
    if total > MAX_RESULT_ELEMENTS {
        return Err(FunctionError::new(format!(
            "the product would be over the limit of {MAX_RESULT_ELEMENTS} elements"
        )));
    }
    let convert_factor = |index: usize| -> Result<Vec<Value>> {
        call[index].children().iter().map(|item| call.convert(index, item, &types[index])).collect()
    };
    let factors = (0..call.len()).map(convert_factor).collect::<Result<Vec<_>>>()?;
    if !factors.iter().all(|factor| Value::have_one_type(factor)) {
        return Err(FunctionError::new("the elements of an argument have no common type"));
    }
    let combination = |ordinal: usize| {
        let mut stride = total;
        Value::tuple(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[ordinal / stride % factor.len()].clone()
        }))
    };
    Ok(Value::sequence_of(&ty, (0..total).map(combination).collect()).with_marks(call.marks()))
}

/// Bounds on the length of a product of unknown size. Like OpenTofu, this gives up on large ones.
fn product_length(factors: &[Value]) -> Refinements {
    let most = factors.iter().try_fold(1, |product, factor| {
        let most = factor.length_bounds().1.filter(|&most| most <= 1024)?;
        Some(product * most).filter(|&product| product <= 2048)
    });
    Refinements { min_length: most.map_or(0, |most| most.min(1)), max_length: most, ..Refinements::NONE }
}
