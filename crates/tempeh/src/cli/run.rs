//! A configuration with its state and its providers, to be planned and applied.

use std::path::Path;
use std::sync::Arc;

use tempeh_addr::ProviderSource;
use tempeh_config::{Config, Inputs};
use tempeh_engine::{Engine, Parallelism, PlanOptions, ProviderPool, Questions, Reuse, Stop};
use tempeh_plan::{Plan, PlanMode, SavedPlan};
use tempeh_state::State;
use tempeh_syntax::Diagnostic;
use tempeh_workdir::operations::{self, APPLYING, check_fresh};

use crate::backend::Settings;
use crate::context::Context;
use crate::open_state::OpenState;
use crate::planning::ReviewArgs;
use crate::plugins::{self, Plugins, Running, Selections};
use crate::{Outcome, cannot, deprecation, encryption, modules, saved, variables};

pub(crate) struct Run<'a> {
    pub(crate) context: &'a Context,
    pub(crate) config: Arc<Config>,
    pub(crate) inputs: Inputs,
    pub(crate) providers: Running,
    pub(crate) selections: Selections,
    pub(crate) backend: Settings,
    pub(crate) stored: OpenState,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// Takes no lock, asks no questions, and launches no provider before it is called for.
    Look,
    /// The same, for a command whose answers depend on the variables.
    Evaluate,
    /// With the name that others waiting for the lock are told.
    Operate(&'static str),
    /// Reads the query files too. It changes no state, and so takes no lock.
    Query,
}

/// Whether this command has shown the warnings that planning gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Warnings {
    AlreadyShown,
    NotShownYet,
}

impl<'a> Run<'a> {
    pub(crate) fn start(context: &'a Context, purpose: Purpose) -> Outcome<Self> {
        Self::start_with_root(context, purpose, Path::new("."))
    }

    /// The same, with the root module in another folder.
    pub(crate) fn start_with_root(context: &'a Context, purpose: Purpose, folder: &Path) -> Outcome<Self> {
        let mut plugins = Plugins::open(context)?;
        let operation = if let Purpose::Operate(operation) = purpose { Some(operation) } else { None };
        let inputs = match purpose {
            Purpose::Look | Purpose::Evaluate => variables::given(context)?,
            Purpose::Operate(_) | Purpose::Query => {
                context.user.catch_interrupts();
                variables::or_asked(context, variables::given(context)?)
            }
        };
        let root = match purpose {
            Purpose::Query => modules::load_root_with_queries(context, &inputs, folder)?,
            _ => modules::load_root(context, &inputs, folder)?,
        };
        let provider_blocks = plugins::blocks_of(&root);
        let load = || {
            let backend = Settings::verified(context, &root, &inputs)?;
            let store = match purpose {
                Purpose::Look => backend.store(context)?,
                _ => backend.store_to_run(context)?,
            };
            let (config, stored) = load_and_open(context, &inputs, root, store, operation)?;
            Outcome::Ok((backend, config, stored))
        };
        let (backend, config, mut stored) = match purpose {
            Purpose::Look | Purpose::Evaluate => load()?,
            Purpose::Operate(_) | Purpose::Query => plugins.prewarm_beside(&provider_blocks, load)?,
        };
        let selections = plugins.selections();
        let providers =
            plugins.start(&plugins::with_state(config.requirements(), &mut stored.state, context.dialect()))?;
        Ok(Self { context, config: context.hold(config), inputs, providers, selections, backend, stored })
    }

    /// Takes up a saved plan, under the state's lock, if it still holds. The context is in the plan's dialect, and so are
    /// the plugins, if they are open already.
    pub(crate) fn resume(context: &'a Context, saved: &SavedPlan, plugins: Option<Plugins<'_>>) -> Outcome<Self> {
        saved::check_applicable(context, saved)?;
        let plugins = plugins.map_or_else(|| Plugins::open(context), Ok)?;
        let selections = plugins.selections();
        plugins.check_selections(&saved.providers)?;
        let given = variables::given(context)?;
        let mut inputs = variables::or_asked(context, given.clone());
        let config = modules::load_saved(context, &mut inputs, saved)?;
        saved::check_variables(context, &config, &given, &saved.plan)?;
        for variable in config.root().variables.values().filter(|variable| variable.ephemeral) {
            inputs.value(variable, &context.sources)?;
        }

        let backend = Settings::from_json(&saved.backend.kind, &saved.backend.config)?;
        encryption::set_up_for_saved(context, &config, &inputs)?;
        context.user.catch_interrupts();
        let mut stored = OpenState::open(context, backend.store_to_run(context)?, Some(APPLYING))?;
        check_fresh(&saved.plan, saved.revision.as_ref(), &stored.session)?;
        let providers =
            plugins.start(&plugins::with_state(config.requirements(), &mut stored.state, context.dialect()))?;
        Ok(Self { context, config: context.hold(config), inputs, providers, selections, backend, stored })
    }

