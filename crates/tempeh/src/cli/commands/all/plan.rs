//! Planning each root with the outputs that are planned for the roots before it.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use tempeh_engine::{PlanOptions, Questions, Refresh};
use tempeh_plan::{Action, Explanations, Forecast, Plan, PlanMode};
use tempeh_render::roots::{Status, Verdict};
use tempeh_roots::{Chains, Direction, Entry, Root, RootId, SavedSet, Standing, Upstream};
use tempeh_syntax::Diagnostic;

use super::together::{Selection, Together, Verdicts, has_failure};
use super::{BY_PATH, FILTER, JOBS, RootArgs};
use crate::Outcome;
use crate::args::{Command, CommandLine, Flag, Output, flags};
use crate::commands::plan::{DETAILED_EXIT_CODE, HAS_CHANGES, OPERATION};
use crate::context::Context;
use crate::planning::{PlanningArgs, ReviewArgs};
use crate::run::{Purpose, Run};
use crate::saved;
use crate::ui::Progressing;

pub(in crate::commands) const PLAN: Command = Command::new("all plan", "Show what would change in each root.", run)
    .flags(&[&[Flag::text("out", "FOLDER", "Save the plans, for all apply.")], DETAILED_EXIT_CODE, BY_PATH, FILTER])
    .sharing(OF_PLANS)
    .output(Output::Events);

/// An address means something else in each root, so there is no `-target` or `-replace`.
pub(super) const OF_PLANS: &[&[Flag]] = &[
    JOBS,
    flags::MODE,
    flags::REVIEW,
    flags::VARIABLES,
    flags::PARALLELISM,
    flags::LOCKING,
    flags::INPUT,
    flags::JSON,
    flags::SHOW_SENSITIVE,
];

/// A root's plan, while the run that made it is still open.
pub(super) struct Planned<'r, 'c> {
    pub(super) id: RootId,
    pub(super) run: &'r Run<'c>,
    pub(super) plan: Plan,
    pub(super) refreshed: bool,
}

fn run(top: &Context, line: &CommandLine) -> Outcome {
    let (args, review) = (RootArgs::read(line)?, ReviewArgs::read(line)?);
    let set = line.path("out").map(|folder| SavedSet::at(top.environment.working_dir.join(folder)));
    let options = PlanOptions { relevant_attributes: set.is_some(), ..PlanningArgs::read(line)?.options(top)? };
    // Whatever goes wrong from here on, no earlier set is left to be applied in place of this one.
    set.as_ref().map(|set| set.start(args.filter.shard)).transpose()?;
    let selection = Selection::make(top, &args)?;
    let together = Together::new(top, selection.roots_to_plan()?, &args)?;
    if let Some(set) = &set {
        together.roots.ids().try_for_each(|id| set.remove_root(&together.roots[id].name()))?;
    }
    let verdicts = plan_and_show(&together, &options, &review, |Planned { id, run, plan, refreshed }| {
        let Some(set) = &set else { return Ok(()) };
        saved::write(run, plan, refreshed, &set.plan_file(&together.roots[id])).map(drop)
    });
    if let Some(set) = &set {
        let run = uuid::Uuid::new_v4().to_string();
        let entry = |(id, verdict)| entry(&together, set, id, verdict, &run, options.mode);
        set.finish(
            args.filter.shard,
            &run,
            &verdicts.iter_enumerated().map(entry).collect::<Vec<_>>(),
            selection.choice.whole,
        )?;
    }
    let code = together.conclude(&verdicts);
    let is_pending = !has_failure(&verdicts) && verdicts.iter().any(|verdict| verdict.status.is_pending());
    Ok(if is_pending && line.has("detailed-exitcode") { ExitCode::from(HAS_CHANGES) } else { code })
}

