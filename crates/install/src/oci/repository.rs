//! The address of a repository in an OCI registry.

use std::fmt;

use tempeh_http::url::{self, Url};

const DOCKER_HUB: &str = "docker.io";
const DOCKER_HUB_SERVER: &str = "registry-1.docker.io";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repository {
    /// A host, perhaps with a port.
    pub(super) registry: String,
    /// Empty for a whole registry, which only credentials name.
    pub(super) name: String,
}

impl Repository {
    /// Reads `REGISTRY/NAME`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let repository = Self::parse_prefix(text)?;
        if repository.name.is_empty() {
            return Err(format!("{text:?} names a registry, but no repository in it"));
        }
        Ok(repository)
    }

    /// Reads `REGISTRY[/NAME]`.
    pub(super) fn parse_prefix(text: &str) -> Result<Self, String> {
        let (registry, name) = text.split_once('/').unwrap_or((text, ""));
        if registry.contains(['@', '?', '#', '\\']) || Url::parse(&format!("https://{registry}")).is_err() {
            return Err("The address must start with a registry's host".into());
        }
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part.chars().all(|c| is_plain(c) || "._-".contains(c))
        };
        if !name.is_empty() && !name.split('/').all(is_part) {
            return Err(format!("{name:?} is not a repository's name, which has lower-case letters, digits and ._-/"));
        }
        // Docker files its hub's credentials under another name than users write, and the hub answers at a third.
        let registry = match url::host(registry).as_str() {
            "index.docker.io" | DOCKER_HUB_SERVER => DOCKER_HUB.into(),
            other => other.into(),
        };
        Ok(Self { registry, name: name.into() })
    }

    /// If this is that repository or lies within it, how many parts of the name they share.
    pub(super) fn depth_within(&self, prefix: &Self) -> Option<usize> {
        let depth = prefix.name.split_terminator('/').count();
        let is_within = self.name.split('/').take(depth).eq(prefix.name.split_terminator('/'));
        (self.registry == prefix.registry && is_within).then_some(depth)
    }

    /// The host that answers for it.
    pub(super) fn server(&self) -> &str {
        if self.registry == DOCKER_HUB { DOCKER_HUB_SERVER } else { &self.registry }
    }

    /// What a credential helper knows its registry as.
    pub(super) fn helper_key(&self) -> String {
        if self.registry == DOCKER_HUB {
            "https://index.docker.io/v1/".into()
        } else {
            format!("https://{}", self.registry)
        }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("https://{}/v2/{}/{path}", self.server(), self.name)
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.name)
    }
}
