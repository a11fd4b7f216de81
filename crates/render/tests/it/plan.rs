use tempeh_plan::{Change, Plan, RelevantAttribute};
use tempeh_render::Style;
use tempeh_value::schema::{Attribute, Block, Nesting};
use tempeh_value::{Path, Type, Value, json};

use crate::fixture::{addr, plan_of, update};

fn text(plan: &Plan) -> String {
    let mut out = Vec::new();
    tempeh_render::plan::text(&mut out, plan, Style::default()).unwrap();
    String::from_utf8(out).unwrap()
}

/// The lines inside the first resource.
fn body(plan: &Plan) -> String {
    let text = text(plan);
    let lines = text.lines().skip_while(|line| !line.contains("resource \"thing\"")).skip(1);
    lines
        .take_while(|line| *line != "    }")
        .map(|line| line.strip_prefix("      ").unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n")
}

/// An update of the one attribute `x`, between values given as JSON.
fn change_of(attribute: Attribute, before: &str, after: &str) -> Change {
    let block = Block::of_attributes([("x", attribute)]);
    let value = |text: &str| json::decode(format!("{{\"x\":{text}}}").as_bytes(), block.ty()).unwrap();
    let (before, after) = (value(before), value(after));
    update(block, before, after)
}

#[test]
fn nested_attributes_and_hostile_strings() {
    let nested = |nesting| {
        let secret = Attribute::new(Type::String).optional().write_only();
        Attribute::nested(nesting, [("n", Attribute::new(Type::Number).optional()), ("w", secret)])
    };
    let string = || Attribute::new(Type::String);
    let cases = [
        (
            nested(Nesting::List),
            r#"[{"n":1},{"n":2}]"#,
            r#"[{"n":1},{"n":3}]"#,
            "~ x = [ # forces replacement\n    ~ {\n        ~ n = 2 -> 3\n        ~ w = (write-only attribute)\n      },\n      \
             # (1 unchanged element hidden)\n  ]",
        ),
        (
            nested(Nesting::Set),
            "[]",
            r#"[{"n":1}]"#,
            "~ x = [\n    + { # forces replacement\n        + n = 1\n        + w = (write-only attribute)\n      },\n  ]",
        ),
        (
            nested(Nesting::Map),
            r#"{"k":{"n":1}}"#,
            "{}",
            "~ x = {\n    - \"k\" = { # forces replacement\n        - n = 1 -> null\n        \
             - w = (write-only attribute) -> null\n      },\n  }",
        ),
        (string(), r#""""#, r#""\u001b[2J""#, r#"+ x = "\x1b[2J" # forces replacement"#),
        (
            string(),
            r#""a\r\nb""#,
            r#""a\r\n\u001b[2J\rc\u009b""#,
            "~ x = <<-EOT # forces replacement\n      a\n    - b\n    + \\x1b[2J\\rc\\x9b\n  EOT",
        ),
    ];
    for (attribute, before, after, expected) in cases {
        let change = Change { replace_paths: vec![Path::new().attr("x")], ..change_of(attribute, before, after) };
        assert_eq!(body(&plan_of(vec![change])), expected);
    }
}

#[test]
fn json_too_deep_to_lay_out_is_a_string() {
    let deep = format!("\"{}{}\"", "[".repeat(100_000), "]".repeat(100_000));
    let change = change_of(Attribute::new(Type::String), "null", &deep);
    assert_eq!(body(&plan_of(vec![change])), format!("+ x = {deep}"));
}

#[test]
fn huge_collections_show_only_what_changed() {
    let numbers = |range: std::ops::Range<i32>| format!("{:?}", range.collect::<Vec<_>>());
    let cases = [
        (
            Type::list(Type::Number),
            "~ x = [\n    - 0,\n      1,\n      # (49997 unchanged elements hidden)\n      49999,\n    + 50000,\n  ]",
        ),
        (Type::set(Type::Number), "~ x = [\n    - 0,\n    + 50000,\n      # (49999 unchanged elements hidden)\n  ]"),
    ];
    for (ty, expected) in cases {
        let change = change_of(Attribute::new(ty), &numbers(0..50_000), &numbers(1..50_001));
        assert_eq!(body(&plan_of(vec![change])), expected);
    }
}

#[test]
fn many_changes_keep_their_order() {
    let change = change_of(Attribute::new(Type::Number), "1", "2");
    let names: Vec<_> = (0..9000).map(|index| format!("r{index}")).collect();
    let text = text(&plan_of(names.iter().map(|name| Change { addr: addr(name), ..change.clone() }).collect()));
    let headers = text.lines().filter_map(|line| line.strip_prefix("  # thing.")?.split(' ').next());
    assert!(headers.eq(&names));
}

#[test]
fn drift_is_limited_to_relevant_attributes() {
    let drift = change_of(Attribute::new(Type::map(Type::Number)), r#"{"a":1,"b":1,"c":1}"#, r#"{"a":2,"b":2,"c":1}"#);
    let with_relevant = |key: &str| {
        let path = Path::new().attr("x").index(Value::string(key));
        let relevant_attributes = vec![RelevantAttribute { resource: addr("a").instance, path }];
        Plan { drift: vec![drift.clone()], relevant_attributes, ..plan_of(vec![drift.clone()]) }
    };
    assert_eq!(body(&with_relevant("b")), "~ x = {\n    ~ \"b\" = 1 -> 2\n      # (2 unchanged elements hidden)\n  }");
    assert!(text(&with_relevant("b")).contains("\nNote: Objects have changed outside of Tempeh\n"));
    assert!(!text(&with_relevant("c")).contains("Note:"));
}
