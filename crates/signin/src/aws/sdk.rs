//! What AWS's SDK is given of the session: our HTTP client, and only the variables and settings of one source.

use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_types::os_shim_internal::Env;
use tempeh_http::Request;

use super::transport::Transport;
use crate::context::LastRequest;
use crate::{Failure, wait};

pub(super) type Variables = HashMap<String, String>;

/// For one attempt to get credentials.
#[derive(Clone)]
pub(super) struct Sdk {
    transport: Arc<Transport>,
    last: LastRequest,
}

impl Sdk {
    pub(super) fn new(transport: Arc<Transport>) -> Self {
        Self { transport, last: LastRequest::default() }
    }

    /// `config` is the text of a file of profiles.
    pub(super) fn loader(&self, region: &str, variables: Variables, config: &str) -> ConfigLoader {
        aws_config::defaults(BehaviorVersion::latest())
            .env(Env::from(variables))
            .profile_files(EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, config).build())
            .region(Region::new(region.to_owned()))
            .retry_config(RetryConfig::disabled())
            .http_client(self.clone())
    }

    /// Runs the SDK's own search, which finds only what the loader was given.
    pub(super) fn credentials(&self, loader: ConfigLoader) -> Result<Credentials, Failure> {
        let found = wait(async { Some(loader.load().await.credentials_provider()?.provide_credentials().await) })?;
        found.ok_or_else(|| Failure::other("none were given out"))?.map_err(|error| self.explain(&error))
    }

    pub(super) fn explain(&self, error: &(dyn Error + 'static)) -> Failure {
        self.last.failure().unwrap_or_else(|| {
            // The first says only that something failed.
            let causes: Vec<_> = std::iter::successors(error.source(), |cause| (*cause).source()).collect();
            let texts: Vec<_> = causes.iter().map(ToString::to_string).collect();
            if texts.is_empty() { Failure::other(error) } else { Failure::Other(texts.join(": ")) }
        })
    }

    fn exchange(&self, request: &HttpRequest) -> Result<HttpResponse, Box<dyn Error + Send + Sync>> {
        let ours = Request::new(request.method(), request.uri()).body(request.body().bytes().unwrap_or_default());
        let ours = request.headers().iter().fold(ours, |ours, (name, value)| ours.header(name, value));
        let outcome = self.transport.send(|| Ok(ours.clone()));
        self.last.note(&outcome);
        let response = outcome?;
        let mut theirs = HttpResponse::new(response.status.try_into()?, response.body.into());
        *theirs.headers_mut() = response.headers.try_into()?;
        Ok(theirs)
    }
}

impl HttpClient for Sdk {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

/// It blocks, on a thread that has nothing else to do.
impl HttpConnector for Sdk {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::ready(self.exchange(&request).map_err(ConnectorError::io))
    }
}

impl fmt::Debug for Sdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sdk")
    }
}
