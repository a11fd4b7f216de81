//! Loading the configuration, and finding and recording its modules.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempeh_config::{Config, Inputs, Loader, ModuleId, ModuleLocator, ModuleRequest, Origin, is_local_source};
use tempeh_install::{ModuleInstaller, ModuleManifest, ModuleRecord};
use tempeh_plan::SavedPlan;
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::context::{Context, start_workers};
use crate::{Outcome, installing, keep};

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
    load_from(context, inputs, root, &context.data_dir)
}

/// The same, with the modules installed in `data_dir`.
pub(crate) fn load_from(context: &Context, inputs: &Inputs, root: Config, data_dir: &Path) -> Outcome<&'static Config> {
    load_stubbed(context, inputs, root, data_dir, &std::collections::BTreeMap::new())
}

/// The same, with some modules left out for a test.
pub(crate) fn load_stubbed(
    context: &Context,
    inputs: &Inputs,
    root: Config,
    data_dir: &Path,
    stubs: &std::collections::BTreeMap<tempeh_config::addr::ModulePath, tempeh_value::Value>,
) -> Outcome<&'static Config> {
    let locator = Installed { data_dir, manifest: OnceLock::new() };
    let loader = loader(context, inputs, Origin::Disk(&locator));
    context.ui.gather(|diagnostics| loader.load_stubbed(root, stubs, diagnostics)).map(keep)
}

/// Stands for `.terraform` to the module that a test runs, whose calls may have the names of the root module's.
pub(crate) fn data_dir_for_test(context: &Context, helper: Option<&Path>) -> PathBuf {
    match helper.map(tempeh_config::clean_path).filter(|folder| folder != Path::new(".")) {
        Some(folder) => {
            context.data_dir.join(format!("tests/{:08x}", crc32fast::hash(folder.as_os_str().as_encoded_bytes())))
        }
        None => context.data_dir.clone(),
    }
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

/// Loads the whole tree, downloading what is missing (or to upgrade, all), and records where each module is.
pub(crate) fn install(context: &Context, inputs: &Inputs, root: Config, data_dir: &Path) -> Outcome<&'static Config> {
    if root.root().calls.is_empty() || !context.args.allows("get") {
        return load_from(context, inputs, root, data_dir);
    }
    let upgrade = context.args.has("upgrade") || context.args.has("update");
    let report = installing::reporter(context.ui);
    let installer = ModuleInstaller::new(context.cli_config()?, data_dir, upgrade, &report)?;
    let previous = ModuleManifest::read(data_dir)?;
    let loader = loader(context, inputs, Origin::Disk(&installer));
    let config = context.ui.gather(|diagnostics| loader.load_children(root, diagnostics));
    let arrived = installer.into_manifest();
    // What did arrive need not be downloaded again.
    let config = keep(config.inspect_err(|_| drop(arrived.write(data_dir)))?);
    config.ids().try_for_each(|id| check_inside_package(config, id, data_dir))?;
    let mut manifest = ModuleManifest::default();
    for node in config.ids().map(|id| &config[id]) {
        let local = || ModuleRecord { source: node.source.clone(), version: None, dir: node.module.dir.clone() };
        let record = arrived.get(&node.path).filter(|_| !is_local_source(&node.source)).cloned().unwrap_or_else(local);
        if previous.get(&node.path) != Some(&record) && !node.path.is_root() {
            context.ui.say(format!("- {} in {}", node.path.names().join("."), record.dir.display()));
        }
        manifest.insert(&node.path, record);
    }
    if manifest != ModuleManifest::read(data_dir)? {
        manifest.write(data_dir)?;
    }
    Ok(config)
}

/// A downloaded module may call its neighbours in the package, but not what happens to lie around that.
fn check_inside_package(config: &Config, id: ModuleId, data_dir: &Path) -> Outcome<()> {
    let mut callers = std::iter::successors(Some(&config[id]), |node| node.parent.map(|parent| &config[parent]));
    let Some(top) = callers.find(|node| !node.path.is_root() && !is_local_source(&node.source)) else { return Ok(()) };
    let package = tempeh_config::clean_path(&data_dir.join("modules").join(top.path.names().join(".")));
    if config[id].module.dir.starts_with(package) {
        return Ok(());
    }
    let detail = format!("The source of {} leads out of the package of {}.", config[id].path, top.path);
    crate::fail("Local module path escapes module package", detail)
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
            Some(record) if record.satisfies(request) => Ok(record.dir.clone()),
            _ => {
                let detail = "Its source or version has changed, or it was never downloaded. Run \"tempeh init\".";
                Err(Diagnostic::error("Module not installed", detail).at(request.span).into())
            }
        }
    }
}
