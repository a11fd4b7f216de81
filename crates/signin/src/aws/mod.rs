//! Signed requests to AWS.

mod chain;
mod endpoints;
pub(crate) mod federation;
mod profiles;
mod roles;
mod sdk;
mod sso;
mod transport;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use tempeh_http::{Request, Response};

use self::chain::Chain;
use self::endpoints::Endpoints;
use self::profiles::Profiles;
use self::transport::Transport;
use crate::{Arguments, Cache, Expiring, Failure, Invalid};

/// Requests with the credentials, endpoints and network settings that the `s3` backend's arguments lead to.
pub struct Aws {
    arguments: Arguments,
    profiles: Profiles,
    region: String,
    endpoints: Endpoints,
    transport: Arc<Transport>,
    chain: Chain,
    credentials: Cache<Credentials>,
}

impl Aws {
    pub fn new(arguments: &Arguments) -> Result<Self, Invalid> {
        for (old, new) in [
            ("endpoint", "endpoints/s3"),
            ("dynamodb_endpoint", "endpoints/dynamodb"),
            ("iam_endpoint", "endpoints/iam"),
            ("sts_endpoint", "endpoints/sts"),
            ("shared_credentials_file", "shared_credentials_files"),
            ("allowed_account_ids", "forbidden_account_ids"),
        ] {
            arguments.exclusive(old, new)?;
        }
        let profiles = Profiles::read(arguments)?;
        Ok(Self {
            transport: Arc::new(Transport::new(arguments, &profiles)?),
            region: arguments.required("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?,
            endpoints: Endpoints::new(arguments, &profiles)?,
            chain: Chain::new(arguments, &profiles)?,
            credentials: Cache::default(),
            arguments: arguments.clone(),
            profiles,
        })
    }

    /// How long to wait before trying something again.
    pub fn pause(&self, attempt: u32) -> Duration {
        self.transport.retry.pause(attempt)
    }

    /// The URL has a path, and is escaped as [`tempeh_http::escape`] does it.
    pub fn send(&self, service: &str, request: &Request) -> Result<Response, Failure> {
        let who = self.credentials.get(|| {
            let found = self.find_credentials()?;
            Ok(Expiring { until: found.expiry(), value: found })
        })?;
        self.transport.send(|| sign(request.clone(), &who, service, &self.region, SystemTime::now()))
    }
}

fn sign<'a>(
    request: Request<'a>,
    who: &Credentials,
    service: &str,
    region: &str,
    now: SystemTime,
) -> Result<Request<'a>, Failure> {
    let mut settings = SigningSettings::default();
    if service == "s3" {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    // So that what is sent is what was signed, also where the URL spells out its scheme's own port.
    let host = tempeh_http::url::host(&request.url);
    let request = request.header("host", host);
    let identity = who.clone().into();
    let parameters = SigningParams::builder().identity(&identity).region(region).name(service).time(now);
    let parameters = parameters.settings(settings).build().map_err(Failure::other)?;
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let signable = SignableRequest::new(&request.method, &request.url, headers, SignableBody::Bytes(request.body));
    let signed = signable.and_then(|signable| aws_sigv4::http_request::sign(signable, &parameters.into()));
    let (additions, _) = signed.map_err(|error| Failure::Other(format!("it cannot be signed: {error}")))?.into_parts();
    Ok(additions.headers().fold(request, |request, (name, value)| request.header(name, value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_the_one_that_botocore_computes() {
        let request = Request::new("PUT", "https://b.s3.r.amazonaws.com:443/env%3A/a%20b?prefix=a%2F&list-type=2");
        let who = Credentials::new("id", "secret", Some("token".into()), None, "test");
        let request = request.header("x-amz-acl", "private").body(b"x");
        let signed = sign(request, &who, "s3", "r", SystemTime::UNIX_EPOCH).unwrap();
        let expected = "903b787f6831bf2cd67ba6f42062bfec64988da847b9d8d64a38cf0dcb23da13";
        assert!(signed.headers.iter().any(|(name, value)| name == "authorization" && value.ends_with(expected)));
    }
}
