//! Access tokens from Microsoft Entra, and requests signed with a storage account's key.

mod account_key;
mod certificate;
mod cloud;
mod method;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tempeh_http::{Client, Options, Request, Response, Retry};

pub use self::account_key::sign_with_account_key;
pub use self::cloud::AzureCloud;
use self::method::Method;
use crate::answers::field;
use crate::{Arguments, Cache, Expiring, Failure, Invalid};

/// Requests to one of Azure's clouds.
pub struct Azure {
    arguments: Arguments,
    client: Arc<Client>,
    cloud: Cache<AzureCloud>,
    /// By the resource that each is for.
    tokens: Mutex<BTreeMap<String, Cache<String>>>,
}

impl Azure {
    pub fn new(arguments: &Arguments) -> Result<Self, Invalid> {
        arguments.exclusive("environment", "metadata_host")?;
        Method::check_switches(arguments)?;
        let patience = match arguments.count("timeout_seconds", &["ARM_TIMEOUT_SECONDS"], 300)? {
            // No limit, to the peers.
            0 => Duration::from_hours(24),
            seconds => Duration::from_secs(seconds.into()),
        };
        let retry = Retry { times: 5, ..Retry::default() };
        let options = Options { retry, patience, follows_redirects: false, ..Options::new(arguments.env_vars()) };
        let client = Arc::new(Client::new(options));
        Ok(Self { arguments: arguments.clone(), client, cloud: Cache::default(), tokens: Mutex::default() })
    }

    /// An argument, or else its `ARM_` variable.
    pub fn setting(&self, name: &str) -> Option<String> {
        setting(&self.arguments, name)
    }

    pub fn cloud(&self) -> Result<AzureCloud, Failure> {
        self.cloud.get(|| AzureCloud::find(&self.arguments, &self.client).map(Expiring::lasting))
    }

    /// Adds no credentials.
    pub fn send(&self, request: &Request) -> Result<Response, Failure> {
        Ok(self.client.send(request)?)
    }

    /// Adds the identity's token for a resource, such as `https://vault.azure.net`.
    pub fn send_for(&self, resource: &str, request: Request) -> Result<Response, Failure> {
        let cloud = self.cloud()?;
        let token = self.tokens.lock().entry(resource.into()).or_default().get(|| self.token(&cloud, resource))?;
        self.send(&request.bearer(&token))
    }

    /// The one that is given, or else the Azure CLI's.
    pub fn subscription(&self) -> Result<String, Failure> {
        match self.setting("subscription_id") {
            Some(id) => Ok(id),
            None if matches!(Method::choose(&self.arguments)?, Method::CommandLine { .. }) => {
                field(&self.az(&["show"])?, "/id")
            }
            None => Err(Failure::other("subscription_id is not set")),
        }
    }
}

fn setting(arguments: &Arguments, name: &str) -> Option<String> {
    arguments.text(name, &[&format!("ARM_{}", name.to_ascii_uppercase())])
}
