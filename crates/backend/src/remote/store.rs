//! What all services share: where the journal goes, and when a lock may be taken over.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tempeh_syntax::Diagnostic;

use super::journal::Parts;
use super::wire::{hex, md5};
use super::{Annex, Fault, Outcome, Service, guard};
use crate::local::JournalFile;
use crate::{Backend, DEFAULT_WORKSPACE, Error, LockInfo, StateStore, is_workspace_name, notices, process};

pub(super) struct RemoteBackend {
    pub(super) service: Arc<dyn Service>,
    pub(super) journals: PathBuf,
}

struct RemoteStore(Arc<Workspace>);

struct Workspace {
    service: Arc<dyn Service>,
    name: String,
    location: String,
    lock: Mutex<Option<LockInfo>>,
    parts: Mutex<Parts>,
    file: JournalFile,
    /// Whether a journal is written to `file`, and not to `parts`.
    uses_file: AtomicBool,
    has_read_file: AtomicBool,
    notices: Mutex<Vec<Diagnostic>>,
}

impl RemoteBackend {
    fn workspace(&self, name: &str) -> Result<RemoteStore, Error> {
        if !is_workspace_name(name) {
            return Err(Error::WorkspaceName(name.into()));
        }
        if name != DEFAULT_WORKSPACE && !self.service.has_workspaces() {
            return Err(Error::Refused(format!(
                "This backend has only the default workspace, so none called {name:?}."
            )));
        }
        let (location, annex) = (self.service.location(name), self.service.annex());
        let file = format!("remote-{}.tfstate.journal", hex(&md5(location.as_bytes())[..8]));
        Ok(RemoteStore(Arc::new(Workspace {
            service: Arc::clone(&self.service),
            name: name.into(),
            location,
            lock: Mutex::default(),
            parts: Mutex::new(Parts::new(annex.map(|annex| annex.journal_key(name)).unwrap_or_default())),
            file: JournalFile::new(self.journals.join(file)),
            uses_file: annex.is_none().into(),
            has_read_file: false.into(),
            notices: Mutex::default(),
        })))
    }
}

#[async_trait]
impl Backend for RemoteBackend {
    fn store(&self, workspace: &str) -> Result<Arc<dyn StateStore>, Error> {
        Ok(Arc::new(self.workspace(workspace)?))
    }

    async fn workspaces(&self) -> Result<Vec<String>, Error> {
        let default = self.workspace(DEFAULT_WORKSPACE)?;
        let mut names = default.call("list the workspaces beside", |it| it.service.workspaces()).await?;
        names.retain(|name| name != DEFAULT_WORKSPACE && is_workspace_name(name));
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    async fn create_workspace(&self, name: &str) -> Result<(), Error> {
        self.workspace(name).map(drop)
    }

    async fn delete_workspace(&self, name: &str) -> Result<(), Error> {
        if name == DEFAULT_WORKSPACE {
            return Err(Error::Refused("The default workspace cannot be deleted.".into()));
        }
        let store = self.workspace(name)?;
        store.read_journal().await?;
        store.call("delete", |it| it.service.delete(&it.name)).await?;
        store.remove_journal().await
    }
}

impl RemoteStore {
    /// `verb` completes "Cannot … LOCATION".
    async fn call<T: Send + 'static>(
        &self,
        verb: &'static str,
        work: impl FnOnce(&Workspace) -> Outcome<T> + Send + 'static,
    ) -> Result<T, Error> {
        let workspace = Arc::clone(&self.0);
        let outcome = tokio::task::spawn_blocking(move || work(&workspace)).await.map_err(Fault::other).flatten();
        outcome.map_err(|fault| fault.about(verb, self.location()))
    }
}

impl Workspace {
    fn lock(&self, info: LockInfo) -> Outcome<()> {
        let mut outcome = self.service.lock(&self.name, &info);
        if let Err(Fault::Locked(Some(dead))) = outcome.clone()
            && process::is_running(&dead.info) == Some(false)
            && let Some(_turn) = process::exclude_neighbours()
        {
            // It may have unlocked before it ended, or a neighbour may have taken over while we waited for our turn.
            outcome = self.service.lock(&self.name, &info);
            if matches!(&outcome, Err(Fault::Locked(Some(holder))) if *holder == dead) {
                self.service.unlock(&self.name, &dead)?;
                guard(&self.notices).push(notices::took_over(&dead));
                outcome = self.service.lock(&self.name, &info);
            }
        }
        *guard(&self.lock) = Some(LockInfo { id: outcome?, ..info });
        Ok(())
    }

    /// Does nothing where there is no annex.
    fn in_annex<T: Default>(&self, work: impl FnOnce(&mut Parts, &dyn Annex) -> Outcome<T>) -> Outcome<T> {
        self.service.annex().map_or_else(|| Ok(T::default()), |annex| work(&mut guard(&self.parts), annex))
    }

    /// A journal that we could not read back is no use, so from then on ours is local.
    fn read_parts(&self) -> Outcome<Option<Vec<u8>>> {
        self.in_annex(|parts, annex| match parts.read(annex) {
            Err(Fault::Denied(problem)) => {
                self.fall_back(annex, &problem, notices::journal_is_unreadable);
                Ok(None)
            }
            other => other,
        })
    }

