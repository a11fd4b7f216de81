//! Finds the place in a body that a path into its value names.

use std::sync::Arc;

use tempeh_syntax::{Attribute, Body, Diagnostics, Span};
use tempeh_value::{Number, Path, Step, Type, Value, convert};

use crate::eval_constant;

/// The argument, or element of one, that a path names; failing that, the opening of the nearest block around it.
///
/// The elements of sets and the blocks that `dynamic` makes cannot be told apart. The empty path has no place.
pub fn span_of(body: &Body, path: &Path) -> Option<Span> {
    let (steps, key) = match &path[..] {
        [] => return None,
        [Step::Index(_), ..] => return Some(body.missing_item_span()),
        [steps @ .., Step::Index(key)] => (steps, Some(key)),
        steps => (steps, None),
    };
    let inner = if steps.len() > 1 { descend(body, steps) } else { None };
    let body = inner.as_deref().unwrap_or(body);
    let attribute = match steps.last() {
        Some(Step::Attr(name)) => body.attribute(name),
        _ => None,
    };
    Some(attribute.map_or(body.missing_item_span(), |attribute| {
        key.and_then(|key| element_span(attribute, key)).unwrap_or(attribute.expr.span)
    }))
}

/// The innermost nested block that the steps lead into.
fn descend(outer: &Body, mut steps: &[Step]) -> Option<Arc<Body>> {
    let mut reached: Option<Arc<Body>> = None;
    while let [Step::Attr(name), rest @ ..] = steps {
        let key;
        (key, steps) = match rest {
            [Step::Index(key), rest @ ..] => (Some(key), rest),
            _ => (None, rest),
        };
        let label = key.and_then(Value::as_str);
        let mut errors = Diagnostics::new();
        let blocks = reached.as_deref().unwrap_or(outer).blocks_of(name, usize::from(label.is_some()), &mut errors);
        if blocks.is_empty() && errors.is_empty() {
            continue;
        }
        let block = match (key, label) {
            (None, _) => blocks.first().filter(|_| blocks.len() == 1),
            (_, Some(label)) => blocks.iter().find(|block| block.labels[0].name == label),
            (Some(key), _) => key.as_number().and_then(Number::as_usize).and_then(|index| blocks.get(index)),
        };
        let Some(block) = block.filter(|_| errors.is_empty()) else { break };
        reached = Some(Arc::clone(&block.body));
    }
    reached
}

/// `None` unless the argument's elements are written out.
fn element_span(attribute: &Attribute, key: &Value) -> Option<Span> {
    if let Some(index) = key.as_number() {
        let items = attribute.expr.as_list().ok()?;
        return Some(index.as_usize().and_then(|index| items.get(index)).map_or(attribute.name_span, |item| item.span));
    }
    let key = key.as_str()?;
    for item in attribute.expr.as_map().ok()? {
        if convert(&eval_constant(&item.key).ok()?, &Type::String).ok()?.as_str() == Some(key) {
            return Some(item.value.span);
        }
    }
    Some(attribute.name_span)
}
