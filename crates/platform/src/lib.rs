//! Threads, paths, and all that differs between operating systems. No other crate of the product names a system's own
//! API.
//!
//! `unix` and `windows` offer the same items, and `unix` documents them. What a system cannot do is an error that
//! names it.

mod env_vars;
pub mod folders;
pub mod memory;
pub mod paths;
pub mod workers;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use self::env_vars::EnvVars;
pub use self::system::{files, process, terminal};

/// The program that opens a page in the user's browser, and the arguments that come before the URL.
pub const URL_OPENER: &[&str] = if cfg!(windows) {
    &["rundll32", "url.dll,FileProtocolHandler"]
} else if cfg!(target_os = "macos") {
    &["open"]
} else {
    &["xdg-open"]
};

/// What tells one file from another, and one version of it from the next.
pub struct Stamp {
    pub file: String,
    pub version: String,
    /// In seconds since 1970.
    pub changed: u64,
}

/// The result of a file operation, in which a missing file is `None`.
pub fn if_present<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