fn entry(together: &Together<'_>, set: &SavedSet, id: RootId, verdict: &Verdict, run: &str, mode: PlanMode) -> Entry {
    let (roots, has_plan) = (&together.roots, set.plan_file(&together.roots[id]).exists());
    let standing = match verdict.status {
        Status::Failed | Status::Forbidden => Standing::Failed,
        Status::Skipped => Standing::Skipped,
        _ if has_plan => Standing::Planned,
        Status::Deferred => Standing::Deferred,
        _ => Standing::Empty,
    };
    Entry {
        root: roots[id].clone(),
        after: roots.upstream(id).iter().map(|&first| roots[first].name()).collect(),
        run: run.into(),
        direction: direction(mode),
        standing,
        problem: (standing != Standing::Planned).then(|| verdict.detail.clone()),
    }
}

pub(super) fn direction(mode: PlanMode) -> Direction {
    match mode {
        PlanMode::Normal => Direction::Forward,
        PlanMode::Destroy => Direction::Backward,
        // A report of drift is about each root as it is now.
        PlanMode::RefreshOnly => Direction::Any,
    }
}

/// The warning for a plan that changes outputs, or destroys them, while roots that follow it are not selected.
fn unselected_followers(root: &Root, plan: &Plan) -> Option<Diagnostic> {
    let matters = plan.mode == PlanMode::Destroy || plan.outputs.iter().any(|output| output.action != Action::NoOp);
    let detail = format!("This plan may affect them: {}.", root.unselected_followers.join(", "));
    let warning = Diagnostic::warning("Roots that follow this one are not selected", detail);
    (matters && !root.unselected_followers.is_empty()).then_some(warning)
}

/// Plans each root, shows and judges its plan, and hands that to `keep`, even if it has errors.
pub(super) fn plan_and_show(
    together: &Together<'_>,
    options: &PlanOptions,
    review: &ReviewArgs,
    keep: impl Fn(Planned<'_, '_>) -> Outcome<()> + Sync,
) -> Verdicts {
    let explanations: IndexVec<RootId, OnceLock<Explanations>> =
        together.roots.ids().map(|_| OnceLock::new()).collect();
    let verdicts = plan_each(together, options, |mut planned, verdict| {
        let Planned { id, run, plan, .. } = &mut planned;
        let context = run.context;
        if verdict.status != Status::Unchanged || context.ui.is_stream() {
            run.show_plan(plan, review)?;
        }
        if review.explain && !plan.errored {
            let found = context.gather(|diagnostics| run.engine().explain(plan, Questions::EVERYTHING, diagnostics))?;
            // The roots before it have explained their outputs already.
            explanations[*id].get_or_init(|| Explanations { crossings: Vec::new(), ..found });
        }
        if !plan.errored
            && let Err(refusal) = review.forbidden.check(plan)
        {
            *verdict = Verdict { counts: verdict.counts, ..Verdict::new(Status::Forbidden, refusal.detail.clone()) };
            verdict.detail.truncate(verdict.detail.find(" rules").unwrap_or(0));
            context.report(refusal);
            plan.errored = true;
        }
        keep(planned)
    });
    let explanations = explanations.into_iter().map(OnceLock::into_inner);
    print_joined(together, explanations, |_, _| ());
    verdicts
}

