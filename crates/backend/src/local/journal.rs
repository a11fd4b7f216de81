//! A journal in a file.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempeh_platform::if_present;

use super::{disk, files};
use crate::Error;

pub(crate) struct JournalFile {
    path: PathBuf,
    open: Mutex<Option<Arc<File>>>,
}

impl JournalFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::default() }
    }

    fn open(&self) -> MutexGuard<'_, Option<Arc<File>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn location(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        if_present(fs::read(&self.path)).map_err(Error::io("read", &self.path))
    }

    /// Whether a living process has started it.
    pub(crate) fn is_in_use(&self) -> bool {
        File::open(&self.path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn start(&self, start: &[u8]) -> Result<(), Error> {
        let file = files::replace(&self.path, start).map_err(Error::io("write", &self.path))?;
        // Only a sign for `is_in_use`.
        let _ = file.try_lock();
        *self.open() = Some(Arc::new(file));
        Ok(())
    }

    pub(crate) async fn append(&self, records: Vec<u8>) -> Result<(), Error> {
        let (file, path) = (self.open().clone(), self.path.clone());
        let appended = tokio::task::spawn_blocking(move || {
            let file = file.as_deref().ok_or_else(|| io::Error::other("it was not started"))?;
            disk::write(file, &path, &records)?;
            disk::sync_data(file, &path)
        });
        appended.await.map_err(io::Error::other).flatten().map_err(Error::io("write", &self.path))
    }

    pub(crate) fn remove(&self) -> Result<(), Error> {
        *self.open() = None;
        // On a read-only file system, removing what is not there fails too.
        if !self.path.exists() {
            return Ok(());
        }
        if_present(disk::remove(&self.path)).map(drop).map_err(Error::io("remove", &self.path))
    }

    pub(crate) fn keep(&self, journal: &[u8]) -> Result<String, Error> {
        let path = files::with_suffix(&self.path, &format!(".unmatched-{}", jiff::Timestamp::now().as_microsecond()));
        files::replace(&path, journal).map_err(Error::io("write", &path))?;
        Ok(path.display().to_string())
    }
}
