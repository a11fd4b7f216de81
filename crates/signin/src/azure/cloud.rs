//! The addresses of Azure's clouds.

use tempeh_http::{Client, Request};

use super::setting;
use crate::answers::{field, json_answer};
use crate::{Arguments, Failure};

#[derive(Clone)]
pub struct AzureCloud {
    pub storage_suffix: String,
    /// Without a slash at its end.
    pub manager: String,
    pub manager_audience: String,
    /// Without a slash at its end.
    pub(super) login: String,
}

impl AzureCloud {
    pub(super) fn find(arguments: &Arguments, client: &Client) -> Result<Self, Failure> {
        if let Some(host) = setting(arguments, "metadata_host") {
            let request = Request::get(format!("https://{host}/metadata/endpoints?api-version=2023-11-01"));
            let answer = json_answer(client.send(&request)?)?;
            return Ok(Self {
                storage_suffix: field(&answer, "/suffixes/storage")?,
                login: field(&answer, "/authentication/loginEndpoint")?.trim_end_matches('/').into(),
                manager: field(&answer, "/resourceManager")?.trim_end_matches('/').into(),
                manager_audience: field(&answer, "/authentication/audiences/0")?,
            });
        }
        let (suffix, login, manager) = match setting(arguments, "environment").as_deref().unwrap_or("public") {
            "public" | "global" | "canary" => ("core.windows.net", "microsoftonline.com", "azure.com"),
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => {
                ("core.usgovcloudapi.net", "microsoftonline.us", "usgovcloudapi.net")
            }
            "china" => ("core.chinacloudapi.cn", "chinacloudapi.cn", "chinacloudapi.cn"),
            other => return Err(Failure::Other(format!("Azure has no environment called {other:?}"))),
        };
        Ok(Self {
            storage_suffix: suffix.into(),
            login: format!("https://login.{login}"),
            manager: format!("https://management.{manager}"),
            manager_audience: format!("https://management.{suffix}/"),
        })
    }

    /// Whom a CI system's token must be made out to.
    pub(super) fn federation_audience(&self) -> &'static str {
        match self.login.as_str() {
            "https://login.microsoftonline.us" => "api://AzureADTokenExchangeUSGov",
            "https://login.chinacloudapi.cn" | "https://login.partner.microsoftonline.cn" => {
                "api://AzureADTokenExchangeChina"
            }
            _ => "api://AzureADTokenExchange",
        }
    }
}
