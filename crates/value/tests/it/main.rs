//! Conversion, equality and arithmetic are also compared with OpenTofu's, by the expression suites of `tempeh-lang`.

mod codecs;
mod numbers;
mod schemas;
mod values;

use proptest::test_runner::{Config, RngSeed};
use tempeh_value::{Type, Value, json};

fn seeded() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn value(text: &str) -> Value {
    json::decode_implied(text.as_bytes()).expect("valid JSON")
}

fn ty(text: &str) -> Type {
    json::decode_type(text.as_bytes()).expect("a valid type")
}
