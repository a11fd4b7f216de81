//! One provider package: its schema, fetched once, and the processes started from it.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tempeh_addr::ProviderSource;
use tempeh_config::Dialect;
use tempeh_platform::EnvVars;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::answers::Answers;
use crate::cache::SchemaCache;
use crate::client::Client;
use crate::handshake::Endpoint;
use crate::instance::Instance;
use crate::launch::{self, Program};
use tempeh_provider::{Diagnostic, Provider, ProviderFactory, ProviderSchema, Reply};

const REATTACH_VARIABLE: &str = "TF_REATTACH_PROVIDERS";

/// Starts one provider's processes.
pub struct PluginFactory {
    source: ProviderSource,
    origin: Origin,
    dialect: Dialect,
    cache: Option<SchemaCache>,
    schema: tokio::sync::Mutex<Option<FoundSchema>>,
    remembers_answers: bool,
    /// Instances that nobody has configured, the readiest first.
    spare: Mutex<VecDeque<Spare>>,
}

enum FoundSchema {
    Cached(Arc<ProviderSchema>),
    Fetched(Reply<Arc<ProviderSchema>>),
}

#[derive(Clone)]
enum Origin {
    Executable(Program),
    Running(Endpoint),
}

enum Spare {
    Ready(Instance),
    Launching(JoinHandle<Result<Instance, Diagnostic>>),
}

impl PluginFactory {
    /// The schema is cached only when there is both a `checksum` of the package and a `cache_dir`.
    pub fn new(
        source: ProviderSource,
        executable: PathBuf,
        working_dir: PathBuf,
        env_vars: EnvVars,
        checksum: Option<&str>,
        cache_dir: Option<&Path>,
    ) -> Self {
        let cache = cache_dir
            .zip(checksum)
            .map(|(folder, checksum)| SchemaCache::new(folder, &source, checksum, executable.clone(), &env_vars));
        Self::with_origin(source, Origin::Executable(Program { executable, working_dir, env_vars }), cache)
    }

    /// Its processes are told this dialect's level as the engine's version.
    pub fn in_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = dialect;
        self
    }

    /// The providers that `TF_REATTACH_PROVIDERS` says are already running.
    pub fn reattached(env_vars: &EnvVars, dialect: Dialect) -> Result<BTreeMap<ProviderSource, Self>, Diagnostic> {
        Self::reattached_from(&env_vars.get(REATTACH_VARIABLE).unwrap_or_default(), dialect)
    }

    /// As [`Self::reattached`], given the variable's value.
    pub fn reattached_from(json: &str, dialect: Dialect) -> Result<BTreeMap<ProviderSource, Self>, Diagnostic> {
        let invalid = |problem| Diagnostic::error(format!("Invalid {REATTACH_VARIABLE}"), format!("{problem}."));
        let endpoints = if json.is_empty() { Vec::new() } else { Endpoint::from_reattach(json).map_err(invalid)? };
        let factory = |(source, endpoint): (String, Endpoint)| {
            let source = dialect.provider(&source).map_err(|error| invalid(error.to_string()))?;
            Ok((source.clone(), Self::with_origin(source, Origin::Running(endpoint), None).in_dialect(dialect)))
        };
        endpoints.into_iter().map(factory).collect()
    }

    fn with_origin(source: ProviderSource, origin: Origin, cache: Option<SchemaCache>) -> Self {
        Self {
            source,
            origin,
            dialect: Dialect::default(),
            cache,
            schema: tokio::sync::Mutex::default(),
            remembers_answers: false,
            spare: Mutex::default(),
        }
    }

    /// Has each process answer a repeated read, plan or validation from memory. Never apply a plan that is made so.
    pub fn remember_answers(&mut self) {
        self.remembers_answers = true;
    }

    fn spare(&self) -> MutexGuard<'_, VecDeque<Spare>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn take_instance(&self) -> Result<Instance, Diagnostic> {
        loop {
            let spare = self.spare().pop_front();
            let instance = match spare {
                Some(Spare::Ready(instance)) => instance,
                Some(Spare::Launching(task)) => self.launched(task).await?,
                None => return self.launched(self.launch(&Handle::current())).await,
            };
            if !instance.has_died_idle() {
                return Ok(instance);
            }
        }
    }

    /// A launch is a task of its own, since others wait for it to be admitted, and its caller's thread may be blocked.
    fn launch(&self, runtime: &Handle) -> JoinHandle<Result<Instance, Diagnostic>> {
        runtime.spawn(connect(self.source.clone(), self.origin.clone()))
    }

    async fn launched(&self, task: JoinHandle<Result<Instance, Diagnostic>>) -> Result<Instance, Diagnostic> {
        task.await.map_err(|error| cannot_start(&self.source, &error))?
    }

    async fn find_schema(&self) -> FoundSchema {
        let _turn = match &self.cache {
            Some(cache) => Some(cache.turn().await),
            None => None,
        };
        if let Some(schema) = self.cache.as_ref().and_then(SchemaCache::load) {
            return FoundSchema::Cached(Arc::new(schema));
        }
        let reply = self.fetch_schema().await;
        if let (Some(cache), Some(schema)) = (&self.cache, &reply.result) {
            cache.store(schema);
        }
        FoundSchema::Fetched(reply)
    }

    async fn fetch_schema(&self) -> Reply<Arc<ProviderSchema>> {
        let mut instance = match self.take_instance().await {
            Ok(instance) => instance,
            Err(error) => return Reply::failed(vec![error]),
        };
        let reply = instance.fetch_schema().await;
        if reply.result.is_some() {
            self.spare().push_front(Spare::Ready(instance));
        }
        reply.map(Arc::new)
    }
}