    pub(crate) fn engine(&self) -> Engine<'_> {
        engine(self.context, &self.config, &self.inputs, &self.providers)
    }

    /// A plan, which is `errored` if there is something to show beside the errors. Those wait in the UI.
    pub(crate) fn plan(&mut self, options: &PlanOptions) -> Outcome<Plan> {
        self.plan_with(options, Reuse::Briefly)
    }

    /// The same, when no apply follows, so that each provider can end as soon as its work is done.
    pub(crate) fn plan_only(&mut self, options: &PlanOptions) -> Outcome<Plan> {
        // Planning to destroy takes two walks.
        self.plan_with(options, if options.mode == PlanMode::Destroy { Reuse::Briefly } else { Reuse::Never })
    }

    fn plan_with(&mut self, options: &PlanOptions, reuse: Reuse) -> Outcome<Plan> {
        let (plan, mut diagnostics) = self.providers.plan(self.context, &self.stored.state, |providers| {
            providers.set_reuse(reuse);
            operations::plan(&engine(self.context, &self.config, &self.inputs, providers), &self.stored, options)
        })?;
        deprecation::filter(self.context, &self.config, &mut diagnostics);
        diagnostics.into_iter().for_each(|diagnostic| self.context.ui.report(diagnostic));
        Ok(plan)
    }

    /// Shows a plan, with its explanations if they were asked for.
    pub(crate) fn show(&self, plan: &Plan, review: &ReviewArgs) -> Outcome<()> {
        self.show_plan(plan, review)?;
        if review.explain && !plan.errored {
            let explain = |diagnostics: &mut _| self.engine().explain(plan, Questions::CHANGES, diagnostics);
            self.context.ui.explanations(&self.context.gather(explain)?, false);
        }
        Ok(())
    }

    /// The same, without them.
    pub(crate) fn show_plan(&self, plan: &Plan, review: &ReviewArgs) -> Outcome<()> {
        if review.summary {
            self.context.ui.plan_summary(plan);
            return Ok(());
        }
        self.context.ui.plan(plan)
    }

    /// Carries out a plan that this run has made, and saves the state however that ends.
    pub(crate) fn apply(&mut self, plan: &Plan, refreshed: bool) -> Outcome<Arc<State>> {
        self.carry_out(plan, refreshed, Warnings::AlreadyShown)
    }

    pub(crate) fn apply_saved(&mut self, saved: &SavedPlan) -> Outcome<Arc<State>> {
        self.carry_out(&saved.plan, saved.refreshed, Warnings::NotShownYet)
    }

    fn carry_out(&mut self, plan: &Plan, refreshed: bool, warnings: Warnings) -> Outcome<Arc<State>> {
        let context = self.context;
        let engine = engine(context, &self.config, &self.inputs, &self.providers);
        self.providers.set_reuse(Reuse::Never);
        let schedule = engine.schedule(plan)?;
        let applied = operations::apply(context, &mut self.stored.session, plan, refreshed, |journal, diagnostics| {
            context.ui.show_diagnostics();
            if warnings == Warnings::NotShownYet {
                diagnostics.extend(schedule.warnings().clone());
            }
            let carry_out = || engine.carry_out(&schedule, journal, diagnostics);
            context.ui.with_board(plan, || schedule.draw_operations(), carry_out)
        })?;
        let state = context.hold(applied.state);
        context.gather(|diagnostics| {
            *diagnostics = applied.diagnostics;
            deprecation::filter(context, &self.config, diagnostics);
            Some(state)
        })
    }
}

/// The lock is released and the providers end now, but freeing the state and the schemas is left to the context.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.context.hold(std::mem::take(&mut self.stored.state));
        self.context.hold(self.providers.pool());
    }
}

/// Reads the state beside the modules that the root calls, if there are any.
fn load_and_open(
    context: &Context,
    inputs: &Inputs,
    root: Config,
    store: Arc<dyn tempeh_backend::StateStore>,
    operation: Option<&str>,
) -> Outcome<(Config, OpenState)> {
    let (unwanted, has_calls) = (Stop::default(), !root.root().calls.is_empty());
    let load = || modules::load_children(context, inputs, root).inspect_err(|_| unwanted.request());
    let open = || OpenState::open_unless(context, store, operation, &unwanted);
    if !has_calls {
        return Ok((load()?, open()?));
    }
    std::thread::scope(|scope| {
        let opening = std::thread::Builder::new().spawn_scoped(scope, open).map_err(cannot("start", "a thread"))?;
        let (config, stored) = (load(), opening.join().expect("a panic ends the process"));
        Ok((config?, stored?))
    })
}

pub(crate) fn engine<'a>(
    context: &'a Context,
    config: &'a Config,
    inputs: &'a Inputs,
    providers: &'a ProviderPool,
) -> Engine<'a> {
    Engine {
        events: context.ui.events(),
        parallelism: parallelism(context, providers),
        profile: context.profile.as_deref(),
        forecasts: context.forecasts.as_deref(),
        shows_sensitive: context.ui.style.show_sensitive,
        ..context.engine(config, inputs, providers)
    }
}

/// A provider is named by its type, with its namespace, or in full.
pub(crate) fn parallelism(context: &Context, providers: &ProviderPool) -> Parallelism {
    let mut limits = Parallelism { shared: context.common.parallelism, ..Parallelism::default() };
    for (name, limit) in &context.common.provider_limits {
        let is_named = |source: &&ProviderSource| {
            source.name() == name || context.dialect().provider(name).as_ref() == Ok(*source)
        };
        let named: Vec<_> = providers.sources().filter(is_named).collect();
        if named.is_empty() {
            let detail = format!("-provider-parallelism names {name}, which this configuration does not use.");
            context.ui.report(Diagnostic::warning("Unused provider limit", detail));
        }
        limits.by_provider.extend(named.into_iter().map(|source| (source.clone(), *limit)));
    }
    limits
}
