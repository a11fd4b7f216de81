//! Debian's `docker-registry`, an OCI registry, unpacked once into the user's cache.
//!
//! The package is not installed, since that would start a service which listens on every interface.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::lab::{cache, once};
use crate::{Result, run};

const PACKAGE: &str = "docker-registry";

/// Returns the folder that holds the program.
pub(crate) fn install() -> Result<PathBuf> {
    let (root, _lock) = cache()?;
    let folder = root.join("registry");
    once(&folder, PACKAGE, || {
        let download = || run(Command::new("apt-get").args(["download", "-qq", PACKAGE]).current_dir(&folder));
        // A fresh machine has no list of packages yet.
        if download().is_err() {
            run(Command::new("apt-get").args(["update", "-qq"]))?;
            download()?;
        }
        let package = fs::read_dir(&folder)?.next().ok_or("apt-get downloaded nothing")??.path();
        run(Command::new("dpkg-deb").arg("--extract").arg(&package).arg(&folder))?;
        Ok(fs::remove_file(package)?)
    })?;
    Ok(folder.join("usr/bin"))
}
