//! A random key, wrapped by Google Cloud KMS. The wrapped key is stored beside the data.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tempeh_http::escape;
use tempeh_signin::answers::json_answer;
use tempeh_signin::{Google, GoogleUser};
use tempeh_syntax::Diagnostics;

use super::{Keys, Purpose, Request, random};
use crate::envelope::Base64;

const SIGN_IN: [&str; 4] =
    ["credentials", "access_token", "impersonate_service_account", "impersonate_service_account_delegates"];

#[derive(Serialize, Deserialize)]
struct Meta {
    ciphertext: Base64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    ciphertext: Base64,
    plaintext: Base64,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let (values, rest) = request.split(&SIGN_IN)?;
    let google = Google::new(&request.as_backend("gcs", values)?, GoogleUser::KeyProvider);
    let names = ["kms_encryption_key", "key_length", "additional_authenticated_data"];
    let arguments = request.visit.arguments(&rest, &names)?;
    let (name, length) = (arguments.required_text("kms_encryption_key")?, arguments.required_count("key_length")?);
    if !(1..=1024).contains(&length) {
        return Err(request.error("key_length must be from 1 to 1024"));
    }
    let bound_data = arguments.text("additional_authenticated_data")?;
    let call = |action: &str, mut parameters: Json| -> Result<Answer, Diagnostics> {
        if let Some(data) = &bound_data {
            parameters["additionalAuthenticatedData"] = data.as_str().into();
        }
        let url = format!("https://cloudkms.{}/v1/{}:{action}", google.domain(), escape(&name).replace("%2F", "/"));
        let body = parameters.to_string();
        let call = tempeh_http::Request::new("POST", url).header("content-type", "application/json");
        let answer = google.send(call.body(body.as_bytes())).and_then(json_answer);
        let answer = answer.map_err(|problem| request.error(format!("KMS failed to {action}: {problem}")))?;
        Ok(serde_json::from_value(answer).unwrap_or_default())
    };

    let mut keys = Keys::unmade(length);
    if matches!(request.visit.purpose, Purpose::Encrypt) {
        keys.encryption = random(length).map_err(|problem| request.error(problem))?;
        let Answer { ciphertext, .. } = call("encrypt", json!({ "plaintext": Base64(keys.encryption.clone()) }))?;
        if ciphertext.0.is_empty() {
            return Err(request.error("KMS gave no wrapped key, so nothing could be decrypted again"));
        }
        request.store(&Meta { ciphertext })?;
    } else if let Some(Meta { ciphertext }) = request.stored()? {
        keys.decryption = call("decrypt", json!({ "ciphertext": ciphertext }))?.plaintext.0;
    }
    Ok(keys)
}