#[async_trait]
impl ProviderFactory for PluginFactory {
    async fn schema(&self) -> Reply<Arc<ProviderSchema>> {
        let mut slot = self.schema.lock().await;
        let found = match &mut *slot {
            Some(found) => found,
            None => slot.insert(self.find_schema().await),
        };
        match found {
            FoundSchema::Cached(schema) => Reply::ok(Arc::clone(schema)),
            FoundSchema::Fetched(reply) => reply.clone(),
        }
    }

    async fn recheck_schema(&self) -> bool {
        let mut slot = self.schema.lock().await;
        let (Some(FoundSchema::Cached(cached)), Some(cache)) = (&*slot, &self.cache) else { return false };
        let reply = self.fetch_schema().await;
        let Some(fetched) = &reply.result else { return false };
        let has_changed = fetched.to_bytes() != cached.to_bytes();
        if has_changed {
            cache.give_up();
        }
        *slot = Some(FoundSchema::Fetched(reply));
        has_changed
    }

    async fn start(&self) -> Reply<Arc<dyn Provider>> {
        let Reply { result, diagnostics, .. } = self.schema().await;
        let Some(schema) = result else { return Reply::failed(diagnostics) };
        let started = async {
            let mut instance = self.take_instance().await?;
            if !schema.capabilities().schema_call_optional {
                instance.ensure_schema_call().await?;
            }
            if self.remembers_answers {
                instance.answers = Answers::of(&self.source);
            }
            Ok(Arc::new(Client::new(instance, schema, self.dialect.level)) as Arc<dyn Provider>)
        };
        started.await.into()
    }

    fn prewarm(&self) {
        if let Ok(runtime) = Handle::try_current() {
            self.spare().push_back(Spare::Launching(self.launch(&runtime)));
        }
    }
}

impl Drop for PluginFactory {
    fn drop(&mut self) {
        for spare in self.spare().drain(..) {
            if let Spare::Launching(task) = spare {
                task.abort();
            }
        }
    }
}

async fn connect(source: ProviderSource, origin: Origin) -> Result<Instance, Diagnostic> {
    let connection = match origin {
        Origin::Executable(program) => launch::launch(&program, source.name()).await,
        Origin::Running(endpoint) => launch::attach(&endpoint).await,
    };
    connection.map_err(|error| cannot_start(&source, &error)).map(|connection| Instance::new(source, connection))
}

fn cannot_start(source: &ProviderSource, problem: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot start the provider", format!("The provider {source} did not start: {problem}"))
}
