use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use tempeh_config::{Config, Early, Inputs, ModuleId};
use tempeh_install::{DownloadPool, InitOptions, ModuleInstaller, Requirements};
use tempeh_render::Ink;
use tempeh_state::State;
use tempeh_syntax::{Diagnostic, Diagnostics, Severity};
use tempeh_testing::Suite;
use tempeh_workdir::dialect::{self, Reason};
use tempeh_workdir::downloads::{Downloads, Trees};

use crate::args::{Command, CommandLine, Flag, Kind, Output, flags};
use crate::backend::{self, BackendArgs, Recorded, Settings};
use crate::context::Context;
use crate::open_state::OpenState;
use crate::plugins::{self, Plugins};
use crate::ui::product;
use crate::{Outcome, cannot, files, installing, modules, variables};

pub(super) const INIT: Command =
    Command::new("init", "Set up the backend, and install modules and providers.", |context, line| {
        init(context, &InitArgs::read(line)?)
    })
    .flags(&[
        FLAGS,
        &[
            Flag::text("from-module", "SOURCE", "First copy a module into this folder, which has no configuration."),
            Flag::switch("cloud", "The same as -backend."),
            Flag::new("enable-pluggable-state-storage-experiment", Kind::Unsupported, ""),
            Flag::new("create-default-workspace", Kind::Unsupported, ""),
        ],
        flags::VARIABLES,
        flags::LOCKING,
        flags::INPUT,
        flags::JSON,
        flags::JSON_INTO,
        flags::TEST_DIRECTORY,
        flags::REMOTE_VERSION,
    ])
    .output(Output::Events);

pub(super) const FLAGS: &[Flag] = &[
    Flag::switch("backend", "With =false, leave the backend as it is."),
    Flag::text("backend-config", "FILE|NAME=VALUE", "Add arguments to the backend block. Repeatable."),
    Flag::switch("reconfigure", "Use a changed backend without copying the state to it."),
    Flag::switch("migrate-state", "Copy the state to a changed backend."),
    Flag::switch("force-copy", "As -migrate-state, without asking."),
    Flag::switch("get", "With =false, use only the modules that are installed."),
    Flag::switch("upgrade", "Choose the newest allowed versions, whatever is locked."),
    Flag::new("lockfile", Kind::Choice(&["readonly"]), "Never change the lock file."),
    Flag::text("plugin-dir", "FOLDER", "Look for providers only here, from now on. Repeatable."),
];

pub(super) const GET: Command =
    Command::new("get", "Install modules.", |context, line| get(context, &GetArgs::read(line)))
        .flags(&[
            &[Flag::switch("update", "Look for newer versions of installed modules.")],
            flags::VARIABLES,
            flags::JSON,
            flags::JSON_INTO,
            flags::TEST_DIRECTORY,
        ])
        .output(Output::Events);

pub(super) struct InitArgs {
    from_module: Option<String>,
    /// `None` leaves the backend as it is.
    backend: Option<BackendArgs>,
    get_modules: bool,
    upgrade: bool,
    is_lock_file_readonly: bool,
    /// An empty path takes back what an earlier `init` was given.
    plugin_dirs: Vec<PathBuf>,
    pool: Option<Arc<DownloadPool>>,
    test_folder: PathBuf,
}

impl InitArgs {
    pub(super) fn read(line: &CommandLine) -> Result<Self, Diagnostic> {
        Ok(Self {
            from_module: line.text("from-module"),
            backend: if line.allows("backend") && line.allows("cloud") { Some(BackendArgs::read(line)?) } else { None },
            get_modules: line.allows("get"),
            upgrade: line.has("upgrade"),
            is_lock_file_readonly: line.value("lockfile").is_some(),
            plugin_dirs: line.values("plugin-dir").map(PathBuf::from).collect(),
            pool: None,
            test_folder: flags::test_folder(line),
        })
    }

    /// The same, for several folders, which then download each provider once.
    pub(super) fn with_shared_downloads(self) -> Self {
        Self { pool: Some(Arc::default()), ..self }
    }
}

struct GetArgs {
    update: bool,
    test_folder: PathBuf,
}

impl GetArgs {
    fn read(line: &CommandLine) -> Self {
        Self { update: line.has("update"), test_folder: flags::test_folder(line) }
    }
}

