//! YAML.

mod decode;
mod encode;

use tempeh_value::{Type, Value};

use crate::Function;
use crate::function::{any, string};

pub(crate) fn functions() -> Vec<Function> {
    vec![
        Function::new("yamldecode", [string("src")], Type::Dynamic, decode::decode).nullable(),
        Function::new("yamlencode", [any("value").null().dynamic()], Type::String, |call| {
            Ok(if call[0].is_wholly_known() { encode::encode(&call[0]).into() } else { Value::unknown(Type::String) })
        })
        .nullable(),
    ]
}
