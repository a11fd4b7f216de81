//! Asking folders, registries and network mirrors for a provider's versions and packages.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use tempeh_addr::ProviderSource;
use tempeh_config::version::Version;
use tempeh_http::url;

use crate::network::Network;
use crate::oci::Blob;
use crate::source::packages_in;
use crate::{Location, openpgp};

/// Lists the providers whose signature counts though it is weak.
const WEAK_SIGNATURES_VARIABLE: &str = "TEMPEH_ALLOW_WEAK_SIGNATURE";

pub(crate) enum Package {
    Unpacked(PathBuf),
    Zip(PathBuf),
    Download(String),
    Blob(Blob),
}

/// A package for one platform, and what its source says of it.
pub(crate) struct Offer {
    pub(crate) package: Package,
    /// Unless this is empty, the package must have one of these checksums.
    pub(crate) expected: Vec<String>,
    /// The size of its zip in bytes, if the source gives it.
    pub(crate) size: Option<u64>,
    /// The checksums of the whole release, which the lock file may record.
    pub(crate) vouched: Vec<String>,
    pub(crate) trust: Trust,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    Unauthenticated,
    Checksum,
    /// The default registry has no key for the provider.
    Unsigned,
    Signed {
        key_id: String,
        has_expired: bool,
    },
}

#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) versions: Vec<Version>,
    pub(crate) warnings: Vec<String>,
}

/// A network mirror's `index.json`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MirrorIndex {
    pub(crate) versions: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
}

/// A network mirror's `VERSION.json`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MirrorRelease {
    pub(crate) archives: BTreeMap<String, MirrorArchive>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MirrorArchive {
    pub(crate) hashes: Option<Vec<String>>,
    pub(crate) url: String,
}

#[derive(Default, Deserialize)]
pub(crate) struct RegistryVersions {
    versions: Option<Vec<RegistryVersion>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct RegistryVersion {
    version: String,
}

#[derive(Deserialize)]
struct RegistryPackage {
    protocols: Option<Vec<String>>,
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
    /// By platform, for the whole release.
    packages: Option<BTreeMap<String, PlatformPackage>>,
}

#[derive(Deserialize)]
struct PlatformPackage {
    hashes: Option<Vec<String>>,
    package_size: Option<u64>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

impl Offer {
    pub(crate) fn plain(package: Package) -> Self {
        Self { package, expected: Vec::new(), size: None, vouched: Vec::new(), trust: Trust::Unauthenticated }
    }
}

impl RegistryPackage {
    /// The size that the list of all packages gives this one. Fails if that list gives it another checksum than `sum`.
    fn listed_size(&self, platform: &str, sum: &str) -> Result<Option<u64>, String> {
        let Some(listed) = self.packages.as_ref().and_then(|all| all.get(platform)) else { return Ok(None) };
        if listed.hashes.iter().flatten().filter_map(|hash| hash.strip_prefix("zh:")).any(|listed| listed != sum) {
            return Err(format!("The registry gives two different checksums for {}", self.filename));
        }
        Ok(listed.package_size)
    }

    /// The `h1:` checksum of each platform's package. The registry's word for one is taken only beside a `zh:` checksum
    /// that is on the release's own list.
    fn unpacked_checksums(&self, signed: &[String]) -> Vec<String> {
        let by_platform = self.packages.iter().flat_map(BTreeMap::values).filter_map(|package| package.hashes.as_ref());
        let of_release = by_platform.filter(|hashes| hashes.iter().any(|hash| signed.contains(hash)));
        of_release.flatten().filter(|hash| hash.starts_with("h1:") && is_checksum(hash)).cloned().collect()
    }
}

impl RegistryVersions {
    /// Versions that cannot be understood are left out.
    pub(crate) fn parse<Parsed: FromStr>(&self) -> Vec<Parsed> {
        self.versions.iter().flatten().filter_map(|it| it.version.parse().ok()).collect()
    }

    fn into_listing(self) -> Listing {
        Listing { versions: self.parse(), warnings: self.warnings.unwrap_or_default() }
    }
}

impl Network<'_> {
    pub(crate) fn versions(&self, at: &Location, source: &ProviderSource, platform: &str) -> Result<Listing, String> {
        let versions = match at {
            Location::Folder(folder) => packages_in(folder, source, platform).map(|(version, _)| version).collect(),
            Location::Registry => {
                let listed = self.json(source.host(), &(self.in_registry(source)? + "versions"))?;
                return Ok(listed.map(|(listed, _)| RegistryVersions::into_listing(listed)).unwrap_or_default());
            }
            Location::NetworkMirror { url: base, .. } => {
                let index = self.json::<MirrorIndex>(&url::host(base), &in_mirror(base, source, "index")?)?;
                index.unwrap_or_default().0.versions.keys().filter_map(|version| version.parse().ok()).collect()
            }
            Location::OciMirror(template) => self.oci_versions(&template.repository(source)?)?,
        };
        Ok(Listing { versions, warnings: Vec::new() })
    }

