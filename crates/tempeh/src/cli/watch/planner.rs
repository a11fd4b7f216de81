//! Planning again and again with the same providers, which remember what they have answered.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use tempeh_backend::StateStore;
use tempeh_engine::{PlanOptions, Reuse};
use tempeh_plan::Plan;
use tempeh_state::Revision;
use tempeh_workdir::{Workdir, operations};

use crate::backend::Settings;
use crate::context::Context;
use crate::open_state::OpenState;
use crate::plugins::{self, Plugins, Running, Selections};
use crate::{Outcome, deprecation, modules, run, variables};

pub(super) struct Planner<'a> {
    context: &'a Context,
    /// That of the last plan. Each has its own, so that nothing but the providers outlasts a broken file.
    pub(super) workdir: Workdir,
    store: Option<Arc<dyn StateStore>>,
    kept: Option<Kept>,
}

/// Running providers, and what their answers hold for.
struct Kept {
    providers: Running,
    selections: Selections,
    revision: Option<Revision>,
    since: Instant,
}

impl<'a> Planner<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self { context, workdir: Workdir::clone(context), store: None, kept: None }
    }

    /// When the oldest of the remembered reads may have been made.
    pub(super) fn reading_since(&self) -> Option<Instant> {
        self.kept.as_ref().map(|kept| kept.since)
    }

    /// Ends the providers, so that the next plan signs in and reads everything again.
    pub(super) fn forget(&mut self) {
        self.kept = None;
    }

    /// The state's file, if it is on this machine.
    pub(super) fn state_file(&self) -> Option<PathBuf> {
        self.store.as_ref().filter(|store| !store.is_remote()).map(|store| store.location().into())
    }

    /// Asks a remote store whether the state is still that of the last plan. A store that is away counts as unchanged.
    pub(super) fn has_remote_state_changed(&self) -> bool {
        let (Some(store), Some(kept)) = (&self.store, &self.kept) else { return false };
        store.is_remote()
            && OpenState::revision_of(&self.workdir, Arc::clone(store)).is_ok_and(|revision| revision != kept.revision)
    }

    /// A plan, which is `errored` if there is something to show beside the errors. Those wait in the UI.
    pub(super) fn plan(&mut self, options: &PlanOptions) -> Outcome<Plan> {
        let context = self.context;
        self.workdir = context.reopened()?;
        let workdir = &self.workdir;
        let inputs = variables::given(workdir)?;
        let root = modules::load_root(workdir, &inputs, Path::new("."))?;
        let store = self.store.insert(Settings::verified(workdir, &root, &inputs)?.store_to_run(workdir)?);
        let config = modules::load_children(workdir, &inputs, root)?;
        let mut stored = OpenState::peek(workdir, Arc::clone(store))?;

        // No process starts before it is called for, so these cost nothing if the kept ones will do.
        let plugins = Plugins::open(workdir)?.remembering_answers();
        let selections = plugins.selections();
        let providers =
            plugins.start(&plugins::with_state(config.requirements(), &mut stored.state, workdir.dialect()))?;
        let revision = stored.session.revision().cloned();
        let new = Kept { providers, selections, revision, since: Instant::now() };
        self.kept.take_if(|kept| !kept.serves_as(&new));
        let kept = self.kept.get_or_insert(new);

        let (plan, mut diagnostics) = kept.providers.plan(workdir, &stored.state, |providers| {
            providers.set_reuse(Reuse::Always);
            let mut engine = workdir.engine(&config, &inputs, providers);
            engine.parallelism = run::parallelism(context, providers);
            operations::plan(&engine, &stored, options)
        })?;
        deprecation::filter(context, &config, &mut diagnostics);
        diagnostics.into_iter().for_each(|diagnostic| context.ui.report(diagnostic));
        Ok(plan)
    }
}

impl Kept {
    fn serves_as(&self, new: &Self) -> bool {
        let has_all = new.providers.sources().all(|source| self.providers.sources().any(|kept| kept == source));
        has_all && self.selections == new.selections && self.revision == new.revision
    }
}
