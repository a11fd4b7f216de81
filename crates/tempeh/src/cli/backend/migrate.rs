//! Copying every workspace's state from one backend to another.

use std::path::Path;

use tempeh_backend::{DEFAULT_WORKSPACE, Error, LocalPaths, Naming};
use tempeh_state::State;

use super::Settings;
use super::renaming::{Move, moves};
use crate::context::Context;
use crate::open_state::OpenState;
use crate::{Outcome, block_on};

pub(super) enum Source {
    /// The files that a configuration without a backend uses. They are emptied once copied: left as they are, a later
    /// `init -reconfigure` would offer to copy them over newer states.
    Implicit,
    Recorded(Settings),
}

pub(super) fn migrate(context: &Context, source: &Source, destination: &Settings, is_approved: bool) -> Outcome<()> {
    let from = match source {
        Source::Implicit => Settings::implicit().open(context, LocalPaths::default())?,
        Source::Recorded(settings) => settings.open(context, LocalPaths::default())?,
    };
    let to = destination.open(context, LocalPaths::default())?;
    // A workspace that the destination cannot hold is found before anything is copied.
    let moves = moves(context, &*from, &*to, is_approved)?;
    let stores = |it: &Move| Ok::<_, Error>((from.store(&it.from)?, to.store(&it.to)?));
    let stores = moves.iter().map(stores).collect::<Result<Vec<_>, _>>()?;
    for (Move { from: old_name, to: workspace }, (from_store, to_store)) in moves.iter().zip(stores) {
        let (here, there) = (from_store.location(), to_store.location());
        if is_same_place(&here, &there) {
            block_on(to.adopt_workspace(workspace))?;
        } else if to.naming() != Naming::Free {
            // There, a workspace must exist before it can be locked.
            block_on(to.create_workspace(workspace))?;
        }
        let mut old = match source {
            // An earlier migration leaves a backup behind, beside a state that is empty or has been deleted.
            Source::Implicit => OpenState::to_replace(context, from_store, "migration source state")?,
            Source::Recorded(_) => OpenState::open(context, from_store, Some("migration source state"))?,
        };
        if is_same_place(&here, &there) {
            continue;
        }
        let revision = old.session.revision().cloned().filter(|_| !old.state.is_empty());
        if revision.is_none() && old.session.interrupted().is_empty() {
            continue;
        }
        let mut new = OpenState::to_replace(context, to_store, "migration destination state")?;
        let overwrites = if new.state.is_empty() || revision.is_none() {
            ""
        } else {
            "\nThat OVERWRITES the state which is there now."
        };
        let explanation =
            format!("The state of the workspace {old_name:?} would go from {here} to {there}.{overwrites}");
        let question = "Do you want to copy the existing state to the new backend?";
        if !is_approved && !context.confirm(question, &explanation, "-force-copy")? {
            continue;
        }
        if workspace != DEFAULT_WORKSPACE && !block_on(to.workspaces())?.contains(workspace) {
            block_on(to.create_workspace(workspace))?;
        }
        new.session.adopt(old.session.interrupted().to_vec());
        match revision {
            Some(revision) => new.replace(context, &old.state, revision)?,
            // A first apply that was interrupted may have left nothing else.
            None => new.save(context)?,
        }
        if matches!(source, Source::Implicit) {
            old.session.settle(|_| true);
            old.state = State::default();
            old.save(context)?;
        }
        context.ui.say(format!("Copied the state from {here} to {there}."));
    }
    if let Some(renamed) = moves.iter().find(|it| it.from == context.workspace() && it.to != it.from) {
        context.select_workspace(&renamed.to)?;
    }
    Ok(())
}

pub(crate) fn is_same_place(here: &str, there: &str) -> bool {
    let file = |location: &str| Path::new(location).canonicalize().ok();
    here == there || file(here).is_some_and(|here| Some(here) == file(there))
}
