use std::sync::mpsc::Sender;

use tempeh_plan::EventSink;

use crate::Action;

/// Something that happened to one resource instance during an apply.
#[derive(Clone, Debug)]
pub struct Event {
    kind: EventKind,
    address: String,
    action: Option<Action>,
    output: Option<String>,
}

/// What an [`Event`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// An action has begun.
    Started,
    /// It has succeeded.
    Finished,
    /// It has failed. The apply's error says why.
    Failed,
    /// An object has been imported into the state.
    Imported,
    /// An object has left the state without being destroyed.
    Forgotten,
    /// A provisioner has written a line.
    ProvisionerOutput,
}

impl Event {
    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// The resource instance, as [`Change::address`](crate::Change::address) gives it.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// What started, finished or failed: `Create`, `Read`, `Update` or `Delete`. A replacement is two of these.
    pub fn action(&self) -> Option<Action> {
        self.action
    }

    /// The provisioner's line. A note takes its place if the provisioner uses sensitive values.
    pub fn output(&self) -> Option<&str> {
        self.output.as_deref()
    }
}

/// Sends the engine's events to the caller's thread.
pub(crate) struct Forward(pub(crate) Sender<Event>);

impl EventSink for Forward {
    fn event(&self, event: tempeh_plan::Event<'_>) {
        use tempeh_plan::Event as Inner;
        let (kind, addr, action, output) = match event {
            Inner::Started { addr, action, .. } => (EventKind::Started, &addr.instance, Some(action), None),
            Inner::Finished { addr, action, .. } => (EventKind::Finished, &addr.instance, Some(action), None),
            Inner::Failed { addr, action, .. } => (EventKind::Failed, &addr.instance, Some(action), None),
            Inner::Imported { addr, .. } => (EventKind::Imported, addr, None, None),
            Inner::Forgotten { addr } => (EventKind::Forgotten, &addr.instance, None, None),
            Inner::ProvisionerOutput { addr, line, .. } => {
                (EventKind::ProvisionerOutput, &addr.instance, None, Some(line.to_owned()))
            }
            _ => return,
        };
        // Nobody listens once the callback has panicked.
        drop(self.0.send(Event { kind, address: addr.to_string(), action: action.map(Action::new), output }));
    }
}
