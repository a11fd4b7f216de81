//! Data keys from the transit engine of `OpenBao` or Vault. The wrapped key is stored beside the data.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tempeh_http::{Client, Options, Tls, escape};
use tempeh_signin::Failure;
use tempeh_signin::answers::json_answer;
use tempeh_syntax::Diagnostics;

use super::{Keys, Purpose, Request, Visit};
use crate::envelope::Base64;

/// Each would change where a request goes, or whom it trusts.
const REFUSED_VARIABLES: [&str; 3] = ["TLS_SERVER_NAME", "SRV_LOOKUP", "WRAP_TTL"];

#[derive(Serialize, Deserialize)]
struct Meta {
    /// The bytes of a text such as `vault:v1:…`.
    ciphertext: Base64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    associated_data: Option<String>,
}

#[derive(Deserialize)]
struct DataKey {
    plaintext: Base64,
    #[serde(default)]
    ciphertext: String,
}

struct Transit<'a> {
    visit: &'a Visit<'a>,
    address: Option<String>,
    token: Option<String>,
    path: String,
    key_name: String,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let names = ["address", "token", "key_name", "key_length", "transit_engine_path", "associated_data"];
    let arguments = request.visit.arguments(&request.body, &names)?;
    let text = |name| arguments.text(name).map(|text| text.filter(|text| !text.is_empty()));
    let length = arguments.count("key_length")?.filter(|length| *length != 0).unwrap_or(32);
    if !matches!(length, 16 | 32 | 64) {
        return Err(request.error("key_length must be 16, 32 or 64"));
    }
    let transit = Transit {
        visit: request.visit,
        address: text("address")?,
        token: text("token")?,
        path: text("transit_engine_path")?.unwrap_or_else(|| "transit".into()),
        key_name: arguments.required_text("key_name")?,
    };
    let call = |action: &str, mut parameters: Json, associated_data: Option<&str>| {
        if let Some(data) = associated_data {
            parameters["associated_data"] = data.into();
        }
        transit.call(action, &parameters).map_err(|failure| request.error(format!("OpenBao gave no key: {failure}")))
    };

    let mut keys = Keys::unmade(length);
    if matches!(request.visit.purpose, Purpose::Encrypt) {
        let associated_data = text("associated_data")?;
        let made = call("datakey/plaintext", json!({ "bits": length * 8 }), associated_data.as_deref())?;
        if made.ciphertext.is_empty() {
            return Err(request.error("OpenBao gave no wrapped key, so nothing could be decrypted again"));
        }
        request.store(&Meta { ciphertext: Base64(made.ciphertext.into()), associated_data })?;
        keys.encryption = made.plaintext.0;
    } else if let Some(Meta { ciphertext, associated_data }) = request.stored()? {
        let parameters = json!({ "ciphertext": String::from_utf8_lossy(&ciphertext.0) });
        keys.decryption = call("decrypt", parameters, associated_data.as_deref())?.plaintext.0;
    }
    Ok(keys)
}

impl Transit<'_> {
    fn call(&self, action: &str, parameters: &Json) -> Result<DataKey, Failure> {
        let address = self.variable("AGENT_ADDR").or(self.address.clone()).or(self.variable("ADDR"));
        let address = address.unwrap_or_else(|| "https://127.0.0.1:8200".into());
        let path = escape(self.path.trim_matches('/')).replace("%2F", "/");
        let url = format!("{}/v1/{path}/{action}/{}", address.trim_end_matches('/'), escape(&self.key_name));
        let body = parameters.to_string();
        let mut request = tempeh_http::Request::new("PUT", url).header("x-vault-request", "true").body(body.as_bytes());
        let token = self.token.clone().or(self.variable("TOKEN"));
        for (name, value) in [("x-vault-token", token), ("x-vault-namespace", self.variable("NAMESPACE"))] {
            request.headers.extend(value.map(|value| (name.into(), value.trim().into())));
        }
        let client = self.client()?;
        let mut response = client.send(&request)?;
        // A standby server names the active one.
        let is_safe = |target: &&str| target.starts_with("https://") || !request.url.starts_with("https://");
        if let Some(target) = response.header("location").filter(is_safe).filter(|_| response.status == 307) {
            response = client.send(&tempeh_http::Request { url: target.into(), ..request })?;
        }
        serde_json::from_value(json_answer(response)?["data"].clone())
            .map_err(|_| Failure::other("its answer has none"))
    }

    fn client(&self) -> Result<Client, Failure> {
        if let Some(name) = REFUSED_VARIABLES.into_iter().find(|name| self.variable(name).is_some()) {
            return Err(Failure::Other(format!("BAO_{name} and VAULT_{name} are not supported")));
        }
        let file = |name| self.variable(name).map(|path| self.read(path)).transpose();
        let roots = match (file("CACERT")?.or(self.variable("CACERT_BYTES")), self.variable("CAPATH")) {
            (None, Some(folder)) => Some(self.read_folder(&folder)?),
            (roots, _) => roots,
        };
        let is_on = |text: String| matches!(text.to_ascii_lowercase().as_str(), "1" | "t" | "true");
        let tls = Tls {
            roots,
            identity: file("CLIENT_CERT")?.zip(file("CLIENT_KEY")?),
            skip_verification: self.variable("SKIP_VERIFY").is_some_and(is_on),
        };
        let mut options = Options { tls, follows_redirects: false, ..Options::new(self.visit.env_vars()) };
        if let Some(proxy) = self.variable("PROXY_ADDR").or(self.variable("HTTP_PROXY")) {
            options.proxies = tempeh_http::Proxies { http: Some(proxy.clone()), https: Some(proxy), except: None };
        }
        Ok(Client::new(options))
    }

    /// Under its own prefix, or else Vault's.
    fn variable(&self, name: &str) -> Option<String> {
        ["BAO", "VAULT"].iter().find_map(|prefix| self.visit.env_vars().get(&format!("{prefix}_{name}")))
    }

    fn read(&self, path: impl AsRef<std::path::Path>) -> Result<String, Failure> {
        let path = self.visit.working_dir().join(path);
        let unreadable = |error| Failure::Other(format!("{} cannot be read: {error}", path.display()));
        std::fs::read_to_string(&path).map_err(unreadable)
    }

    fn read_folder(&self, folder: &str) -> Result<String, Failure> {
        let entries = std::fs::read_dir(self.visit.working_dir().join(folder));
        let entries = entries.map_err(|error| Failure::Other(format!("{folder} cannot be read: {error}")))?;
        let files = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
        Ok(files.map(|path| self.read(path)).collect::<Result<Vec<_>, _>>()?.join("\n"))
    }
}
