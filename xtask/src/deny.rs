//! Holding the dependencies to `deny.toml`: their licences, their sources, and which may occur in two versions.

use std::process::Command;

use crate::lab::{cache, conda_prefix};
use crate::{Result, root, run};

const CARGO_DENY: &str = "cargo-deny=0.19.0";

/// Advisories are left out, since their database would have to be downloaded.
pub(crate) fn check() -> Result<()> {
    let (cache, _lock) = cache()?;
    let prefix = conda_prefix(&cache.join("deny"), &[CARGO_DENY.into()], &["--no-deps"], |_| Ok(()))?;
    let mut command = Command::new(prefix.join("bin/cargo-deny"));
    run(command.current_dir(root()).args([
        "--locked",
        "check",
        "--hide-inclusion-graph",
        "bans",
        "licenses",
        "sources",
    ]))
}
