//! What OpenTofu's transcripts cannot show. Those are in `tests/conformance/expressions`, and `tempeh-lang` plays them.

mod robustness;

use tempeh_functions::{FunctionContext, FunctionError, lookup};
use tempeh_value::{Value, json};

fn call(name: &str, args: &[Value]) -> Result<Value, FunctionError> {
    lookup(name).expect("a function").call(&mut args.to_vec(), &FunctionContext::new(env!("CARGO_MANIFEST_DIR")))
}

fn parse(text: &str) -> Value {
    json::decode_implied(text.as_bytes()).expect("valid JSON")
}
