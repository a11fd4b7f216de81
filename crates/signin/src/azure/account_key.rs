//! Requests signed with a storage account's key.

use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::SignRequest;
use reqsign_core::crypto::CryptoProvider;
use tempeh_http::Request;

use crate::Failure;
use crate::crypto::Crypto;

/// Sorts the headers again before it signs. Azure puts an underscore before a digit, and the library puts it after.
#[derive(Debug)]
struct InAzureOrder;

/// The key is in base64.
pub fn sign_with_account_key<'a>(request: Request<'a>, account: &str, key: &str) -> Result<Request<'a>, Failure> {
    let head = http::Request::builder().method(request.method.as_str()).uri(&request.url);
    let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    let (mut head, ()) =
        head.header("content-length", request.body.len()).body(()).map_err(Failure::other)?.into_parts();

    let (context, key) =
        (reqsign_core::Context::new().with_crypto(InAzureOrder), Credential::with_shared_key(account, key));
    // With a key, signing waits for nothing.
    pollster::block_on(RequestSigner::new().sign_request(&context, &mut head, Some(&key), None))
        .map_err(Failure::other)?;
    let added = ["authorization", "x-ms-date"].into_iter().filter_map(|name| Some((name, head.headers.get(name)?)));
    Ok(added.fold(request, |request, (name, value)| request.header(name, String::from_utf8_lossy(value.as_bytes()))))
}

impl CryptoProvider for InAzureOrder {
    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        let text = String::from_utf8_lossy(input);
        let mut lines: Vec<_> = text.split('\n').collect();
        for headers in lines.chunk_by_mut(|one, next| one.starts_with("x-ms-") && next.starts_with("x-ms-")) {
            headers.sort_by_key(|line| line.split(':').next().unwrap_or_default().replace('_', "!"));
        }
        Crypto.hmac_sha256(key, lines.join("\n").as_bytes())
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        Crypto.hmac_sha1(key, input)
    }

    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        Crypto.sha1(input)
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        Crypto.sha256(input)
    }
}
