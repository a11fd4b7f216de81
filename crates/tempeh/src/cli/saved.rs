//! Saving a plan, reading it, and looking into it.

use std::path::Path;

use tempeh_config::{Config, Inputs};
use tempeh_encryption::{Content, encrypted_content};
use tempeh_engine::Engine;
use tempeh_plan::{Plan, PlanFileError, SavedPlan};
use tempeh_syntax::Diagnostic;

use crate::context::Context;
use crate::plugins::{self, Plugins};
use crate::run::{Run, engine};
use crate::{Outcome, cannot, encryption, fail, modules, variables};

/// A plan with all that it takes to apply it later, and with the diagnostics that are still to be shown.
pub(crate) fn assemble(run: &Run<'_>, plan: Plan, refreshed: bool) -> Outcome<SavedPlan> {
    Ok(SavedPlan {
        plan: Plan { remarks: run.context.ui.remarks(), root: root_name(run.context), ..plan },
        refreshed,
        config: run.config.snapshot(),
        revision: run.stored.session.revision().cloned(),
        workspace: run.context.workspace().into(),
        backend: run.backend.to_saved()?,
        providers: run.selections.clone(),
        schemas: run.providers.schemas()?,
    })
}

/// Its name in a set, or else that of its folder, with any workspace but the default one.
fn root_name(context: &Context) -> String {
    let folder = context.environment.working_dir.file_name().unwrap_or_default().to_string_lossy();
    match (context.ui.root(), context.workspace()) {
        (Some(root), _) => root.into(),
        (None, tempeh_backend::DEFAULT_WORKSPACE) => folder.into(),
        (None, workspace) => format!("{folder}@{workspace}"),
    }
}

/// Saves a plan, and gives it back.
pub(crate) fn write(run: &Run<'_>, plan: Plan, refreshed: bool, path: &Path) -> Outcome<Plan> {
    let saved = assemble(run, plan, refreshed)?;
    let encoded = saved.encode(&run.config).map_err(cannot("save the plan to", path))?;
    let bytes = encryption::current(run.context)?.plan.encrypt_plan(encoded).map_err(cannot("encrypt", path))?;
    SavedPlan::write(&bytes, &run.context.path(path)).map_err(cannot("save the plan to", path))?;
    Ok(saved.plan)
}

pub(crate) fn read_saved(context: &Context, path: &str) -> Outcome<SavedPlan> {
    let not_a_plan = || unusable_plan(path, &PlanFileError::NotAPlan).into();
    read_if_plan(context, path)?.ok_or_else(not_a_plan)
}

pub(crate) fn read_if_plan(context: &Context, path: &str) -> Outcome<Option<SavedPlan>> {
    if context.path(path).is_dir() {
        return Err(
            unusable_plan(path, &"it is a folder. For a set of plans, use all apply, all show or all why").into()
        );
    }
    let mut bytes = std::fs::read(context.path(path)).map_err(|error| unusable_plan(path, &error))?;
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

/// Gives `inspect` an engine for the configuration inside a saved plan.
pub(crate) fn with_saved<T>(
    context: &Context,
    saved: &SavedPlan,
    inspect: impl FnOnce(&Engine<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let context = &context.in_dialect_of(saved);
    let mut inputs = variables::given(context)?;
    let config = context.hold(modules::load_saved(context, &mut inputs, saved)?);
    let requirements =
        plugins::with_state(config.requirements(), &mut saved.plan.prior_state.clone(), context.dialect());
    let providers = Plugins::open(context)?.start(&requirements)?;
    context.hold(providers.pool());
    inspect(&engine(context, &config, &inputs, &providers))
}

pub(crate) fn check_applicable(context: &Context, saved: &SavedPlan) -> Outcome<()> {
    let SavedPlan { plan, workspace, .. } = saved;
    if plan.errored {
        return fail(
            "Cannot apply incomplete plan",
            "Planning failed part of the way. Fix the errors, and plan again.",
        );
    }
    if workspace != context.workspace() {
        let detail = format!("It was made for the workspace {workspace:?}, but {:?} is selected.", context.workspace());
        return fail("Saved plan does not match the workspace", detail);
    }
    Ok(())
}

/// The plan's values stand. Only ephemeral variables, which it does not hold, are taken from this command.
pub(crate) fn check_variables(context: &Context, config: &Config, given: &Inputs, plan: &Plan) -> Outcome<()> {
    context.gather(|diagnostics| {
        given.check_declared(config.root(), &context.sources, diagnostics);
        let set = config.root().variables.values().filter(|it| !it.ephemeral && given.get(&it.name).is_some());
        for variable in set {
            let (name, planned) = (&variable.name, plan.variables.get(&variable.name));
            let Some(value) = diagnostics.ok(given.value(variable, &context.sources)) else { continue };
            if variable.settle(planned.cloned(), variable.span, &context.sources).is_ok_and(|planned| planned == value)
            {
                continue;
            }
            diagnostics.push(if planned.is_some() {
                let detail = format!("The plan was made with another value for the variable {name:?}.");
                Diagnostic::error("Mismatch between input and plan variable value", detail)
            } else {
                let detail = format!("The plan was made with the default for the variable {name:?}, which stands.");
                Diagnostic::warning("Variable ignored for a saved plan", detail)
            });
        }
        Some(())
    })
}
