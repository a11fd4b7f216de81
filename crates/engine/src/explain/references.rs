//! Following one reference to the variable, local, output or resource that it names.

use tempeh_addr::{InstanceKey, Mode, Name, Reference, Referent, ResourceAddr};
use tempeh_config::ModuleId;
use tempeh_config::module::{Repetition, Resource, Variable};
use tempeh_plan::{Action, LinkKind};
use tempeh_syntax::{Span, Traversal};

use super::frame::Frame;
use super::path::{Path, PathStep, differs_at, is_unknown_at, spell, split_first};
use super::repetition::{find_member, split_instance_key};
use super::{Cause, ChangeRange, Explainer, Weight, best_weight};
use crate::evaluator::{InstanceScope, Member};
use crate::graph::Kind;
use crate::ids::{ChangeId, NodeId, Ordinal};
use crate::with_stack;

impl Explainer<'_> {
    /// What gives the part of a reference's value at `path`.
    pub(super) fn trace_reference(&mut self, frame: Frame<'_>, traversal: &Traversal, path: &Path) -> Vec<Cause> {
        if let Some(iteration) = frame.iteration_declaring(&traversal.root) {
            let path = path_in_referent(traversal, 0, path);
            let path = iteration.path_in_collection(&traversal.root, &path);
            return self.trace_expression(iteration.outer, iteration.source, &path);
        }
        let Ok(reference) = Reference::parse(traversal) else { return Vec::new() };
        let scope = frame.scope;
        let path = path_in_referent(traversal, reference.steps, path);
        if reference.referent == Referent::EachValue
            && let Some(Repetition::ForEach(collection)) = frame.repetition
            && let InstanceKey::Str(key) = scope.key()
        {
            let path = PathStep::key(&key).followed_by(&path);
            return self.trace_expression(Frame::of_module(scope), collection, &path);
        }
        if let Referent::Module(name) = &reference.referent {
            return self.trace_module_call(&scope, name, &path);
        }
        let Some(id) = self.evaluator.graph.module(scope.module).named(&reference.referent) else { return Vec::new() };
        self.trace_named_value(id, scope.ordinal, &path).into_iter().collect()
    }

    fn trace_module_call(&mut self, scope: &InstanceScope<'_>, name: &Name, path: &Path) -> Vec<Cause> {
        let caller = &self.evaluator.graph.config[scope.module];
        let Some(&child) = caller.children.get(name) else { return Vec::new() };
        let Some(call) = caller.module.calls.get(name) else { return Vec::new() };
        if path == [PathStep::Keys] {
            let cause = self.trace_instance_keys(scope, &format!("module.{name}"), &call.repetition);
            return cause.into_iter().collect();
        }
        let memo_key = (child, scope.ordinal, path.to_vec());
        if let Some(causes) = self.memo.module_calls.get(&memo_key) {
            return causes.clone();
        }

        let (key, path_in_instance) = split_instance_key(&call.repetition, path);
        let expansion = self.evaluator.expansion(child);
        let instances: Vec<Ordinal> = match key {
            Some(key) => expansion.find(scope.ordinal, &key).into_iter().collect(),
            None => expansion.under(scope.ordinal).into_iter().flatten().collect(),
        };
        let (to_output, path_in_output) = split_first(path_in_instance);
        let outputs = self.outputs_named_by(child, to_output);
        let mut causes = Vec::new();
        for instance in instances {
            for &output in &outputs {
                causes.extend(self.trace_named_value(output, instance, path_in_output));
            }
        }
        let causes = self.abridge(causes);
        self.memo.module_calls.insert(memo_key, causes.clone());
        causes
    }

    fn outputs_named_by(&self, module: ModuleId, step: &PathStep) -> Vec<NodeId> {
        // Which outputs a module has never changes.
        if *step == PathStep::Keys {
            return Vec::new();
        }
        let nodes = self.evaluator.graph.module(module);
        match step.name() {
            Some(name) => nodes.output(name).into_iter().collect(),
            None => nodes.outputs.iter().map(|(_, id)| *id).collect(),
        }
    }

    /// What gives a part of a local, output, variable or resource in one module instance.
    fn trace_named_value(&mut self, id: NodeId, ordinal: Ordinal, path: &Path) -> Option<Cause> {
        let memo_key = (id, ordinal, path.to_vec());
        if let Some(&cause) = self.memo.named_values.get(&memo_key) {
            return cause;
        }
        let node = &self.evaluator.graph[id];
        let scope = self.evaluator.scope(node.module, ordinal);
        let prefix = scope.module_addr.prefix();
        let cause = with_stack(|| match &node.kind {
            Kind::Local(local) => {
                let causes = self.trace_expression(Frame::of_module(scope), &local.expr, path);
                self.pass_through(&format!("{prefix}local.{}", local.name), local.span, &causes)
            }
            Kind::Output(output) => {
                let causes = self.trace_expression(Frame::of_module(scope), &output.expr, path);
                self.pass_through(&format!("{prefix}{}", output.name), output.expr.span, &causes)
            }
            Kind::Variable(variable) => self.trace_variable(&scope, variable, path),
            Kind::Resource(resource) => self.trace_resource(&scope, id, resource.config?, path),
            _ => None,
        });
        self.memo.named_values.insert(memo_key, cause);
        cause
    }

    /// The link for a name that only passes a value on. A name whose value has no cause gets no link.
    pub(super) fn pass_through(&mut self, name: &str, span: Span, causes: &[Cause]) -> Option<Cause> {
        let weight = best_weight(causes)?;
        let link = self.add_link_to_best(LinkKind::Reference, format!("it comes through {name}"), span, causes);
        Some(Cause { weight, link })
    }

    fn trace_variable(&mut self, scope: &InstanceScope<'_>, variable: &Variable, path: &Path) -> Option<Cause> {
        let name = format!("{}var.{}", scope.module_addr.prefix(), variable.name);
        if let Some((_, call)) = self.evaluator.graph.config.call(scope.module)
            && let Some(caller) = scope.caller()
        {
            let argument = call.arguments.get(&variable.name)?;
            let causes = self.trace_expression(Frame::of_instance(caller, &call.repetition), &argument.expr, path);
            return self.pass_through(&name, argument.name_span, &causes);
        }
        let text = if let Some(origin) = self.plan.variable_origins.get(&variable.name) {
            format!("it uses {name}, which is set {origin}")
        } else if self.plan.variables.contains_key(&variable.name) {
            format!("it uses {name}, which was given a value")
        } else {
            format!("it uses {name}, which has its default")
        };
        let link = self.add_link(LinkKind::Variable, text, variable.span, Vec::new());
        Some(Cause { weight: Weight::Feeds, link })
    }

    /// The changes to the instances that a path into a resource names, and the path into each of their objects.
    pub(super) fn changes_named_by<'p>(
        &self,
        scope: &InstanceScope<'_>,
        addr: &ResourceAddr,
        path: &'p Path,
    ) -> (ChangeRange, &'p Path) {
        let config = self.evaluator.graph.config[scope.module].module.resources.get(&addr.name);
        let repetition = config.map_or(&Repetition::Single, |config| &config.repetition);
        let (key, path_in_object) = split_instance_key(repetition, path);
        let changes = match key {
            Some(key) => self.change_of_instance(&addr.instance(key)).map(ChangeRange::of_one).unwrap_or_default(),
            None => self.changes_of_resource(addr),
        };
        (changes, path_in_object)
    }

    fn trace_resource(
        &mut self,
        scope: &InstanceScope<'_>,
        id: NodeId,
        config: &Resource,
        path: &Path,
    ) -> Option<Cause> {
        if path == [PathStep::Keys] {
            return self.trace_instance_keys(scope, &config.name.to_string(), &config.repetition);
        }
        let addr = scope.resource_addr(&config.name);
        let (changes, path_in_object) = self.changes_named_by(scope, &addr, path);
        let mut text = format!("it uses {addr}{}", spell(path));
        let causes;
        let weight;
        // A data source that was read while planning has no change in the plan.
        if changes.is_empty() && config.name.mode == Mode::Data {
            text.push_str(", which is read at every plan");
            causes = self.trace_data_source_arguments(scope, id, config, path);
            weight = best_weight(&causes).unwrap_or(Weight::Feeds);
        } else if changes.is_empty() {
            let instance = split_instance_key(&config.repetition, path).0.map(|key| addr.instance(key));
            causes = self.drift_of_resource(&addr, instance.as_ref(), path_in_object);
            weight = best_weight(&causes)?;
        } else {
            causes = self.trace_attribute_of_each(&changes, path_in_object);
            weight = best_weight(&causes)?;
        }
        Some(Cause { weight, link: self.add_link_to_best(LinkKind::Reference, text, config.span, &causes) })
    }

    /// What gives the arguments of a data source that has been read.
    fn trace_data_source_arguments(
        &mut self,
        scope: &InstanceScope<'_>,
        id: NodeId,
        config: &Resource,
        path: &Path,
    ) -> Vec<Cause> {
        let (key, _) = split_instance_key(&config.repetition, path);
        let most_followed = self.most_followed();
        let members = self.members(id, &config.repetition, scope);
        let followed: Vec<Member> = match key {
            Some(key) => find_member(members, &key).cloned().into_iter().collect(),
            None => members.iter().take(most_followed).cloned().collect(),
        };
        let mut causes = Vec::new();
        for member in &followed {
            let frame = Frame::of_instance(scope.with_member(member), &config.repetition);
            causes.extend(self.trace_body(frame, &config.body, &[]));
        }
        // It could not have been read with anything unknown.
        causes.retain(|cause| !cause.is_unknown());
        self.abridge(causes)
    }

    /// Follows the first few instances in which a part changes. If it is unknown in some, only those count.
    fn trace_attribute_of_each(&mut self, changes: &ChangeRange, path: &Path) -> Vec<Cause> {
        let has_unknown = !self.is_thorough && changes.iter().any(|id| is_unknown_at(&self.change(id).after, path));
        let mut causes = Vec::new();
        for id in changes.iter() {
            if has_unknown && !is_unknown_at(&self.change(id).after, path) {
                continue;
            }
            match self.plan.forecast_read(&self.change(id).addr.instance) {
                Some(read) => causes.extend(self.trace_forecast(id, read, path)),
                None => causes.extend(self.trace_attribute(id, path)),
            }
            if causes.len() >= self.most_followed() {
                break;
            }
        }
        if self.is_thorough { self.abridge(causes) } else { causes }
    }

    /// Why a part of one instance is unknown or different, if it is.
    fn trace_attribute(&mut self, id: ChangeId, path: &Path) -> Option<Cause> {
        let change = self.change(id);
        let weight = if is_unknown_at(&change.after, path) {
            Weight::Unknown
        } else if change.addr.deposed.is_some() {
            return None;
        } else if change.action != Action::NoOp && differs_at(change, path) {
            Weight::Changes
        } else {
            // The plan leaves this part as it has found it.
            return self.drift_of_used_part(&change.addr.instance, path);
        };
        let link = match self.explain_argument(id, path) {
            Some(cause) => cause.link,
            // The provider computes this part, so the change as a whole is the cause.
            None => self.explain_change(id),
        };
        Some(Cause { weight, link })
    }
}

/// Turns a path into a traversal's value into a path into what the traversal's first `naming_steps` steps name.
/// `.ip` in `local.hosts[0]` is `[0].ip` in `local.hosts`.
fn path_in_referent(traversal: &Traversal, naming_steps: usize, path: &Path) -> Vec<PathStep> {
    let own_steps = traversal.steps[naming_steps..].iter().map(|step| PathStep::To(step.kind.clone()));
    own_steps.chain(path.iter().cloned()).collect()
}
