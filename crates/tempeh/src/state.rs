use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, mpsc};

use tempeh_config::{Input, Inputs};
use tempeh_engine::{Engine, Refresh};
use tempeh_workdir::backend::Settings;
use tempeh_workdir::open_state::OpenState;
use tempeh_workdir::operations::{self, APPLYING, check_fresh};
use tempeh_workdir::plugins::{self, Plugins};
use tempeh_workdir::{Outcome, Workdir, fail};

use crate::event::Forward;
use crate::operation::{Operation, run_alone};
use crate::plan::Planned;
use crate::{ApplyOptions, Configuration, Diagnostic, Error, ErrorKind, Event, Plan, PlanOptions, StateOptions, Value};

/// A workspace's open state, from [`Configuration::open_state`]. It holds the lock until it is closed or dropped.
pub struct State {
    configuration: Configuration,
    /// Only closing takes it.
    stored: Option<OpenState>,
    /// Set while the backend may lack what is here, so that the revision no longer tells a stale plan.
    is_unsaved: bool,
    warnings: Vec<Diagnostic>,
}

impl State {
    pub(crate) fn open(configuration: &Configuration, options: &StateOptions) -> Result<Self, Error> {
        let loaded = &configuration.0;
        let mut operation = Operation::new(&loaded.workdir, options.cancellation.as_ref());
        operation.workdir.options.skips_locking = options.skips_locking;
        operation.workdir.options.lock_timeout = options.lock_timeout;
        let (mut state, warnings) = operation.run(|workdir| {
            let store = Settings::verified(workdir, &loaded.config, &loaded.inputs)?.store_to_run(workdir)?;
            let stored = Some(OpenState::open(workdir, store, Some(APPLYING))?);
            Ok(Self { configuration: configuration.clone(), stored, is_unsaved: false, warnings: Vec::new() })
        })?;
        state.warnings = warnings;
        Ok(state)
    }

    /// The warnings of opening it. They tell what was recovered, and which objects a crash has left in doubt.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The addresses of the resource instances that it holds, those of data sources too, in order.
    pub fn addresses(&self) -> Vec<String> {
        self.stored.iter().flat_map(|stored| stored.state.instances()).map(|(addr, ..)| addr.to_string()).collect()
    }

    /// The root module's outputs.
    pub fn outputs(&self) -> BTreeMap<String, Value> {
        let outputs = self.stored.iter().flat_map(|stored| &stored.state.outputs);
        outputs.map(|(name, it)| (name.to_string(), Value::of_output(&it.value, it.sensitive))).collect()
    }

    /// Works out what would change. Nothing is written.
    ///
    /// # Errors
    ///
    /// If the configuration, a variable or an option is invalid, or a provider fails.
    pub fn plan(&mut self, options: &PlanOptions) -> Result<Plan, Error> {
        let configuration = self.configuration.clone();
        let loaded = &configuration.0;
        let (planned, warnings) = Operation::new(&loaded.workdir, options.cancellation.as_ref()).run(|workdir| {
            let (stored, for_engine) = (self.usable()?, options.for_engine()?);
            let inputs = overridden(&loaded.inputs, options)?;
            let plugins = Plugins::open(workdir)?;
            let selections = plugins.selections();
            let mut providers = plugins.start(&plugins::with_state(
                loaded.config.requirements(),
                &mut stored.state,
                workdir.dialect(),
            ))?;
            let (plan, diagnostics) = providers.plan(workdir, &stored.state, |providers| {
                let engine = limited(workdir.engine(&loaded.config, &inputs, providers), options.parallelism);
                operations::plan(&engine, stored, &for_engine)
            })?;
            diagnostics.into_iter().for_each(|diagnostic| workdir.report(diagnostic));
            Ok(Planned {
                plan,
                configuration: configuration.clone(),
                schemas: providers.schemas()?,
                revision: stored.session.revision().cloned(),
                refreshed: for_engine.refresh == Refresh::All,
                selections,
                inputs,
            })
        })?;
        Ok(Plan::new(planned, warnings))
    }

