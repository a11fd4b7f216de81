//! Values and schemas as the protocol carries them.

use bytes::Bytes;
use prost::Message;
use tempeh_provider::wire::{self, DynamicValue, Protocol};
use tempeh_value::schema::Block;
use tempeh_value::{Step, Type, Value, json, msgpack};

use crate::Result;

pub(crate) fn decode(value: Option<&DynamicValue>, ty: &Type) -> Result<Value> {
    match value {
        Some(value) if !value.msgpack.is_empty() => Ok(msgpack::decode(&value.msgpack, ty)?),
        _ => Ok(Value::null(ty.clone())),
    }
}

pub(crate) fn encode(value: &Value, ty: &Type) -> Result<DynamicValue> {
    let mut bytes = Vec::new();
    msgpack::encode(value, ty, &mut bytes)?;
    Ok(DynamicValue { msgpack: bytes.into(), json: Bytes::new() })
}

/// An object's string attribute, or `-`.
pub(crate) fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.attr(name).and_then(Value::as_str).unwrap_or("-")
}

pub(crate) fn path(steps: &[Step]) -> wire::AttributePath {
    let step = |step: &Step| match step {
        Step::Attr(name) => wire::PathStep { attribute: Some(name.to_string()), ..Default::default() },
        Step::Index(key) => wire::PathStep {
            attribute: None,
            key: key.as_str().map(Into::into),
            index: key.as_number().and_then(|number| number.to_string().parse().ok()),
        },
    };
    wire::AttributePath { steps: steps.iter().map(step).collect() }
}

pub(crate) fn error(detail: &str) -> wire::Diagnostic {
    let (summary, detail) = ("The lab failed".into(), detail.to_owned().into());
    wire::Diagnostic { severity: wire::SEVERITY_ERROR, summary, detail, attribute: None }
}

pub(crate) fn json_type(ty: &Type) -> Bytes {
    let mut bytes = Vec::new();
    json::encode_type(ty, &mut bytes);
    bytes.into()
}

pub(crate) fn schema(protocol: Protocol, version: u32, block: &Block) -> Bytes {
    match protocol {
        Protocol::V5 => {
            wire::Schema { version: version.into(), block: Some(block_v5(block.into())) }.encode_to_vec().into()
        }
        Protocol::V6 => wire::Schema::encoded(version, block),
    }
}

fn block_v5(block: wire::Block<wire::Attribute>) -> wire::Block<wire::AttributeV5> {
    let nested = |wire::NestedBlock { name, block, nesting, min_items, max_items }| wire::NestedBlock {
        name,
        block: block.map(block_v5),
        nesting,
        min_items,
        max_items,
    };
    let attributes = block.attributes.into_iter().map(attribute_v5).collect();
    wire::Block { attributes, blocks: block.blocks.into_iter().map(nested).collect(), ..Default::default() }
}

fn attribute_v5(attribute: wire::Attribute) -> wire::AttributeV5 {
    wire::AttributeV5 {
        name: attribute.name,
        json_type: attribute.json_type,
        required: attribute.required,
        optional: attribute.optional,
        computed: attribute.computed,
        sensitive: attribute.sensitive,
        deprecated: attribute.deprecated,
        write_only: attribute.write_only,
        ..Default::default()
    }
}
