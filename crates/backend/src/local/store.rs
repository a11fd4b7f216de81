//! One workspace's files: the state, its backup, its journal and the note on who holds its lock.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tempeh_syntax::Diagnostic;

use super::lock::{self, LockedFile};
use super::{JournalFile, files};
use crate::{Error, LockInfo, StateStore, notices};

pub(super) struct LocalStore {
    input: PathBuf,
    /// Written and locked.
    output: PathBuf,
    /// The output, after symbolic links.
    target: PathBuf,
    backup: Option<PathBuf>,
    journal: JournalFile,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    locked: Option<LockedFile>,
    /// A holder whose note we found, but not its lock.
    abandoned: Option<LockInfo>,
    /// From the first write on, the backup is done and the output is what is read.
    has_written: bool,
    has_backed_up: bool,
}

impl LocalStore {
    pub(super) fn new(input: PathBuf, output: PathBuf, backup: Option<PathBuf>) -> Self {
        let target = files::resolve(&output);
        Self {
            input,
            output,
            backup,
            journal: JournalFile::new(files::with_suffix(&target, ".journal")),
            target,
            open: Mutex::default(),
        }
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_info_path(&self) -> PathBuf {
        files::hidden_beside(&self.output, ".lock.info")
    }

    fn read_output(&self) -> Result<Option<Vec<u8>>, Error> {
        match &mut self.open().locked {
            Some(locked) if locked.is_placeholder => Ok(None),
            Some(locked) => locked.read().map(Some).map_err(Error::io("read", &self.output)),
            None => read_unlocked(&self.output),
        }
    }

    fn back_up(&self) -> Result<(), Error> {
        let is_due = !self.open().has_backed_up;
        if let Some(backup) = self.backup.as_ref().filter(|_| is_due)
            && let Some(old) = self.read_output()?.filter(|old| !old.is_empty())
        {
            files::replace(backup, &old).map_err(Error::io("write", backup))?;
        }
        Ok(())
    }
}

fn read_unlocked(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    let bytes = lock::read_unlocked(path).map_err(Error::io("read", path))?;
    // An empty file may be there only for somebody's lock.
    Ok(bytes.filter(|bytes| !bytes.is_empty() || !lock::is_locked(path)))
}

#[async_trait]
impl StateStore for LocalStore {
    fn location(&self) -> String {
        self.input.display().to_string()
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        if self.writes_elsewhere() { read_unlocked(&self.input) } else { self.read_output() }
    }

    async fn write(&self, snapshot: &[u8]) -> Result<(), Error> {
        if !self.open().has_written {
            self.back_up()?;
        }
        let mut open = self.open();
        let written = match &mut open.locked {
            Some(locked) => locked.replace(&self.target, snapshot),
            None => files::replace(&self.target, snapshot).map(drop),
        };
        open.has_written |= written.is_ok();
        written.map_err(Error::io("write", &self.output))
    }

    fn back_up_as(&self, previous: &[u8]) -> Result<(), Error> {
        if let Some(backup) = self.backup.as_ref().filter(|_| self.input == self.output) {
            files::replace(backup, previous).map_err(Error::io("write", backup))?;
            self.open().has_backed_up = true;
        }
        Ok(())
    }

    fn writes_elsewhere(&self) -> bool {
        self.input != self.output && !self.open().has_written
    }

    async fn backup(&self) -> Option<(String, Vec<u8>)> {
        let usual = files::with_suffix(&self.input, ".backup");
        let mut places = self.backup.iter().filter(|_| self.input == self.output).chain([&usual]);
        places.find_map(|path| Some((path.display().to_string(), fs::read(path).ok()?)))
    }

    async fn lock(&self, info: &LockInfo) -> Result<(), Error> {
        let note = self.lock_info_path();
        let holder = || fs::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Some(locked) = LockedFile::acquire(&self.target).map_err(Error::io("lock", &self.output))? else {
            let location = self.output.display().to_string();
            return Err(Error::Locked { location, holder: holder().map(Box::new), is_breakable: false });
        };
        self.open().abandoned = holder();
        // Without the note, a peer gives up instead of waiting.
        let file = tempeh_platform::files::private().write(true).create(true).truncate(true).open(&note);
        if let Err(error) = file.and_then(|mut file| file.write_all(info.to_json().as_bytes())) {
            let _ = locked.release(&self.target);
            return Err(Error::io("write", &note)(error));
        }
        self.open().locked = Some(locked);
        Ok(())
    }

    async fn unlock(&self) -> Result<(), Error> {
        let Some(locked) = self.open().locked.take() else { return Ok(()) };
        // A note that stays behind locks nothing.
        let _ = fs::remove_file(self.lock_info_path());
        locked.release(&self.target).map_err(Error::io("unlock", &self.output))
    }

    async fn force_unlock(&self, _: &str) -> Result<(), Error> {
        Err(Error::Refused(
            "The lock on a local state cannot be broken: it ends when the process that holds it does.".into(),
        ))
    }

    async fn is_in_use(&self) -> bool {
        self.open().locked.is_none() && lock::is_locked(&self.target)
    }

    fn take_notices(&self) -> Vec<Diagnostic> {
        self.open().abandoned.take().iter().map(notices::took_over).collect()
    }

    fn journal_location(&self) -> String {
        self.journal.location()
    }

    async fn read_journal(&self) -> Result<Option<Vec<u8>>, Error> {
        self.journal.read()
    }

    async fn start_journal(&self, start: &[u8]) -> Result<(), Error> {
        self.journal.start(start)
    }

    async fn append_journal(&self, records: Vec<u8>) -> Result<(), Error> {
        self.journal.append(records).await
    }

    async fn remove_journal(&self) -> Result<(), Error> {
        self.journal.remove()
    }

    async fn keep_journal(&self, journal: &[u8]) -> Result<String, Error> {
        self.journal.keep(journal)
    }
}

/// A session that ends abruptly still tidies up.
impl Drop for LocalStore {
    fn drop(&mut self) {
        if let Some(locked) = self.open().locked.take() {
            let _ = fs::remove_file(self.lock_info_path());
            let _ = locked.release(&self.target);
        }
    }
}
