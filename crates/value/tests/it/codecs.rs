use proptest::prelude::*;
use tempeh_value::{Marks, Number, Refinements, Type, Value, json, msgpack};

use crate::{seeded, ty, value};

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::NULL),
        Just(Value::null(Type::list(Type::String))),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "-?[0-9]{1,25}\\.[0-9]{1,3}1".prop_map(|text| Number::parse(&text).expect("a number").into()),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::tuple),
            prop::collection::vec((".{0,3}", inner.clone()), 0..4).prop_map(Value::object),
            inner.clone().prop_map(|item| Value::list(Type::Dynamic, [item.clone(), item])),
            inner.clone().prop_map(|item| Value::set(Type::Dynamic, [item, Value::NULL])),
            inner.prop_map(|item| Value::map(Type::Dynamic, [("k", item)])),
        ]
    })
}

fn packed(value: &Value, ty: &Type) -> Vec<u8> {
    let mut bytes = Vec::new();
    msgpack::encode(value, ty, &mut bytes).expect("a value that suits the type");
    bytes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn values_round_trip(value in any_value()) {
        for ty in [value.ty(), &Type::Dynamic] {
            let mut text = Vec::new();
            json::encode(&value, ty, &mut text)?;
            prop_assert_eq!(&json::decode(&text, ty)?, &value);
            prop_assert_eq!(&msgpack::decode(&packed(&value, ty), ty)?, &value);
        }
        prop_assert_eq!(&ty(&serde_json::to_string(value.ty())?), value.ty());
    }

    #[test]
    fn damaged_input_is_refused_or_has_the_type(value in any_value(), place: prop::sample::Index, byte: u8) {
        let mut bytes = packed(&value, value.ty());
        let place = place.index(bytes.len());
        prop_assert!(msgpack::decode(&bytes[..place], value.ty()).is_err());
        bytes[place] = byte;
        prop_assert!(msgpack::decode(&bytes, value.ty()).map_or(true, |read| read.ty().conforms_to(value.ty())));
    }
}

#[test]
fn msgpack_has_the_protocols_bytes() {
    let at_least_one = Refinements { min_length: 1, max_length: Some(3), ..Refinements::NONE };
    let cases: [(Value, &[u8]); 8] = [
        (Value::unknown(Type::String), b"\xd4\0\0"),
        (Value::unknown_not_null(Type::Bool), b"\xc7\x03\x0c\x81\x01\xc2"),
        (Value::refined(Type::String, Refinements::string_starting_with("a-")), b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2a-"),
        (
            Value::refined(Type::Number, Refinements::number_between(Some(1.into()), None)),
            b"\xc7\x07\x0c\x82\x01\xc2\x03\x92\x01\xc3",
        ),
        (Value::refined(Type::set(Type::Bool), at_least_one), b"\xc7\x05\x0c\x82\x05\x01\x06\x03"),
        (value("[-1, 0.5]"), b"\x92\xff\xcb\x3f\xe0\0\0\0\0\0\0"),
        (value("0.1"), b"\xa30.1"),
        (value("1e19"), b"\xb410000000000000000000"),
    ];
    for (value, bytes) in cases {
        assert_eq!(packed(&value, value.ty()), bytes, "{value:?}");
        assert_eq!(msgpack::decode(bytes, value.ty()), Ok(value));
    }
    assert_eq!(packed(&Value::TRUE, &Type::Dynamic), b"\x92\xc4\x06\"bool\"\xc3");
}

#[test]
fn json_attributes_may_be_missing_or_out_of_order_but_not_extra() {
    let object = ty(r#"["object", {"a": "number", "b": "dynamic", "c": "string"}]"#);
    let text = br#"{"b": {"type": ["set", "bool"], "value": [true]}, "z": [{}], "a": "1"}"#;
    assert_eq!(json::decode(text, &object).unwrap_err().to_string(), "the attribute \"z\" is not expected");
    let mut written = Vec::new();
    json::encode(&json::decode_ignoring_extra(text, &object).unwrap(), &object, &mut written).unwrap();
    assert_eq!(written, br#"{"a":1,"b":{"value":[true],"type":["set","bool"]},"c":null}"#);
}

#[test]
fn json_refuses_what_must_not_be_stored() {
    for item in [Value::DYNAMIC, Number::INFINITY.into(), Value::TRUE.with_marks(Marks::EPHEMERAL)] {
        assert_eq!(json::to_plain_string(&Value::tuple([item])).unwrap_err().path.to_string(), "[0]");
    }
}

#[test]
fn nesting_is_bounded() {
    let wrapped = b"\x92\xc4\x09\"dynamic\"".repeat(100_000);
    assert!(msgpack::decode(&wrapped, &Type::Dynamic).unwrap_err().message.contains("levels"));
    assert!(json::decode_type("[\"list\",".repeat(100_000).as_bytes()).unwrap_err().message.contains("levels"));
}
