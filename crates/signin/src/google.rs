//! Access tokens for Google Cloud.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use reqsign_google::{
    AuthorizedUserCredentialProvider, Credential, ExternalAccountConfig, ExternalAccountCredentialProvider,
    OAuth2Credentials, ServiceAccount, ServiceAccountTokenCredentialProvider, StaticCredentialProvider,
    VmMetadataCredentialProvider,
};
use serde_json::{Value as Json, json};
use tempeh_http::{Client, Options, Request, Response, Retry, escape, form};

use crate::answers::{field, json_answer};
use crate::aws::federation;
use crate::cache::Token;
use crate::context::{Context, nearby_client};
use crate::crypto::RsaKey;
use crate::{Arguments, Cache, Failure};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const USUAL_DOMAIN: &str = "googleapis.com";
const EXECUTABLES_SWITCH: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";

/// Authorised requests to Google Cloud.
pub struct Google {
    arguments: Arguments,
    user: GoogleUser,
    client: Arc<Client>,
    token: Cache<String>,
}

/// Who signs in. The peers give each its own environment variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GoogleUser {
    Backend,
    KeyProvider,
    ModuleSource,
}

impl GoogleUser {
    fn credentials_variables(self) -> &'static [&'static str] {
        match self {
            Self::Backend => &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"],
            Self::KeyProvider => &["GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"],
            Self::ModuleSource => &["GOOGLE_APPLICATION_CREDENTIALS"],
        }
    }

    fn impersonation_variables(self) -> &'static [&'static str] {
        match self {
            Self::Backend | Self::KeyProvider => {
                &["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"]
            }
            Self::ModuleSource => &[],
        }
    }
}

impl Google {
    pub fn new(arguments: &Arguments, user: GoogleUser) -> Self {
        let retry = Retry { times: 6, ..Retry::default() };
        let client = Client::new(Options { retry, follows_redirects: false, ..Options::new(arguments.env_vars()) });
        Self { arguments: arguments.clone(), user, client: Arc::new(client), token: Cache::default() }
    }

    /// What the names of the services end with.
    pub fn domain(&self) -> String {
        let variables: &[_] = if self.user == GoogleUser::Backend { &["GOOGLE_BACKEND_UNIVERSE_DOMAIN"] } else { &[] };
        self.arguments.text("universe_domain", variables).unwrap_or_else(|| USUAL_DOMAIN.into())
    }

    /// The emulator that stands in for Cloud Storage, if the environment names one.
    pub fn storage_emulator(&self) -> Option<String> {
        let host = self.arguments.variable("STORAGE_EMULATOR_HOST")?;
        Some(if host.contains("://") { host } else { format!("http://{host}") })
    }

    pub fn send(&self, request: Request) -> Result<Response, Failure> {
        let token = self.token.get(|| self.final_token())?;
        Ok(self.client.send(&request.bearer(&token))?)
    }

    /// As [`Self::send`], but an emulator takes no credentials.
    pub fn send_to_storage(&self, request: Request) -> Result<Response, Failure> {
        if self.storage_emulator().is_some() { Ok(self.client.send(&request)?) } else { self.send(request) }
    }

    fn final_token(&self) -> Result<Token, Failure> {
        let own = self.own_token()?;
        let Some(account) = self.arguments.text("impersonate_service_account", self.user.impersonation_variables())
        else {
            return Ok(own);
        };
        let name = |account: &String| format!("projects/-/serviceAccounts/{account}");
        let url = format!("https://iamcredentials.{}/v1/{}:generateAccessToken", self.domain(), name(&account));
        let delegates = self.arguments.list("impersonate_service_account_delegates");
        self.impersonate(&own, &url, &delegates.iter().map(name).collect())
    }

