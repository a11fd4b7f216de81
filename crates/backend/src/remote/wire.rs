//! What the services' protocols have in common.

use std::fmt::Write;

use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::Value as Json;
use tempeh_http::{Response, escape};
use tempeh_signin::answers;
pub(super) use tempeh_signin::answers::{xml_text, xml_texts};

use super::{Fault, ServiceResult};

pub(super) fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.trim()).ok()
}

pub(super) fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub(super) fn md5(bytes: &[u8]) -> [u8; 16] {
    Md5::digest(bytes).into()
}

pub(super) fn sha256(bytes: &[u8]) -> digest::Digest {
    digest::digest(&digest::SHA256, bytes)
}

pub(super) fn escape_path(path: &str) -> String {
    escape(path).replace("%2F", "/")
}

/// Joins as Go's `path.Join` does, which is how the peers lay out keys.
pub(super) fn join_path(parts: &[&str]) -> String {
    let mut steps = Vec::new();
    for step in parts.iter().flat_map(|part| part.split('/')) {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|last| *last != "..") => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

/// The string at a JSON pointer.
pub(super) fn field(json: &Json, pointer: &str) -> ServiceResult<String> {
    Ok(answers::field(json, pointer)?)
}

pub(super) fn success(response: Response) -> ServiceResult<Response> {
    Ok(answers::success(response)?)
}

pub(super) fn json_answer(response: Response) -> ServiceResult<Json> {
    Ok(answers::json_answer(response)?)
}

/// Quotes only the fields that explain an error.
pub(super) fn failure(response: &Response) -> Fault {
    answers::failure(response).into()
}
