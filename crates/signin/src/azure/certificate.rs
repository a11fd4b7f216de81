//! Proving an application's identity with its certificate.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use serde_json::json;

use super::method::Application;
use crate::Failure;
use crate::crypto::RsaKey;

/// A token for the login service, signed with the key in a PKCS #12 bundle.
pub(super) fn assertion(bundle: &[u8], password: &str, who: &Application, login: &str) -> Result<String, Failure> {
    let unusable = "the client certificate is not in PKCS #12 form, or client_certificate_password is wrong";
    let store = KeyStore::from_pkcs12(bundle, password, Pkcs12ImportPolicy::Strict);
    let store = store.map_err(|_| Failure::other(unusable))?;
    let pair = store.private_key_chain().and_then(|(_, chain)| Some((chain.key(), chain.certs().first()?)));
    let (key, certificate) = pair.ok_or_else(|| Failure::other("the client certificate comes without its key"))?;

    let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.as_der()));
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({
        "aud": format!("{login}/{}/oauth2/v2.0/token", who.tenant),
        "iss": who.id,
        "sub": who.id,
        "jti": uuid::Uuid::new_v4().to_string(),
        "nbf": now,
        "exp": now + 600,
    });
    RsaKey::of_der(key.as_der())?.token(json!({ "x5t": thumbprint }), claims)
}
