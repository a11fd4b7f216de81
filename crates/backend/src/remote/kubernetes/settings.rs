//! Which cluster to reach, and as whom: a kubeconfig or the pod's own account, under the backend's arguments.
//!
//! As in the peers, only a kubeconfig that is named is read. `KUBECONFIG` and `~/.kube/config` are not, since a state
//! would then go to whichever cluster `kubectl` last used.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use tempeh_http::escape;

use super::exec::{Plugin, Variable};
use super::kubeconfig::{self, Kubeconfig, User};
use crate::Error;
use crate::remote::arguments::Arguments;
use crate::remote::wire::{base64, from_base64};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const PLUGIN_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(super) struct Settings {
    pub(super) cluster: Cluster,
    /// A client's certificate and its key, in PEM form.
    pub(super) identity: Option<(String, String)>,
    pub(super) login: Login,
    /// The headers that ask to act as another user.
    pub(super) impersonation: Vec<(String, String)>,
}

pub(super) struct Cluster {
    /// A URL without a final slash.
    pub(super) server: String,
    /// In PEM form.
    pub(super) roots: Option<String>,
    pub(super) is_insecure: bool,
    /// The name that the server's certificate has, if not the URL's.
    pub(super) server_name: Option<String>,
    pub(super) proxy: Option<String>,
    /// What the cluster's entry has to say to a credential plugin.
    pub(super) plugin_config: Option<Json>,
}

pub(super) enum Login {
    None,
    Token(String),
    TokenFile(PathBuf),
    /// One that `kubectl` has stored, and renews.
    OidcToken(String),
    Password {
        user: String,
        password: String,
    },
    Exec(Plugin),
}

/// A cluster and a user, in a kubeconfig's terms.
#[derive(Default)]
struct Entries {
    cluster: kubeconfig::Cluster,
    user: User,
}

impl Settings {
    pub(super) fn read(arguments: &Arguments) -> Result<Self, Error> {
        Self::read_in(arguments, Path::new(SERVICE_ACCOUNT))
    }

    fn read_in(arguments: &Arguments, service_account: &Path) -> Result<Self, Error> {
        let invalid = |problem| Error::Configuration(format!("The \"kubernetes\" backend cannot be used: {problem}."));
        let mut entries = if arguments.is_on("in_cluster_config", &["KUBE_IN_CLUSTER_CONFIG"])? {
            let outside =
                || arguments.invalid("in_cluster_config", "is set, but this is no pod with a service account");
            Entries::of_pod(arguments, service_account).ok_or_else(outside)?
        } else {
            let paths = config_paths(arguments);
            match Entries::of_pod(arguments, service_account) {
                Some(pod) if paths.is_empty() && host(arguments).is_none() => pod,
                _ => Entries::of_files(arguments, &paths).map_err(invalid)?,
            }
        };
        entries.cluster.insecure_skip_tls_verify |= arguments.is_on("insecure", &["KUBE_INSECURE"])?;
        entries.override_with(arguments)?;
        entries.settle().map_err(invalid)
    }
}

fn host(arguments: &Arguments) -> Option<String> {
    arguments.text("host", &["KUBE_HOST"])
}

fn config_paths(arguments: &Arguments) -> Vec<PathBuf> {
    let mut paths = arguments.list("config_paths");
    if let Some(path) = arguments.text("config_path", &["KUBE_CONFIG_PATH"]) {
        paths = vec![path];
    } else if paths.is_empty()
        && let Some(list) = arguments.variable("KUBE_CONFIG_PATHS")
    {
        paths = std::env::split_paths(&list).map(|path| path.display().to_string()).collect();
    }
    paths.iter().filter(|path| !path.is_empty()).map(|path| arguments.path(path)).collect()
}

impl Entries {
    fn of_pod(arguments: &Arguments, service_account: &Path) -> Option<Self> {
        let host = arguments.variable("KUBERNETES_SERVICE_HOST")?;
        let port = arguments.variable("KUBERNETES_SERVICE_PORT")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let present = |name| Some(service_account.join(name)).filter(|path| path.exists());
        let mut entries = Self::default();
        entries.cluster.server = Some(format!("https://{host}:{port}"));
        entries.cluster.certificate_authority = present("ca.crt");
        entries.user.token_file = Some(present("token")?);
        Some(entries)
    }

