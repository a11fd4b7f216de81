//! Modules and providers in OCI registries, in the layout that OpenTofu defines.
//!
//! Either is a zip, as the one such layer of an image manifest. A provider's tag names an index of those, by platform.

mod credentials;
mod mirror;
mod repository;
mod sign_in;

use std::path::Path;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempeh_config::version::Version;
use tempeh_http::url::{self, Url};
use tempeh_http::{Request, Response};

pub(crate) use self::credentials::OciCredentials;
pub use self::mirror::RepositoryTemplate;
pub(crate) use self::repository::Repository;
pub(crate) use self::sign_in::Authorizations;
use crate::checksum::Checksums;
use crate::network::{Network, Progress, refusal};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const MODULE: &str = "application/vnd.opentofu.modulepkg";
const PROVIDER: &str = "application/vnd.opentofu.provider";
const PROVIDER_TARGET: &str = "application/vnd.opentofu.provider-target";
const ZIP: &str = "archive/zip";

const MAX_TAG_PAGES: usize = 1000;

/// An `oci://` module source.
pub(crate) struct Artifact {
    repository: Repository,
    /// A tag or a digest.
    reference: String,
}

/// A zip in a repository.
pub(crate) struct Blob {
    repository: Repository,
    /// In hexadecimal.
    pub(crate) sha256: String,
}

/// An index or an image manifest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    media_type: String,
    artifact_type: String,
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: String,
    digest: String,
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    #[serde(rename = "os.version")]
    os_version: String,
}

impl Artifact {
    pub(crate) fn parse(address: &str) -> Result<Self, String> {
        const FORM: &str = "An OCI source is oci://REGISTRY/REPOSITORY, with either ?tag=TAG or ?digest=sha256:…";
        let url = Url::parse(address).ok().filter(|url| url.scheme() == "oci").ok_or(FORM)?;
        if url::login(address).is_some() {
            return Err("An OCI source cannot hold a password. Use an oci_credentials block, or docker login".into());
        }
        let parameters: Vec<_> = url.query_pairs().collect();
        let reference = match &parameters[..] {
            [] => "latest".into(),
            [(name, tag)] if name == "tag" && is_tag(tag) => tag.to_string(),
            [(name, digest)] if name == "digest" => sha256_of(digest).map(|_| digest.to_string())?,
            _ => return Err(FORM.into()),
        };
        let repository = Repository::parse(&format!("{}{}", url.authority(), url.path()));
        Ok(Self { repository: repository.map_err(|problem| format!("{problem}. {FORM}"))?, reference })
    }
}

