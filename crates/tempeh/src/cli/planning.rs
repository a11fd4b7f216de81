//! What `plan`, `apply`, `destroy` and `refresh` share.

use std::path::Path;

use tempeh_config::addr::{InstanceAddr, Mode};
use tempeh_config::read_source;
use tempeh_encryption::{Content, encrypted_content};
use tempeh_engine::{PlanOptions, Refresh};
use tempeh_plan::PlanFileError;
use tempeh_plan::{Addresses, Change, Plan, PlanMode, SavedPlan, Selection};
use tempeh_state::State;
use tempeh_syntax::{Diagnostic, Diagnostics, Span};
pub(crate) use tempeh_workdir::addresses::target;
use tempeh_workdir::operations;

use crate::args::usage;
use crate::context::Context;
use crate::run::{self, Run};
use crate::{Outcome, deprecation, encryption, keep};

const TARGET_FLAGS: [&str; 3] = ["target", "target-file", "target-glob"];
const EXCLUDE_FLAGS: [&str; 3] = ["exclude", "exclude-file", "exclude-glob"];

pub(crate) fn options(context: &Context) -> Outcome<PlanOptions> {
    let args = &context.args;
    args.exclusive(&["summary"], &["json"])?;
    args.exclusive(&["destroy"], &["refresh-only"])?;
    args.exclusive(&TARGET_FLAGS, &EXCLUDE_FLAGS)?;
    let mode = if args.has("destroy") {
        PlanMode::Destroy
    } else if args.has("refresh-only") {
        PlanMode::RefreshOnly
    } else {
        PlanMode::Normal
    };
    let selection = match (addresses(context, TARGET_FLAGS)?, addresses(context, EXCLUDE_FLAGS)?) {
        (only, _) if !only.is_empty() => Selection::Only(only),
        (_, except) if !except.is_empty() => Selection::Except(except),
        _ => Selection::Everything,
    };
    let refresh = match (args.allows("refresh"), args.has("minimal-refresh")) {
        (true, false) => Refresh::All,
        (true, true) => Refresh::Minimal,
        (false, false) => Refresh::None,
        (false, true) => return Err(usage("Give only one of -refresh=false and -minimal-refresh.").into()),
    };
    Ok(PlanOptions {
        mode,
        refresh,
        allow_deferral: args.has("allow-deferral") || args.has("converge"),
        selection,
        replace: args.values("replace").map(managed_instance).collect::<Result<_, _>>()?,
        generate_config: args.value("generate-config-out").is_some(),
        relevant_attributes: args.value("out").is_some(),
    })
}

fn addresses(context: &Context, [flag, file_flag, glob_flag]: [&'static str; 3]) -> Outcome<Addresses> {
    let mut diagnostics = Diagnostics::new();
    let mut targets: Vec<_> = context.args.values(flag).filter_map(|text| diagnostics.ok(target(text))).collect();
    for path in context.args.values(file_flag) {
        let file = read_source(context.sources, Path::new(""), Path::new(path))?;
        let mut start = 0;
        for line in file.text.split_inclusive('\n') {
            let span = Span::new(file.id, start, start + line.trim_end().len());
            start += line.len();
            if !line.trim().is_empty() && !line.trim().starts_with('#') {
                targets.extend(diagnostics.ok(target(line.trim()).map_err(|mistake| mistake.at(span))));
            }
        }
    }
    let pattern = |text: &str| text.parse().map_err(|error| Diagnostic::error("Invalid pattern", format!("{error}.")));
    let patterns = context.args.values(glob_flag).filter_map(|text| diagnostics.ok(pattern(text))).collect();
    diagnostics.into_result(Addresses { targets, patterns })
}

pub(crate) fn instance(text: &str) -> Result<InstanceAddr, Diagnostic> {
    target(text)?.into_instance().ok_or_else(|| usage(format!("{text} is a module, not a resource instance.")))
}

pub(crate) fn managed_instance(text: &str) -> Result<InstanceAddr, Diagnostic> {
    let addr = instance(text)?;
    if addr.mode() == Mode::Managed { Ok(addr) } else { Err(usage(format!("{text} is not a managed resource."))) }
}

pub(crate) fn read_saved(context: &'static Context, path: &str) -> Outcome<SavedPlan> {
    let not_a_plan = || unusable_plan(path, &PlanFileError::NotAPlan).into();
    read_if_plan(context, path)?.ok_or_else(not_a_plan)
}

pub(crate) fn read_if_plan(context: &'static Context, path: &str) -> Outcome<Option<SavedPlan>> {
    let mut bytes = std::fs::read(path).map_err(|error| unusable_plan(path, &error))?;
    let is_encrypted = encrypted_content(&bytes) == Some(Content::Plan);
    if is_encrypted {
        bytes = encryption::current(context)?.plan.decrypt(bytes).map_err(|error| unusable_plan(path, &error))?;
    }
    let saved = match SavedPlan::decode(&bytes) {
        Err(PlanFileError::NotAPlan) => return Ok(None),
        decoded => decoded.map_err(|error| unusable_plan(path, &error))?,
    };
    if !is_encrypted {
        encryption::for_plain_plan(context)?.decrypt(bytes).map_err(|error| unusable_plan(path, &error))?;
    }
    Ok(Some(saved))
}

fn unusable_plan(path: &str, error: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("Failed to load {path:?} as a plan file"), format!("It cannot be used: {error}."))
}

impl Run {
    /// A plan, which is `errored` if there is something to show beside the errors. Those wait in the UI.
    pub(crate) fn plan(&self, options: &PlanOptions) -> Outcome<Plan> {
        let (plan, mut diagnostics) = operations::plan(&self.engine(), &self.stored.state, options)?;
        deprecation::filter(self.context, &self.config, &mut diagnostics);
        diagnostics.into_iter().for_each(|diagnostic| self.context.ui.report(diagnostic));
        Ok(plan)
    }

    /// Shows a plan, with its explanations if they were asked for.
    pub(crate) fn show(&self, plan: &Plan) -> Outcome<()> {
        let ui = self.context.ui;
        if self.context.args.has("summary") {
            ui.print(tempeh_render::review::summary(plan, ui.style));
        } else {
            ui.plan(plan)?;
        }
        if self.context.args.has("explain") && !plan.errored {
            ui.explanations(
                &self.context.gather(|diagnostics| self.engine().explain(plan, Change::does_anything, diagnostics))?,
                false,
            );
        }
        Ok(())
    }

    /// Carries a plan out, and saves the state however that ends.
    pub(crate) fn apply(&mut self, plan: &Plan, refreshed: bool) -> Outcome<&'static State> {
        let context = self.context;
        let engine = run::engine(context, &self.config, &self.inputs, &self.providers);
        let applied = operations::apply(context, &mut self.stored.session, plan, refreshed, |journal, diagnostics| {
            context.ui.show_diagnostics();
            context.ui.with_board(plan, || engine.draw_operations(plan), || engine.apply(plan, journal, diagnostics))
        })?;
        let state = keep(applied.state);
        context.gather(|diagnostics| {
            *diagnostics = applied.diagnostics;
            deprecation::filter(context, &self.config, diagnostics);
            Some(state)
        })
    }
}