    fn own_token(&self) -> Result<Token, Failure> {
        if let Some(token) = self.arguments.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
            return Ok(Token::lasting(token));
        }
        let given = self.arguments.text("credentials", self.user.credentials_variables());
        let Some(given) = given.or_else(|| self.file_of_gcloud()) else { return self.of_machine() };
        // What is not a readable file is not quoted, since it may be a key.
        let file = serde_json::from_str(&self.arguments.read_text(&given).unwrap_or(given));
        self.of_file(&file.map_err(|_| Failure::other("those given are neither JSON nor a file of it"))?)
    }

    /// What `gcloud auth application-default login` leaves behind.
    fn file_of_gcloud(&self) -> Option<String> {
        let folder = if cfg!(windows) { self.arguments.variable("APPDATA")? } else { "~/.config".into() };
        Some(format!("{folder}/gcloud/application_default_credentials.json"))
            .filter(|path| self.arguments.path(path).exists())
    }

    fn of_file(&self, file: &Json) -> Result<Token, Failure> {
        let get = |pointer| field(file, pointer);
        let token_url = get("/token_uri").or_else(|_| get("/token_url"));
        let token_url = token_url.unwrap_or_else(|_| "https://oauth2.googleapis.com/token".into());
        let context = Context::new(&self.arguments, &self.client);
        match get("/type")?.as_str() {
            "service_account" if get("/universe_domain").is_ok_and(|domain| domain != USUAL_DOMAIN) => {
                self_signed(file)
            }
            "service_account" => {
                let account = ServiceAccount { private_key: get("/private_key")?, client_email: get("/client_email")? };
                let provider = ServiceAccountTokenCredentialProvider::new(account).with_scope(SCOPE);
                token_in(context.ask(&provider.with_token_uri(token_url).map_err(Failure::other)?)?)
            }
            "authorized_user" => {
                let provider = AuthorizedUserCredentialProvider::new(OAuth2Credentials {
                    client_id: get("/client_id")?,
                    client_secret: get("/client_secret")?,
                    refresh_token: get("/refresh_token")?,
                });
                token_in(context.ask(&provider.with_token_uri(token_url).map_err(Failure::other)?)?)
            }
            "external_account" => self.federated(context, file),
            "external_account_authorized_user" => self.of_workforce_user(file, &token_url),
            "impersonated_service_account" => {
                let own = self.of_file(&file["source_credentials"])?;
                self.impersonate(&own, &get("/service_account_impersonation_url")?, &file["delegates"])
            }
            other => Err(Failure::Other(format!("those of the type {other:?} are not supported"))),
        }
    }

    fn federated(&self, mut context: Context, file: &Json) -> Result<Token, Failure> {
        if !file["credential_source"]["certificate"].is_null() {
            return Err(Failure::other("a credential_source with \"certificate\" is not supported"));
        }
        context = context.with_variable(EXECUTABLES_SWITCH, self.arguments.variable(EXECUTABLES_SWITCH));
        if let Ok(project) = field(file, "/workforce_pool_user_project") {
            let options = escape(&json!({ "userProject": project }).to_string());
            context = context.replacing("subject_token_type=", format!("options={options}&subject_token_type="));
        }
        let mut file = file.clone();
        if file["token_url"].is_null() {
            file["token_url"] = format!("https://sts.{}/v1/token", self.domain()).into();
        }
        if !file["credential_source"]["environment_id"].is_null() {
            return self.federated_from_aws(&context, &file);
        }
        token_in(context.ask(&StaticCredentialProvider::new(file.to_string()).with_scope(SCOPE))?)
    }

    fn federated_from_aws(&self, context: &Context, file: &Json) -> Result<Token, Failure> {
        let get = |pointer| field(file, pointer);
        let audience = get("/audience")?;
        let subject = federation::subject_token(&self.arguments, &file["credential_source"], &audience)?;
        let mut config = ExternalAccountConfig::new(audience, get("/subject_token_type")?, get("/token_url")?);
        if let Ok(url) = get("/service_account_impersonation_url") {
            config = config.with_service_account_impersonation_url(url);
        }
        token_in(
            context.ask(&ExternalAccountCredentialProvider::from_subject_token(config, subject).with_scope(SCOPE))?,
        )
    }

    /// A person who signed in to `gcloud` through another identity provider.
    fn of_workforce_user(&self, file: &Json, url: &str) -> Result<Token, Failure> {
        let body = form([("grant_type", "refresh_token"), ("refresh_token", &field(file, "/refresh_token")?)]);
        let request = Request::new("POST", url)
            .basic_auth(&field(file, "/client_id")?, &field(file, "/client_secret")?)
            .header("content-type", "application/x-www-form-urlencoded");
        let answer = json_answer(self.client.send(&request.body(body.as_bytes()))?)?;
        let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(600));
        Ok(Token { value: field(&answer, "/access_token")?, until: SystemTime::now().checked_add(life) })
    }

    /// The library's own way takes neither another domain nor an account's number.
    fn impersonate(&self, own: &Token, url: &str, delegates: &Json) -> Result<Token, Failure> {
        let body = json!({ "scope": [SCOPE], "delegates": delegates }).to_string();
        let request = Request::new("POST", url).bearer(&own.value).header("content-type", "application/json");
        let answer = json_answer(self.client.send(&request.body(body.as_bytes()))?)?;
        let until = answer["expireTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        Ok(Token { value: field(&answer, "/accessToken")?, until: until.map(SystemTime::from) })
    }

    /// A metadata service shows at once that it is there, but may take long to make a token.
    fn of_machine(&self) -> Result<Token, Failure> {
        let host = self.arguments.variable("GCE_METADATA_HOST").unwrap_or_else(|| "169.254.169.254".into());
        let greeting = Request::get(format!("http://{host}/")).header("metadata-flavor", "Google");
        if let Err(error) = nearby_client(Duration::from_secs(2), 1).send(&greeting) {
            return Err(Failure::Other(format!("none are configured, and this is no Google Cloud machine ({error})")));
        }
        let context = Context::new(&self.arguments, &Arc::new(nearby_client(Duration::from_secs(30), 4)));
        token_in(context.ask(&VmMetadataCredentialProvider::new().with_endpoint(host).with_scope(SCOPE))?)
    }
}

fn token_in(credential: Credential) -> Result<Token, Failure> {
    let token = credential.token.ok_or_else(|| Failure::other("no access token was given out"))?;
    Ok(Token { value: token.access_token, until: token.expires_at.map(reqsign_core::time::Timestamp::as_system_time) })
}

/// Outside Google's own domain, a token that the account has signed serves as it is.
fn self_signed(file: &Json) -> Result<Token, Failure> {
    let key = RsaKey::of_pem(field(file, "/private_key")?.as_bytes())?;
    let (account, start) = (field(file, "/client_email")?, Timestamp::now().as_second() - 10);
    let claims = json!({ "iss": account, "sub": account, "scope": SCOPE, "iat": start, "exp": start + 3600 });
    let value = key.token(json!({ "kid": field(file, "/private_key_id").unwrap_or_default() }), claims)?;
    Ok(Token { value, until: Timestamp::from_second(start + 3600).ok().map(SystemTime::from) })
}
