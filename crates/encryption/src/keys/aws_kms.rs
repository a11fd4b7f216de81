//! Data keys from AWS KMS. The wrapped key is stored beside the data.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tempeh_signin::answers::json_answer;
use tempeh_signin::{Arguments, Aws};
use tempeh_syntax::{Body, Diagnostics};
use tempeh_value::Value;

use super::{Keys, Purpose, Request};
use crate::envelope::Base64;

/// These mean what they mean to the `s3` backend.
const CONNECTION: [&str; 26] = [
    "access_key",
    "allowed_account_ids",
    "assume_role",
    "assume_role_with_web_identity",
    "custom_ca_bundle",
    "ec2_metadata_service_endpoint",
    "ec2_metadata_service_endpoint_mode",
    "forbidden_account_ids",
    "http_proxy",
    "https_proxy",
    "insecure",
    "max_retries",
    "no_proxy",
    "profile",
    "region",
    "retry_mode",
    "secret_key",
    "shared_config_files",
    "shared_credentials_files",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_requesting_account_id",
    "sts_region",
    "token",
    "use_dualstack_endpoint",
    "use_fips_endpoint",
];

#[derive(Serialize, Deserialize)]
struct Meta {
    ciphertext_blob: Base64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DataKey {
    plaintext: Base64,
    #[serde(default)]
    ciphertext_blob: Base64,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let (connection, rest) = connection(request)?;
    let arguments = request.visit.arguments(&rest, &["kms_key_id", "key_spec"])?;
    let (id, spec) = (arguments.required_text("kms_key_id")?, arguments.required_text("key_spec")?);
    let mut keys = Keys::unmade(match &*spec {
        "AES_128" => 16,
        "AES_256" => 32,
        _ => return Err(request.error("key_spec must be AES_128 or AES_256")),
    });
    if matches!(request.visit.purpose, Purpose::Encrypt) {
        let made = call(request, &connection, "GenerateDataKey", &json!({"KeyId": id, "KeySpec": spec}))?;
        if made.ciphertext_blob.0.is_empty() {
            return Err(request.error("KMS gave no wrapped key, so nothing could be decrypted again"));
        }
        request.store(&Meta { ciphertext_blob: made.ciphertext_blob })?;
        keys.encryption = made.plaintext.0;
    } else if let Some(Meta { ciphertext_blob }) = request.stored()? {
        let parameters = json!({"KeyId": id, "CiphertextBlob": ciphertext_blob});
        keys.decryption = call(request, &connection, "Decrypt", &parameters)?.plaintext.0;
    }
    Ok(keys)
}

/// The arguments that say how to reach AWS, and the body without them.
fn connection(request: &Request<'_>) -> Result<(Arguments, Body), Diagnostics> {
    let (mut values, mut rest) = request.split(&CONNECTION)?;
    let block = rest.blocks.iter().position(|block| block.kind == "endpoints").map(|at| rest.blocks.remove(at));
    if let Some(block) = block {
        let endpoints = request.visit.arguments(&block.body, &["iam", "sts"])?;
        let sts = endpoints.text("sts")?.map(|url| ("sts", Value::string(url)));
        values.push(("endpoints", Value::object(sts)));
    }
    Ok((request.as_backend("s3", values)?, rest))
}

fn call(
    request: &Request<'_>,
    connection: &Arguments,
    action: &str,
    parameters: &serde_json::Value,
) -> Result<DataKey, Diagnostics> {
    let aws = Aws::new(connection).map_err(|invalid| request.invalid(invalid))?;
    let body = parameters.to_string();
    let call = tempeh_http::Request::new("POST", aws.endpoint("kms") + "/")
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", format!("TrentService.{action}"));
    let answer = aws.send("kms", &call.body(body.as_bytes())).and_then(json_answer);
    let answer = answer.map_err(|problem| request.error(format!("KMS failed to {action}: {problem}")))?;
    serde_json::from_value(answer).map_err(|_| request.error(format!("KMS answered {action} without a key")))
}
