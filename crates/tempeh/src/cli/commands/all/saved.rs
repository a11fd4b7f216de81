//! Applying a saved set, once every part of it has been found fit.

use std::collections::HashSet;

use tempeh_engine::PlanOptions;
use tempeh_plan::{PlanMode, SavedPlan};
use tempeh_render::roots::{Status, Verdict};
use tempeh_roots::{Contents, Direction, Entry, Root, RootId, SavedSet, Standing};
use tempeh_syntax::Diagnostic;
use tempeh_workdir::backend::Settings;
use tempeh_workdir::operations::check_remote_states;

use super::RootArgs;
use super::apply::{Warned, carry_out, refuse_planning_options};
use super::plan::judge;
use super::together::{Together, has_failure};
use crate::args::usage;
use crate::commands::apply::ApplyArgs;
use crate::context::Context;
use crate::open_state::OpenState;
use crate::run::Run;
use crate::saved::read_saved;
use crate::ui::Progressing;
use crate::{Outcome, fail};

const ALREADY_APPLIED: &str = "an earlier command applied it";

pub(super) fn apply(top: &Context, roots: &RootArgs, args: &ApplyArgs, folder: &str, options: &PlanOptions) -> Outcome {
    refuse_planning_options(roots, args)?;
    let (set, contents) = open(top, folder)?;
    if let missing @ 1.. = contents.missing_shards() {
        let detail = format!("Shards missing: {missing}. Their roots are not linked to these, and are not applied.");
        top.report(Diagnostic::warning("This is not the whole set", detail));
    }
    let direction = contents.direction;
    let is_chosen = contents.roots.matching(&roots.filter.patterns)?;
    let is_needed = contents.roots.with_earlier(is_chosen.clone(), direction);
    let chosen: HashSet<String> =
        contents.roots.ids().filter(|&id| is_chosen[id]).map(|id| contents.roots[id].name()).collect();
    let needed = Together::new(top, contents.roots.only(|id| is_needed[id]), roots)?;
    let entry_of = |root: &Root| &contents.entries[&root.name()];

    let checked = needed.each(Direction::Any, Progressing::Quietly, |id, context| {
        let entry = entry_of(&needed.roots[id]);
        let verdict = check(context, args, &set, entry, options.mode)?;
        if verdict.status.is_pending() && !chosen.contains(&entry.root.name()) {
            let detail =
                format!("A selected root comes after {}, whose plan must be applied first.", entry.root.name());
            return fail("Plan out of order", detail);
        }
        Ok(verdict)
    });
    if has_failure(&checked) {
        let refused = needed.named(&checked).into_iter().filter(|(_, verdict)| verdict.status.is_failure());
        let lines: Vec<String> = refused.map(|(name, verdict)| format!("  {name}: {}", verdict.detail)).collect();
        return fail(
            "Cannot apply the set",
            format!("Nothing was applied, because of these roots:\n{}", lines.join("\n")),
        );
    }
    let is_done = |id: RootId| checked[id].detail == ALREADY_APPLIED;
    let is_selected = |id| chosen.contains(&needed.roots[id].name());
    let selected = || needed.roots.ids().filter(|&id| is_selected(id));
    if selected().any(is_done) && !selected().any(|id| !is_done(id) && entry_of(&needed.roots[id]).has_plan()) {
        return fail("Saved plan is stale", "These plans have been applied already. Plan again.");
    }

    let verdicts = needed.each(direction, Progressing::Aloud, |id, context| {
        let entry = entry_of(&needed.roots[id]);
        if is_done(id) || !is_selected(id) || !entry.has_plan() {
            return Ok(checked[id].clone());
        }
        carry_out(context, args, &read_part(context, &set, &entry.root)?, Warned::No, |run| {
            // Without the note, the plan is only taken for stale.
            drop(set.note_applied(entry, run.stored.session.revision()));
        })
    });
    if verdicts.iter().any(|verdict| verdict.status == Status::Deferred) {
        top.report(Diagnostic::warning("Some changes were deferred", "Plan again to see them."));
    }
    Ok(needed.conclude(&verdicts))
}

pub(super) fn open(top: &Context, folder: &str) -> Outcome<(SavedSet, Contents)> {
    let set = SavedSet::at(top.environment.working_dir.join(folder));
    let contents = set.read()?;
    Ok((set, contents))
}

pub(super) fn read_part(context: &Context, set: &SavedSet, root: &Root) -> Outcome<SavedPlan> {
    read_saved(context, &set.plan_file(root).to_string_lossy())
}

/// Goes as far as applying would before it changes anything.
fn check(context: &Context, args: &ApplyArgs, set: &SavedSet, entry: &Entry, asked: PlanMode) -> Outcome<Verdict> {
    let problem = entry.problem.clone().unwrap_or_default();
    match entry.standing {
        Standing::Planned => {}
        Standing::Empty if OpenState::current(context, None)?.state.is_empty() => {
            return Ok(Verdict::new(Status::Unchanged, problem));
        }
        Standing::Empty => return fail("Saved plan is stale", "The state was empty, and is no longer. Plan again."),
        Standing::Deferred => return Ok(Verdict::new(Status::Deferred, problem)),
        Standing::Failed | Standing::Skipped => {
            return fail("Cannot apply incomplete plan", format!("This root has no whole plan: {problem}."));
        }
    }
    let saved = read_part(context, set, &entry.root)?;
    if ![PlanMode::Normal, saved.plan.mode].contains(&asked) {
        return Err(usage("A saved set is applied as it is, and this one was not made with these options.").into());
    }
    let context = &context.in_dialect_of(&saved);
    if set.has_receipt(entry) {
        let store = Settings::from_json(&saved.backend.kind, &saved.backend.config)?.store_to_run(context)?;
        if set.is_applied(entry, OpenState::revision_of(context, store)?.as_ref()) {
            return Ok(Verdict::new(Status::Unchanged, ALREADY_APPLIED));
        }
    }
    args.review.forbidden.check(&saved.plan)?;
    let run = Run::resume(context, &saved, None)?;
    if saved.plan.mode == PlanMode::Normal {
        check_remote_states(context, &saved.plan)?;
    }
    // The apply that follows gives the same warnings.
    context.ui.withdraw_warnings();
    Ok(judge(&saved.plan, saved.plan.is_pending(&run.stored.state)))
}
