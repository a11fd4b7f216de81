//! No input causes a panic, reveals a secret or takes all memory.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tempeh_functions::{lookup, names};
use tempeh_value::{Marks, Number, Type, Value};

use crate::{call, parse};

const SECRET: &str = "hunter2";

fn odd_values() -> Vec<Value> {
    let known =
        r#"[null, true, 0, -1, 2.5, 1e30, "", "é", "10.0.0.0/8", [], [null], [1, "a"], [[1], {}], {}, {"a": [null]}]"#;
    let types =
        [Type::Dynamic, Type::String, Type::list(Type::Dynamic), Type::map(Type::Number), Type::tuple([Type::Bool])];
    let secrets =
        [Value::from(SECRET), Value::object([(SECRET, Value::tuple([Value::NULL]))]), Value::tuple([SECRET.into()])];
    let mut values = parse(known).children().to_vec();
    values.extend(types.into_iter().flat_map(|ty| [Value::null(ty.clone()), Value::unknown(ty)]));
    values.extend(secrets.map(|secret| secret.with_marks(Marks::SENSITIVE)));
    values.push(Value::set(Type::String, ["a".into(), Value::DYNAMIC]));
    values.extend([Value::tuple([Value::DYNAMIC]), Number::INFINITY.into(), i64::MIN.into(), i64::MAX.into()]);
    values
}

#[test]
fn results_have_the_declared_type_and_errors_keep_secrets() {
    let values = odd_values();
    for name in names().filter(|name| *name != "bcrypt") {
        let function = lookup(name).unwrap();
        let most = (function.params().len() + if function.variadic().is_some() { 2 } else { 0 }).min(3);
        let mut argument_lists = vec![Vec::new()];
        for count in 0..=most {
            for args in &argument_lists {
                match call(name, args) {
                    Ok(result) => assert!(
                        result.has_dynamic_type() || result.ty().conforms_to(function.return_type()),
                        "{name}{args:?}"
                    ),
                    Err(error) => assert!(!error.message.contains(SECRET), "{name}{args:?}: {error}"),
                }
            }
            let extend = |args: &Vec<Value>| {
                values.iter().map(|next| [args, std::slice::from_ref(next)].concat()).collect::<Vec<_>>()
            };
            argument_lists = argument_lists.iter().filter(|_| count < most).flat_map(extend).collect();
        }
    }
}

#[test]
fn results_that_would_not_fit_are_refused() {
    let many = Value::tuple((0..1000).map(Value::from));
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]", level - 1));
    let aliases = ["a0: &a0 1".to_owned()].into_iter().chain(levels).collect::<Vec<_>>().join("\n");
    let cases = [
        ("format", vec!["%9999999999s".into(), "".into()]),
        ("format", vec!["%.9999999999f".into(), 1.into()]),
        ("formatlist", vec![format!("{}%s", "a".repeat(1 << 20)).into(), many.clone()]),
        ("indent", vec![100_000_000.into(), "\n\n\n\n".into()]),
        ("replace", vec!["a".repeat(20_000).into(), "a".into(), "b".repeat(20_000).into()]),
        ("setproduct", vec![many; 3]),
        ("tonumber", vec!["1e999999999".into()]),
        ("yamldecode", vec![aliases.into()]),
        ("yamldecode", vec!["[".repeat(10_000).into()]),
        ("jsondecode", vec!["[".repeat(10_000).into()]),
    ];
    for (name, args) in cases {
        let message = call(name, &args).unwrap_err().message;
        assert!(message.contains("limit") || message.contains("levels"), "{name}: {message}");
    }
}

