//! Tidying the nested blocks of an object that a provider has read.

use tempeh_value::Value;
use tempeh_value::schema::{Block, Member, NestedBlock, Nesting};

/// Gives nested blocks the form that a configuration gives them, which older providers do not keep to: an absent
/// list or set is empty, not null, and no block is unknown as a whole.
pub(crate) fn normalize(schema: &Block, object: &Value) -> Value {
    if schema.blocks().next().is_none() {
        return object.clone();
    }
    let members = schema.members().zip(object.children()).map(|((_, kind), value)| match kind {
        Member::Block(nested) if !nested.block.ty().has_dynamic() && nested.nesting != Nesting::Map => match value {
            _ if value.is_unknown() => stub(nested),
            _ if value.is_null() => nested.empty_value(),
            _ if nested.nesting.is_single() => normalize(&nested.block, value),
            _ => value.map_values(|element| normalize(&nested.block, element)),
        },
        _ => value.clone(),
    });
    object.with_children(members.collect())
}

/// One block, of which nothing is known.
fn stub(nested: &NestedBlock) -> Value {
    let members =
        nested.block.members().map(|(_, kind)| kind.as_block().map_or_else(|| Value::unknown(kind.ty()), stub));
    let object = Value::object_of(nested.block.object_type(), members);
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List | Nesting::Set => Value::sequence_of(&nested.ty(), vec![object]),
        Nesting::Map => nested.empty_value(),
    }
}
