use std::sync::Arc;

use tempeh_lang::{Decoder, span_of};
use tempeh_syntax::{Diagnostics, Source, parse_json, parse_native};
use tempeh_value::schema::{Attribute, Block, NestedBlock, Nesting};
use tempeh_value::{Path, Type, Value};

use crate::evaluation::one_line;
use crate::prelude::Prelude;

fn schema() -> Arc<Block> {
    let leaf = |ty| Block::of_attributes([("v", Attribute::new(ty).required())]);
    let nested = |nesting| NestedBlock::new(nesting, leaf(Type::String));
    let rules = Attribute::new(Type::list(Type::object([("a", Type::Number), ("b", Type::Bool)]))).optional();
    Arc::new(Block::new(
        [("name", Attribute::new(Type::String).optional()), ("rules", rules)],
        [
            ("single", nested(Nesting::Single)),
            ("group", nested(Nesting::Group)),
            ("list", NestedBlock { max_items: 2, ..nested(Nesting::List) }),
            ("set", nested(Nesting::Set)),
            ("map", nested(Nesting::Map)),
            ("any", NestedBlock::new(Nesting::List, leaf(Type::Dynamic))),
            ("outer", NestedBlock::new(Nesting::List, Block::new::<&str>([], [("inner", nested(Nesting::List))]))),
        ],
    ))
}

fn decoder(source: &Source, schema: &Arc<Block>) -> (Decoder, Diagnostics) {
    let (body, errors) = if source.text.starts_with('{') { parse_json(source) } else { parse_native(source) };
    assert!(errors.is_empty(), "{errors}");
    Decoder::new(&body, schema)
}

/// Semicolons stand for line breaks.
fn source(text: &str) -> Source {
    Source::detached(text.replace(';', "\n"))
}

fn decode(text: &str, schema: &Arc<Block>) -> Result<Value, Diagnostics> {
    let (decoder, errors) = decoder(&source(text), schema);
    errors.into_result(())?;
    decoder.eval(&Prelude::load())
}

fn dynamic(name: &str, for_each: &str, content: &str) -> String {
    format!("dynamic {name} {{;for_each = {for_each};content {{;{content};}};}};")
}

