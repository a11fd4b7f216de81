//! Programs that print credentials, such as `aws eks get-token` and `kubelogin`.

use std::io::IsTerminal;
use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::settings::Cluster;
use crate::remote::arguments::Arguments;
use crate::remote::wire::base64;
use crate::remote::{Fault, ServiceResult};

const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
/// Credentials are renewed this long before they run out.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// As a kubeconfig has it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Plugin {
    pub(super) api_version: String,
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) env: Vec<Variable>,
    pub(super) install_hint: String,
    pub(super) provide_cluster_info: bool,
    pub(super) interactive_mode: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: String,
}

pub(super) struct Credential {
    pub(super) token: Option<String>,
    /// A certificate and its key.
    pub(super) identity: Option<(String, String)>,
    pub(super) expires: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
    api_version: String,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub(super) fn run(&self, arguments: &Arguments, cluster: &Cluster) -> ServiceResult<Credential> {
        if !VERSIONS.contains(&self.api_version.as_str()) {
            return Err(self.fault(&format!("must have the API version {}", VERSIONS.join(" or "))));
        }
        let is_interactive = self.interactive_mode != "Never" && std::io::stdin().is_terminal();
        if self.interactive_mode == "Always" && !is_interactive {
            return Err(self.fault("needs a terminal"));
        }
        let mut command = arguments.command(&self.command);
        command.args(&self.args).envs(self.env.iter().map(|variable| (&variable.name, &variable.value)));
        command.env("KUBERNETES_EXEC_INFO", self.request(cluster, is_interactive));
        command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
        let output = command.output().map_err(|error| {
            self.fault(format!("cannot be run: {error}. {}", self.install_hint).trim_end().trim_end_matches('.'))
        })?;
        if !output.status.success() {
            return Err(self.fault(&format!("failed with {}", output.status)));
        }
        self.credential(&output.stdout)
    }

    fn request(&self, cluster: &Cluster, is_interactive: bool) -> String {
        let mut spec = json!({ "interactive": is_interactive });
        if self.provide_cluster_info {
            spec["cluster"] = json!({
                "server": cluster.server,
                "tls-server-name": cluster.server_name,
                "insecure-skip-tls-verify": cluster.is_insecure,
                "certificate-authority-data": cluster.roots.as_ref().map(base64),
                "proxy-url": cluster.proxy,
                "config": cluster.plugin_config,
            });
        }
        json!({ "apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec }).to_string()
    }

    fn credential(&self, output: &[u8]) -> ServiceResult<Credential> {
        let printed: Printed = serde_json::from_slice(output).map_err(|_| self.fault("printed no ExecCredential"))?;
        if printed.api_version != self.api_version {
            return Err(self.fault(&format!("answered in {}, not in {}", printed.api_version, self.api_version)));
        }
        let status = printed.status;
        let token = status.token.filter(|token| !token.is_empty());
        let identity = status.client_certificate_data.filter(|pem| !pem.is_empty()).zip(status.client_key_data);
        if token.is_none() && identity.is_none() {
            return Err(self.fault("printed neither a token nor a certificate with its key"));
        }
        let expires = status.expiration_timestamp.map(|time| time.parse::<Timestamp>()?.checked_sub(MARGIN));
        let expires = expires.transpose().map_err(|_| self.fault("printed an expirationTimestamp that is no time"))?;
        Ok(Credential { token, identity, expires })
    }

    fn fault(&self, problem: &str) -> Fault {
        Fault::Other(format!("the credential plugin {:?} {problem}", self.command))
    }
}
