//! Authorised requests to a storage account.

use serde_json::Value as Json;
use tempeh_http::{Request, Response, escape};
use tempeh_signin::answers::{field, json_answer};
use tempeh_signin::{Azure, Cache, Expiring, Failure, sign_with_account_key};

use crate::Error;
use crate::remote::ServiceResult;
use crate::remote::arguments::Arguments;
use crate::remote::wire::from_base64;

/// In every cloud.
const AUDIENCE: &str = "https://storage.azure.com";

pub(super) struct Account {
    pub(super) name: String,
    group: Option<String>,
    azure: Azure,
    method: Method,
    /// Of an account whose address has to be looked up, since it is in a DNS zone of its own.
    looked_up_url: Option<Cache<String>>,
}

/// Keys are in base64.
enum Method {
    Key(String),
    Signature(String),
    Token,
    /// The identity is used only to ask for the account's key.
    FetchedKey(Cache<String>),
}

impl Account {
    pub(super) fn new(arguments: &Arguments) -> Result<Self, Error> {
        let name = arguments.required("storage_account_name", &[])?;
        if !name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()) {
            return Err(arguments.invalid("storage_account_name", "must be lower-case letters and digits"));
        }
        let (azure, group) = (Azure::new(arguments)?, arguments.text("resource_group_name", &[]));
        let looks_up = arguments.is_on("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])?;
        if looks_up && group.is_none() {
            return Err(arguments.invalid("lookup_blob_endpoint", "needs \"resource_group_name\""));
        }
        let method = if let Some(key) = azure.setting("access_key") {
            from_base64(&key).ok_or_else(|| arguments.invalid("access_key", "must be in base64"))?;
            Method::Key(key.trim().into())
        } else if let Some(signature) = azure.setting("sas_token") {
            Method::Signature(signature.trim_start_matches('?').into())
        } else if arguments.is_on("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
            Method::Token
        } else if group.is_some() {
            Method::FetchedKey(Cache::default())
        } else {
            let problem = "must be set, unless \"access_key\", \"sas_token\" or \"use_azuread_auth\" is";
            return Err(arguments.invalid("resource_group_name", problem));
        };
        Ok(Self { name, group, azure, method, looked_up_url: looks_up.then(Cache::default) })
    }

    /// The request's URL starts at the path.
    pub(super) fn send(&self, request: Request) -> ServiceResult<Response> {
        let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let mut request = request.header("x-ms-version", "2021-12-02").header("x-ms-date", now);
        request.url.insert_str(0, &self.url()?);
        let request = match &self.method {
            Method::Token => return Ok(self.azure.send_for(AUDIENCE, request)?),
            Method::Key(key) => sign_with_account_key(request, &self.name, key)?,
            Method::FetchedKey(key) => sign_with_account_key(request, &self.name, &key.get(|| self.fetch_key())?)?,
            Method::Signature(signature) => {
                let separator = if request.url.contains('?') { '&' } else { '?' };
                Request { url: format!("{}{separator}{signature}", request.url), ..request }
            }
        };
        Ok(self.azure.send(&request)?)
    }

    fn url(&self) -> Result<String, Failure> {
        let Some(url) = &self.looked_up_url else {
            return Ok(format!("https://{}.blob.{}", self.name, self.azure.cloud()?.storage_suffix));
        };
        url.get(|| {
            let url = field(&self.ask_manager("GET", "")?, "/properties/primaryEndpoints/blob")?;
            Ok(Expiring::lasting(url.trim_end_matches('/').into()))
        })
    }

    fn fetch_key(&self) -> Result<Expiring<String>, Failure> {
        field(&self.ask_manager("POST", "/listKeys")?, "/keys/0/value").map(Expiring::lasting)
    }

    /// Asks Azure's resource manager about the account.
    fn ask_manager(&self, method: &str, action: &str) -> Result<Json, Failure> {
        let (cloud, subscription) = (self.azure.cloud()?, escape(&self.azure.subscription()?));
        let group = escape(self.group.as_deref().unwrap_or_default());
        let url = format!(
            "{}/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/\
             {}{action}?api-version=2023-01-01",
            cloud.manager, self.name
        );
        json_answer(self.azure.send_for(&cloud.manager_audience, Request::new(method, url))?)
    }
}
