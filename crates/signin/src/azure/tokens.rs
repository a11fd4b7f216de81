//! Getting an access token in the chosen way.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqsign_azure_storage::{
    AzurePipelinesCredentialProvider, ClientSecretCredentialProvider, Credential, ImdsCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use serde_json::Value as Json;
use tempeh_http::{Request, Retry, escape};

use super::method::{Application, Issuer, Method, Proof};
use super::{Azure, AzureCloud, certificate};
use crate::Failure;
use crate::answers::{field, json_answer, json_output};
use crate::cache::Token;
use crate::context::{Context, nearby_client};

// The library asks only the public cloud, and only for tokens to storage.
const FIXED_LOGIN: &str = "https://login.microsoftonline.com";
const FIXED_RESOURCE: &str = "https://storage.azure.com/";

/// A machine's token service may be away for 70 seconds while it is updated. These pauses come to more.
const MACHINE_RETRY: Retry =
    Retry { times: 7, first_pause: Duration::from_secs(1), longest_pause: Duration::from_secs(20) };

impl Azure {
    pub(super) fn token(&self, cloud: &AzureCloud, resource: &str) -> Result<Token, Failure> {
        match Method::choose(&self.arguments)? {
            Method::Application(who, proof) => self.of_application(cloud, resource, &who, proof),
            Method::Machine { client_id } => self.of_machine(resource, client_id),
            Method::CommandLine { passed_over } => self
                .of_command_line(resource)
                .map_err(|failure| failure.reworded(|problem| [passed_over, vec![problem]].concat().join("; "))),
        }
    }

    fn of_application(
        &self,
        cloud: &AzureCloud,
        resource: &str,
        who: &Application,
        proof: Proof,
    ) -> Result<Token, Failure> {
        let scope = |prefix: &str| format!("scope={}.default", escape(prefix));
        let context = Context::new(&self.arguments, &self.client)
            .replacing(format!("{FIXED_LOGIN}/"), format!("{}/", cloud.login))
            .replacing(scope(FIXED_RESOURCE), scope(&format!("{resource}/")));
        let tenant = escape(&who.tenant);
        let assertion = match proof {
            Proof::Secret(secret) => {
                let provider = ClientSecretCredentialProvider::new().with_tenant_id(tenant).with_client_id(&who.id);
                return token_in(context.ask(&provider.with_client_secret(secret))?);
            }
            Proof::Pipeline { issuer, connection } => {
                let context = context
                    .with_variable("SYSTEM_OIDCREQUESTURI", Some(issuer.url))
                    .with_variable("SYSTEM_ACCESSTOKEN", Some(issuer.bearer));
                let provider = AzurePipelinesCredentialProvider::new().with_tenant_id(&tenant).with_client_id(&who.id);
                return token_in(context.ask(&provider.with_service_connection_id(&escape(&connection)))?);
            }
            Proof::Certificate(bundle) => {
                let password = self.setting("client_certificate_password").unwrap_or_default();
                certificate::assertion(&bundle, &password, who, &cloud.login)?
            }
            Proof::Token(token) => token,
            Proof::IssuedToken(issuer) => self.issued_token(cloud, issuer)?,
        };
        let provider = WorkloadIdentityCredentialProvider::new().with_tenant_id(tenant).with_client_id(&who.id);
        token_in(context.ask(&provider.with_subject_token(assertion))?)
    }

    fn issued_token(&self, cloud: &AzureCloud, Issuer { mut url, bearer }: Issuer) -> Result<String, Failure> {
        if !url.split(['?', '&']).any(|pair| pair.starts_with("audience=")) {
            let separator = if url.contains('?') { '&' } else { '?' };
            url = format!("{url}{separator}audience={}", escape(cloud.federation_audience()));
        }
        let request = Request::get(url).bearer(&bearer).header("accept", "application/json; api-version=2.0");
        field(&json_answer(self.send(&request)?)?, "/value")
    }

    fn of_machine(&self, resource: &str, client_id: Option<String>) -> Result<Token, Failure> {
        let variable = |name| self.arguments.variable(name);
        let client = Arc::new(nearby_client(Duration::from_mins(1), 2));
        let mut context = Context::new(&self.arguments, &client)
            .with_variable("AZURE_CLIENT_ID", client_id)
            .replacing(format!("resource={}", escape(FIXED_RESOURCE)), format!("resource={}", escape(resource)));
        let endpoint = match (variable("IDENTITY_ENDPOINT"), variable("IDENTITY_HEADER")) {
            // App Service and Container Apps.
            (Some(url), secret @ Some(_)) => {
                context = context.with_variable("AZURE_MSI_SECRET", secret);
                context = context.replacing("api-version=2018-02-01", "api-version=2019-08-01");
                Some(url)
            }
            (Some(_), None) if variable("IMDS_ENDPOINT").is_some() => {
                return Err(Failure::other("the managed identity of Azure Arc is not supported"));
            }
            _ => variable("MSI_ENDPOINT").or_else(|| self.setting("msi_endpoint")),
        };
        let provider = endpoint.into_iter().fold(ImdsCredentialProvider::new(), ImdsCredentialProvider::with_endpoint);
        let mut attempt = 0;
        loop {
            match context.ask(&provider) {
                Err(_)
                    if attempt < MACHINE_RETRY.times
                        && matches!(context.last_status(), Some(404 | 410 | 429 | 500..)) => {}
                outcome => return token_in(outcome?),
            }
            std::thread::sleep(MACHINE_RETRY.pause(attempt));
            attempt += 1;
        }
    }

    /// The library's own way cannot name a subscription or a tenant.
    fn of_command_line(&self, resource: &str) -> Result<Token, Failure> {
        let subscription = self.setting("subscription_id").map(|id| format!("--subscription={id}"));
        let account = subscription.or_else(|| self.setting("tenant_id").map(|id| format!("--tenant={id}")));
        let words: Vec<_> =
            ["get-access-token", "--resource", resource].into_iter().chain(account.as_deref()).collect();
        let answer = self.az(&words)?;
        let until = match answer["expires_on"].as_u64() {
            Some(seconds) => SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)),
            // Older releases give only a local time. They renew a token that has under five minutes left.
            None => Some(SystemTime::now() + Duration::from_mins(5)),
        };
        Ok(Token { value: field(&answer, "/accessToken")?, until })
    }

    pub(super) fn az(&self, words: &[&str]) -> Result<Json, Failure> {
        let mut command = self.arguments.command(if cfg!(windows) { "az.cmd" } else { "az" });
        json_output(command.arg("account").args(words).args(["--output", "json"]), "the Azure CLI, az,")
    }
}

fn token_in(credential: Credential) -> Result<Token, Failure> {
    let Credential::BearerToken { token, expires_in } = credential else {
        return Err(Failure::other("no access token was given out"));
    };
    Ok(Token { value: token, until: expires_in.map(reqsign_core::time::Timestamp::as_system_time) })
}
