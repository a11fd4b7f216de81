//! Gathering a configuration, its state and its providers for the engine.

use std::path::Path;

use tempeh_config::addr::ProviderSource;
use tempeh_config::{Config, Inputs};
use tempeh_engine::{Engine, Parallelism, Providers, Stop};
use tempeh_plan::SavedPlan;
use tempeh_syntax::Diagnostic;
use tempeh_workdir::Bulky;

use crate::backend::Settings;
use crate::context::Context;
use crate::plugins::{self, Plugins, Running, Selections};
use crate::stored::Stored;
use crate::{Outcome, modules, variables};

pub(crate) struct Run {
    pub(crate) context: &'static Context,
    pub(crate) config: Bulky<Config>,
    pub(crate) inputs: Inputs,
    pub(crate) providers: Running,
    pub(crate) selections: Selections,
    pub(crate) backend: Settings,
    pub(crate) stored: Stored,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// Takes no lock, asks no questions, and launches no provider before it is called for.
    Look,
    /// With the name that others waiting for the lock are told.
    Operate(&'static str),
}

impl Run {
    /// Launches providers, and reads the state beside the modules that the root calls.
    pub(crate) fn start(context: &'static Context, purpose: Purpose) -> Outcome<Self> {
        let mut plugins = Plugins::open(context)?;
        let (operation, inputs) = match purpose {
            Purpose::Look => (None, variables::given(context)?),
            Purpose::Operate(operation) => {
                plugins.prewarm();
                context.user.catch_interrupts();
                (Some(operation), variables::or_asked(context, variables::given(context)?))
            }
        };
        let root = modules::load_root(context, &inputs, Path::new(context.args.value("config").unwrap_or(".")))?;
        let backend = Settings::verified(context, &root, &inputs)?;
        let store = backend.store(context)?;
        let load = || modules::load_children(context, &inputs, root);
        let unwanted = Stop::default();
        let (config, stored) = std::thread::scope(|scope| {
            let opening = scope.spawn(|| Stored::open_unless(context, store, operation, &unwanted));
            (load().inspect_err(|_| unwanted.request()), opening.join().expect("a panic ends the process"))
        });
        let (config, mut stored) = (config?, stored?);
        let selections = plugins.selections();
        let providers = plugins.start(&plugins::with_state(config.requirements(), &mut stored.state))?;
        Ok(Self { context, config, inputs, providers, selections, backend, stored })
    }

    pub(crate) fn engine(&self) -> Engine<'_> {
        engine(self.context, &self.config, &self.inputs, &self.providers)
    }
}

/// Gives `inspect` an engine for the configuration inside a saved plan.
pub(crate) fn with_saved<T>(
    context: &'static Context,
    saved: &SavedPlan,
    inspect: impl FnOnce(&Engine<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let mut inputs = variables::given(context)?;
    let config = modules::load_saved(context, &mut inputs, saved)?;
    let requirements = plugins::with_state(config.requirements(), &mut saved.plan.prior_state.clone());
    let providers = Plugins::open(context)?.start(&requirements)?;
    inspect(&engine(context, &config, &inputs, &providers))
}

pub(crate) fn engine<'a>(
    context: &'static Context,
    config: &'a Config,
    inputs: &'a Inputs,
    providers: &'a Providers,
) -> Engine<'a> {
    let mut engine = context.engine(config, inputs, providers);
    limit(context, providers, &mut engine.parallelism);
    Engine { events: context.ui.events(), profile: context.profile.as_ref(), ..engine }
}

/// A provider is named by its type, with its namespace, or in full.
fn limit(context: &Context, providers: &Providers, limits: &mut Parallelism) {
    limits.shared = context.args.count("parallelism").unwrap_or(limits.shared);
    for (name, limit) in &context.provider_limits {
        let is_named = |source: &&ProviderSource| source.name() == name || name.parse().as_ref() == Ok(*source);
        let named: Vec<_> = providers.sources().filter(is_named).collect();
        if named.is_empty() {
            let detail = format!("-provider-parallelism names {name}, which this configuration does not use.");
            context.ui.report(Diagnostic::warning("Unused provider limit", detail));
        }
        limits.by_provider.extend(named.into_iter().map(|source| (source.clone(), *limit)));
    }
}
