//! Where each system keeps a user's settings, caches and plugins.

use std::path::PathBuf;

/// The variable that names the folder which [`in_home`] and the paths below start from.
pub const HOME_VARIABLE: &str = if cfg!(windows) { "APPDATA" } else { "HOME" };

pub const CACHES: &str = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };

/// Where the peers look for providers, beyond their own folders.
pub enum Mirrors {
    /// Under each data folder of the XDG specification.
    Xdg,
    Fixed {
        in_home: &'static str,
        shared: Option<&'static str>,
    },
}

pub const MIRRORS: Mirrors = if cfg!(target_os = "macos") {
    Mirrors::Fixed {
        in_home: "Library/Application Support/io.terraform/plugins",
        shared: Some("/Library/Application Support/io.terraform/plugins"),
    }
} else if cfg!(windows) {
    Mirrors::Fixed { in_home: "HashiCorp/Terraform/plugins", shared: None }
} else {
    Mirrors::Xdg
};

/// This system's form of a path such as `.tofurc`. On Windows the peers drop the dot, and end it in `.rc`.
pub fn in_home(path: &str) -> PathBuf {
    if !cfg!(windows) {
        return path.into();
    }
    let path = path.trim_start_matches('.');
    path.strip_suffix("rc").map_or_else(|| path.into(), |name| format!("{name}.rc").into())
}