/// Plans each root. `look` may change the verdict, which otherwise tells what the plan does.
pub(super) fn plan_each(
    together: &Together<'_>,
    options: &PlanOptions,
    look: impl Fn(Planned<'_, '_>, &mut Verdict) -> Outcome<()> + Sync,
) -> Verdicts {
    let roots = &together.roots;
    let forecasts: IndexVec<RootId, OnceLock<Arc<Forecast>>> = roots.ids().map(|_| OnceLock::new()).collect();
    together.each(direction(options.mode), Progressing::Quietly, |id, context| {
        let (mut context, mut options) = (context.clone(), options.clone());
        let forecast_of = |first: RootId| forecasts[first].get().cloned();
        let upstream = Arc::new(Upstream::new(Arc::clone(roots), id, (*context).clone(), forecast_of));
        if options.mode == PlanMode::Normal {
            // A `count` that rests on an unknown output is no mistake: by itself, this root would never meet one.
            options.allow_deferral |= upstream.has_unknowns();
            context.forecasts = Some(upstream.clone());
        }
        let mut run = Run::start(&context, Purpose::Operate(OPERATION))?;
        // The states that it would read may be gone already.
        if options.mode != PlanMode::Normal
            && run.stored.state.is_empty()
            && run.stored.session.interrupted().is_empty()
        {
            return Ok(Verdict::new(Status::Unchanged, "its state is empty"));
        }
        if options.mode == PlanMode::Destroy
            && let Err(error) = roots.check_order_of_destruction(id, &context, &run.stored.state)
        {
            // Nothing may be applied, since it is not known what must wait for this root.
            let verdict = Verdict::new(Status::Forbidden, &error.summary);
            context.report(error);
            return Ok(verdict);
        }
        let mut plan = run.plan_only(&options)?;
        let awaited = roots.awaited_by(id, direction(options.mode));
        plan.applied_after = awaited.iter().map(|&first| roots[first].name()).collect();
        for warning in
            [upstream.order_of_removals(&plan), unselected_followers(&roots[id], &plan)].into_iter().flatten()
        {
            context.report(warning);
        }
        let is_new = run.stored.state.is_empty() && plan.has_changes();
        if let Some(forecast) =
            Forecast::of(&roots[id].name(), &plan, is_new || run.stored.session.revision().is_none())
        {
            forecasts[id].get_or_init(|| Arc::new(forecast));
        }
        let mut verdict = judge(&plan, plan.is_pending(&run.stored.state));
        look(Planned { id, run: &run, plan, refreshed: options.refresh == Refresh::All }, &mut verdict)?;
        Ok(verdict)
    })
}

pub(super) fn judge(plan: &Plan, is_pending: bool) -> Verdict {
    let changing = |changes: &[tempeh_plan::Change]| changes.iter().filter(|it| it.action != Action::NoOp).count();
    let status = match plan.mode {
        _ if plan.errored => Status::Failed,
        _ if !plan.deferred.is_empty() => Status::Deferred,
        _ if !is_pending => Status::Unchanged,
        PlanMode::RefreshOnly => Status::Drifted,
        PlanMode::Normal | PlanMode::Destroy => Status::Changes,
    };
    let others = [
        ("move", plan.changes.iter().filter(|change| change.moved_from.is_some()).count()),
        ("outputs", plan.outputs.iter().filter(|output| output.action != Action::NoOp).count()),
        ("changed outside", if plan.mode == PlanMode::RefreshOnly { changing(&plan.drift) } else { 0 }),
        ("deferred", plan.deferred.len()),
        ("interrupted", plan.interrupted.len()),
    ];
    let others = others.into_iter().filter(|(_, count)| *count > 0).map(|(name, count)| format!("{name} {count}"));
    Verdict { status, counts: plan.counts(), detail: others.collect::<Vec<_>>().join(", ") }
}

/// Prints each root's explanations, whose chains go on into the roots before it. `trim` drops those that were needed only
/// for that.
pub(super) fn print_joined(
    together: &Together<'_>,
    explanations: impl Iterator<Item = Option<Explanations>>,
    trim: impl Fn(RootId, &mut Explanations),
) {
    let mut chains = Chains::default();
    for (id, explanations) in together.roots.ids().zip(explanations) {
        let Some(explanations) = explanations else { continue };
        let mut joined = chains.add(&together.roots[id], explanations);
        trim(id, &mut joined);
        if !joined.changes.is_empty() || !joined.outputs.is_empty() {
            joined.links = std::mem::take(&mut chains.links);
            together.print_for(id, |ui| ui.explanations(&joined, false));
            chains.links = joined.links;
        }
    }
}
