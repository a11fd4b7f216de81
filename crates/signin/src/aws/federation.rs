//! Proving an AWS identity to Google Cloud, with a signed request for `GetCallerIdentity` that Google sends on.
//!
//! `reqsign` can make one too. But it signs it as only S3 allows, and leaves out the escaping that Google asks for.

use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};
use tempeh_http::{Client, Request, escape};

use super::chain::{Found, of_environment, of_json};
use crate::answers::{field, success};
use crate::context::nearby_client;
use crate::{Arguments, Failure};

/// An instance's metadata service, at the addresses that the file of credentials gives.
struct Instance<'a> {
    source: &'a Json,
    client: Client,
}

/// `source` is the file's `credential_source`.
pub(crate) fn subject_token(arguments: &Arguments, source: &Json, audience: &str) -> Result<String, Failure> {
    if source["environment_id"] != "aws1" {
        return Err(Failure::other("a credential_source with another environment_id than \"aws1\" is not supported"));
    }
    let instance = Instance { source, client: nearby_client(Duration::from_secs(10), 1) };
    let region = arguments.variable("AWS_REGION").or_else(|| arguments.variable("AWS_DEFAULT_REGION"));
    let region = region.map_or_else(|| instance.region(), Ok)?;
    let who = of_environment(arguments).map_or_else(|| instance.credentials(), Ok)?;

    let url = field(source, "/regional_cred_verification_url")?.replace("{region}", &region);
    let request = Request::new("POST", url).header("x-goog-cloud-target-resource", audience);
    let Request { url, method, headers, .. } = super::sign(request, &who, "sts", &region, SystemTime::now())?;
    let spelled = |name: String| name.replace("authorization", "Authorization");
    let headers: Json =
        headers.into_iter().map(|(name, value)| json!({ "key": spelled(name), "value": value })).collect();
    Ok(escape(&json!({ "url": url, "method": method, "headers": headers }).to_string()))
}

impl Instance<'_> {
    fn region(&self) -> Result<String, Failure> {
        let mut zone = self.get(field(self.source, "/region_url")?)?;
        // A zone is its region and a letter.
        zone.pop();
        Ok(zone)
    }

    fn credentials(&self) -> Found {
        let url = field(self.source, "/url")?;
        let role = self.get(url.clone())?;
        let answer = self.get(format!("{}/{role}", url.trim_end_matches('/')))?;
        of_json(&serde_json::from_str(&answer).unwrap_or_default(), "/Token")
    }

    /// By `IMDSv2` if the file has an address for that.
    fn get(&self, url: String) -> Result<String, Failure> {
        let mut request = Request::get(url);
        if let Ok(url) = field(self.source, "/imdsv2_session_token_url") {
            let session = self.text(&Request::new("PUT", url).header("x-aws-ec2-metadata-token-ttl-seconds", "300"))?;
            request = request.header("x-aws-ec2-metadata-token", session);
        }
        self.text(&request)
    }

    fn text(&self, request: &Request) -> Result<String, Failure> {
        Ok(String::from_utf8_lossy(&success(self.client.send(request)?)?.body).trim().into())
    }
}
