//! A random key, wrapped by Azure Key Vault. The wrapped key is stored beside the data.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tempeh_http::escape;
use tempeh_signin::answers::json_answer;
use tempeh_signin::{Azure, Failure};
use tempeh_syntax::Diagnostics;

use super::{Keys, Purpose, Request, random};
use crate::envelope::Base64;

const SIGN_IN: [&str; 20] = [
    "client_certificate",
    "client_certificate_password",
    "client_certificate_path",
    "client_id",
    "client_id_file_path",
    "client_secret",
    "client_secret_file_path",
    "environment",
    "metadata_host",
    "msi_endpoint",
    "oidc_request_token",
    "oidc_request_url",
    "oidc_token",
    "oidc_token_file_path",
    "subscription_id",
    "tenant_id",
    "use_aks_workload_identity",
    "use_cli",
    "use_msi",
    "use_oidc",
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Meta {
    ciphertext: Base64,
    iv: Option<Base64>,
    authentication_tag: Option<Base64>,
    additional_authenticated_data: Option<Base64>,
    key_version: String,
    algo: String,
}

struct VaultKey {
    azure: Azure,
    url: String,
    /// Whom a token for the vault is made out to.
    audience: String,
    algorithm: &'static str,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let (values, rest) = request.split(&SIGN_IN)?;
    let azure = Azure::new(&request.as_backend("azurerm", values)?).map_err(|invalid| request.invalid(invalid))?;
    let names = ["vault_uri", "vault_key_name", "key_length", "symmetric", "symmetric_key_size"];
    let arguments = request.visit.arguments(&rest, &names)?;
    let algorithm = match (arguments.is_on("symmetric")?, arguments.count("symmetric_key_size")?) {
        (false, _) => "RSA-OAEP-256",
        (true, Some(128)) => "A128GCM",
        (true, Some(192)) => "A192GCM",
        (true, Some(256)) => "A256GCM",
        (true, _) => return Err(request.error("symmetric needs a symmetric_key_size of 128, 192 or 256")),
    };
    let length = arguments.required_count("key_length")?;
    if !(1..=1024).contains(&length) {
        return Err(request.error("key_length must be from 1 to 1024"));
    }
    let (vault, name) = (arguments.required_text("vault_uri")?, arguments.required_text("vault_key_name")?);
    let audience =
        audience(&vault).ok_or_else(|| request.error("vault_uri must be like https://NAME.vault.azure.net"))?;
    let url = format!("{}/keys/{}", vault.trim_end_matches('/'), escape(&name));
    let key = VaultKey { azure, url, audience, algorithm };
    let failed = |action: &str, failure: Failure| request.error(format!("Key Vault failed to {action}: {failure}"));

    let mut keys = Keys::unmade(length);
    if matches!(request.visit.purpose, Purpose::Encrypt) {
        keys.encryption = random(length).map_err(|problem| request.error(problem))?;
        request.store(&key.wrap(&keys.encryption).map_err(|failure| failed("encrypt", failure))?)?;
    } else if let Some(meta) = request.stored()? {
        keys.decryption = key.unwrap(meta).map_err(|failure| failed("decrypt", failure))?;
    }
    Ok(keys)
}

/// The vault's domain, so that a server elsewhere gets no token that a real vault would take.
fn audience(vault: &str) -> Option<String> {
    let host = vault.strip_prefix("https://")?.split(['/', ':']).next()?;
    let is_host = host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) && !vault.contains('@');
    host.split_once('.').filter(|_| is_host).map(|(_, domain)| format!("https://{}", domain.to_ascii_lowercase()))
}

impl VaultKey {
    /// With the key's current version.
    fn wrap(&self, key: &[u8]) -> Result<Meta, Failure> {
        let answer =
            self.call("encrypt", &json!({ "alg": self.algorithm, "value": BASE64_URL_SAFE_NO_PAD.encode(key) }))?;
        // Its ID is `https://HOST/keys/NAME/VERSION`.
        let version = answer["kid"].as_str().and_then(|id| id.split('/').nth(5));
        let incomplete = || Failure::other("its answer lacks the wrapped key, or the version that wrapped it");
        Ok(Meta {
            ciphertext: bytes(&answer["value"]).ok_or_else(incomplete)?,
            iv: bytes(&answer["iv"]),
            authentication_tag: bytes(&answer["tag"]),
            additional_authenticated_data: bytes(&answer["aad"]),
            key_version: version.ok_or_else(incomplete)?.into(),
            algo: self.algorithm.into(),
        })
    }

    fn unwrap(&self, meta: Meta) -> Result<Vec<u8>, Failure> {
        let mut parameters = json!({ "alg": if meta.algo.is_empty() { self.algorithm } else { &meta.algo } });
        let parts = [
            ("value", Some(meta.ciphertext)),
            ("iv", meta.iv),
            ("tag", meta.authentication_tag),
            ("aad", meta.additional_authenticated_data),
        ];
        for (name, part) in parts {
            if let Some(Base64(part)) = part {
                parameters[name] = BASE64_URL_SAFE_NO_PAD.encode(part).into();
            }
        }
        let action = format!("{}/decrypt", escape(&meta.key_version));
        let answer = self.call(action.trim_start_matches('/'), &parameters)?;
        bytes(&answer["value"]).map(|key| key.0).ok_or_else(|| Failure::other("its answer lacks the key"))
    }

    fn call(&self, action: &str, parameters: &Json) -> Result<Json, Failure> {
        let body = parameters.to_string();
        let request = tempeh_http::Request::new("POST", format!("{}/{action}?api-version=7.5", self.url));
        let request = request.header("content-type", "application/json").body(body.as_bytes());
        json_answer(self.azure.send_for(&self.audience, request)?)
    }
}

/// `None` if there are none.
fn bytes(text: &Json) -> Option<Base64> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.as_str()?.trim_end_matches('=')).ok()?;
    (!bytes.is_empty()).then_some(Base64(bytes))
}
