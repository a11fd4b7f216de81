//! Fails each write of an apply in turn.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;

use super::*;

/// From its write number `first_failure` on, fails; that one write may take effect all the same.
struct Faulty {
    inner: Arc<dyn StateStore>,
    writes: AtomicUsize,
    first_failure: usize,
    takes_effect: bool,
}

impl Faulty {
    fn new(folder: &Folder, first_failure: usize, takes_effect: bool) -> Arc<Self> {
        Arc::new(Self { inner: folder.store(), writes: AtomicUsize::new(0), first_failure, takes_effect })
    }

    async fn attempt<T>(&self, write: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let number = self.writes.fetch_add(1, Ordering::Relaxed);
        if number < self.first_failure {
            return write.await;
        }
        if number == self.first_failure && self.takes_effect {
            write.await?;
        }
        Err(Error::Refused("The disk is full.".into()))
    }
}

#[async_trait]
impl StateStore for Faulty {
    fn location(&self) -> String {
        self.inner.location()
    }
    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        self.inner.read().await
    }
    async fn write(&self, snapshot: &[u8]) -> Result<(), Error> {
        self.attempt(self.inner.write(snapshot)).await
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
    fn journal_location(&self) -> String {
        self.inner.journal_location()
    }
    async fn read_journal(&self) -> Result<Option<Vec<u8>>, Error> {
        self.inner.read_journal().await
    }
    async fn start_journal(&self, start: &[u8]) -> Result<(), Error> {
        self.attempt(self.inner.start_journal(start)).await
    }
    async fn append_journal(&self, records: Vec<u8>) -> Result<(), Error> {
        self.attempt(self.inner.append_journal(records)).await
    }
    async fn remove_journal(&self) -> Result<(), Error> {
        self.attempt(self.inner.remove_journal()).await
    }
    async fn keep_journal(&self, journal: &[u8]) -> Result<String, Error> {
        self.attempt(self.inner.keep_journal(journal)).await
    }
}

/// Applies as the engine does, noting each object that comes into being.
async fn apply(session: &mut Session, created: &mut Vec<&'static str>) -> Option<()> {
    let journal = session.begin_apply(&State::default(), |_| true).await.ok()?;
    for name in ["a.a", "a.b"] {
        journal.append(&intent(name));
        journal.sync().await.ok()?;
        created.push(name);
        journal.append(&stored(name));
        journal.sync().await.ok()?;
    }
    session.save(&state_of(created)).await.ok()
}

#[tokio::test]
async fn no_failed_write_loses_an_object_silently() {
    const WRITES: usize = 8;
    for (first_failure, takes_effect) in (0..=WRITES).flat_map(|number| [(number, false), (number, true)]) {
        let folder = Folder::new();
        let (mut session, _) =
            Session::open(Faulty::new(&folder, first_failure, takes_effect), Some(&lock(0))).await.unwrap();
        let mut created = Vec::new();
        assert_eq!(apply(&mut session, &mut created).await.is_some(), first_failure == WRITES);
        session.close().await.unwrap();

        let (session, loaded) = folder.open().await;
        assert!(!notices(&loaded).iter().any(|notice| notice.contains("does not match")));
        for name in created {
            let is_named = session.interrupted().iter().any(|open| open.addr == addr(name));
            assert_ne!(loaded.state.object(&addr(name)).is_some(), is_named, "{name}, failing from {first_failure}");
        }
    }
}

#[tokio::test]
async fn concurrent_operations_share_a_sync() {
    let folder = Folder::new();
    let store = Faulty::new(&folder, usize::MAX, false);
    let (mut session, loaded) = Session::open(store.clone(), None).await.unwrap();
    let journal = session.begin_apply(&loaded.state, |_| true).await.unwrap();
    let before = store.writes.load(Ordering::Relaxed);
    let mut operations = tokio::task::JoinSet::new();
    for index in 0..100 {
        let journal = Arc::clone(&journal);
        operations.spawn(async move {
            journal.append(&stored(&format!("a.a[{index}]")));
            journal.sync().await.unwrap();
        });
    }
    operations.join_all().await;
    assert!(store.writes.load(Ordering::Relaxed) - before < 10);
    assert_eq!(folder.peek().await.1.state.instances().count(), 100);
}
