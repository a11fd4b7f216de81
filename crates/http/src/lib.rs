//! The HTTP client that every crate uses: proxies from the environment, the system's roots with those in
//! `SSL_CERT_FILE` and `SSL_CERT_DIR`, and retries with back-off.
//!
//! Calls block. Making a [`Client`] does no I/O: roots are read on the first request. Any status is an answer,
//! not an error. No message holds a URL's password or query.

mod client;
mod message;
mod proxy;
mod tls;
pub mod url;

pub use client::{Client, Options, Retry};
pub use message::{Error, Request, Response};
pub use proxy::Proxies;
pub use tls::{NameCheck, Tls, end_point_hash};
pub use url::{escape, form, redact};
