use tempeh_lang::{FunctionContext, MapScope, Scope, TypeConstraint, Uses, console, eval, eval_constant};
use tempeh_syntax::{Diagnostics, MAX_DEPTH, Source, Traversal, parse_json};
use tempeh_value::Value;

use crate::prelude::{Prelude, expr};

pub(crate) fn one_line(value: &Value) -> String {
    console::format_value(value, 0).split_whitespace().collect::<String>().replace('"', "")
}

#[test]
fn errors_never_show_secrets() {
    let cases = [
        "var.secret + 1",
        "{ a = 1 }[var.secret]",
        "{ (var.secret) = 1 }.hunter3",
        "{ for x in [1, 2] : var.secret => x }",
        "{ for x in sensitive([\"hunter\", \"hunter\"]) : \"${x}2\" => x }",
        "[for x in sensitive([nonsensitive(var.secret)]) : x + 1]",
        "[for x in sensitive([nonsensitive(var.secret)]) : tonumber(x)]",
        "[for x in sensitive([{ (nonsensitive(var.secret)) = 1 }]) : x.hunter3]",
        "true ? { (var.secret) = 1 } : { (var.secret) = [] }",
        "templatestring(\"$${${var.secret}}\", {})",
        "templatestring(\"$${tonumber(a)}\", sensitive({ a = nonsensitive(var.secret) }))",
        "templatefile(var.secret, {})",
        "try(tonumber(var.secret))",
    ];
    let scope = Prelude::load();
    for text in cases {
        let errors = format!("{:?}", eval(&expr(text), &scope).unwrap_err());
        assert!(!errors.contains("hunter2"), "{text}: {errors}");
    }
}

#[test]
fn errors_describe_their_values() {
    let errors = eval(&expr("var.servers[0].nmae"), &Prelude::load()).unwrap_err();
    assert!(errors[0].detail.ends_with("Did you mean \"name\"?"));
    assert_eq!(errors[0].values, [("var.servers[0]".to_owned(), "is an object with 3 attributes".to_owned())]);
}

#[test]
fn a_template_that_includes_itself_fails_quickly() {
    let text = "templatestring(t, { t = t })";
    let template = format!("\"$${{{text}}}$${{{text}}}\"");
    let errors = eval(&expr(&format!("[for t in [{template}] : {text}]")), &Prelude::load()).unwrap_err();
    assert_eq!(errors.len(), 1);
    assert!(errors[0].detail.contains("1024 deep"), "{errors}");
}

#[test]
fn long_and_deep_expressions_fit_the_stack() {
    assert_eq!(one_line(&eval_constant(&expr(&format!("0{}", " + 1".repeat(100_000)))).unwrap()), "100000");
    let scope = Prelude::load();
    for (open, close) in [("try(", ")"), ("\"${", "}\""), ("true ? 1 : ", ""), ("[for x in [1] : ", "][0]")] {
        let text = format!("{}1{}", open.repeat(MAX_DEPTH - 2), close.repeat(MAX_DEPTH - 2));
        assert_eq!(one_line(&eval(&expr(&text), &scope).unwrap()), "1", "{open}");
    }
}

#[test]
fn json_strings_are_templates_or_literals() {
    let body = parse_json(&Source::detached(r#"{"a": {"${1}": ["${1 + 1}", "$${x}"]}, "b": {"k": 1, "k": 2}}"#)).0;
    let [a, b] = [0, 1].map(|index| &body.attributes[index].expr);
    assert_eq!(one_line(&eval(a, &Prelude::load()).unwrap()), "{1=[2,${x},]}");
    assert_eq!(one_line(&eval_constant(a).unwrap()), "{${1}=[${1+1},$${x},]}");
    assert!(eval_constant(b).is_err());
    assert!(eval_constant(&expr("upper(\"a\")")).is_err());
}

#[test]
fn finds_what_is_free() {
    let uses = Uses::of(&expr(
        "{ k = [for k, v in v.a : provider::p::x::f(k, v[w.b])], (x) = \"%{ for y in z }${y}%{ endfor }\" }",
    ));
    assert_eq!(uses.traversals.iter().map(ToString::to_string).collect::<Vec<_>>(), ["v.a", "w.b", "x", "z"]);
    assert_eq!(uses.provider_functions[0].to_string(), "provider::p::x::f");
}

#[test]
fn constraints_fill_in_defaults() {
    let cases = [
        ("list", "[1, \"a\"]", "tolist([1,a,])"),
        ("object({ a = optional(number, \"1\"), b = optional(bool) })", "{ a = null, c = 1 }", "{a=1b=tobool(null)}"),
        ("object({ a = optional(object({ b = optional(number, 2) }), {}) })", "{}", "{a={b=2}}"),
        ("map(object({ a = optional(number, 1) }))", "{ x = {}, y = null }", "tomap({x={a=1}y=null/*object*/})"),
        ("set(object({ a = optional(number, 1) }))", "toset([{ a = null }, { a = 1 }])", "toset([{a=1},])"),
        ("tuple([object({ a = optional(any, []) })])", "[{}]", "[{a=[]},]"),
        ("object({ a = optional(number, 1) })", "sensitive({})", "(sensitivevalue)"),
    ];
    let scope = Prelude::load();
    for (ty, value, expected) in cases {
        let converted = TypeConstraint::parse(&expr(ty)).unwrap().convert(&eval(&expr(value), &scope).unwrap());
        assert_eq!(one_line(&converted.unwrap()), expected, "{ty}");
    }
}

#[test]
fn faulty_constraints_are_refused() {
    let cases = [
        "\"string\"",
        "set",
        "list(list)",
        "list(string, string)",
        "optional(string)",
        "object({ \"a\" = string })",
        "object({ a = string, a = number })",
        "object({ a = optional(number, \"x\") })",
        "object({ a = optional(string, var.a) })",
        "tuple(string)",
    ];
    for text in cases {
        assert!(TypeConstraint::parse(&expr(text)).is_err(), "{text}");
    }
}

#[test]
fn a_long_loop_gives_the_same_on_all_cores() {
    let loops = [
        "[for i, n in ALL : [i, n] if n % 3 != 0]",
        "{ for n in ALL : \"k${n}\" => [for m in [n] : m + outer] }",
        "{ for n in ALL : n % 2000 => n }",
        "{ for n in ALL : n % 2 => n... }",
        "[for n in sensitive(ALL) : n]",
        "[for n in ALL : n if n == 2500 ? sensitive(true) : true]",
        "[for n in ALL : n == 2500 ? n.absent : n]",
        "[for n in ALL : try(n.absent, provider::absent::f(n), 0)]",
    ];
    for text in loops {
        let text = text.replace("ALL", "flatten([for page in [0, 1000, 2000] : range(page, page + 1000)])");
        let expr = expr(&format!("[for outer in [7] : {text}]"));
        assert!(eval(&expr, &MapScope::default()) == eval(&expr, &Unshared(MapScope::default())), "{text}");
    }
}

struct Unshared(MapScope);

impl Scope for Unshared {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        self.0.resolve(traversal)
    }

    fn functions(&self) -> &FunctionContext {
        self.0.functions()
    }
}