impl Network<'_> {
    pub(crate) fn oci_module(&self, Artifact { repository, reference }: &Artifact) -> Result<Blob, String> {
        let manifest = self.manifest(repository, reference, IMAGE, MODULE)?;
        manifest.ok_or_else(|| format!("{repository} has no {reference:?}"))?.zip(repository)
    }

    /// A tag is a version in its normal form, with `_` for `+`. The other tags are left out.
    pub(crate) fn oci_versions(&self, repository: &Repository) -> Result<Vec<Version>, String> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let as_version = |tag: String| tag.replace('_', "+").parse().ok().filter(|version| tag_of(version) == tag);
        let mut versions = Vec::new();
        let mut url = repository.url("tags/list");
        for _ in 0..MAX_TAG_PAGES {
            let Some(response) = self.oci_document(repository, &Request::get(&url))? else { return Ok(versions) };
            let page: Page = serde_json::from_slice(&response.body)
                .map_err(|error| format!("The tags of {repository} are not as expected: {error}"))?;
            versions.extend(page.tags.into_iter().flatten().filter_map(as_version));
            match next_page(&response) {
                Some(next) => url = next,
                None => return Ok(versions),
            }
        }
        Err(format!("The tags of {repository} fill more than {MAX_TAG_PAGES} pages"))
    }

    pub(crate) fn oci_provider(
        &self,
        repository: &Repository,
        version: &Version,
        platform: &str,
    ) -> Result<Option<Blob>, String> {
        let Some(index) = self.manifest(repository, &tag_of(version), INDEX, PROVIDER)? else { return Ok(None) };
        let is_wanted = |it: &&Descriptor| {
            let Platform { os, architecture, os_version } = &it.platform;
            it.artifact_type == PROVIDER_TARGET && format!("{os}_{architecture}") == platform && os_version.is_empty()
        };
        let targets: Vec<_> = index.manifests.iter().flatten().filter(is_wanted).collect();
        let digest = match targets[..] {
            [] => return Ok(None),
            [target] => &target.digest,
            _ => return Err(format!("{repository} has several packages of version {version} for {platform}")),
        };
        sha256_of(digest)?;
        let manifest = self.manifest(repository, digest, IMAGE, PROVIDER_TARGET)?;
        let missing = || format!("{repository} lacks the manifest {digest}, which its index lists");
        manifest.ok_or_else(missing)?.zip(repository).map(Some)
    }

    /// Fails unless the file has the blob's digest.
    pub(crate) fn download_blob(
        &self,
        blob: &Blob,
        to: &Path,
        limit: u64,
        progress: Progress<'_>,
    ) -> Result<(), String> {
        let Blob { repository, sha256 } = blob;
        let request = Request::get(repository.url(&format!("blobs/sha256:{sha256}")));
        let open = || self.send_signed_in(repository, &request, |request| self.downloads.stream(request));
        self.download_from(open, to, limit, progress)?;
        let actual =
            Checksums::new(None).of_zip(to).map_err(|error| format!("Cannot read {}: {error}", to.display()))?;
        if actual != format!("zh:{sha256}") {
            return Err(format!("The package in {repository} does not have the checksum that its manifest gives"));
        }
        Ok(())
    }

    /// `reference` is a well-formed tag or digest.
    fn manifest(
        &self,
        repository: &Repository,
        reference: &str,
        media_type: &str,
        artifact_type: &str,
    ) -> Result<Option<Manifest>, String> {
        let request = Request::get(repository.url(&format!("manifests/{reference}")));
        // Both, so that the wrong kind is named as that, and does not seem to be missing.
        let request = request.header("accept", format!("{IMAGE}, {INDEX}"));
        let Some(response) = self.oci_document(repository, &request)? else { return Ok(None) };
        if reference.contains(':') && reference != format!("sha256:{:x}", Sha256::digest(&response.body)) {
            return Err(format!("The manifest {reference} in {repository} does not have that digest"));
        }
        let manifest: Manifest = serde_json::from_slice(&response.body)
            .map_err(|error| format!("The manifest {reference:?} in {repository} is not as expected: {error}"))?;
        for (field, found, wanted) in
            [("artifactType", &manifest.artifact_type, artifact_type), ("mediaType", &manifest.media_type, media_type)]
        {
            if found != wanted {
                return Err(format!("{reference:?} in {repository} has the {field} {found:?}, and needs {wanted:?}"));
            }
        }
        Ok(Some(manifest))
    }

    /// `None` means that there is no such thing.
    fn oci_document(&self, repository: &Repository, request: &Request) -> Result<Option<Response>, String> {
        let response = self.send_signed_in(repository, request, |request| self.documents.send(request))?;
        match response.status {
            200..300 => Ok(Some(response)),
            404 => Ok(None),
            _ => Err(refusal(&response)),
        }
    }
}

impl Manifest {
    fn zip(&self, repository: &Repository) -> Result<Blob, String> {
        let zips: Vec<_> = self.layers.iter().flatten().filter(|layer| layer.media_type == ZIP).collect();
        match zips[..] {
            [zip] => Ok(Blob { repository: repository.clone(), sha256: sha256_of(&zip.digest)?.into() }),
            _ => Err(format!("The manifest in {repository} has {} layers of type {ZIP}, and needs one", zips.len())),
        }
    }
}

fn sha256_of(digest: &str) -> Result<&str, String> {
    let is_hash = |hex: &&str| hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let hash = digest.strip_prefix("sha256:").filter(is_hash);
    hash.ok_or_else(|| format!("The digest {digest:?} is not sha256: and 64 hexadecimal digits"))
}

fn is_tag(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=128).contains(&text.len()) && !text.starts_with(['.', '-']) && text.bytes().all(is_allowed)
}

fn tag_of(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

/// From the header `Link: <URL>; rel="next"`.
fn next_page(response: &Response) -> Option<String> {
    let link =
        response.header("link")?.split('<').find(|link| link.contains("rel=\"next\"") || link.contains("rel=next"))?;
    Some(url::resolve(&response.url, link.split_once('>')?.0))
}
