use tempeh_value::schema::{Attribute, Block, NestedBlock, Nesting};
use tempeh_value::{Path, Type, json};

use crate::value;

fn schema() -> Block {
    let secret = || [("secret", Attribute::new(Type::String).optional().sensitive())];
    let any = Block::of_attributes([("any", Attribute::new(Type::Dynamic).optional().write_only())]);
    Block::new(
        [
            ("name", Attribute::new(Type::String).required()),
            ("users", Attribute::nested(Nesting::Map, secret()).optional()),
        ],
        [
            ("group", NestedBlock::new(Nesting::Group, Block::of_attributes(secret()))),
            ("loose", NestedBlock::new(Nesting::List, any)),
            ("single", NestedBlock::new(Nesting::Single, Block::of_attributes(secret()))),
        ],
    )
}

#[test]
fn the_empty_value_has_the_implied_type() {
    let empty = schema().empty_value();
    assert!(empty.ty().conforms_to(schema().ty()));
    let expected = r#"{"group":{"secret":null},"loose":[],"name":null,"single":null,"users":null}"#;
    assert_eq!(json::to_plain_string(&empty).unwrap(), expected);
}

#[test]
fn coercion_fills_in_and_flagged_attributes_are_found() {
    let schema = schema();
    let object =
        schema.coerce(&value(r#"{"name": 1, "users": {"u": {}}, "loose": [{"any": 1}, {"any": []}]}"#)).unwrap();
    let shown = |paths: Vec<Path>| paths.iter().map(Path::to_string).collect::<Vec<_>>();
    assert!(object.ty().conforms_to(schema.ty()));
    assert_eq!(shown(schema.sensitive_paths(&object)), [".group.secret", ".users[\"u\"].secret"]);
    assert_eq!(shown(schema.write_only_paths(&object)), [".loose[0].any", ".loose[1].any"]);
}

#[test]
fn coercion_says_what_is_wrong() {
    let cases = [
        ("{}", "at .name: the attribute is required"),
        (r#"{"name": "", "x": 1}"#, "the attribute \"x\" is not expected"),
        (r#"{"name": "", "loose": [1]}"#, "at .loose[0]: expected an object, found number"),
    ];
    for (input, message) in cases {
        assert_eq!(schema().coerce(&value(input)).unwrap_err().to_string(), message);
    }
}