    fn of_files(arguments: &Arguments, paths: &[PathBuf]) -> Result<Self, String> {
        if !paths.iter().any(|path| path.exists()) {
            return match paths.first() {
                Some(path) if host(arguments).is_none() => Err(format!("{} does not exist", path.display())),
                _ => Ok(Self::default()),
            };
        }
        let mut config = Kubeconfig::load(paths)?;
        let missing = |kind: &str, name: &str| format!("the kubeconfig has no {kind} called {name:?}");
        let context = match arguments.text("config_context", &["KUBE_CTX"]).or(config.current_context) {
            Some(name) => config.contexts.remove(&name).ok_or_else(|| missing("context", &name))?,
            None => kubeconfig::Context::default(),
        };
        let mut entries = Self::default();
        if let Some(name) = arguments.text("config_context_cluster", &["KUBE_CTX_CLUSTER"]).or(context.cluster) {
            entries.cluster = config.clusters.remove(&name).ok_or_else(|| missing("cluster", &name))?;
        }
        if let Some(name) = arguments.text("config_context_auth_info", &["KUBE_CTX_AUTH_INFO"]) {
            entries.user = config.users.remove(&name).ok_or_else(|| missing("user", &name))?;
        } else if let Some(name) = context.user {
            // The arguments may have the credentials.
            entries.user = config.users.remove(&name).unwrap_or_default();
        }
        // As with kubectl, a file's credentials never go out unencrypted.
        if host(arguments).or(entries.cluster.server.clone()).is_some_and(|server| server.starts_with("http://")) {
            entries.user = User::default();
        }
        Ok(entries)
    }

    fn override_with(&mut self, arguments: &Arguments) -> Result<(), Error> {
        let Self { cluster, user } = self;
        let text = |name, variable| arguments.text(name, &[variable]);
        let pem = |name, variable| text(name, variable).map(base64);
        let overrides = [
            (&mut cluster.server, host(arguments)),
            (&mut cluster.proxy_url, text("proxy_url", "KUBE_PROXY_URL")),
            (&mut cluster.certificate_authority_data, pem("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA")),
            (&mut user.client_certificate_data, pem("client_certificate", "KUBE_CLIENT_CERT_DATA")),
            (&mut user.client_key_data, pem("client_key", "KUBE_CLIENT_KEY_DATA")),
            (&mut user.username, text("username", "KUBE_USER")),
            (&mut user.password, text("password", "KUBE_PASSWORD")),
        ];
        for (setting, given) in overrides {
            if given.is_some() {
                *setting = given;
            }
        }
        if let Some(token) = text("token", "KUBE_TOKEN") {
            user.token = Some(token);
            user.token_file = None;
        }
        if arguments.has("exec") {
            user.exec = Some(Plugin {
                api_version: arguments.required("exec/api_version", &[])?,
                command: arguments.required("exec/command", &[])?,
                args: arguments.list("exec/args"),
                env: arguments.map("exec/env").into_iter().map(|(name, value)| Variable { name, value }).collect(),
                ..Plugin::default()
            });
        }
        Ok(())
    }

    fn settle(self) -> Result<Settings, String> {
        let Self { cluster, user } = self;
        let server = cluster.server.ok_or(
            "it names no cluster. Set config_path (or KUBE_CONFIG_PATH) and a context, host, or in_cluster_config",
        )?;
        let server = if server.contains("://") { server } else { format!("https://{server}") };
        let roots = pem("certificate authority", cluster.certificate_authority_data, cluster.certificate_authority)?;
        if roots.is_some() && cluster.insecure_skip_tls_verify {
            return Err("it has a certificate authority, and yet is told not to verify the server".into());
        }
        let certificate =
            pem("client certificate", user.client_certificate_data.clone(), user.client_certificate.clone())?;
        let key = pem("client key", user.client_key_data.clone(), user.client_key.clone())?;
        if certificate.is_some() != key.is_some() {
            return Err("a client certificate and its key go together".into());
        }
        let identity = certificate.zip(key);
        let extension = cluster.extensions.into_iter().find(|extension| extension.name == PLUGIN_EXTENSION);
        Ok(Settings {
            cluster: Cluster {
                server: server.trim_end_matches('/').into(),
                roots,
                is_insecure: cluster.insecure_skip_tls_verify,
                server_name: cluster.tls_server_name,
                proxy: cluster.proxy_url,
                plugin_config: extension.map(|extension| extension.entry),
            },
            impersonation: impersonation(&user),
            login: login(user, identity.is_some())?,
            identity,
        })
    }
}

