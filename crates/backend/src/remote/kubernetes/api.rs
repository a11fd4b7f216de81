//! Signing in to an API server, and its calls on the objects of one namespace.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;
use tempeh_http::{Client, Options, Proxies, Request, Response, Tls, redact};

use super::settings::{Login, Settings};
use crate::remote::arguments::Arguments;
use crate::remote::wire::{json_answer, success};
use crate::remote::{Fault, ServiceResult, guard};

/// A token in a file is replaced there well before it runs out.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);
/// A list without the secrets' data, from a server that can give one.
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub(super) struct Api {
    settings: Settings,
    namespace: String,
    arguments: Arguments,
    connection: Mutex<Option<Arc<Connection>>>,
}

/// A client with its credentials, for as long as those last.
struct Connection {
    client: Client,
    token: Option<String>,
    expires: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub(super) enum Collection {
    Secrets,
    Leases,
}

impl Api {
    pub(super) fn new(settings: Settings, namespace: String, arguments: Arguments) -> Self {
        Self { settings, namespace, arguments, connection: Mutex::default() }
    }

    pub(super) fn location(&self, secret: &str) -> String {
        redact(&self.object_url(Collection::Secrets, secret))
    }

    /// The answer is an object, and so is its `metadata`.
    pub(super) fn get(&self, collection: Collection, name: &str) -> ServiceResult<Option<Json>> {
        let response = self.send(Request::get(self.object_url(collection, name)))?;
        if is_missing(&response) {
            return Ok(None);
        }
        let object = json_answer(response)?;
        if object["metadata"].is_object() { Ok(Some(object)) } else { Err(self.not_kubernetes()) }
    }

    pub(super) fn list_metadata(&self, collection: Collection, query: &str) -> ServiceResult<Vec<Json>> {
        let request = Request::get(format!("{}?{query}", self.url(collection))).header("accept", METADATA_LIST);
        match json_answer(self.send(request)?)?.get_mut("items").map(Json::take) {
            Some(Json::Array(items)) => Ok(items),
            Some(Json::Null) => Ok(Vec::new()),
            _ => Err(self.not_kubernetes()),
        }
    }

    pub(super) fn create(&self, collection: Collection, object: &Json) -> ServiceResult<Response> {
        self.send_json("POST", self.url(collection), object)
    }

    pub(super) fn update(&self, collection: Collection, name: &str, object: &Json) -> ServiceResult<Response> {
        self.send_json("PUT", self.object_url(collection, name), object)
    }

    /// Succeeds if there is no such object.
    pub(super) fn delete(&self, collection: Collection, name: &str, options: &Json) -> ServiceResult<()> {
        let response = self.send_json("DELETE", self.object_url(collection, name), options)?;
        if is_missing(&response) { Ok(()) } else { success(response).map(drop) }
    }

    fn url(&self, collection: Collection) -> String {
        let (group, plural) = match collection {
            Collection::Secrets => ("api/v1", "secrets"),
            Collection::Leases => ("apis/coordination.k8s.io/v1", "leases"),
        };
        format!("{}/{group}/namespaces/{}/{plural}", self.settings.cluster.server, self.namespace)
    }

    fn object_url(&self, collection: Collection, name: &str) -> String {
        format!("{}/{name}", self.url(collection))
    }

    fn not_kubernetes(&self) -> Fault {
        Fault::Other(format!("{} does not answer as Kubernetes does", redact(&self.settings.cluster.server)))
    }

    fn send_json(&self, method: &str, url: String, object: &Json) -> ServiceResult<Response> {
        let body = object.to_string();
        self.send(Request::new(method, url).header("content-type", "application/json").body(body.as_bytes()))
    }

    fn send(&self, mut request: Request<'_>) -> ServiceResult<Response> {
        if let Login::Password { user, password } = &self.settings.login {
            request = request.basic_auth(user, password);
        }
        // A group's header occurs once for each group.
        request.headers.extend(self.settings.impersonation.iter().cloned());
        let attempt = || -> ServiceResult<Response> {
            let connection = self.connection()?;
            let request = connection.token.iter().fold(request.clone(), |request, token| request.bearer(token));
            Ok(connection.client.send(&request)?)
        };
        let response = attempt()?;
        match (response.status, &self.settings.login) {
            (401, Login::Exec(_) | Login::TokenFile(_)) => {
                *guard(&self.connection) = None;
                attempt()
            }
            (401, Login::OidcToken(_)) => {
                Err(Fault::other("the kubeconfig's OIDC token was refused. Any kubectl command renews it"))
            }
            _ => Ok(response),
        }
    }

    fn connection(&self) -> ServiceResult<Arc<Connection>> {
        let mut slot = guard(&self.connection);
        match &*slot {
            Some(connection) if connection.expires.is_none_or(|time| Timestamp::now() < time) => {
                Ok(Arc::clone(connection))
            }
            _ => Ok(Arc::clone(slot.insert(Arc::new(self.connect()?)))),
        }
    }

    fn connect(&self) -> ServiceResult<Connection> {
        let Settings { cluster, identity, login, .. } = &self.settings;
        let mut identity = identity.clone();
        let (token, expires) = match login {
            Login::None | Login::Password { .. } => (None, None),
            Login::Token(token) | Login::OidcToken(token) => (Some(token.clone()), None),
            Login::TokenFile(path) => {
                let token = self.arguments.read_text(&path.to_string_lossy())?;
                (Some(token), Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok())
            }
            Login::Exec(plugin) => {
                let credential = plugin.run(&self.arguments, cluster)?;
                identity = credential.identity;
                (credential.token, credential.expires)
            }
        };
        let tls = Tls { roots: cluster.roots.clone(), identity, skip_verification: cluster.is_insecure };
        let mut options = Options { tls, ..Options::new(self.arguments.env_vars()) };
        if let Some(name) = &cluster.server_name {
            options.server_names.insert(tempeh_http::url::host(&cluster.server), name.clone());
        }
        if let Some(proxy) = &cluster.proxy {
            options.proxies = Proxies { http: Some(proxy.clone()), https: Some(proxy.clone()), except: None };
        }
        Ok(Connection { client: Client::new(options), token, expires })
    }
}

/// A 404 that does not name the object comes from a wrong path, or from a proxy, and says nothing about the object.
fn is_missing(response: &Response) -> bool {
    response.status == 404
        && serde_json::from_slice::<Json>(&response.body).is_ok_and(|status| status["details"]["name"].is_string())
}
