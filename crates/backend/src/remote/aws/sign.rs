//! Signature Version 4.

use jiff::Timestamp;
use tempeh_http::Request;

use super::credentials::Credentials;
use crate::remote::wire::{hex, hmac_sha256, sha256};

/// The URL has a path, and is escaped as [`tempeh_http::escape`] does it.
pub(super) fn sign<'a>(
    request: Request<'a>,
    who: &Credentials,
    service: &str,
    region: &str,
    now: Timestamp,
) -> Request<'a> {
    let url = request.url.clone();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (host, target) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = host.trim_end_matches(if scheme == "https" { ":443" } else { ":80" });
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (time, payload) = (now.strftime("%Y%m%dT%H%M%SZ").to_string(), hex(sha256(request.body)));

    let mut request = request.header("host", host).header("x-amz-date", &time);
    if service == "s3" {
        request = request.header("x-amz-content-sha256", &payload);
    }
    if let Some(token) = &who.token {
        request = request.header("x-amz-security-token", token);
    }
    request.headers.sort();
    let mut pairs: Vec<_> = query.split('&').collect();
    pairs.sort_by_key(|pair| pair.split_once('='));
    let names = request.headers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(";");
    let lines: Vec<_> = request.headers.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let canonical = [&request.method, path, &pairs.join("&"), &lines.concat(), &names, &payload].join("\n");

    let steps = [&time[..8], region, service, "aws4_request"];
    let key = steps.iter().fold(format!("AWS4{}", who.secret).into_bytes(), |key, step| hmac_sha256(&key, step));
    let scope = steps.join("/");
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(sha256(canonical.as_bytes())));
    let (id, signature) = (&who.id, hex(hmac_sha256(&key, &text)));
    let authorization =
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    request.header("authorization", authorization)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The emulator does not check signatures.
    #[test]
    fn the_signature_is_the_one_that_botocore_computes() {
        let request = Request::new("PUT", "https://b.s3.r.amazonaws.com/env%3A/a%20b?prefix=a%2F&list-type=2");
        let who = Credentials { id: "id".into(), secret: "secret".into(), token: Some("token".into()) };
        let signed = sign(request.header("x-amz-acl", "private").body(b"x"), &who, "s3", "r", Timestamp::UNIX_EPOCH);
        let expected = "903b787f6831bf2cd67ba6f42062bfec64988da847b9d8d64a38cf0dcb23da13";
        assert!(signed.headers.iter().any(|(name, value)| name == "authorization" && value.ends_with(expected)));
    }
}