/// PEM text that is given in base64, or else in a file.
fn pem(what: &str, data: Option<String>, file: Option<PathBuf>) -> Result<Option<String>, String> {
    let bytes = match (data, file) {
        (Some(data), _) => {
            let data: String = data.split_whitespace().collect();
            from_base64(&data).ok_or_else(|| format!("the {what} is not in base64"))?
        }
        (None, Some(path)) => {
            std::fs::read(&path).map_err(|error| format!("the {what} {} cannot be read: {error}", path.display()))?
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(tempeh_syntax::text_of(&bytes).map_err(|_| format!("the {what} is not in PEM form"))?.into_owned()))
}

/// A plugin runs only if there are no other credentials.
fn login(user: User, has_certificate: bool) -> Result<Login, String> {
    let token = user.token_file.map(Login::TokenFile).or(user.token.map(Login::Token));
    match (token, user.username) {
        (Some(_), Some(_)) => return Err("it has both a token and a user name".into()),
        (Some(token), None) => return Ok(token),
        (None, Some(name)) => return Ok(Login::Password { user: name, password: user.password.unwrap_or_default() }),
        (None, None) => {}
    }
    match (user.exec, user.auth_provider) {
        (Some(plugin), _) if !has_certificate => Ok(Login::Exec(plugin)),
        (None, Some(provider)) if provider.name == "oidc" => {
            let token = provider.config.get("id-token").and_then(Json::as_str);
            Ok(Login::OidcToken(token.ok_or("the OIDC user has no id-token yet. Any kubectl command gets one")?.into()))
        }
        (None, Some(provider)) => {
            Err(format!("the auth-provider {:?} is not supported. Use the cloud's exec plugin", provider.name))
        }
        _ => Ok(Login::None),
    }
}

fn impersonation(user: &User) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    headers.extend(user.as_name.iter().map(|name| ("impersonate-user".into(), name.clone())));
    headers.extend(user.as_uid.iter().map(|uid| ("impersonate-uid".into(), uid.clone())));
    headers.extend(user.as_groups.iter().map(|group| ("impersonate-group".into(), group.clone())));
    for (key, values) in &user.as_user_extra {
        headers.extend(values.iter().map(|value| (format!("impersonate-extra-{}", escape(key)), value.clone())));
    }
    headers
}

#[cfg(test)]
mod tests {
    use tempeh_platform::EnvVars;
    use tempeh_value::Value;

    use super::{Arguments, Login, Settings};

    #[test]
    fn a_pod_uses_its_service_account_unless_another_cluster_is_named() {
        let account = tempfile::tempdir().unwrap();
        std::fs::write(account.path().join("token"), "t").unwrap();
        std::fs::write(account.path().join("ca.crt"), "roots").unwrap();
        let read = |more: &[(&str, &str)]| {
            let mut env_vars = EnvVars::default();
            for (name, value) in
                [("KUBERNETES_SERVICE_HOST", "::1"), ("KUBERNETES_SERVICE_PORT", "1")].iter().chain(more)
            {
                env_vars.set(name.as_ref(), value.as_ref());
            }
            let arguments = Arguments::new("it".into(), &Value::empty_object(), account.path(), &env_vars).unwrap();
            Settings::read_in(&arguments, account.path())
        };
        for more in [&[][..], &[("KUBE_IN_CLUSTER_CONFIG", "true"), ("KUBE_CONFIG_PATH", "none")]] {
            let settings = read(more).unwrap();
            assert_eq!(settings.cluster.server, "https://[::1]:1");
            assert_eq!(settings.cluster.roots.as_deref(), Some("roots"));
            assert!(matches!(settings.login, Login::TokenFile(path) if path == account.path().join("token")));
        }
        assert!(matches!(read(&[("KUBE_HOST", "localhost")]).unwrap().login, Login::None));
        assert!(read(&[("KUBE_CONFIG_PATH", "none")]).is_err());
    }
}
