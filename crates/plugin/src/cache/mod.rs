//! Schemas on disk, by the checksum of their package and the environment that the provider ran in.
//!
//! A schema can depend on that environment: with `API_DATA_IS_SENSITIVE=true`, restapi calls an attribute sensitive.
//! So a schema serves another run only if the two differ in no variable whose name occurs in the provider's program.
//!
//! The cache only saves time, so its failures are misses. Files are renamed into place and schemas carry a checksum,
//! so concurrent runs and crashes are safe.

mod environment;
mod mentions;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempeh_addr::ProviderSource;
use tempeh_platform::EnvVars;
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::environment::Outline;
use tempeh_provider::ProviderSchema;

/// A later release may keep more of a schema than this one does.
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const MAX_ENTRIES: usize = 16;
const MAX_NAMES: usize = 4096;

/// One package's part of the cache.
pub(crate) struct SchemaCache {
    /// Each of its files is this path with an ending.
    stem: PathBuf,
    executable: PathBuf,
    environment: Vec<(String, String)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// The latest first.
    entries: Vec<Entry>,
    /// For each variable that has been searched for: whether its name occurs in the program.
    mentions: BTreeMap<String, bool>,
    /// The schema has once differed for a reason that the outlines did not show, so it is no longer cached.
    is_unpredictable: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    environment: Outline,
    /// Of the schema, whose file it names.
    digest: String,
}

impl SchemaCache {
    pub(crate) fn new(
        cache_dir: &Path,
        source: &ProviderSource,
        checksum: &str,
        executable: PathBuf,
        env_vars: &EnvVars,
    ) -> Self {
        let key = Sha256::digest(format!("{RELEASE} {} {checksum}", source.name()));
        let stem = cache_dir.join(format!("schemas/{}-{key:.32x}", source.name()));
        Self { stem, executable, environment: env_vars.texts().collect() }
    }

    /// Sessions in one process look for a package's schema one at a time, so that only the first has to fetch it.
    pub(crate) async fn turn(&self) -> OwnedMutexGuard<()> {
        static TURNS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::const_new(BTreeMap::new());
        let turn = Arc::clone(TURNS.lock().await.entry(self.stem.clone()).or_default());
        turn.lock_owned().await
    }

    pub(crate) fn load(&self) -> Option<ProviderSchema> {
        let mut index = self.read_index();
        let current = Outline::of(&self.environment);
        if index.find(&current).is_none() {
            self.search_program(&mut index, &current)?;
        }
        let entry = index.find(&current)?;
        let bytes = fs::read(self.path(&entry.digest)).ok().filter(|bytes| ProviderSchema::is_current_form(bytes))?;
        ProviderSchema::from_bytes(bytes).ok()
    }

    pub(crate) fn store(&self, schema: &ProviderSchema) {
        let mut index = self.read_index();
        let bytes = schema.to_bytes();
        if index.is_unpredictable || environment::has_secret_in(&self.environment, &bytes) {
            return;
        }
        let digest = format!("{:.32x}", Sha256::digest(&bytes));
        self.write(&digest, &bytes);
        index.entries.insert(0, Entry { environment: Outline::of(&self.environment), digest });
        self.truncate(&mut index, MAX_ENTRIES);
        self.write_index(&index);
    }

    /// Notes that a schema from the cache has turned out wrong.
    pub(crate) fn give_up(&self) {
        let mut index = self.read_index();
        index.is_unpredictable = true;
        self.truncate(&mut index, 0);
        self.write_index(&index);
    }

    /// Finds out about the variables that stand between this run and an entry. `None` if nothing was learnt.
    fn search_program(&self, index: &mut Index, current: &Outline) -> Option<()> {
        if index.mentions.len() > MAX_NAMES {
            index.mentions.clear();
        }
        let mut names = BTreeSet::new();
        for entry in &index.entries {
            let differences = entry.environment.differences(current);
            if !differences.iter().any(|name| index.mentions.get(*name) == Some(&true)) {
                names.extend(differences.into_iter().filter(|name| !index.mentions.contains_key(*name)));
            }
        }
        if names.is_empty() {
            return None;
        }
        let mentioned = mentions::find(&self.executable, &names).ok()?;
        let verdicts: Vec<_> = names.iter().map(|name| ((*name).to_owned(), mentioned.contains(name))).collect();
        index.mentions.extend(verdicts);
        self.write_index(index);
        Some(())
    }

