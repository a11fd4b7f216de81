//! Running a step in each of several roots, and reporting on them as one.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use tempeh_render::roots::{self, Status, Verdict};
use tempeh_roots::{Choice, Direction, Obstacle, Repository, RootId, Roots, default_jobs};
use tempeh_workdir::Options;

use super::RootArgs;
use crate::context::Context;
use crate::ui::{Destination, Groups, Progressing, Ui};
use crate::{Outcome, cannot, fail};

pub(super) type Verdicts = IndexVec<RootId, Verdict>;

#[derive(Clone)]
pub(super) struct Together<'a> {
    /// That of the command, in the folder above the roots.
    pub(super) top: &'a Context,
    pub(super) roots: Arc<Roots>,
    /// The command's, with its folder as a real path.
    options: Options,
    jobs: usize,
}

/// A repository, and which of its roots the command line selects.
pub(super) struct Selection {
    pub(super) repository: Repository,
    pub(super) choice: Choice,
}

impl Selection {
    pub(super) fn make(top: &Context, args: &RootArgs) -> Outcome<Self> {
        let options = options_of(top)?;
        let repository = Repository::discover(&options, &top.sources, args.filter.changed_since.is_some())?;
        if repository.roots.is_empty() {
            let detail = "No folder here has configuration that is not a module, an example, hidden or ignored.";
            return fail("No root modules", detail);
        }
        Ok(Self { choice: repository.select(&args.filter, &options)?, repository })
    }

    pub(super) fn roots(&self) -> Roots {
        self.repository.roots.only(|id| self.choice.is_chosen[id])
    }

    /// The same, for a command that plans.
    pub(super) fn roots_to_plan(&self) -> Outcome<Roots> {
        let roots = self.roots();
        self.repository.check_states_differ(&roots)?;
        Ok(roots)
    }
}

impl<'a> Together<'a> {
    pub(super) fn new(top: &'a Context, roots: Roots, args: &RootArgs) -> Outcome<Self> {
        top.user.catch_interrupts();
        let jobs = args.jobs.map_or_else(default_jobs, Into::into);
        Ok(Self { top, roots: Arc::new(roots), options: options_of(top)?, jobs })
    }

    pub(super) fn only(&self, is_kept: impl Fn(RootId) -> bool) -> Self {
        Self { roots: Arc::new(self.roots.only(is_kept)), ..self.clone() }
    }

    /// Takes a step in each root, with a session and a part of the output of its own. A root that has failed, or has
    /// deferred something, holds back those that wait for it.
    pub(super) fn each(
        &self,
        direction: Direction,
        progressing: Progressing,
        step: impl Fn(RootId, &Context) -> Outcome<Verdict> + Sync,
    ) -> Verdicts {
        let order = self.roots.order(direction);
        let groups = Groups::new(order.iter().map(|&id| roots::heading(&self.roots[id].name(), self.top.ui.style)));
        let mut positions: IndexVec<RootId, usize> = order.iter().map(|_| 0).collect();
        for (position, &id) in order.iter().enumerate() {
            positions[id] = position;
        }
        let verdicts: IndexVec<RootId, OnceLock<Verdict>> = order.iter().map(|_| OnceLock::new()).collect();
        self.roots.run(direction, self.jobs, &self.top.stop, |id, obstacle| {
            let verdict = match obstacle {
                None => {
                    let ui = self.ui_of(id, Destination::Group(Arc::clone(&groups), positions[id]), progressing);
                    self.attempt(id, &Arc::new(ui), &step)
                }
                Some(Obstacle::Interrupt) => Verdict::new(Status::Skipped, "the command was interrupted"),
                Some(Obstacle::Root(other)) => self.held_back_by(other, verdicts[other].get()),
            };
            groups.finish(positions[id]);
            !matches!(verdicts[id].get_or_init(|| verdict).status, Status::Failed | Status::Skipped | Status::Deferred)
        });
        verdicts.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Has `print` print under a root's heading, outside [`Self::each`].
    pub(super) fn print_for(&self, id: RootId, print: impl FnOnce(&Ui)) {
        let heading = roots::heading(&self.roots[id].name(), self.top.ui.style);
        print(&self.ui_of(id, Destination::Group(Groups::new([heading].into_iter()), 0), Progressing::Quietly));
    }

    pub(super) fn named(&self, verdicts: &Verdicts) -> Vec<(String, Verdict)> {
        verdicts.iter_enumerated().map(|(id, verdict)| (self.roots[id].name(), verdict.clone())).collect()
    }

    /// Prints the table, and gives the exit code that it amounts to.
    pub(super) fn conclude(&self, verdicts: &Verdicts) -> ExitCode {
        self.top.ui.verdicts(&self.named(verdicts));
        if has_failure(verdicts) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    fn ui_of(&self, id: RootId, for_text: Destination, progressing: Progressing) -> Ui {
        let name = self.roots[id].name();
        let destination = if self.top.ui.is_stream() { Destination::EventsOf(name.clone()) } else { for_text };
        self.top.ui.for_root(name, destination, progressing)
    }

    fn attempt(&self, id: RootId, ui: &Arc<Ui>, step: impl Fn(RootId, &Context) -> Outcome<Verdict>) -> Verdict {
        let context = self.top.for_root(self.roots[id].options(&self.options), Arc::clone(ui));
        let verdict = context.and_then(|context| step(id, &context));
        let verdict = verdict.map_err(|errors| errors.into_iter().for_each(|error| ui.report(error))).ok();
        ui.show_diagnostics();
        match (verdict, ui.first_error()) {
            (Some(verdict), None) => verdict,
            (Some(verdict), Some(_)) if verdict.status == Status::Forbidden => verdict,
            (_, error) => Verdict::new(Status::Failed, error.unwrap_or_default()),
        }
    }

    fn held_back_by(&self, other: RootId, verdict: Option<&Verdict>) -> Verdict {
        let name = self.roots[other].name();
        if verdict.is_some_and(|verdict| verdict.status == Status::Deferred) {
            Verdict::new(Status::Deferred, format!("it waits for what {name} has deferred"))
        } else {
            Verdict::new(Status::Skipped, format!("{name} did not succeed"))
        }
    }
}

pub(super) fn has_failure(verdicts: &Verdicts) -> bool {
    verdicts.iter().any(|verdict| verdict.status.is_failure())
}

fn options_of(top: &Context) -> Outcome<Options> {
    let folder = &top.environment.working_dir;
    let base = tempeh_platform::files::real_path(folder).map_err(cannot("enter", folder))?;
    Ok(Options { base, ..top.options.clone() })
}
