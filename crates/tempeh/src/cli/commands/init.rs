use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tempeh_config::{Config, Inputs};
use tempeh_install::{Event, InitOptions, LockFile, LockFileChange, Requirements};
use tempeh_syntax::Diagnostic;

use crate::args::{Command, Flag, Kind, Output, flags};
use crate::backend::{self, Recorded, Settings};
use crate::context::Context;
use crate::plugins::{self, Plugins};
use crate::stored::Stored;
use crate::ui::product;
use crate::{Outcome, cannot, files, modules, variables};

pub(super) const INIT: Command = Command::new("init", "Set up the backend, and install modules and providers.", init)
    .flags(&[
        &[
            Flag::switch("backend", "With =false, leave the backend as it is."),
            Flag::text("backend-config", "FILE|NAME=VALUE", "Add arguments to the backend block. Repeatable."),
            Flag::switch("reconfigure", "Use a changed backend without copying the state to it."),
            Flag::switch("migrate-state", "Copy the state to a changed backend."),
            Flag::switch("force-copy", "As -migrate-state, without asking."),
            Flag::switch("get", "With =false, use only the modules that are installed."),
            Flag::switch("upgrade", "Choose the newest allowed versions, whatever is locked."),
            Flag::new("lockfile", Kind::Choice(&["readonly"]), "Never change the lock file."),
            Flag::text("plugin-dir", "FOLDER", "Look for providers only here, from now on. Repeatable."),
            Flag::new("from-module", Kind::Unsupported, ""),
            Flag::new("cloud", Kind::Unsupported, ""),
        ],
        flags::VARIABLES,
        flags::LOCKING,
        flags::INPUT,
        flags::JSON,
        flags::TEST_DIRECTORY,
        flags::REMOTE_VERSION,
    ])
    .output(Output::Events);

pub(super) const GET: Command = Command::new("get", "Install modules.", get)
    .flags(&[
        &[Flag::switch("update", "Look for newer versions of installed modules.")],
        flags::VARIABLES,
        flags::JSON,
        flags::TEST_DIRECTORY,
    ])
    .output(Output::Events);

fn get(context: &'static Context) -> Outcome {
    let inputs = variables::or_asked(context, variables::given(context)?);
    modules::install(context, &inputs, modules::load_root(context, &inputs, Path::new("."))?)?;
    Ok(ExitCode::SUCCESS)
}

fn init(context: &'static Context) -> Outcome {
    let (ui, product) = (context.ui, product().name());
    let inputs = variables::or_asked(context, variables::given(context)?);
    let root = modules::load_root(context, &inputs, Path::new("."))?;
    if root.root().files.is_empty() {
        ui.announce(&format!("{product} initialized in an empty directory!"));
        return Ok(ExitCode::SUCCESS);
    }
    let backend = set_up_backend(context, &root, &inputs)?;
    if !root.root().calls.is_empty() {
        ui.say("Initializing modules...");
    }
    let config = modules::install(context, &inputs, root)?;
    let mut requirements = config.requirements();
    super::test::load(context, &mut requirements)?;
    if let Some(backend) = backend {
        let mut stored = Stored::open(context, backend.store(context, backend::local_paths(context))?, None)?;
        requirements = plugins::with_state(requirements, &mut stored.state);
    }
    ui.say("Initializing provider plugins...");
    install_providers(context, &requirements)?;
    ui.show_diagnostics();
    ui.announce(&format!("{product} has been successfully initialized!"));
    Ok(ExitCode::SUCCESS)
}

/// The backend whose state may name more providers, if one can be used.
fn set_up_backend(context: &'static Context, root: &Config, inputs: &Inputs) -> Outcome<Option<Settings>> {
    if !context.args.allows("backend") {
        return Ok(Recorded::read(context).ok().filter(|_| root.root().encryption.is_none()).map(|it| it.settings()));
    }
    context.ui.say("Initializing the backend...");
    backend::initialize(context, root, inputs).map(Some)
}

fn install_providers(context: &'static Context, requirements: &Requirements) -> Outcome<()> {
    let (args, ui) = (&context.args, context.ui);
    let readonly = args.value("lockfile").is_some();
    let options = InitOptions { upgrade: args.has("upgrade"), readonly, plugin_dirs: plugin_dirs(context)? };
    context.cli_config()?.dev_overrides_warning().into_iter().for_each(|warning| ui.report(warning));
    let change =
        Plugins::open(context)?.installed.init(requirements, &options, &mut |event| ui.say(describe(event)))?;
    match change {
        LockFileChange::None => {}
        LockFileChange::Created => {
            ui.say(format!("\nThe choices are in {}. Keep it in version control.", LockFile::NAME));
        }
        LockFileChange::Updated => ui.say(format!("\n{} has changed. Review it, and commit it.", LockFile::NAME)),
        LockFileChange::Withheld => ui.report(Diagnostic::warning(
            "Provider lock file not updated",
            "There are new checksums to record. Run init without -lockfile=readonly to do so.",
        )),
    }
    Ok(())
}

fn describe(event: Event<'_>) -> String {
    match event {
        Event::Finding { source, locked: true, .. } => format!("- Reusing the locked version of {}", source.short()),
        Event::Finding { source, constraints, .. } if constraints.is_empty() => {
            format!("- Finding latest version of {}...", source.short())
        }
        Event::Finding { source, constraints, .. } => {
            format!("- Finding {} versions matching \"{constraints}\"...", source.short())
        }
        Event::AlreadyInstalled { source, version } => {
            format!("- Using previously-installed {} v{version}", source.short())
        }
        Event::Installing { source, version } => format!("- Installing {} v{version}...", source.short()),
        Event::Installed { source, version } => format!("- Installed {} v{version}", source.short()),
    }
}

/// What `-plugin-dir` says, or said last. An empty one clears the list.
fn plugin_dirs(context: &Context) -> Result<Vec<PathBuf>, Diagnostic> {
    let path = context.data_dir.join("plugin_path");
    if context.args.values("plugin-dir").next().is_none() {
        let Some(bytes) = files::read_if_present(&path)? else { return Ok(Vec::new()) };
        return serde_json::from_slice(&bytes).map_err(cannot("understand", &path));
    }
    let folders: Vec<_> = context.args.values("plugin-dir").filter(|it| !it.is_empty()).map(PathBuf::from).collect();
    files::rewrite(&path, &serde_json::to_vec(&folders).map_err(cannot("write", &path))?)?;
    Ok(folders)
}
