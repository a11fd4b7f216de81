//! `source_text.expected` holds three cases: a line of JSON, and then what OpenTofu made of it.

use tempeh_functions::{encode_expr, encode_tfvars};
use tempeh_value::Value;

use crate::parse;

#[test]
fn values_are_written_as_opentofu_writes_them() {
    let cases: Vec<_> = include_str!("source_text.expected").split("\n====\n").collect();
    assert_eq!(cases.len(), 3);
    for (case, encode) in cases.into_iter().zip([encode_expr, encode_tfvars, encode_expr]) {
        let (input, expected) = case.split_once('\n').unwrap();
        assert_eq!(encode(&parse(input)).unwrap(), expected);
    }
}

#[test]
fn only_known_objects_with_plain_names_are_variables() {
    for value in [parse("[]"), parse("null"), parse(r#"{"a b": 1}"#), Value::object([("a", Value::DYNAMIC)])] {
        assert!(encode_tfvars(&value).is_err(), "{value:?}");
    }
}