#[test]
fn decodes_each_kind_of_member() {
    let cases = [
        ("name = 1".to_owned(), "name", "1"),
        (String::new(), "single", "null/*object*/"),
        (String::new(), "group", "{v=tostring(null)}"),
        ("single { v = 1 }".into(), "single", "{v=1}"),
        ("set { v = 2 };set { v = 1 };set { v = 2 }".into(), "set", "toset([{v=1},{v=2},])"),
        ("map b { v = 1 };map a { v = 2 }".into(), "map", "tomap({a={v=2}b={v=1}})"),
        ("any { v = 1 };any { v = [] }".into(), "any", "[{v=1},{v=[]},]"),
        ("rules { a = \"1\" }".into(), "rules", "tolist([{a=1b=tobool(null)},])"),
        ("rules = []".into(), "rules", "tolist([])"),
        (dynamic("rules", "[]", ""), "rules", "tolist(null)/*ofobject*/"),
        (dynamic("rules", "local.unknown_list", "a = 1"), "rules", "tolist([{a=(knownafterapply)b=tobool(null)},])"),
        (dynamic("list", "{ k = 1 }", "v = list.key") + "list { v = 2 }", "list", "tolist([{v=k},{v=2},])"),
        (dynamic("list", "local.unknown_list", "v = [][0]") + "list { v = 2 }", "list", "(knownafterapply)"),
        (dynamic("list", "sensitive([1])", "v = 1"), "list", "tolist([{v=(sensitivevalue)},])"),
        (dynamic("list", "[]", "nonsense = 1"), "list", "tolist([])"),
        (dynamic("single", "local.unknown_list", "v = 1"), "single", "{v=(knownafterapply)}"),
        (dynamic("map", "[\"a\"];iterator = i;labels = [i.value]", "v = i.key"), "map", "tomap({a={v=0}})"),
        (
            dynamic("outer", "[[1]]", &dynamic("inner", "outer.value", "v = inner.value + outer.key")),
            "outer",
            "tolist([{inner=tolist([{v=1},])},])",
        ),
        (r#"{"map": {"a": {"v": "${1 + 1}"}}}"#.into(), "map", "tomap({a={v=2}})"),
        (
            r#"{"dynamic": {"set": {"for_each": [1], "content": {"v": "${set.value}"}}}}"#.into(),
            "set",
            "toset([{v=1},])",
        ),
    ];
    for (text, name, expected) in cases {
        let value = decode(&text, &schema()).unwrap();
        assert!(value.ty().conforms_to(schema().ty()));
        assert_eq!(one_line(value.attr(name).unwrap()), expected, "{text}");
    }
}

#[test]
fn faults_are_reported_on_their_lines() {
    let cases = [
        (";nmae = 1".to_owned(), "Unsupported argument", 2),
        (";list = []".into(), "Unsupported argument", 2),
        (";name {}".into(), "Unsupported block type", 2),
        ("rules = [];rules {}".into(), "Unsupported block type", 2),
        (";list {;}".into(), "Missing required argument", 2),
        (";name = []".into(), "Incorrect attribute value type", 2),
        ("single { v = 1 };single { v = 1 }".into(), "Too many single blocks", 2),
        ("map a { v = 1 };map a { v = 1 }".into(), "Duplicate map block", 2),
        ("map { v = 1 }".into(), "Missing label for map", 1),
        (dynamic("list", "[1, 2, 3]", "v = 1"), "Too many list blocks", 3),
        (dynamic("list", "null", "v = 1"), "Invalid dynamic for_each value", 2),
        (dynamic("list", "[1]", "v = 1;w = 1"), "Unsupported argument", 5),
        (dynamic("map", "[1];labels = [var.secret]", "v = 1"), "Invalid dynamic block label", 3),
        ("dynamic list { for_each = [] }".into(), "Invalid dynamic block", 1),
    ];
    for (text, summary, line) in cases {
        let errors = decode(&text, &schema()).unwrap_err();
        let found: Vec<_> =
            errors.iter().map(|e| (&*e.summary, source(&text).position(e.span.unwrap().start).line)).collect();
        assert_eq!(found, [(summary, line)], "{text}");
    }
}

#[test]
fn newer_schemas_take_no_blocks_for_arguments() {
    let members = [("a", Attribute::new(Type::Number).required()), ("b", Attribute::new(Type::Bool).optional())];
    let schema = Arc::new(Block::of_attributes([("rules", Attribute::nested(Nesting::List, members).optional())]));
    assert_eq!(one_line(&decode("rules = [{ a = 1 }]", &schema).unwrap()), "{rules=tolist([{a=1b=tobool(null)},])}");
    assert!(decode("rules = [{}]", &schema).is_err());
    assert!(decode("rules { a = 1 }", &schema).is_err());
}

#[test]
fn iterators_are_not_references() {
    let text = dynamic("list", "list.a", "v = [list.value, var.b]") + "name = provider::p::f(list.c)";
    let decoder = decoder(&source(&text), &schema()).0;
    assert_eq!(decoder.traversals().map(ToString::to_string).collect::<Vec<_>>(), ["list.a", "var.b", "list.c"]);
    assert_eq!(decoder.uses_of("name").unwrap().provider_functions.len(), 1);
}

#[test]
fn a_large_set_of_blocks_is_whole() {
    let text = dynamic("set", "flatten([for i in range(5) : range(i * 1000, i * 1000 + 1000)])", "v = set.value");
    assert_eq!(decode(&text, &schema()).unwrap().attr("set").unwrap().len(), 5000);
}

#[test]
fn paths_lead_to_their_arguments() {
    let source = source("name = 1;tags = {;a = 1;};list {;};list {;v = [;1,;2];}");
    let body = parse_native(&source).0;
    let line = |path: Path| span_of(&body, &path).map(|span| source.position(span.start).line);
    let list = |index: usize| Path::new().attr("list").index(index).attr("v");
    assert_eq!(line(Path::new()), None);
    assert_eq!(line(Path::new().attr("tags").index(Value::string("a"))), Some(3));
    assert_eq!([line(list(0)), line(list(1)), line(list(1).index(1_usize))], [Some(5), Some(8), Some(10)]);
}