fn get(context: &Context, args: &GetArgs) -> Outcome {
    let inputs = variables::or_asked(context, variables::given(context)?);
    let root = modules::load_root(context, &inputs, Path::new("."))?;
    installing::with_downloads(&context.ui, args.update, |downloads| {
        load_all(context, &inputs, root, &args.test_folder, Some(downloads))
    })?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn init(context: &Context, args: &InitArgs) -> Outcome {
    let (ui, product) = (&context.ui, product().name());
    if let Some(source) = &args.from_module {
        copy_module(context, source)?;
    }
    let inputs = variables::or_asked(context, variables::given(context)?);
    let mut root = modules::load_root(context, &inputs, Path::new("."))?;
    if root.root().files.is_empty() {
        ui.init_step(
            "output_init_empty_message",
            &format!("{product} initialized in an empty directory!"),
            Some(Ink::BoldGreen),
        );
        return Ok(ExitCode::SUCCESS);
    }
    let mut context = context.clone();
    let mut state = State::default();
    if let Some(backend) = set_up_backend(&context, args, &root, &inputs)? {
        if args.backend.is_some() {
            let before = context.workspace().to_owned();
            context = backend::settle_workspace(&context, &backend)?;
            if context.workspace() != before {
                root = modules::load_root(&context, &inputs, Path::new("."))?;
            }
        }
        state = OpenState::open(&context, backend.store(&context)?, None)?.state;
        // The lock file that is about to be written tells later commands.
        if matches!(context.dialect_reason, Reason::InstalledProviders | Reason::Default)
            && let Some(shown) = dialect::of_backend(&context, &backend, &state)
            && shown.inferred() != context.dialect()
        {
            context = context.in_dialect(shown.inferred(), Reason::State);
            root = modules::load_root(&context, &inputs, Path::new("."))?;
            if args.backend.is_some() {
                backend::record_in_dialect(&context, &root, &inputs)?;
            }
        }
    }
    let context = &context;
    if !root.root().calls.is_empty() {
        ui.init_step("initializing_modules_message", "Initializing modules...", None);
    }
    let requirements = installing::with_downloads(ui, args.upgrade, |downloads| {
        let downloads = if args.get_modules { Some(downloads) } else { None };
        load_all(context, &inputs, root, &args.test_folder, downloads)
    })?;
    let requirements = plugins::with_state(requirements, &mut state, context.dialect());
    ui.init_step("initializing_provider_plugin_from_config_message", "Initializing provider plugins...", None);
    install_providers(context, args, &requirements)?;
    ui.show_diagnostics();
    ui.init_step(
        "output_init_success_message",
        &format!("{product} has been successfully initialized!"),
        Some(Ink::BoldGreen),
    );
    Ok(ExitCode::SUCCESS)
}

/// Loads the modules of the configuration and of its tests, and returns the providers that they need.
fn load_all(
    context: &Context,
    inputs: &Inputs,
    root: Config,
    test_folder: &Path,
    downloads: Option<Downloads<'_>>,
) -> Outcome<Requirements> {
    context.gather(|diagnostics| {
        let early = Early::new(&root, &context.sources, &context.environment, inputs);
        early.check_const_variables(ModuleId::ROOT, diagnostics);
        Some(())
    })?;
    let load = |trees: &mut Trees<'_>| {
        let config = context.hold(trees.load(inputs, root)?);
        let mut mistakes = Diagnostics::new();
        let suite = Suite::load_despite(context, test_folder, trees, &mut mistakes);
        let mut requirements = suite.requirements(&config);
        if mistakes.has_errors() {
            // What could not be read may be why a provider is locked.
            for (source, lock) in &Plugins::open(context)?.installed.lock_file().providers {
                requirements.entry(source.clone()).or_insert_with(|| lock.constraints.clone());
            }
        } else {
            suite.check_providers(&config)?;
        }
        // A mistake in a test must not hold up a deployment. `validate` and `test` fail on it.
        for mut mistake in mistakes {
            mistake.severity = Severity::Warning;
            context.ui.report(mistake);
        }
        Ok(requirements)
    };
    match downloads {
        Some(downloads) => Trees::installing(context, downloads, load),
        None => load(&mut Trees::installed(context)),
    }
}

fn copy_module(context: &Context, source: &str) -> Outcome<()> {
    if !modules::load_root(context, &Inputs::default(), Path::new("."))?.root().files.is_empty() {
        return crate::fail("Cannot copy the module", "-from-module needs a folder without configuration files.");
    }
    context.ui.say("Copying the module...");
    let report = installing::reporter(&context.ui);
    let installer =
        ModuleInstaller::new(context.cli_config()?, &context.options.base, &context.relative_data_dir, false, &report)?;
    Ok(installer.copy_into(source, &context.path("."))?)
}

/// The backend whose state may name more providers, if one can be used.
fn set_up_backend(context: &Context, args: &InitArgs, root: &Config, inputs: &Inputs) -> Outcome<Option<Settings>> {
    let Some(backend_args) = &args.backend else {
        return Ok(Recorded::read(context).ok().filter(|_| root.root().encryption.is_none()).map(|it| it.settings()));
    };
    context.ui.init_step("initializing_backend_message", "Initializing the backend...", None);
    backend::initialize(context, backend_args, root, inputs).map(Some)
}

fn install_providers(context: &Context, args: &InitArgs, requirements: &Requirements) -> Outcome<()> {
    let ui = &context.ui;
    let readonly = args.is_lock_file_readonly;
    let plugin_dirs = plugin_dirs(context, &args.plugin_dirs)?.iter().map(|folder| context.path(folder)).collect();
    let options = InitOptions { upgrade: args.upgrade, readonly, plugin_dirs, pool: args.pool.clone() };
    context.cli_config()?.dev_overrides_warning().into_iter().for_each(|warning| ui.report(warning));
    let change = Plugins::open(context)?.installed.init(requirements, &options, &installing::reporter(ui))?;
    installing::announce(ui, change);
    Ok(())
}

/// What `-plugin-dir` says, or said last. An empty one clears the list.
fn plugin_dirs(context: &Context, given: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostic> {
    let path = context.data_dir.join("plugin_path");
    if given.is_empty() {
        let Some(bytes) = files::read_if_present(&path)? else { return Ok(Vec::new()) };
        return serde_json::from_slice(&bytes).map_err(cannot("understand", &path));
    }
    let folders: Vec<_> = given.iter().filter(|folder| !folder.as_os_str().is_empty()).cloned().collect();
    files::rewrite(&path, &serde_json::to_vec(&folders).map_err(cannot("write", &path))?)?;
    Ok(folders)
}