    /// Carries a plan out, saves the state however that ends, and returns the warnings.
    ///
    /// The plan may come from an earlier opening of this state, through the same [`Configuration`] or a clone of it.
    ///
    /// `on_event` is called on your thread, in order, and has had every event when this returns. The apply does not
    /// wait for it. If it panics, the apply runs to its end before the panic goes on.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::StalePlan`] if the state has changed since the plan, and then nothing is done. After any other
    /// error, what was done is in the state, and a new plan has the rest. If the state could not be saved, that is in
    /// its journal instead: this `State` then refuses to go on, and opening it again recovers the work.
    pub fn apply(
        &mut self,
        plan: &Plan,
        options: &ApplyOptions,
        on_event: impl FnMut(Event),
    ) -> Result<Vec<Diagnostic>, Error> {
        let operation = Operation::new(&self.configuration.0.workdir, options.cancellation.as_ref());
        let (sender, events) = mpsc::channel();
        let mut is_stale = false;
        let apply = |workdir: &Workdir| {
            let plugins = Plugins::open(workdir)?;
            // Apart from the check, so that its failure does not pass for a stale plan.
            self.usable()?;
            self.check_fresh(&plan.planned, &plugins).inspect_err(|_| is_stale = true)?;
            self.carry_out(workdir, plugins, &plan.planned, options, Forward(sender))
        };
        match operation.run_beside(apply, || events.into_iter().for_each(on_event)) {
            Ok(((), warnings)) => Ok(warnings),
            Err(error) if is_stale => Err(error.of_kind(ErrorKind::StalePlan)),
            Err(error) => Err(error),
        }
    }

    /// Releases the lock. Dropping does too, but cannot report a failure.
    ///
    /// # Errors
    ///
    /// If the backend could not be told.
    pub fn close(mut self) -> Result<(), Error> {
        self.release()
    }

    fn release(&mut self) -> Result<(), Error> {
        self.stored.take().map_or(Ok(()), |stored| run_alone(|| stored.session.close()))
    }

    fn usable(&mut self) -> Outcome<&mut OpenState> {
        match &mut self.stored {
            Some(stored) if !self.is_unsaved => Ok(stored),
            _ => fail("The state was not saved", "Close it and open it again, which recovers the last apply's work."),
        }
    }

    fn check_fresh(&mut self, planned: &Planned, plugins: &Plugins<'_>) -> Outcome<()> {
        if !Arc::ptr_eq(&planned.configuration.0, &self.configuration.0) {
            return fail("Plan of another configuration", "It was not made from the one that opened this state.");
        }
        plugins.check_selections(&planned.selections)?;
        check_fresh(&planned.plan, planned.revision.as_ref(), &self.usable()?.session)
    }

    fn carry_out(
        &mut self,
        workdir: &Workdir,
        plugins: Plugins<'_>,
        planned: &Planned,
        options: &ApplyOptions,
        events: Forward,
    ) -> Outcome<()> {
        let Planned { plan, configuration, inputs, refreshed, .. } = planned;
        let Some(OpenState { session, state, .. }) = &mut self.stored else { return Ok(()) };
        let config = &configuration.0.config;
        let providers = plugins.start(&plugins::with_state(config.requirements(), state, workdir.dialect()))?;
        let engine = Engine { events: Arc::new(events), ..workdir.engine(config, inputs, &providers) };
        let engine = limited(engine, options.parallelism);
        self.is_unsaved = true;
        let applied = operations::apply(workdir, session, plan, *refreshed, |journal, diagnostics| {
            engine.apply(plan, journal, diagnostics)
        })?;
        *state = applied.state;
        self.is_unsaved = !applied.is_saved;
        applied.diagnostics.into_iter().for_each(|diagnostic| workdir.report(diagnostic));
        Ok(())
    }
}

fn limited(mut engine: Engine<'_>, limit: Option<NonZeroUsize>) -> Engine<'_> {
    engine.parallelism.shared = limit;
    engine
}

fn overridden(loaded: &Inputs, options: &PlanOptions) -> Outcome<Inputs> {
    let mut inputs = loaded.clone();
    for (name, value) in options.variables.known()? {
        if loaded.was_used_early(&name) {
            let detail = format!("{name:?} has chosen a module, the backend or the encryption. Set it when loading.");
            return fail("Variable set too late", detail);
        }
        inputs.set(name, Input::Value(value));
    }
    Ok(inputs)
}

impl Drop for State {
    fn drop(&mut self) {
        drop(self.release());
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("configuration", &self.configuration).finish_non_exhaustive()
    }
}
