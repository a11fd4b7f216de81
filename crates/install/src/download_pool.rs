//! Providers' packages that several folders need, downloaded once.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::{NamedTempFile, TempPath};

/// Keeps a copy of each download until it is dropped. A copy is checked by each folder that takes it, as a download is.
#[derive(Debug, Default)]
pub struct DownloadPool {
    /// By URL. A copy is locked while it is made, so that those who want it meanwhile wait.
    copies: Mutex<HashMap<String, Arc<Mutex<Option<TempPath>>>>>,
}

impl DownloadPool {
    /// Puts what is at `url` in the file `to`, by calling `download` unless there is a copy.
    pub(crate) fn get(
        &self,
        url: &str,
        to: &Path,
        download: impl FnOnce() -> Result<(), String>,
    ) -> Result<(), String> {
        let slot =
            Arc::clone(self.copies.lock().unwrap_or_else(PoisonError::into_inner).entry(url.into()).or_default());
        let mut copy = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(copy) = &*copy {
            return fs::copy(copy, to).map(drop).map_err(|error| format!("Its download cannot be copied: {error}"));
        }
        download()?;
        // Without room for a copy, the next folder downloads it again.
        let file = NamedTempFile::new().map(NamedTempFile::into_temp_path);
        *copy = file.ok().filter(|file| fs::copy(to, file).is_ok());
        Ok(())
    }
}
