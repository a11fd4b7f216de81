//! Gathering a configuration, its state and its providers for the engine.

use std::num::NonZeroUsize;
use std::path::Path;

use tempeh_config::{Config, Inputs};
use tempeh_engine::{Engine, Providers, Stop};

use crate::backend::{Recorded, Settings, local_paths};
use crate::context::Context;
use crate::plugins::{self, Plugins, Running, Selections};
use crate::stored::Stored;
use crate::{Outcome, modules, variables};

const DEFAULT_PARALLELISM: NonZeroUsize = NonZeroUsize::new(10).unwrap();

pub(crate) struct Run {
    pub(crate) context: &'static Context,
    pub(crate) config: &'static Config,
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
    /// Launches providers, reads the state and parses the configuration, all at once.
    pub(crate) fn start(context: &'static Context, purpose: Purpose) -> Outcome<Self> {
        let mut plugins = Plugins::open(context)?;
        let (operation, inputs) = match purpose {
            Purpose::Look => (None, variables::given(context)?),
            Purpose::Operate(operation) => {
                plugins.prewarm();
                context.catch_interrupts();
                (Some(operation), variables::or_asked(context, variables::given(context)?))
            }
        };
        let recorded = Recorded::read(context)?;
        let backend = recorded.settings();
        let store = backend.store(context, local_paths(context))?;
        let load = || {
            let root = modules::load_root(context, &inputs, Path::new(context.args.value("config").unwrap_or(".")))?;
            recorded.verify(context, &root, &inputs)?;
            modules::load_children(context, &inputs, root)
        };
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
        engine(self.context, self.config, &self.inputs, &self.providers)
    }
}

pub(crate) fn engine<'a>(
    context: &'static Context,
    config: &'a Config,
    inputs: &'a Inputs,
    providers: &'a Providers,
) -> Engine<'a> {
    Engine {
        config,
        sources: context.sources,
        environment: &context.environment,
        inputs,
        providers,
        events: context.ui.events(),
        stop: &context.stop,
        parallelism: context.args.count("parallelism").unwrap_or(DEFAULT_PARALLELISM),
    }
}
