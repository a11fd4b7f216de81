//! Reading what servers and programs answer.

use std::process::{Command, Stdio};

use quick_xml::events::Event;
use serde_json::Value as Json;
use tempeh_http::{Response, redact};

use crate::Failure;

/// The text of each element of that name, at any depth, up to the first thing that is not XML.
pub fn xml_texts(xml: &[u8], name: &str) -> Vec<String> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = quick_xml::Reader::from_str(&xml);
    let mut texts = Vec::new();
    loop {
        match reader.read_event() {
            Ok(Event::Start(start)) if start.local_name().as_ref() == name => {
                let Ok(text) = reader.read_text(start.name()) else { return texts };
                texts.extend(quick_xml::escape::unescape(&text).map(String::from));
            }
            Ok(Event::Eof) | Err(_) => return texts,
            Ok(_) => {}
        }
    }
}

pub fn xml_text(xml: &[u8], name: &str) -> Option<String> {
    xml_texts(xml, name).into_iter().next().filter(|text| !text.is_empty())
}

/// The string at a JSON pointer.
pub fn field(json: &Json, pointer: &str) -> Result<String, Failure> {
    let text = json.pointer(pointer).and_then(Json::as_str).map(String::from);
    text.ok_or_else(|| Failure::Other(format!("{:?} is missing from the credentials or the answer", &pointer[1..])))
}

pub fn success(response: Response) -> Result<Response, Failure> {
    if response.is_success() { Ok(response) } else { Err(failure(&response)) }
}

pub fn json_answer(response: Response) -> Result<Json, Failure> {
    let response = success(response)?;
    let no_json = |_| Failure::Other(format!("{} sent no JSON", redact(&response.url)));
    serde_json::from_slice(&response.body).map_err(no_json)
}

/// Quotes only the fields that explain an error: a whole body may echo the state or a credential.
pub fn failure(response: &Response) -> Failure {
    let json: Json = serde_json::from_slice(&response.body).unwrap_or_default();
    let pointers = ["/__type", "/error", "/error/message", "/errors/0", "/error_description", "/message", "/Message"];
    let reasons = pointers.iter().filter_map(|pointer| field(&json, pointer).ok());
    let reasons = reasons.chain(["Code", "Message"].iter().filter_map(|name| xml_text(&response.body, name)));
    let mut text = format!("{} answered with the status {}", redact(&response.url), response.status);
    for reason in reasons {
        // Vault counts its errors on a line of their own.
        let line = reason.lines().find(|line| !line.ends_with(" occurred:")).unwrap_or_default();
        text.extend(": ".chars().chain(line.trim_start_matches("\t* ").trim_end_matches('.').chars().take(400)));
    }
    match response.status {
        403 => Failure::Denied(text),
        // "Not implemented" and "insufficient storage" do not pass by themselves.
        501 | 507 => Failure::Other(text),
        408 | 429 | 500..600 => Failure::Unavailable(text),
        _ => Failure::Other(text),
    }
}

/// Runs a program that prints credentials.
pub fn json_output(command: &mut Command, name: &str) -> Result<Json, Failure> {
    let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| Failure::Other(format!("{name} cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(Failure::Other(format!("{name} failed with {}", output.status)));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| Failure::Other(format!("{name} printed no JSON")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn xml_is_read_with_its_marks_attributes_and_references() {
        let xml =
            "\u{feff}<?xml version='1.0'?><L><!-- <Key>no</Key> --><Key a='b'>x&#x26;&#43;&lt;</Key><Key>y</Key></L>";
        assert_eq!(super::xml_texts(xml.as_bytes(), "Key"), ["x&+<", "y"]);
    }
}
