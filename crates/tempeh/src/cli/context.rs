//! What every command starts with: its arguments, its working directory, and threads on demand.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use tempeh_backend::{DEFAULT_WORKSPACE, is_workspace_name};
use tempeh_config::Environment;
use tempeh_encryption::Encryption;
use tempeh_engine::{Profile, Providers, STACK_SIZE, Stop};
use tempeh_install::CliConfig;
use tempeh_syntax::{Diagnostic, SourceMap};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{Args, parse_bool, usage};
use crate::ui::Ui;
use crate::{Outcome, cannot, exit_now, fail, files};

pub(crate) struct Context {
    pub(crate) ui: &'static Ui,
    pub(crate) args: Args,
    pub(crate) sources: &'static SourceMap,
    pub(crate) environment: Environment,
    /// Usually `.terraform`.
    pub(crate) data_dir: PathBuf,
    pub(crate) stop: Stop,
    pub(crate) provider_limits: Vec<(String, NonZeroUsize)>,
    pub(crate) profile: Option<Profile>,
    /// Those that an interrupt asks to stop.
    pub(crate) providers: OnceLock<&'static Providers>,
    /// Read it through [`crate::encryption`].
    pub(crate) encryption: OnceLock<Outcome<Encryption>>,
    cli_config: OnceLock<Outcome<CliConfig>>,
    runtime: OnceLock<Runtime>,
    interrupts: Once,
}

/// An environment variable, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Call this before anything that uses all cores.
pub(crate) fn start_workers() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Each core gets two stacks, which must not use up a limited address space.
        let space = rustix::process::getrlimit(rustix::process::Resource::As).current;
        let most = space.and_then(|bytes| usize::try_from(bytes).ok()).map(|bytes| (bytes / 16 / STACK_SIZE).max(1));
        let threads = most.map_or(0, |most| std::thread::available_parallelism().map_or(1, usize::from).min(most));
        drop(rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE).build_global());
    });
}

impl Context {
    pub(crate) fn new(ui: &'static Ui, args: Args) -> Outcome<Self> {
        let current_dir = || std::env::current_dir().map_err(cannot("find", "the working directory"));
        let original_dir = current_dir()?;
        let working_dir = match &args.chdir {
            Some(folder) => {
                std::env::set_current_dir(folder).map_err(cannot("enter", folder)).and_then(|()| current_dir())?
            }
            None => original_dir.clone(),
        };
        let data_dir = PathBuf::from(variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()));
        let workspace = selected_workspace(&data_dir)?;
        Ok(Self {
            provider_limits: args.values("provider-parallelism").map(provider_limit).collect::<Result<_, _>>()?,
            profile: args.value("profile").map(|_| Profile::default()),
            ui,
            args,
            sources: &ui.sources,
            environment: Environment { working_dir, original_dir, workspace },
            data_dir,
            stop: Stop::default(),
            providers: OnceLock::new(),
            encryption: OnceLock::new(),
            cli_config: OnceLock::new(),
            runtime: OnceLock::new(),
            interrupts: Once::new(),
        })
    }

    /// Runs the command, and then reports its profile, however it ended.
    pub(crate) fn run(&'static self) -> Outcome {
        let outcome = (self.args.command.run)(self);
        if let Some((profile, path)) = self.profile.as_ref().zip(self.args.path("profile")) {
            self.ui.alert(profile.to_string().trim_end());
            files::rewrite(&path, profile.to_trace().as_bytes()).unwrap_or_else(|error| self.ui.report(error));
        }
        outcome
    }

    pub(crate) fn workspace(&self) -> &str {
        &self.environment.workspace
    }

    pub(crate) fn select_workspace(&self, name: &str) -> Result<(), Diagnostic> {
        files::rewrite(&self.data_dir.join("environment"), name.as_bytes())
    }

    pub(crate) fn cli_config(&self) -> Outcome<&CliConfig> {
        let load = || {
            let start_dir = self.environment.original_dir.clone();
            let environment = tempeh_install::Environment { start_dir, ..tempeh_install::Environment::current() };
            self.ui.gather(|diagnostics| Some(CliConfig::load(environment, self.sources, diagnostics)))
        };
        self.cli_config.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        self.runtime.get_or_init(|| {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).thread_stack_size(STACK_SIZE).enable_all();
            builder.build().expect("the system has a thread and a few descriptors to spare")
        })
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime().block_on(future)
    }

    /// From now on the first interrupt only requests the stop, so that state is saved and locks are released.
    pub(crate) fn catch_interrupts(&'static self) {
        self.interrupts.call_once(|| {
            let _entered = self.runtime().enter();
            for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
                let Ok(mut signals) = signal(kind) else { continue };
                tokio::spawn(async move {
                    while signals.recv().await.is_some() {
                        self.interrupt();
                    }
                });
            }
        });
    }

    fn interrupt(&self) {
        if self.stop.is_requested() {
            self.ui.alert("Interrupted again, so exiting now. The next command recovers what had finished.");
            exit_now(1);
        }
        self.stop.request();
        self.ui.alert("Interrupt received. Finishing what is under way; interrupt again to exit at once.");
        if let Some(providers) = self.providers.get() {
            tokio::spawn(providers.stop());
        }
    }

    pub(crate) fn may_ask(&self) -> bool {
        let by_default = || variable("TF_INPUT").and_then(|value| parse_bool(&value)) != Some(false);
        self.args.allows("input") && by_default() && !self.args.has("json")
    }

    /// The user's answer, or nothing when input ends or is interrupted.
    pub(crate) fn ask(&'static self, question: &str, explanation: &str, is_secret: bool) -> Option<String> {
        self.catch_interrupts();
        let _prompt = self.ui.prompt(question, explanation, is_secret);
        self.block_on(async {
            tokio::select! {
                biased;
                () = self.stop.requested() => None,
                line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()) => line.ok()??.ok(),
            }
        })
    }

    /// Whether the user says `yes`. `instead` names the flag that spares the question.
    pub(crate) fn confirm(&'static self, question: &str, explanation: &str, instead: &str) -> Outcome<bool> {
        let explanation = format!("{explanation}\nOnly 'yes' will be accepted to approve.");
        match self.may_ask().then(|| self.ask(question, &explanation, false)).flatten() {
            Some(answer) => Ok(answer.trim() == "yes"),
            None => {
                fail("No approval", format!("{question} There was no answer. To go on without asking, use {instead}."))
            }
        }
    }
}

fn provider_limit(text: &str) -> Result<(String, NonZeroUsize), Diagnostic> {
    let parsed = text.split_once('=').and_then(|(name, limit)| Some((name.to_owned(), limit.parse().ok()?)));
    parsed.ok_or_else(|| usage(format!("Write -provider-parallelism as in aws=30, not {text:?}.")))
}

fn selected_workspace(data_dir: &Path) -> Outcome<String> {
    let stored = || files::read_if_present(&data_dir.join("environment")).map(Option::unwrap_or_default);
    let name = match variable("TF_WORKSPACE") {
        Some(name) if is_workspace_name(&name) => name,
        Some(name) => {
            return fail("Invalid workspace name", format!("TF_WORKSPACE is {name:?}, which no workspace can be."));
        }
        None => String::from_utf8_lossy(&stored()?).trim().to_owned(),
    };
    Ok(if name.is_empty() { DEFAULT_WORKSPACE.into() } else { name })
}
