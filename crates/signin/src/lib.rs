//! Signing in to AWS, Azure and Google Cloud, for backends, key providers and module sources.
//!
//! The protocols are those of `aws-config` and `reqsign`. This crate chooses among the ways to sign in as the peers do,
//! and lends those libraries the session's variables and our HTTP client, so that proxies and trusted roots hold.
//! Calls block. Making a client sends nothing: credentials are looked for on the first request.

pub mod answers;
mod arguments;
mod aws;
mod azure;
mod cache;
mod context;
mod crypto;
mod error;
mod google;
mod runtime;

pub use arguments::Arguments;
pub use aws::Aws;
pub use azure::{Azure, AzureCloud, sign_with_account_key};
pub use cache::{Cache, Expiring};
pub use error::{Failure, Invalid};
pub use google::{Google, GoogleUser};
pub use runtime::wait;
