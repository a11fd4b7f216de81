//! A store that encrypts all that it writes to another.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tempeh_backend::{Error, JournalPlace, LockInfo, StateStore};

use crate::Cipher;

struct Encrypted {
    inner: Arc<dyn StateStore>,
    cipher: Cipher,
    /// The snapshot, until the first write, if only a fallback could read it.
    outdated: Mutex<Option<Vec<u8>>>,
}

impl Cipher {
    /// Call this even without encryption, so that an encrypted journal is not taken for a damaged one.
    pub fn protect(&self, inner: Arc<dyn StateStore>) -> Arc<dyn StateStore> {
        Arc::new(Encrypted { inner, cipher: self.clone(), outdated: Mutex::default() })
    }
}

impl Encrypted {
    fn outdated(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.outdated.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn seal(&self, snapshot: &[u8]) -> Result<Vec<u8>, Error> {
        self.cipher.encrypt_state(snapshot.to_vec()).map_err(failed("encrypt", self.location()))
    }
}

fn failed(verb: &'static str, location: String) -> impl FnOnce(crate::Error) -> Error {
    move |error| Error::Io { verb, location, source: std::io::Error::other(error) }
}

#[warn(clippy::missing_trait_methods, reason = "a default method would hide the inner store's")]
#[async_trait]
impl StateStore for Encrypted {
    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        match self.inner.read().await? {
            Some(bytes) if self.cipher.is_configured() && !bytes.trim_ascii().is_empty() => {
                let opened =
                    self.cipher.open(bytes).map_err(|crate::Error(problem)| Error::unreadable(self, problem))?;
                *self.outdated() = opened.by_fallback.then(|| opened.plain.clone());
                Ok(Some(opened.plain))
            }
            other => Ok(other),
        }
    }

    async fn write(&self, snapshot: &[u8]) -> Result<(), Error> {
        if !self.cipher.is_configured() {
            return self.inner.write(snapshot).await;
        }
        let outdated = self.outdated().clone();
        if let Some(previous) = outdated {
            self.back_up_as(&previous)?;
        }
        self.inner.write(&self.seal(snapshot)?).await?;
        *self.outdated() = None;
        Ok(())
    }

    fn back_up_as(&self, previous: &[u8]) -> Result<(), Error> {
        self.inner.back_up_as(&self.seal(previous)?)
    }

    fn writes_elsewhere(&self) -> bool {
        self.outdated().is_some() || self.inner.writes_elsewhere()
    }

    fn backups(&self) -> Vec<PathBuf> {
        self.inner.backups()
    }

    async fn read_journal(&self) -> Result<Option<Vec<u8>>, Error> {
        let journal = self.inner.read_journal().await?.map(|journal| self.cipher.open_journal(&journal));
        journal.transpose().map_err(failed("read", self.journal_location()))
    }

    async fn start_journal(&self, start: &[u8]) -> Result<(), Error> {
        let sealed = self.cipher.seal_journal(start).map_err(failed("encrypt", self.journal_location()))?;
        self.inner.start_journal(&sealed).await
    }

    async fn append_journal(&self, records: Vec<u8>) -> Result<(), Error> {
        let sealed = self.cipher.seal_records(records).map_err(|it| failed("encrypt", self.journal_location())(it))?;
        self.inner.append_journal(sealed).await
    }

    async fn keep_journal(&self, journal: &[u8]) -> Result<String, Error> {
        let sealed = self.cipher.seal_journal(journal).map_err(failed("encrypt", self.journal_location()))?;
        self.inner.keep_journal(&sealed).await
    }

    async fn remove_journal(&self) -> Result<(), Error> {
        self.inner.remove_journal().await
    }

    fn can_lock(&self) -> bool {
        self.inner.can_lock()
    }

    fn take_notices(&self) -> Vec<tempeh_syntax::Diagnostic> {
        self.inner.take_notices()
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn writes_conditionally(&self) -> bool {
        self.inner.writes_conditionally()
    }

    fn snapshot_pause(&self) -> std::time::Duration {
        self.inner.snapshot_pause()
    }

    fn journal_place(&self) -> JournalPlace {
        self.inner.journal_place()
    }

    async fn catch_up_journal(&self) -> Result<(), Error> {
        self.inner.catch_up_journal().await
    }

    fn location(&self) -> String {
        self.inner.location()
    }

    fn journal_location(&self) -> String {
        self.inner.journal_location()
    }

    async fn lock(&self, info: &LockInfo) -> Result<(), Error> {
        self.inner.lock(info).await
    }

    async fn unlock(&self) -> Result<(), Error> {
        self.inner.unlock().await
    }

    async fn force_unlock(&self, id: &str) -> Result<(), Error> {
        self.inner.force_unlock(id).await
    }

    async fn is_in_use(&self) -> bool {
        self.inner.is_in_use().await
    }
}