    fn truncate(&self, index: &mut Index, length: usize) {
        for dropped in index.entries.split_off(length.min(index.entries.len())) {
            if index.entries.iter().all(|kept| kept.digest != dropped.digest) {
                let _ = fs::remove_file(self.path(&dropped.digest));
            }
        }
    }

    fn path(&self, ending: &str) -> PathBuf {
        self.stem.with_extension(ending)
    }

    fn read_index(&self) -> Index {
        let bytes = fs::read(self.path("json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn write_index(&self, index: &Index) {
        self.write("json", &serde_json::to_vec(index).unwrap_or_default());
    }

    fn write(&self, ending: &str, bytes: &[u8]) {
        let path = self.path(ending);
        if let Err(error) = replace_file(&path, bytes) {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
    }
}

impl Index {
    fn find(&self, current: &Outline) -> Option<&Entry> {
        let is_irrelevant = |name: &&str| self.mentions.get(*name) == Some(&false);
        self.entries.iter().find(|entry| entry.environment.differences(current).iter().all(is_irrelevant))
    }
}

fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use tempeh_provider::wire::{MAGIC_COOKIE, Protocol, SchemaResponse};

    struct Package(tempfile::TempDir);

    impl Package {
        fn with_program(text: &str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("program"), text).unwrap();
            Self(folder)
        }

        fn cache(&self, variables: &str) -> SchemaCache {
            let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
            let environment = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            let source = ProviderSource::implied("a", ProviderSource::OPENTOFU_HOST);
            SchemaCache {
                environment,
                ..SchemaCache::new(self.0.path(), &source, "h1", self.0.path().join("program"), &EnvVars::default())
            }
        }
    }

    fn schema() -> ProviderSchema {
        ProviderSchema::from_wire(Protocol::V6, SchemaResponse::default()).unwrap()
    }

    #[test]
    fn only_variables_that_the_program_names_cause_a_miss() {
        let package = Package::with_program(&format!("{}A_HIDEA_ADDRA_TOKENA_MODE", MAGIC_COOKIE.0));
        package.cache("A_TOKEN=first-secret A_MODE=old A_HIDE=false JOB=1").store(&schema());
        for (variables, is_hit) in [
            ("A_TOKEN=second-secret A_MODE=old A_HIDE=false JOB=2 NEW_IN_THIS_RUN=true", true),
            ("A_TOKEN=first-secret A_MODE=old A_HIDE=true", false),
            ("A_TOKEN=first-secret A_MODE=new A_HIDE=false", false),
            ("A_TOKEN=first-secret A_MODE=old A_HIDE=false A_ADDR=https://a", false),
            ("A_TOKEN= A_MODE=old A_HIDE=false", false),
            ("A_MODE=old A_HIDE=false", false),
        ] {
            assert_eq!(package.cache(variables).load().is_some(), is_hit, "{variables}");
        }
        assert!(!fs::read_to_string(package.cache("").path("json")).unwrap().contains("secret"));
    }

    #[test]
    fn behind_a_wrapper_any_variable_may_matter() {
        let package = Package::with_program("#!/bin/sh\nexec elsewhere");
        package.cache("JOB=17").store(&schema());
        assert!(package.cache("JOB=18").load().is_some());
        assert!(package.cache("JOB=17 A_HIDE=true").load().is_none());
    }

    #[test]
    fn a_package_whose_schema_was_wrong_is_not_cached_again() {
        let package = Package::with_program("");
        let cache = package.cache("");
        cache.store(&schema());
        cache.give_up();
        cache.store(&schema());
        assert!(cache.load().is_none());
    }
}
