//! Getting a package by its address.

use std::path::{Path, PathBuf};

use tempeh_http::{redact, url};
use tempeh_platform::EnvVars;
use tempeh_platform::files::symlink;

use super::buckets::{Cloud, Objects};
use super::source::{ModuleSource, Package, split_getter};
use super::{find_folder, git};
use crate::archive::{Format, unpack};
use crate::checksum::Pin;
use crate::network::Network;
use crate::oci::Artifact;
use crate::{Event, Report};

/// For an archive, packed or unpacked.
const MAX_BYTES: u64 = 1 << 30;
const MAX_REFERRALS: usize = 10;

pub(super) struct Getter<'a> {
    pub(super) network: &'a Network<'a>,
    pub(super) report: Report<'a>,
    pub(super) env_vars: &'a EnvVars,
    /// Where a relative `file://` path starts.
    pub(super) base: &'a Path,
    /// An empty folder to work in.
    pub(super) stage: &'a Path,
}

/// How a package is got.
enum Way {
    Git,
    Bucket(Cloud),
    Oci,
    /// Over HTTP, or from a file.
    Url,
}

impl Way {
    /// Also returns the address without the getter's name.
    fn of(address: &str) -> Result<(Self, String), String> {
        let (getter, url) = split_getter(address);
        match &*getter.map(str::to_lowercase).or_else(|| url::scheme(url)).unwrap_or_default() {
            "git" => Ok((Self::Git, url.into())),
            "oci" => Ok((Self::Oci, url.into())),
            "s3" => Ok((Self::Bucket(Cloud::Amazon), url.into())),
            "gcs" => Ok((Self::Bucket(Cloud::Google), url.into())),
            "http" | "https" | "file" => Ok((Self::Url, url.into())),
            kind => {
                Err(format!("{kind:?} sources are not supported. Use a registry, git, HTTP, S3, GCS, OCI or a path"))
            }
        }
    }
}

/// Fails if the address alone shows that its package cannot be got.
pub(super) fn check_supported(address: &str) -> Result<(), String> {
    match Way::of(address)? {
        (Way::Git, _) => Ok(()),
        (Way::Oci, url) => Artifact::parse(&url).map(drop),
        (Way::Url | Way::Bucket(_), mut url) => archive_format(&mut url).map(drop),
    }
}

