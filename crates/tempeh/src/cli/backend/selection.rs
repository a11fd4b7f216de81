//! Selecting a workspace during `init`, on a backend that may not have the selected one.

use tempeh_backend::{Backend, LocalPaths, Naming};

use super::Settings;
use crate::context::Context;
use crate::{Outcome, block_on, fail};

const SUMMARY: &str = "No workspace is selected";

/// Returns the context for the rest of `init`, in a workspace that exists.
pub(crate) fn settle_workspace(context: &Context, settings: &Settings) -> Outcome<Context> {
    let backend = settings.open(context, LocalPaths::default())?;
    // A migration may have selected another.
    let context = context.reopened_here()?;
    let is_fixed = context.env_vars().get("TF_WORKSPACE").is_some();
    let name = match backend.naming() {
        Naming::Free => return Ok(context),
        // It may be that the user has forgotten to change the workspace, or to change the backend.
        Naming::Only(name) if is_fixed || (name != context.workspace() && settings.kind != "cloud") => {
            block_on(backend.create_workspace(context.workspace()))?;
            return Ok(context);
        }
        Naming::Only(name) => {
            block_on(backend.create_workspace(&name))?;
            name
        }
        Naming::Explicit { .. } => choose(&context, &*backend, is_fixed)?,
    };
    if name == context.workspace() {
        return Ok(context);
    }
    context.select_workspace(&name)?;
    context.ui.say(format!("Selected the workspace {name:?}."));
    context.reopened_here()
}

fn choose(context: &Context, backend: &dyn Backend, is_fixed: bool) -> Outcome<String> {
    let (names, selected) = (block_on(backend.workspaces())?, context.workspace());
    if names.iter().any(|name| name == selected) {
        return Ok(selected.into());
    }
    if is_fixed {
        let detail = format!("TF_WORKSPACE is {selected:?}, which is not a workspace of this configuration.");
        return fail(
            "Invalid workspace selection",
            format!("{detail} Make it with workspace new, and run init again."),
        );
    }
    match &names[..] {
        [] => {
            let explanation = "The backend has no workspace for this configuration yet.";
            let Some(name) = context.answer("What is the first workspace to be called?", explanation) else {
                return fail(SUMMARY, format!("{explanation} Make one with workspace new, and run init again."));
            };
            block_on(backend.create_workspace(&name))?;
            Ok(name)
        }
        [only] => Ok(only.clone()),
        _ => {
            let lines: Vec<_> = (1..).zip(&names).map(|(number, name)| format!("\n  {number}. {name}")).collect();
            let list = format!("The backend has no workspace {selected:?}, but these:{}", lines.concat());
            let answer = context.answer("Which workspace do you want, by number or name?", &list).unwrap_or_default();
            let by_number = answer.parse::<usize>().ok().and_then(|number| names.get(number.checked_sub(1)?));
            match by_number.or_else(|| names.iter().find(|name| **name == answer)) {
                Some(name) => Ok(name.clone()),
                None => {
                    fail(SUMMARY, format!("{list}\n\nSet TF_WORKSPACE or run workspace select, and run init again."))
                }
            }
        }
    }
}
