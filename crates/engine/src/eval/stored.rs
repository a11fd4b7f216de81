//! The values of resources that a walk does not compute: those of a state, and over them those just applied.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};
use tempeh_config::addr::{InstanceAddr, InstanceKey, ResourceAddr};
use tempeh_config::module::Repetition;
use tempeh_plan::{Action, Plan, PlanMode};
use tempeh_provider::ResourceSchema;
use tempeh_state::{Attributes, Object, State};
use tempeh_syntax::Step;
use tempeh_value::{Marks, Value, json};

use super::{InstanceScope, Phase, assemble};
use crate::graph::{NodeId, ResourceNode};

/// A value, and how many of a reference's steps it took.
type Resolved = (Value, usize);

pub(crate) struct Stored<'a> {
    pub state: &'a State,
    /// Instances that the state still has, and that are no longer to be seen.
    doomed: FxHashSet<&'a InstanceAddr>,
    applied: RwLock<FxHashMap<ResourceAddr, BTreeMap<InstanceKey, Value>>>,
    /// By node, module instance and key; no key stands for the whole resource. A reference waits for all that it can
    /// see, so an entry never goes stale.
    cache: RwLock<FxHashMap<(NodeId, usize, InstanceKey), Resolved>>,
}

impl<'a> Stored<'a> {
    pub(super) fn new(state: &'a State) -> Self {
        Self { state, doomed: FxHashSet::default(), applied: RwLock::default(), cache: RwLock::default() }
    }

    /// A destroy still sees what it removes: its providers may be configured from that.
    pub(crate) fn hide_removals(&mut self, plan: &'a Plan) {
        let leaving = plan
            .changes
            .iter()
            .filter(|it| matches!(it.action, Action::Delete | Action::Forget) && it.addr.deposed.is_none());
        self.doomed = leaving.filter(|_| plan.mode != PlanMode::Destroy).map(|change| &change.addr.instance).collect();
    }

    pub(crate) fn set(&self, addr: &InstanceAddr, value: Value) {
        self.applied.write().entry(addr.resource.clone()).or_default().insert(addr.key.clone(), value);
    }

    /// A resource's value, or that of the one instance that `rest` starts with.
    pub(super) fn resolve(
        &self,
        scope: &InstanceScope<'_>,
        id: NodeId,
        node: &ResourceNode<'_>,
        rest: &[Step],
    ) -> Resolved {
        let (Some(config), Some(binding)) = (node.config, &node.binding) else { return (Value::DYNAMIC, 0) };
        let addr = || scope.resource_addr(&config.name);
        let key = rest.first().map(|step| InstanceKey::of_step(&step.kind)).unwrap_or_default();
        let key = match (&config.repetition, &key) {
            (Repetition::Count(_), InstanceKey::Int(_)) | (Repetition::ForEach(_), InstanceKey::Str(_)) => key,
            _ => InstanceKey::None,
        };
        let entry = (id, scope.ordinal, key.clone());
        if let Some(resolved) = self.cache.read().get(&entry) {
            return resolved.clone();
        }
        let instance = if key.is_none() { None } else { self.instance(&addr().instance(key), &binding.schema) };
        // For an instance that is missing, the whole only serves the evaluator to say so: the rest may not be ready.
        let whole = || (self.whole(scope, &addr(), &config.repetition, &binding.schema), 0);
        let resolved = instance.map_or_else(whole, |instance| (instance, 1));
        self.cache.write().insert(entry, resolved.clone());
        resolved
    }

    fn instance(&self, addr: &InstanceAddr, schema: &ResourceSchema) -> Option<Value> {
        let applied = self.applied.read().get(&addr.resource).and_then(|instances| instances.get(&addr.key)).cloned();
        applied.or_else(|| {
            let object = self.state.instance(addr).filter(|_| !self.doomed.contains(addr))?.current.as_ref()?;
            Some(stored_value(object, schema))
        })
    }

    fn whole(
        &self,
        scope: &InstanceScope<'_>,
        addr: &ResourceAddr,
        repetition: &Repetition,
        schema: &ResourceSchema,
    ) -> Value {
        let stored = self.state.resources.get(addr);
        let mut instances = self.applied.read().get(addr).cloned().unwrap_or_default();
        if stored.is_none() && instances.is_empty() && scope.walk.phase == Phase::Inspect {
            return Value::DYNAMIC;
        }
        for (key, instance) in stored.iter().flat_map(|resource| &resource.instances) {
            if let Some(object) =
                instance.current.as_ref().filter(|_| !self.doomed.contains(&addr.instance(key.clone())))
            {
                instances.entry(key.clone()).or_insert_with(|| stored_value(object, schema));
            }
        }
        // A refresh stores its outputs with their types, and in OpenTofu a module's absent object has one.
        let is_typed = scope.walk.phase == Phase::Apply && !addr.module.is_root();
        if instances.is_empty() && is_typed && matches!(repetition, Repetition::Single) {
            return Value::unknown(schema.block.ty().clone());
        }
        assemble(repetition, instances.into_iter(), schema.block.ty())
    }
}

/// An object's marked value. One that only its provider could bring up to the schema is unknown.
pub(crate) fn stored_value(object: &Object, schema: &ResourceSchema) -> Value {
    let ty = schema.block.ty();
    let value = match &object.attributes {
        Attributes::Typed { value, .. } => Some(value.clone()),
        Attributes::Json(text) => json::decode_ignoring_extra(text.get().as_bytes(), ty).ok(),
        Attributes::Flat(_) => None,
    };
    let value = value.unwrap_or_else(|| Value::unknown(ty.clone()));
    schema.block.mark_sensitive(&value.mark_each(&object.sensitive_paths, Marks::SENSITIVE))
}
