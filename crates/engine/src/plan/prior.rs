//! Finding out what a stored object is now, which the plan's prior state and its drift then say.

use tempeh_config::addr::{InstanceAddr, ProviderSource};
use tempeh_plan::{Action, Change};
use tempeh_state::{Object, Record};

use super::jobs::Job;
use super::{Planner, Refresh};
use crate::client::{Client, Loaded};
use crate::eval::Outcome;

/// A stored object after upgrading and refreshing.
#[derive(Default)]
pub(super) struct Refreshed {
    /// Absent if there is none, or it is gone.
    pub current: Option<Loaded>,
    pub drift: Option<Box<Change>>,
}

impl Planner<'_> {
    pub(super) async fn refresh(&self, client: &Client<'_>, loaded: Loaded) -> Outcome<Refreshed> {
        let (origin, other_type) = (self.moves.origin(&client.addr.instance), self.other_type(client));
        let before = loaded.value.clone();
        let current =
            if self.request.options.refresh == Refresh::None { Some(loaded) } else { client.refresh(&loaded).await? };
        let action = match &current {
            _ if other_type.is_some() || client.addr.deposed.is_some() => None,
            None => Some(Action::Delete),
            Some(now) if now.value != before => Some(Action::Update),
            Some(_) => origin.map(|_| Action::NoOp),
        };
        let drift = action.map(|action| {
            let after = current.as_ref().map_or_else(|| client.null(), |now| now.value.clone());
            Box::new(Change { moved_from: self.moved_from(client), ..client.change(action, &before, &after) })
        });
        Ok(Refreshed { current, drift })
    }

    pub(super) async fn load(&self, client: &Client<'_>, stored: &Object) -> Outcome<Loaded> {
        client.load(stored, self.other_type(client)).await
    }

    /// The provider and type that an object had, if it has moved from another.
    fn other_type(&self, client: &Client<'_>) -> Option<(&ProviderSource, &str)> {
        let origin = self.moves.origin(&client.addr.instance)?;
        let ty = &origin.addr.resource.name.ty;
        (*ty != client.node.addr.name.ty).then_some((&origin.provider, ty))
    }

    pub(super) fn moved_from(&self, client: &Client<'_>) -> Option<Box<InstanceAddr>> {
        self.moves.origin(&client.addr.instance).map(|origin| Box::new(origin.addr.clone()))
    }
}

/// What the plan's prior state must be told about an object.
pub(super) fn prior_record(client: &Client<'_>, job: &Job<'_>, current: Option<Loaded>) -> Option<Box<Record>> {
    match current {
        Some(current) => Some(Box::new(Record::Stored(client.stored(current.object)))),
        None => job.stored.map(|_| Box::new(Record::Removed(client.addr.clone()))),
    }
}
