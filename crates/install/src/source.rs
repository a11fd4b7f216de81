//! Where provider packages come from.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::path::{Path, PathBuf};

use tempeh_addr::ProviderSource;
use tempeh_config::version::Version;

use crate::files::names_in;
use crate::oci::RepositoryTemplate;
use crate::offers::Package;

/// A place to look in, and the providers to look for there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Method {
    pub(crate) location: Location,
    /// Empty means every provider.
    pub(crate) include: Vec<Pattern>,
    pub(crate) exclude: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Folder(PathBuf),
    /// The registry that the provider's address names.
    Registry,
    NetworkMirror {
        url: String,
        /// Whether the lock file records what it says of other platforms' packages too.
        trusts_all_hashes: bool,
    },
    OciMirror(RepositoryTemplate),
}

impl Method {
    pub(crate) fn new(location: Location) -> Self {
        Self { location, include: Vec::new(), exclude: Vec::new() }
    }

    pub(crate) fn serves(&self, source: &ProviderSource) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(source));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

/// A provider's packages in a filesystem mirror.
pub(crate) fn packages_in(
    mirror: &Path,
    source: &ProviderSource,
    platform: &str,
) -> impl Iterator<Item = (Version, Package)> {
    let folder = provider_folder(mirror, source);
    let (zip_start, zip_end) = (format!("terraform-provider-{}_", source.name()), format!("_{platform}.zip"));
    names_in(&folder).into_iter().filter_map(move |name| {
        if let Some(version) = name.strip_prefix(&zip_start).and_then(|rest| rest.strip_suffix(&zip_end)) {
            return Some((version.parse().ok()?, Package::Zip(folder.join(&name))));
        }
        let unpacked = Some(folder.join(&name).join(platform)).filter(|path| path.is_dir())?;
        Some((name.parse().ok()?, Package::Unpacked(unpacked)))
    })
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "the folder {}", path.display()),
            Self::Registry => f.write_str("its registry (direct)"),
            Self::NetworkMirror { url, .. } => write!(f, "the network_mirror {}", tempeh_http::redact(url)),
            Self::OciMirror(template) => write!(f, "the oci_mirror {template}"),
        }
    }
}

/// `[HOST/]NAMESPACE/TYPE`, whose last parts may be `*`. Holds the parts before those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(Vec<String>);

impl Pattern {
    /// The host, namespace or type, unless it may be any.
    pub(crate) fn part(&self, position: usize) -> Option<&str> {
        self.0.get(position).map(String::as_str)
    }

    fn matches(&self, source: &ProviderSource) -> bool {
        self.0.iter().zip([source.host(), source.namespace(), source.name()]).all(|(wanted, part)| wanted == part)
    }

    pub fn parse(text: &str, default_host: &str) -> Result<Self, String> {
        let mut parts: Vec<String> = text.split('/').map(str::to_lowercase).collect();
        if parts.len() == 2 {
            parts.insert(0, default_host.into());
        }
        let is_whole = parts.len() == 3;
        while parts.pop_if(|part| part == "*").is_some() {}
        if is_whole && parts.iter().all(|part| !part.is_empty() && !part.contains('*')) {
            Ok(Self(parts))
        } else {
            Err(format!("{text:?} is not a pattern: write [HOST/]NAMESPACE/TYPE, where the last parts may be \"*\"."))
        }
    }
}

/// A pattern for each provider that a mirror has a folder for.
pub(crate) fn providers_in(mirror: &Path) -> Vec<Pattern> {
    let children = |parts: Vec<String>| {
        let names = names_in(&mirror.join(parts.join("/")));
        names.into_iter().map(move |name| [&parts[..], &[name]].concat())
    };
    children(Vec::new()).flat_map(children).flat_map(children).map(Pattern).collect()
}

pub(crate) fn provider_folder(root: &Path, source: &ProviderSource) -> PathBuf {
    root.join(source.host()).join(source.namespace()).join(source.name())
}

/// Where a mirror, a plugin cache or a working directory keeps an unpacked package.
pub(crate) fn package_folder(root: &Path, source: &ProviderSource, version: &Version) -> PathBuf {
    provider_folder(root, source).join(version.to_string()).join(platform())
}

/// This machine, as packages name it: `linux_amd64`.
pub fn platform() -> String {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}_{arch}")
}
