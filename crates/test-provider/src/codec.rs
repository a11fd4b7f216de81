//! Values and schemas as the protocol carries them.

use std::fmt::Debug;

use bytes::Bytes;
use prost::Message;
use tempeh_provider::wire::{self, DynamicValue, Protocol};
use tempeh_value::schema::{Attribute, Block, Nesting};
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

pub(crate) fn schema(protocol: Protocol, version: i64, schema: &Block) -> Bytes {
    match protocol {
        Protocol::V5 => wire::Schema { version, block: Some(block(schema, attribute_v5)) }.encode_to_vec().into(),
        Protocol::V6 => wire::Schema { version, block: Some(block(schema, attribute)) }.encode_to_vec().into(),
    }
}

fn block<A: Message + Default + Debug>(schema: &Block, attribute: fn(&str, &Attribute) -> A) -> wire::Block<A> {
    let blocks = schema.blocks().map(|(name, nested)| wire::NestedBlock {
        name: name.to_string(),
        block: Some(block(&nested.block, attribute)),
        nesting: nesting(nested.nesting),
        min_items: nested.min_items.try_into().unwrap_or_default(),
        max_items: nested.max_items.try_into().unwrap_or_default(),
    });
    let attributes = schema.attributes().map(|(name, schema)| attribute(name, schema)).collect();
    wire::Block { attributes, blocks: blocks.collect(), ..Default::default() }
}

fn attribute(name: &str, schema: &Attribute) -> wire::Attribute {
    let plain = attribute_v5(name, schema).into();
    let Some(nested) = &schema.nested else { return plain };
    let attributes = block(&nested.block, attribute).attributes;
    let nested_type = Some(wire::NestedType { attributes, nesting: nesting(nested.nesting) });
    wire::Attribute { json_type: Bytes::new(), nested_type, ..plain }
}

fn attribute_v5(name: &str, schema: &Attribute) -> wire::AttributeV5 {
    wire::AttributeV5 {
        name: name.to_owned(),
        json_type: json_type(&schema.ty),
        required: schema.required,
        optional: schema.optional,
        computed: schema.computed,
        sensitive: schema.sensitive,
        deprecated: schema.deprecated,
        write_only: schema.write_only,
        ..Default::default()
    }
}

fn nesting(nesting: Nesting) -> i32 {
    match nesting {
        Nesting::Single => wire::NESTING_SINGLE,
        Nesting::Group => wire::NESTING_GROUP,
        Nesting::List => wire::NESTING_LIST,
        Nesting::Set => wire::NESTING_SET,
        Nesting::Map => wire::NESTING_MAP,
    }
}
