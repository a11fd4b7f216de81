//! A state that a command has open.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::SystemTime;

use tempeh_backend::{LocalPaths, LockOptions, Session, StateStore};
use tempeh_engine::Stop;
use tempeh_state::State;

use crate::backend::{Settings, local_paths};
use crate::context::Context;
use crate::{Outcome, encryption, fail};

pub(crate) struct Stored {
    pub(crate) session: OpenSession,
    pub(crate) state: ManuallyDrop<State>,
}

/// Releases its lock when it is dropped.
pub(crate) struct OpenSession {
    context: &'static Context,
    session: Option<Session>,
}

impl Stored {
    /// The selected workspace's state. It is locked for `operation`, if there is one and `-lock` allows.
    pub(crate) fn current(context: &'static Context, operation: Option<&str>) -> Outcome<Self> {
        Self::open(context, Settings::current(context)?.store(context, local_paths(context))?, operation)
    }

    /// A state to be edited by hand. Unless `paths` names a backup, one is made that later commands leave alone.
    pub(crate) fn for_surgery(context: &'static Context, mut paths: LocalPaths, operation: &str) -> Outcome<Self> {
        let settings = if paths.state.is_some() { Settings::implicit() } else { Settings::current(context)? };
        if settings.is_local() && paths.backup.as_ref().is_none_or(|path| path.as_os_str() == "-") {
            let location = settings.store(context, paths.clone())?.location();
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let names = (now..u64::MAX).map(|time| std::path::PathBuf::from(format!("{location}.{time}.backup")));
            paths.backup = names.into_iter().find(|path| !path.exists());
        }
        Self::open(context, settings.store(context, paths)?, Some(operation))
    }

    pub(crate) fn open(
        context: &'static Context,
        store: Arc<dyn StateStore>,
        operation: Option<&str>,
    ) -> Outcome<Self> {
        Self::open_unless(context, store, operation, &context.stop)
    }

    /// Stops waiting for another's lock on an interrupt, or once the state is `unwanted`.
    pub(crate) fn open_unless(
        context: &'static Context,
        store: Arc<dyn StateStore>,
        operation: Option<&str>,
        unwanted: &Stop,
    ) -> Outcome<Self> {
        let store = encryption::current(context)?.state.protect(store);
        let timeout = context.args.duration("lock-timeout");
        let lock = operation.filter(|_| context.args.allows("lock"));
        let lock = lock.map(|operation| LockOptions { operation: operation.into(), timeout });
        if lock.is_some() {
            context.catch_interrupts();
        }
        let give_up = async {
            tokio::select! {
                () = context.stop.requested() => {}
                () = unwanted.requested() => {}
            }
        };
        let opened = context.block_on(Session::open_until(store, lock.as_ref(), give_up));
        let (session, loaded) = opened?;
        loaded.notices.into_iter().for_each(|notice| context.ui.report(notice));
        Ok(Self { session: OpenSession { context, session: Some(session) }, state: ManuallyDrop::new(loaded.state) })
    }

    pub(crate) fn existing(self) -> Outcome<Self> {
        match self.session.revision() {
            Some(_) => Ok(self),
            None => {
                fail("No state file was found", "This command needs a state. Apply first, or name one with -state.")
            }
        }
    }

    pub(crate) fn save(&mut self) -> Outcome<()> {
        let context = self.session.context;
        Ok(context.block_on(self.session.save(&self.state))?)
    }
}

impl Deref for OpenSession {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session.as_ref().expect("only dropping takes the session")
    }
}

impl DerefMut for OpenSession {
    fn deref_mut(&mut self) -> &mut Session {
        self.session.as_mut().expect("only dropping takes the session")
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.session.take().map(|session| self.context.block_on(session.close())) {
            self.context.ui.report(error.into());
        }
    }
}