    fn fall_back(&self, annex: &dyn Annex, problem: &str, notice: fn(&str, &str, &str) -> Diagnostic) {
        if !self.uses_file.swap(true, Ordering::Relaxed) {
            let remote = format!("{}.*", annex.journal_key(&self.name));
            guard(&self.notices).push(notice(&remote, problem, &self.file.location()));
        }
    }

    fn start_parts(&self, start: &[u8]) -> Outcome<()> {
        self.in_annex(|parts, annex| match parts.start(annex, start) {
            Err(Fault::Denied(problem)) => {
                self.fall_back(annex, &problem, notices::journal_is_local);
                Ok(())
            }
            other => other,
        })
    }
}

#[async_trait]
impl StateStore for RemoteStore {
    fn location(&self) -> String {
        self.0.location.clone()
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        // The peers leave an empty one to have something to lock.
        Ok(self.call("read", |it| it.service.read(&it.name)).await?.filter(|snapshot| !snapshot.is_empty()))
    }

    async fn write(&self, snapshot: &[u8]) -> Result<(), Error> {
        let (snapshot, lock_id) = (snapshot.to_vec(), guard(&self.0.lock).as_ref().map(|lock| lock.id.clone()));
        self.call("write", move |it| it.service.write(&it.name, &snapshot, lock_id.as_deref())).await
    }

    fn can_lock(&self) -> bool {
        self.0.service.can_lock()
    }

    fn take_notices(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut guard(&self.0.notices))
    }

    fn needs_checkpoints(&self) -> bool {
        self.0.uses_file.load(Ordering::Relaxed)
    }

    async fn lock(&self, info: &LockInfo) -> Result<(), Error> {
        let info = info.clone();
        self.call("lock", |it| it.lock(info)).await
    }

    async fn unlock(&self) -> Result<(), Error> {
        let Some(lock) = guard(&self.0.lock).take() else { return Ok(()) };
        let advice = format!(" If the lock is still there, run: tempeh force-unlock {}", lock.id);
        let outcome = self.call("unlock", move |it| it.service.unlock(&it.name, &lock)).await;
        outcome.map_err(|error| Error::Refused(format!("{error}{advice}")))
    }

    async fn force_unlock(&self, id: &str) -> Result<(), Error> {
        if !self.can_lock() {
            return Err(Error::Refused("This backend is set up without locks.".into()));
        }
        let lock = LockInfo { id: id.into(), ..LockInfo::new("force-unlock", self.location()) };
        self.call("unlock", move |it| it.service.unlock(&it.name, &lock)).await
    }

    async fn is_in_use(&self) -> bool {
        let is_alive =
            |holder: LockInfo| self.0.service.has_live_locks() || process::is_running(&holder.info) == Some(true);
        self.0.file.is_in_use()
            || self
                .call("read", |it| it.service.holder(&it.name))
                .await
                .is_ok_and(|holder| holder.is_some_and(is_alive))
    }

    fn journal_location(&self) -> String {
        match self.0.service.annex().filter(|_| !self.0.has_read_file.load(Ordering::Relaxed)) {
            Some(annex) => format!("{}.* beside {}", annex.journal_key(&self.0.name), self.0.location),
            None => self.0.file.location(),
        }
    }

    /// There are two if applies with different permissions were interrupted. They are joined, and the one
    /// that may be torn comes last.
    async fn read_journal(&self) -> Result<Option<Vec<u8>>, Error> {
        let remote = self.call("read the journal of", Workspace::read_parts).await?;
        let local = self.0.file.read()?;
        self.0.has_read_file.store(local.is_some(), Ordering::Relaxed);
        Ok(remote.into_iter().chain(local).reduce(|remote, local| [remote, local].concat()))
    }

    async fn start_journal(&self, start: &[u8]) -> Result<(), Error> {
        if !self.needs_checkpoints() {
            let start = start.to_vec();
            self.call("write the journal of", move |it| it.start_parts(&start)).await?;
        }
        if self.needs_checkpoints() { self.0.file.start(start) } else { self.0.file.remove() }
    }

    async fn append_journal(&self, records: Vec<u8>) -> Result<(), Error> {
        if self.needs_checkpoints() {
            return self.0.file.append(records).await;
        }
        self.call("write the journal of", move |it| it.in_annex(|parts, annex| parts.append(annex, &records))).await
    }

    async fn remove_journal(&self) -> Result<(), Error> {
        self.0.file.remove()?;
        self.call("remove the journal of", |it| it.in_annex(Parts::remove)).await
    }

    async fn keep_journal(&self, journal: &[u8]) -> Result<String, Error> {
        let copy = journal.to_vec();
        let keep = move |it: &Workspace| it.in_annex(|parts, annex| parts.keep(annex, &copy).map(Some));
        match self.call("copy the journal of", keep).await {
            Ok(Some(name)) => Ok(format!("{name} beside {}", self.0.location)),
            Ok(None) | Err(_) => self.0.file.keep(journal),
        }
    }
}
