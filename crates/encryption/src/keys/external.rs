//! Keys from a program. It prints a header line, reads the stored metadata, and prints the keys and new metadata.

use serde::{Deserialize, Serialize};
use tempeh_syntax::Diagnostics;

use super::{Keys, Purpose, Request};
use crate::envelope::Base64;
use crate::program::Program;

const MAGIC: &str = "OpenTofu-External-Key-Provider";

#[derive(Default, Serialize, Deserialize)]
struct Meta {
    external_data: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    keys: AnswerKeys,
    meta: Option<Meta>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnswerKeys {
    encryption_key: Base64,
    decryption_key: Base64,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let command = request.visit.arguments(&request.body, &["command"])?.texts("command")?.unwrap_or_default();
    let program = Program::new(command, MAGIC, request.visit);
    let program = program.ok_or_else(|| request.error("command must name a program"))?;
    if matches!(request.visit.purpose, Purpose::Check) {
        return Ok(Keys::unmade(32));
    }
    let answer = program.ask(&request.stored::<Meta>()?.unwrap_or_default(), "keys, in Base64, and meta");
    let Answer { keys, meta } = answer.map_err(|problem| request.error(problem))?;
    request.store(&meta.unwrap_or_default())?;
    Ok(Keys { encryption: keys.encryption_key.0, decryption: keys.decryption_key.0 })
}
