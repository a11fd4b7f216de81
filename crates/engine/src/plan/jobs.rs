//! Pairing a resource's declared instances with its stored objects.

use std::sync::Arc;

use tempeh_config::addr::{InstanceKey, ResourceAddr};
use tempeh_config::module::Repetition;
use tempeh_plan::Reason;
use tempeh_state::{DeposedKey, Instance, Object, Resource};

use crate::eval::Member;

/// One object to plan.
pub(super) struct Job<'a> {
    pub resource: &'a ResourceAddr,
    pub key: &'a InstanceKey,
    pub deposed: Option<&'a DeposedKey>,
    /// With the key of its provider instance.
    pub stored: Option<(&'a Arc<Object>, &'a InstanceKey)>,
    pub task: Task<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    /// In the module instance with this ordinal.
    Declared(usize, &'a Member),
    /// Stored, but not wanted.
    Remove(Option<Reason>),
}

impl Job<'_> {
    pub(super) fn addr(&self) -> tempeh_state::ObjectAddr {
        tempeh_state::ObjectAddr { instance: self.resource.instance(self.key.clone()), deposed: self.deposed.cloned() }
    }
}

/// One resource in one module instance.
pub(super) struct Group<'a> {
    pub addr: ResourceAddr,
    pub stored: Option<&'a Resource>,
    pub wanted: Wanted<'a>,
}

pub(super) enum Wanted<'a> {
    Members { ordinal: usize, repetition: &'a Repetition, members: Vec<Member> },
    Nothing(Option<Reason>),
}

impl Group<'_> {
    pub(super) fn members(&self) -> &[Member] {
        match &self.wanted {
            Wanted::Members { members, .. } => members,
            Wanted::Nothing(_) => &[],
        }
    }

    /// In address order.
    pub(super) fn add_jobs<'a>(&'a self, jobs: &mut Vec<Job<'a>>) {
        let mut stored = self.stored.iter().flat_map(|resource| &resource.instances).peekable();
        if let Wanted::Members { ordinal, members, .. } = &self.wanted {
            for member in members {
                while let Some((key, instance)) = stored.next_if(|(key, _)| **key < member.key) {
                    self.add_instance(key, Some(instance), Task::Remove(self.reason(key)), jobs);
                }
                let instance = stored.next_if(|(key, _)| **key == member.key).map(|(_, instance)| instance);
                self.add_instance(&member.key, instance, Task::Declared(*ordinal, member), jobs);
            }
        }
        stored.for_each(|(key, instance)| self.add_instance(key, Some(instance), Task::Remove(self.reason(key)), jobs));
    }

    fn add_instance<'a>(
        &'a self,
        key: &'a InstanceKey,
        instance: Option<&'a Instance>,
        task: Task<'a>,
        jobs: &mut Vec<Job<'a>>,
    ) {
        let stored = instance.and_then(|it| Some((it.current.as_ref()?, &it.provider_key)));
        if stored.is_some() || matches!(task, Task::Declared(..)) {
            jobs.push(Job { resource: &self.addr, key, deposed: None, stored, task });
        }
        let Some(instance) = instance else { return };
        for (deposed, object) in &instance.deposed {
            let stored = Some((object, &instance.provider_key));
            jobs.push(Job { resource: &self.addr, key, deposed: Some(deposed), stored, task: Task::Remove(None) });
        }
    }

    fn reason(&self, key: &InstanceKey) -> Option<Reason> {
        let repetition = match self.wanted {
            Wanted::Members { repetition, .. } => repetition,
            Wanted::Nothing(reason) => return reason,
        };
        Some(match (repetition, key) {
            (Repetition::Enabled(_), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            (Repetition::Count(_), InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
            (Repetition::ForEach(_), InstanceKey::Str(_)) => Reason::DeleteBecauseEachKey,
            _ => Reason::DeleteBecauseWrongRepetition,
        })
    }
}
