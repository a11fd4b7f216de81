//! Type-checking and linting the product for the systems that it is not run on.

use std::process::Command;

use crate::lab::{cache, conda_prefix};
use crate::{Result, metadata, root, run};

const TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];
/// A standard library suits only the compiler that built it, so both are installed, in one version.
const RUST: &str = "1.96.0";

pub(crate) fn check() -> Result<()> {
    let (cache, lock) = cache()?;
    let host = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let libraries = TARGETS.into_iter().chain([&*host]).map(|target| format!("rust-std-{target}={RUST}"));
    let packages: Vec<_> = libraries.chain([format!("rust={RUST}")]).collect();
    let programs = conda_prefix(&cache.join("rust"), &packages, &["--no-deps"], |_| Ok(()))?.join("bin");
    drop(lock);
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let search_path = std::env::join_paths([programs.clone()].into_iter().chain(std::env::split_paths(&inherited)))?;

    let mut cargo = Command::new(programs.join("cargo"));
    cargo.current_dir(root()).env("PATH", search_path).env("CARGO", programs.join("cargo"));
    cargo.args(["clippy", "--locked", "--package=tempeh", "--target-dir=target/platforms"]);
    let metadata = metadata(&[])?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let natives = packages.filter_map(|package| package["links"].as_str());
    let natives: Vec<_> = natives.filter(|name| *name == "mimalloc" || name.starts_with("aws_lc_0")).collect();
    for target in TARGETS {
        cargo.arg(format!("--target={target}"));
        // Nothing is linked, so no C is compiled: these stand for what two build scripts would say, and `true` for the
        // tools that the others call.
        for native in &natives {
            cargo.arg(format!("--config=target.{target}.{native}.rustc-cfg=['universal']"));
            cargo.arg(format!("--config=target.{target}.{native}.include='.'"));
        }
        cargo.env(format!("CC_{target}"), "true").env(format!("AR_{target}"), "true");
    }
    run(cargo.args(["--", "-D", "warnings"]))
}
