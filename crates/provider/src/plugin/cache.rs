//! Schemas on disk, by the checksum of their package. The cache only saves time, so its failures are
//! misses. Entries are renamed into place and carry a checksum, so concurrent runs and crashes are safe.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempeh_config::addr::ProviderSource;

use crate::ProviderSchema;

/// A later release may keep more of a schema than this one does.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub(super) struct CacheEntry(PathBuf);

impl CacheEntry {
    pub(super) fn new(cache_dir: &Path, source: &ProviderSource, checksum: &str) -> Self {
        let key = Sha256::digest(format!("{RELEASE} {} {checksum}", source.name()));
        Self(cache_dir.join(format!("schemas/{}-{key:.32x}", source.name())))
    }

    pub(super) fn load(&self) -> Option<ProviderSchema> {
        ProviderSchema::from_bytes(fs::read(&self.0).ok()?).ok()
    }

    pub(super) fn store(&self, schema: &ProviderSchema) {
        if let Err(error) = self.write(&schema.subset_to_bytes(|_, _| true)) {
            tracing::debug!("cannot write {}: {error}", self.0.display());
        }
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let folder = self.0.parent().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(&self.0)?;
        Ok(())
    }
}