    pub(crate) fn offer(
        &self,
        at: &Location,
        source: &ProviderSource,
        version: &Version,
        platform: &str,
    ) -> Result<Option<Offer>, String> {
        match at {
            Location::Folder(folder) => {
                let found = packages_in(folder, source, platform).find(|(found, _)| found == version);
                Ok(found.map(|(_, package)| Offer::plain(package)))
            }
            Location::Registry => {
                let url = format!("{}{version}/download/{}", self.in_registry(source)?, platform.replace('_', "/"));
                let answer = self.json(source.host(), &url)?;
                answer.map(|(package, url)| self.authenticate(source, platform, &package, &url)).transpose()
            }
            Location::NetworkMirror { url: base, trusts_all_hashes } => {
                let url = in_mirror(base, source, &version.to_string())?;
                let (mut release, url) = self.json::<MirrorRelease>(&url::host(base), &url)?.unwrap_or_default();
                let listed = release.archives.values().flat_map(|archive| archive.hashes.iter().flatten());
                let vouched = listed.filter(|hash| *trusts_all_hashes && is_checksum(hash)).cloned().collect();
                Ok(release.archives.remove(platform).map(|archive| {
                    let expected = archive.hashes.unwrap_or_default();
                    let trust = if expected.is_empty() { Trust::Unauthenticated } else { Trust::Checksum };
                    Offer {
                        expected,
                        vouched,
                        trust,
                        ..Offer::plain(Package::Download(url::resolve(&url, &archive.url)))
                    }
                }))
            }
            Location::OciMirror(template) => {
                let blob = self.oci_provider(&template.repository(source)?, version, platform)?;
                Ok(blob.map(|blob| Offer {
                    expected: vec![format!("zh:{}", blob.sha256)],
                    trust: Trust::Checksum,
                    ..Offer::plain(Package::Blob(blob))
                }))
            }
        }
    }

    fn in_registry(&self, source: &ProviderSource) -> Result<String, String> {
        Ok(format!("{}{}/{}/", self.service(source.host(), "providers.v1")?, source.namespace(), source.name()))
    }

    /// Checks that the package's checksum is in the release's list, and that the list is signed.
    fn authenticate(
        &self,
        source: &ProviderSource,
        platform: &str,
        package: &RegistryPackage,
        base: &str,
    ) -> Result<Offer, String> {
        let RegistryPackage { os, arch, filename, .. } = package;
        if format!("{os}_{arch}") != platform {
            return Err(format!("Asked for {platform}, the registry offers {os}_{arch}"));
        }
        let protocols = package.protocols.as_deref().unwrap_or_default();
        if !protocols.is_empty() && !protocols.iter().any(|it| matches!(it.split('.').next(), Some("5" | "6"))) {
            return Err(format!("This version speaks plugin protocol {}, not 5 or 6", protocols.join(" and ")));
        }
        let list = self.fetch(&url::resolve(base, &package.shasums_url))?.body;
        let trust = self.check_signature(source, package, base, &list)?;
        let (list, sum) = (String::from_utf8_lossy(&list), package.shasum.to_lowercase());
        let entries = list.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        let entries = entries.filter(|(sum, _)| sum.len() == 64 && sum.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let entries: Vec<_> = entries.map(|(sum, name)| (sum.to_lowercase(), name.trim())).collect();
        if entries.iter().find(|(_, name)| name == filename).is_none_or(|(listed, _)| *listed != sum) {
            return Err(format!("The registry's checksum of {filename} is not the one in the release's SHA256SUMS"));
        }
        let size = package.listed_size(platform, &sum)?;
        let signed: Vec<String> = entries.iter().map(|(sum, _)| format!("zh:{sum}")).collect();
        Ok(Offer {
            package: Package::Download(url::resolve(base, &package.download_url)),
            expected: vec![format!("zh:{sum}")],
            size,
            vouched: [package.unpacked_checksums(&signed), signed].concat(),
            trust,
        })
    }

    fn check_signature(
        &self,
        source: &ProviderSource,
        package: &RegistryPackage,
        base: &str,
        list: &[u8],
    ) -> Result<Trust, String> {
        let is_enforced = |name| self.config.environment.get(name) == Some("true");
        let keys = package.signing_keys.iter().flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|key| &*key.ascii_armor).collect();
        let may_lack_key =
            source.host() == ProviderSource::OPENTOFU_HOST && !is_enforced("OPENTOFU_ENFORCE_GPG_VALIDATION");
        if keys.is_empty() && may_lack_key {
            return Ok(Trust::Unsigned);
        }
        let signature = self.fetch(&url::resolve(base, &package.shasums_signature_url))?.body;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let refused = |why: &str| format!("The signature of the release is refused: {why}");
        let signer = openpgp::verify(list, &signature, &keys, now).map_err(|why| refused(&why))?;
        if let Some(weakness) = signer.weakness.filter(|_| !self.allows_weak_signature(source)) {
            let way_out = format!("To accept that of this provider alone, set {WEAK_SIGNATURES_VARIABLE}={source}");
            return Err(format!("{}. {way_out}", refused(&weakness)));
        }
        if signer.has_expired && is_enforced("OPENTOFU_ENFORCE_GPG_EXPIRATION") {
            return Err(refused("it, or its key, has expired"));
        }
        Ok(Trust::Signed { key_id: signer.key_id, has_expired: signer.has_expired })
    }

    fn allows_weak_signature(&self, source: &ProviderSource) -> bool {
        let environment = &self.config.environment;
        let mut allowed = environment.get(WEAK_SIGNATURES_VARIABLE).unwrap_or_default().split(',');
        allowed.any(|address| environment.dialect.provider(address.trim()).is_ok_and(|allowed| allowed == *source))
    }
}

/// Whether a server's text is fit for the lock file.
fn is_checksum(text: &str) -> bool {
    match text.split_once(':') {
        Some(("zh", hex)) => hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()),
        Some(("h1", base64)) => {
            base64.len() == 44 && base64.bytes().all(|digit| digit.is_ascii_alphanumeric() || b"+/=".contains(&digit))
        }
        _ => false,
    }
}

fn in_mirror(base: &str, source: &ProviderSource, name: &str) -> Result<String, String> {
    if !url::is_https(base) {
        return Err(format!("The network mirror {} is not an https URL", url::redact(base)));
    }
    Ok(format!("{}/{source}/{name}.json", base.trim_end_matches('/')))
}
