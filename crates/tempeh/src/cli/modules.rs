//! Loading the configuration, and finding and recording its modules.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempeh_config::version::{Constraints, Version};
use tempeh_config::{Config, Inputs, Loader, ModuleLocator, ModuleRequest, Origin, is_local_source};
use tempeh_install::{ModuleManifest, ModuleRecord};
use tempeh_plan::SavedPlan;
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::context::{Context, start_workers};
use crate::{Outcome, keep};

/// The root module alone.
pub(crate) fn load_root(context: &Context, inputs: &Inputs, folder: &Path) -> Outcome<Config> {
    let locator = Installed::new(context);
    context.ui.gather(|diagnostics| loader(context, inputs, Origin::Disk(&locator)).load_root(folder, diagnostics))
}

/// As [`load_root`], without its warnings.
pub(crate) fn load_root_quietly(context: &Context, inputs: &Inputs, folder: &Path) -> Outcome<Config> {
    let (locator, mut diagnostics) = (Installed::new(context), Diagnostics::new());
    loader(context, inputs, Origin::Disk(&locator)).load_root(folder, &mut diagnostics).ok_or(diagnostics)
}

/// The whole tree, from modules that are local or already installed.
pub(crate) fn load_children(context: &Context, inputs: &Inputs, root: Config) -> Outcome<&'static Config> {
    load_stubbed(context, inputs, root, &std::collections::BTreeMap::new())
}

/// The same, with some modules left out for a test.
pub(crate) fn load_stubbed(
    context: &Context,
    inputs: &Inputs,
    root: Config,
    stubs: &std::collections::BTreeMap<tempeh_config::addr::ModulePath, tempeh_value::Value>,
) -> Outcome<&'static Config> {
    let locator = Installed::new(context);
    let loader = loader(context, inputs, Origin::Disk(&locator));
    context.ui.gather(|diagnostics| loader.load_stubbed(root, stubs, diagnostics)).map(keep)
}

pub(crate) fn load(context: &Context, inputs: &Inputs, folder: &Path) -> Outcome<&'static Config> {
    load_children(context, inputs, load_root(context, inputs, folder)?)
}

/// The configuration that a plan was made from. Its variables override `inputs`.
pub(crate) fn load_saved(context: &Context, inputs: &mut Inputs, saved: &SavedPlan) -> Outcome<&'static Config> {
    for (name, value) in &saved.plan.variables {
        inputs.set(name.clone(), tempeh_config::Input::Value(value.clone()));
    }
    start_workers();
    let environment = &tempeh_config::Environment { workspace: saved.workspace.clone(), ..context.environment.clone() };
    let loader = Loader { sources: context.sources, environment, inputs, origin: Origin::Snapshot(&saved.config) };
    context.ui.gather(|diagnostics| loader.load(Path::new("."), diagnostics)).map(keep)
}

/// Loads the whole tree, and records where each module is.
pub(crate) fn install(context: &Context, inputs: &Inputs, root: Config) -> Outcome<&'static Config> {
    let config = load_children(context, inputs, root)?;
    if config.root().calls.is_empty() {
        return Ok(config);
    }
    let previous = ModuleManifest::read(&context.data_dir)?;
    let mut manifest = ModuleManifest::default();
    for node in config.ids().map(|id| &config[id]) {
        let local = || ModuleRecord { source: node.source.clone(), version: None, dir: node.module.dir.clone() };
        let known = previous.get(&node.path);
        let record = known.filter(|_| !is_local_source(&node.source)).cloned().unwrap_or_else(local);
        if known != Some(&record) && !node.path.is_root() {
            context.ui.say(format!("- {} in {}", node.path.names().join("."), record.dir.display()));
        }
        manifest.insert(&node.path, record);
    }
    if manifest != previous {
        manifest.write(&context.data_dir)?;
    }
    Ok(config)
}

fn loader<'a>(context: &'a Context, inputs: &'a Inputs, origin: Origin<'a>) -> Loader<'a> {
    start_workers();
    Loader { sources: context.sources, environment: &context.environment, inputs, origin }
}

/// Finds modules through the manifest, which is read only if one is not local.
struct Installed<'a> {
    data_dir: &'a Path,
    manifest: OnceLock<Result<ModuleManifest, Diagnostic>>,
}

impl<'a> Installed<'a> {
    fn new(context: &'a Context) -> Self {
        Self { data_dir: &context.data_dir, manifest: OnceLock::new() }
    }
}

impl ModuleLocator for Installed<'_> {
    fn locate(&self, request: &ModuleRequest<'_>) -> Result<PathBuf, Diagnostics> {
        let manifest = self.manifest.get_or_init(|| ModuleManifest::read(self.data_dir));
        match manifest.as_ref().map_err(Clone::clone)?.get(request.path) {
            Some(record) if satisfies(record, request) => Ok(record.dir.clone()),
            _ => {
                let detail = format!(
                    "{:?} is not a local path, which would start with ./ or ../, and is not installed. \
                     Downloading modules from registries, git and archives is not supported yet.",
                    request.source
                );
                Err(Diagnostic::error("Module not installed", detail).at(request.span).into())
            }
        }
    }
}

fn satisfies(record: &ModuleRecord, request: &ModuleRequest<'_>) -> bool {
    let installed = record.version.as_deref().and_then(|version| version.parse::<Version>().ok());
    let allows = |wanted: &str| {
        wanted.parse::<Constraints>().is_ok_and(|wanted| installed.is_some_and(|version| wanted.allows(&version)))
    };
    let on_default_host = record.source.strip_prefix("registry.opentofu.org/");
    (record.source == request.source || on_default_host == Some(request.source)) && request.version.is_none_or(allows)
}