#[test]
fn a_yaml_tag_before_a_comma_is_refused_without_a_panic() {
    for text in
        ["[!!str, a]", "[!, a]", "{a: !x,}", "[!<tag:yaml.org,2002:str>, a]", r#"{"a!":!!str, b}"#, "[a!<,!x,b>,c]"]
    {
        let message = call("yamldecode", &[text.into()]).unwrap_err().message;
        assert!(message.contains("did not find expected"), "{text}: {message}");
    }
    let lookalikes = r#"[a!, "b!",'[!!str, c]', !<tag:yaml.org,2002:str> 1] # !,"#;
    assert_eq!(call("yamldecode", &[lookalikes.into()]), Ok(parse(r#"["a!", "b!", "[!!str, c]", "1"]"#)));
}

#[test]
fn rsadecrypt_fails_on_what_was_not_made_for_its_key() {
    // Made by `ssh-keygen` for this test, and indented as in a heredoc.
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----
        b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAlwAAAAdzc2gtcn
        NhAAAAAwEAAQAAAIEA1S2WqwG64VJ5jOZXIaGzPND3rOf8oev0AOgJc9Dr44auC4zUB7Pm
        1R/hYXS/Yllh0Mqh3EDaXJ3hwLyDrRiYYk4gJHFhADBZteOHA2FITzKoFnlU55yrBjeQYd
        xmvo/Vyt7c5A0AUnbo/Daa3YXpX0G6kRCacLplYiyX3nuKojkAAAH4axJIU2sSSFMAAAAH
        c3NoLXJzYQAAAIEA1S2WqwG64VJ5jOZXIaGzPND3rOf8oev0AOgJc9Dr44auC4zUB7Pm1R
        /hYXS/Yllh0Mqh3EDaXJ3hwLyDrRiYYk4gJHFhADBZteOHA2FITzKoFnlU55yrBjeQYdxm
        vo/Vyt7c5A0AUnbo/Daa3YXpX0G6kRCacLplYiyX3nuKojkAAAADAQABAAAAgQCtq3E2qb
        ckv7sUpcbQOFq8LgXI0EoJZB+p6V9iAg9akisSb82A5PgmIs3LRoBwUB8XKS2KMS90Co+T
        JEEl8Iaa+ajncXgNB/KWyX/W1k1Tf5DWV7VIQpC9xhA3X5sZlOkDPjYyfpWdNY1cOp40wK
        yLG1kwQ4TpG0rOqVUhSssBcQAAAEEA1r3bNuuuc+p/p/rvmsK2TSR/0K8AdJV/R187lTGC
        zQY2BDVvwuYZBqPwO8d6o6b9JcXNwG69TJs+0TT3NeJeqwAAAEEA/zTwajrFQ/Bb31r/pi
        RJzlrhh8kF+2woRXm15hBf/YOMb1288jT+eP4irPqiulyGfiQd6Obv3cLYuW5R+JZLdQAA
        AEEA1dc1VwTdjdXqx+wM1LXu3IohU0kls90kaAqDyFVqEwQclAkuuYQ6DRXf62s7FViEZR
        v2nHRAgATHMmKlt9+XNQAAAAAB
        -----END OPENSSH PRIVATE KEY-----";
    let ciphertext = "QOZzXTk4jyq0dqts0/K0n3ENo10OGs8nxFjHbhgfn+GW6bDfOTupBWStuz0NpHpBhzHFWL/+iTjt1laMdlU4Ky\
        TXHRXYRHAdQ6vFCx+ERsic7FeRcwq6jlgqiviE8/SuQjOlxOkljsu9+TBEUc7xA6joJN6mh0aIuJT9OOxSKNI=";
    let decrypt = |ciphertext: &str| call("rsadecrypt", &[ciphertext.into(), key.into()]);
    assert_eq!(decrypt(ciphertext), Ok("hi".into()));
    for other in [&format!("AAAA{}", &ciphertext[4..]), "", &"AQID".repeat(99)] {
        assert!(decrypt(other).unwrap_err().message.contains("not made for this key"), "{other}");
    }
}

/// YAML 1.2 forbids these, and so do parsers that keep to it. People write them, and the peers read them.
#[test]
fn yaml_may_be_as_lax_as_the_peers_allow() {
    for (text, json) in [
        ("a: [\n1,\n2\n]", r#"{"a": [1, 2]}"#),
        ("a: '{\n  x\n}'", r#"{"a": "{ x }"}"#),
        ("a: \"x\"#comment", r#"{"a": "x"}"#),
        ("a: {\n\t\"b\": 1\n}", r#"{"a": {"b": 1}}"#),
    ] {
        assert_eq!(call("yamldecode", &[text.into()]), Ok(parse(json)), "{text}");
    }
}

fn text_of(pieces: &'static str) -> impl Strategy<Value = Value> {
    prop::collection::vec(select(pieces.split('·').collect::<Vec<_>>()), 0..8).prop_map(|pieces| pieces.concat().into())
}

const YAML: &str = "a·1·é· ·\n·\r·\t·:·: ·- ·? ·,·[·]·{·}·\"·'·\\·\\x·\\u·|·>·+·#·&a·*a·!·!!·!<·%·%41·%TAG ·%YAML ·---·...·<<·\u{85}·\u{feff}";
const PATTERN: &str = "a·é·1·0·,·\\·(·)·(?·P<·>·:·[·]·[:·:]·^·-·{·}·*·?·|·p·x·Q·E·$·%·.·/·'·h·\"";

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_yaml_is_read_or_refused(text in text_of(YAML)) {
        prop_assert!(call("yamldecode", &[text]).map_or_else(|error| error.argument == Some(0) && !error.message.contains("panicked"), |value| value.is_wholly_known()));
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_pattern_is_used_or_refused(text in text_of(PATTERN)) {
        for name in ["regexall", "format", "formatdate"] {
            let result = call(name, &[text.clone(), "2020-01-01T00:00:00Z".into()]);
            prop_assert!(result.map_or_else(|error| error.argument.is_some(), |value| value.is_wholly_known()));
        }
    }

    #[test]
    fn encodings_round_trip(text in text_of(YAML)) {
        let document = Value::object([("k", Value::tuple([text.clone()]))]);
        let cases = [("base64gzip", "base64gunzip", &text), ("urlencode", "urldecode", &text), ("jsonencode", "jsondecode", &document)];
        for (encode, decode, value) in cases {
            prop_assert_eq!(&call(decode, &[call(encode, std::slice::from_ref(value))?])?, value);
        }
    }
}