impl Getter<'_> {
    /// Returns the package, as a folder or a link inside the stage.
    pub(super) fn get(&self, address: &str, referrals: usize) -> Result<PathBuf, String> {
        let (way, mut url) = Way::of(address)?;
        let folder = self.stage.join("package");
        match way {
            Way::Git => git::clone(&url, &folder, self.env_vars)?,
            Way::Bucket(cloud) => {
                match (archive_format(&mut url)?, Objects::at(cloud, &url, self.base, self.env_vars)?) {
                    (Some(format), objects) => self.get_archive(url, format, &folder, Some(&objects))?,
                    (None, objects) => objects.download_folder(&folder, MAX_BYTES)?,
                }
            }
            Way::Oci => self.get_artifact(&url, &folder)?,
            Way::Url => match (archive_format(&mut url)?, url.strip_prefix("file://")) {
                (Some(format), _) => self.get_archive(url, format, &folder, None)?,
                (None, Some(path)) => {
                    let linked = std::fs::canonicalize(self.base.join(url::unescape(path)))
                        .and_then(|real| symlink(real, &folder));
                    linked.map_err(|error| format!("Cannot use {path}: {error}"))?;
                }
                (None, None) => return self.follow(&url, referrals),
            },
        }
        Ok(folder)
    }

    fn get_archive(
        &self,
        mut url: String,
        format: Format,
        folder: &Path,
        object: Option<&Objects>,
    ) -> Result<(), String> {
        let pin = url::take_parameter(&mut url, "checksum").as_deref().map(Pin::parse).transpose()?;
        let (name, mut archive) = (&redact(&url), self.stage.join("archive"));
        if let Some(object) = object {
            object.download_archive(&archive)?;
        } else if let Some(path) = url.strip_prefix("file://") {
            archive = self.base.join(url::unescape(path));
        } else {
            let progress = |done, total| (self.report)(Event::Downloading { name, done, total });
            let outcome = self.network.download(&url, &archive, MAX_BYTES, &progress);
            (self.report)(Event::DownloadEnded { name });
            outcome?;
        }
        let unusable = |error| format!("Cannot unpack {name}: {error}");
        if let Some(pin) = pin
            && !pin.matches(&archive).map_err(unusable)?
        {
            return Err(format!("{name} does not have the checksum that its source gives"));
        }
        unpack(format, &archive, folder, MAX_BYTES).map_err(unusable)
    }

    fn get_artifact(&self, url: &str, folder: &Path) -> Result<(), String> {
        let blob = self.network.oci_module(&Artifact::parse(url)?)?;
        let (name, archive) = (&redact(url), self.stage.join("archive"));
        let progress = |done, total| (self.report)(Event::Downloading { name, done, total });
        let outcome = self.network.download_blob(&blob, &archive, MAX_BYTES, &progress);
        (self.report)(Event::DownloadEnded { name });
        outcome?;
        unpack(Format::Zip, &archive, folder, MAX_BYTES).map_err(|error| format!("Cannot unpack {name}: {error}"))
    }

    /// A URL that is no archive answers with the real source.
    fn follow(&self, url: &str, referrals: usize) -> Result<PathBuf, String> {
        if referrals == MAX_REFERRALS {
            return Err(format!("It refers onward more than {MAX_REFERRALS} times"));
        }
        let page = self.network.fetch(&format!("{url}{}terraform-get=1", if url.contains('?') { '&' } else { '?' }))?;
        let named = page.header("x-terraform-get").map(String::from).or_else(|| meta_tag(&page.body));
        let advice =
            "is not named as an archive, and names no other source. For an archive, add ?archive=zip or tar.gz";
        let (address, folder) = referral(&page.url, &named.ok_or_else(|| format!("{} {advice}", redact(url)))?)?;
        let package = self.get(&address, referrals + 1)?;
        // The result is moved, and a link may have led to a folder that is not ours.
        let real = package.join(find_folder(&package, &folder)?).canonicalize().ok();
        let is_ours = |real: &PathBuf| self.stage.canonicalize().is_ok_and(|stage| real.starts_with(stage));
        real.filter(is_ours).ok_or_else(|| format!("{} refers to a folder of this machine", redact(url)))
    }
}

/// The address and folder of a source that the server at `base` named.
pub(super) fn referral(base: &str, named: &str) -> Result<(String, String), String> {
    let is_link = ["/", "./", "../"].iter().any(|start| named.starts_with(start));
    let source = if is_link { url::resolve(base, named) } else { named.into() };
    // A registry's address is refused, so the default host does not matter.
    match ModuleSource::parse(&source, tempeh_config::Dialect::default()) {
        Ok(ModuleSource { package: Package::Remote(address), folder }) => Ok((address, folder)),
        _ => Err(format!("{} refers to {:?}, which is not a package's address", redact(base), redact(named))),
    }
}

/// Takes the `archive` parameter, or else goes by the name.
fn archive_format(url: &mut String) -> Result<Option<Format>, String> {
    /// These compress one file, and a module is a folder.
    const SINGLE_FILES: [&str; 3] = ["gz", "bz2", "xz"];
    let named = url::take_parameter(url, "archive");
    let file = url::file_name(url);
    let mut endings = Format::NAMES.into_iter().map(|(name, _)| name).chain(SINGLE_FILES);
    let name = match named.as_deref().or_else(|| endings.find(|ending| file.ends_with(&format!(".{ending}")))) {
        None | Some("false" | "0") => return Ok(None),
        Some(name) => name,
    };
    match Format::NAMES.into_iter().find(|(known, _)| *known == name) {
        Some((_, format)) => Ok(Some(format)),
        None => Err(format!("{name:?} archives are not supported. Use zip, tar, tar.gz, tar.bz2 or tar.xz")),
    }
}

/// The content of `<meta name="terraform-get" content="…">`.
fn meta_tag(page: &[u8]) -> Option<String> {
    let attribute = |tag: &str, name: &str| {
        let value = tag.split_once(&format!("{name}="))?.1;
        let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        Some(value.split(quote).nth(1)?.replace("&amp;", "&"))
    };
    let page = String::from_utf8_lossy(page);
    let mut tags = page.split("<meta").skip(1).filter_map(|rest| rest.split('>').next());
    attribute(tags.find(|tag| attribute(tag, "name").as_deref() == Some("terraform-get"))?, "content")
}
