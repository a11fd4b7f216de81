//! `literal.expected` holds three cases: a line of JSON, and then what OpenTofu made of it.

use tempeh_lang::literal;
use tempeh_value::{Value, json};

#[test]
fn values_are_written_as_opentofu_writes_them() {
    let as_variables = |value: &Value| literal::attributes(value.entries().unwrap());
    let cases: Vec<_> = include_str!("literal.expected").split("\n====\n").collect();
    assert_eq!(cases.len(), 3);
    for (case, write) in cases.into_iter().zip([literal::expression, as_variables, literal::expression]) {
        let (input, expected) = case.split_once('\n').unwrap();
        assert_eq!(write(&json::decode_implied(input.as_bytes()).unwrap()), expected);
    }
}
