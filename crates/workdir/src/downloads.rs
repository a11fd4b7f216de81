//! Installing modules, and recording where they are.

use std::collections::BTreeMap;
use std::path::Path;

use tempeh_addr::ModulePath;
use tempeh_config::testing::TestModule;
use tempeh_config::{Config, Inputs, ModuleId, ModuleLocator, ModuleRequest, Origin, is_local_source, local_dir};
use tempeh_install::{ModuleInstaller, ModuleManifest, ModuleRecord, Report};

use crate::modules::{Installed, Under, load_root, load_stubbed, loader};
use crate::{Outcome, Workdir};

/// Leave to download modules.
#[derive(Clone, Copy)]
pub struct Downloads<'a> {
    /// Looks for newer versions of installed modules too.
    pub upgrade: bool,
    pub report: Report<'a>,
    /// Is told of each module whose folder is new.
    pub on_placed: &'a dyn Fn(&ModulePath, &Path),
}

/// Loads trees of modules: the configuration's, and those that tests run. They share one manifest.
pub struct Trees<'a> {
    workdir: &'a Workdir,
    installation: Option<Installation<'a>>,
}

struct Installation<'a> {
    installer: ModuleInstaller<'a>,
    on_placed: &'a dyn Fn(&ModulePath, &Path),
    previous: ModuleManifest,
    /// The modules of the trees that have been loaded.
    in_use: ModuleManifest,
}

impl<'a> Trees<'a> {
    /// A module that is not installed is an error.
    pub fn installed(workdir: &'a Workdir) -> Self {
        Self { workdir, installation: None }
    }

    /// Lets `load` download what is missing, and then records where each module is.
    pub fn installing<T>(
        workdir: &'a Workdir,
        downloads: Downloads<'a>,
        load: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let Workdir { options, data_dir, relative_data_dir, .. } = workdir;
        let Downloads { upgrade, report, on_placed } = downloads;
        crate::backend::name_host_for_modules(workdir)?;
        let installation = Installation {
            installer: ModuleInstaller::new(workdir.cli_config()?, &options.base, relative_data_dir, upgrade, report)?,
            on_placed,
            previous: ModuleManifest::read(data_dir)?,
            in_use: ModuleManifest::default(),
        };
        let mut trees = Self { workdir, installation: Some(installation) };
        let loaded = load(&mut trees);
        let Some(Installation { installer, in_use, .. }) = trees.installation else { return loaded };
        // After a failure, what did arrive need not be downloaded again.
        let mut manifest = installer.into_manifest();
        if loaded.is_ok() {
            if in_use == ModuleManifest::default() {
                return loaded;
            }
            manifest.keep_tests();
            manifest.extend(in_use);
            manifest.insert(&ModulePath::root(), local_record("", Path::new(".")));
        }
        let written = if manifest == ModuleManifest::read(data_dir)? { Ok(()) } else { manifest.write(data_dir) };
        let loaded = loaded?;
        written?;
        Ok(loaded)
    }

    /// Loads everything that the configuration's root module calls.
    pub fn load(&mut self, inputs: &Inputs, root: Config) -> Outcome<Config> {
        self.load_under(&ModulePath::root(), inputs, root)
    }

    /// Loads the module that a test's run names, and everything that it calls.
    pub fn load_for_test(&mut self, inputs: &Inputs, module: &TestModule) -> Outcome<Config> {
        let TestModule { key, source, version, span, .. } = module;
        let request = ModuleRequest {
            path: key,
            source,
            version: version.as_deref(),
            dialect: self.workdir.dialect(),
            span: *span,
            source_span: *span,
            version_span: *span,
        };
        let folder = match &self.installation {
            _ if module.is_local => source.into(),
            Some(installation) => installation.installer.locate(&request)?,
            None => Installed::new(self.workdir).locate(&request)?,
        };
        let root = load_root(self.workdir, inputs, &folder)?;
        if let Some(installation) = &mut self.installation {
            let is_bare = module.is_local && !source.starts_with("../");
            installation.note(key, &if is_bare { format!("./{source}") } else { source.clone() }, &folder);
        }
        self.load_under(key, inputs, root)
    }

    /// `key` is where the manifest has the root of this tree.
    fn load_under(&mut self, key: &ModulePath, inputs: &Inputs, root: Config) -> Outcome<Config> {
        let workdir = self.workdir;
        let Some(installation) = &mut self.installation else {
            return load_stubbed(workdir, inputs, root, key, &BTreeMap::new());
        };
        let locator = Under { key, locator: &installation.installer };
        let loader = loader(workdir, inputs, Origin::Disk(&locator));
        let config = workdir.gather(|diagnostics| loader.load_children(root, diagnostics))?;
        for id in config.ids().skip(1) {
            check_inside_package(&config, id, key, &workdir.relative_data_dir)?;
            installation.note(&key.join(&config[id].path), &config[id].source, &config[id].module.dir);
        }
        Ok(config)
    }
}

impl Installation<'_> {
    fn note(&mut self, key: &ModulePath, source: &str, dir: &Path) {
        let downloaded = if is_local_source(source) { None } else { self.installer.record(key) };
        let record = downloaded.unwrap_or_else(|| local_record(source, dir));
        if self.previous.get(key) != Some(&record) {
            (self.on_placed)(key, &record.dir);
        }
        self.in_use.insert(key, record);
    }
}

fn local_record(source: &str, dir: &Path) -> ModuleRecord {
    ModuleRecord { source: source.into(), version: None, dir: dir.into() }
}

/// A downloaded module may call its neighbours in the package, but not what happens to lie around that.
fn check_inside_package(config: &Config, id: ModuleId, key: &ModulePath, data_dir: &Path) -> Outcome<()> {
    let callers = std::iter::successors(Some(&config[id]), |node| node.parent.map(|parent| &config[parent]));
    let chain: Vec<_> = callers.filter(|node| !node.path.is_root()).collect();
    let Some(local_calls) = chain.iter().position(|node| !is_local_source(&node.source)) else { return Ok(()) };
    let top = chain[local_calls];
    // As written, since the package or the data folder may be a link.
    let dir = chain[..local_calls].iter().rfold(top.module.dir.clone(), |dir, node| local_dir(&dir, &node.source));
    let package = tempeh_platform::paths::clean(&data_dir.join("modules").join(key.join(&top.path).names().join(".")));
    if dir.starts_with(package) {
        return Ok(());
    }
    let detail = format!("The source of {} leads out of the package of {}.", config[id].path, top.path);
    crate::fail("Local module path escapes module package", detail)
}
