//! The addresses of S3, `DynamoDB` and KMS, and those that the user gives for any service.

use std::net::IpAddr;

use tempeh_http::escape;

use super::Aws;
use super::profiles::Profiles;
use crate::{Arguments, Invalid};

/// What a region's name starts with, its domain, and its domain for both IPv4 and IPv6.
const PARTITIONS: [(&str, &str, &str); 6] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
];

#[derive(Clone, Copy)]
pub(super) struct Endpoints {
    pub(super) uses_fips: bool,
    pub(super) uses_dual_stack: bool,
    /// Whether to pass over those in the SDK's variables and in the profile.
    ignores_configured: bool,
}

impl Endpoints {
    pub(super) fn new(arguments: &Arguments, profiles: &Profiles) -> Result<Self, Invalid> {
        let switch = |name: &str| {
            let given = arguments.flag(name, &[&format!("AWS_{}", name.to_ascii_uppercase())])?;
            Ok(given.unwrap_or_else(|| profiles.setting(name).is_some_and(|it| it.eq_ignore_ascii_case("true"))))
        };
        Ok(Self {
            uses_fips: switch("use_fips_endpoint")?,
            uses_dual_stack: switch("use_dualstack_endpoint")?,
            ignores_configured: switch("ignore_configured_endpoint_urls")?,
        })
    }

    fn host(self, service: &str, region: &str) -> String {
        let partition = PARTITIONS.into_iter().find(|(prefix, ..)| region.starts_with(prefix));
        let (_, domain, dual_domain) = partition.unwrap_or(("", "amazonaws.com", "api.aws"));
        // This one address meets the standard under its plain name.
        let is_plain = service == "dynamodb" && region.starts_with("us-gov-") && !self.uses_dual_stack;
        let fips = if self.uses_fips && !is_plain { "-fips" } else { "" };
        match (self.uses_dual_stack, service) {
            (false, _) => format!("{service}{fips}.{region}.{domain}"),
            (true, "s3") => format!("s3{fips}.dualstack.{region}.{domain}"),
            (true, _) => format!("{service}{fips}.{region}.{dual_domain}"),
        }
    }
}

impl Aws {
    /// Without a slash at its end.
    pub fn endpoint(&self, service: &str) -> String {
        let usual = || format!("https://{}", self.endpoints.host(service, &self.region));
        self.custom_endpoint(service).unwrap_or_else(usual)
    }

    pub fn custom_endpoint(&self, service: &str) -> Option<String> {
        let upper = service.to_ascii_uppercase();
        let old_name = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
        let variables = [&*format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT")];
        let configured = || self.arguments.variable("AWS_ENDPOINT_URL").or_else(|| self.profiles.endpoint(service));
        let url = (self.arguments.text(&format!("endpoints/{service}"), &[]))
            .or_else(|| self.arguments.text(&old_name, &variables))
            .or_else(|| configured().filter(|_| !self.endpoints.ignores_configured))?;
        let scheme = if url.contains("://") { "" } else { "https://" };
        Some(format!("{scheme}{}", url.trim_end_matches('/')))
    }

    /// Without a slash at its end. The bucket is part of the host where it can be, unless it is to be in the path.
    pub fn bucket_url(&self, bucket: &str, is_in_path: bool) -> String {
        let endpoint = self.endpoint("s3");
        let (scheme, rest) = endpoint.split_once("://").unwrap_or_default();
        let is_address =
            rest.starts_with('[') || rest.split([':', '/']).next().is_some_and(|host| host.parse::<IpAddr>().is_ok());
        // A wildcard certificate covers one label only.
        let is_label = bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        if is_in_path || is_address || !is_label {
            format!("{endpoint}/{}", escape(bucket))
        } else {
            format!("{scheme}://{bucket}.{rest}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_are_those_that_botocore_finds() {
        for (service, region, uses_fips, uses_dual_stack, expected) in [
            ("kms", "us-gov-west-1", true, false, "kms-fips.us-gov-west-1.amazonaws.com"),
            ("kms", "us-gov-west-1", true, true, "kms-fips.us-gov-west-1.api.aws"),
            ("dynamodb", "us-gov-west-1", true, false, "dynamodb.us-gov-west-1.amazonaws.com"),
            ("dynamodb", "us-gov-west-1", true, true, "dynamodb-fips.us-gov-west-1.api.aws"),
            ("dynamodb", "us-east-1", true, false, "dynamodb-fips.us-east-1.amazonaws.com"),
            ("s3", "us-gov-west-1", true, true, "s3-fips.dualstack.us-gov-west-1.amazonaws.com"),
            ("s3", "cn-north-1", false, true, "s3.dualstack.cn-north-1.amazonaws.com.cn"),
            ("kms", "eusc-de-east-1", false, true, "kms.eusc-de-east-1.api.amazonwebservices.eu"),
        ] {
            let endpoints = Endpoints { uses_fips, uses_dual_stack, ignores_configured: false };
            assert_eq!(endpoints.host(service, region), expected);
        }
    }
}
