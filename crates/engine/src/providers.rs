//! The provider processes of one command, each launched once and shared between validating, planning and applying.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempeh_config::addr::{InstanceKey, ProviderConfigAddr, ProviderSource};
use tempeh_provider::{Provider, ProviderFactory, ProviderSchema, Reply};
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempeh_value::Value;
use tokio::runtime::Handle;

pub struct Providers {
    pub(crate) runtime: Handle,
    packages: BTreeMap<ProviderSource, Package>,
    /// Instances that may serve a later walk, with the configuration that they were given.
    reusable: Mutex<FxHashMap<(ProviderConfigAddr, InstanceKey), Configured>>,
    /// Every instance that has not been closed.
    running: Mutex<Vec<Arc<dyn Provider>>>,
}

type Configured = (Value, Arc<dyn Provider>);

struct Package {
    factory: Arc<dyn ProviderFactory>,
    schema: OnceLock<Result<Arc<ProviderSchema>, Diagnostics>>,
    /// An instance that has only validated, and so can still be configured.
    unconfigured: tokio::sync::Mutex<Option<Arc<dyn Provider>>>,
    for_functions: OnceLock<Arc<dyn Provider>>,
}

impl Providers {
    /// The runtime must be multi-threaded, since it serves sockets while the engine's own threads block.
    pub fn new(
        runtime: Handle,
        factories: impl IntoIterator<Item = (ProviderSource, Arc<dyn ProviderFactory>)>,
    ) -> Self {
        let package = |factory| Package {
            factory,
            schema: OnceLock::new(),
            unconfigured: tokio::sync::Mutex::default(),
            for_functions: OnceLock::new(),
        };
        let packages = factories.into_iter().map(|(source, factory)| (source, package(factory))).collect();
        Self { runtime, packages, reusable: Mutex::default(), running: Mutex::default() }
    }

    pub fn sources(&self) -> impl Iterator<Item = &ProviderSource> {
        self.packages.keys()
    }

    /// Blocks, the first time, until every provider's schema is there: those not in the cache are fetched side by side.
    pub fn schema(&self, source: &ProviderSource) -> Result<Arc<ProviderSchema>, Diagnostics> {
        let package = self.package(source)?;
        let fetch = || {
            let all = self.packages.values().map(|it| it.factory.schema());
            self.runtime.block_on(async { drop(join_all(all).await) });
            result(self.runtime.block_on(package.factory.schema()))
        };
        package.schema.get_or_init(fetch).clone()
    }

    /// Asks every provider to end its running calls early.
    pub async fn stop(&self) {
        let running = self.running.lock().clone();
        drop(join_all(running.iter().map(|provider| provider.stop())).await);
    }

    pub fn close(&self) {
        let running = std::mem::take(&mut *self.running.lock());
        self.reusable.lock().clear();
        self.runtime.block_on(join_all(running.iter().map(|provider| provider.close())));
    }

    /// An instance to validate with, shared by all who ask.
    pub(crate) async fn unconfigured(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let mut shared = self.package(source)?.unconfigured.lock().await;
        let provider = match shared.take() {
            Some(provider) => provider,
            None => self.launch(source).await?,
        };
        Ok(Arc::clone(shared.insert(provider)))
    }

    /// An instance for a caller that blocks its thread, and so must not wait for a lock that a step there may hold.
    pub(crate) async fn for_functions(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let slot = &self.package(source)?.for_functions;
        if let Some(provider) = slot.get() {
            return Ok(Arc::clone(provider));
        }
        let provider = self.launch(source).await?;
        Ok(Arc::clone(slot.get_or_init(|| provider)))
    }

    /// An instance for the caller alone, to configure.
    pub(crate) async fn fresh(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let spare = self.package(source)?.unconfigured.lock().await.take();
        if let Some(provider) = spare { Ok(provider) } else { self.launch(source).await }
    }

    pub(crate) fn reuse(
        &self,
        addr: &ProviderConfigAddr,
        key: &InstanceKey,
        config: &Value,
    ) -> Option<Arc<dyn Provider>> {
        let reusable = self.reusable.lock();
        reusable.get(&(addr.clone(), key.clone())).filter(|(was, _)| was == config).map(|(_, it)| Arc::clone(it))
    }

    pub(crate) fn keep(
        &self,
        addr: &ProviderConfigAddr,
        key: &InstanceKey,
        config: Value,
        provider: Arc<dyn Provider>,
    ) {
        self.reusable.lock().insert((addr.clone(), key.clone()), (config, provider));
    }

    /// Closes an instance that will not be used again.
    pub(crate) async fn retire(&self, provider: &Arc<dyn Provider>) {
        self.running.lock().retain(|other| !Arc::ptr_eq(other, provider));
        provider.close().await;
    }

    async fn launch(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let provider = result(self.package(source)?.factory.start().await)?;
        self.running.lock().push(Arc::clone(&provider));
        Ok(provider)
    }

    fn package(&self, source: &ProviderSource) -> Result<&Package, Diagnostic> {
        self.packages.get(source).ok_or_else(|| {
            Diagnostic::error(
                "Missing required provider",
                format!("{source} is not installed. Run init to install it."),
            )
        })
    }
}

fn result<T>(reply: Reply<T>) -> Result<T, Diagnostics> {
    reply.result.ok_or_else(|| reply.diagnostics.into_iter().map(Diagnostic::from).collect())
}
