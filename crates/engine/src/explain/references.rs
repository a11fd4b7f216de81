//! Following one reference to the variable, local, output or resource that it names.

use std::ops::Range;

use tempeh_config::addr::{InstanceKey, Mode, Name, Reference, Referent, ResourceAddr, ResourceName};
use tempeh_config::module::{Repetition, Variable};
use tempeh_plan::{Action, LinkKind};
use tempeh_syntax::{Expr, Span, StepKind, Traversal};

use super::{Cause, Explainer, Trail, Weight, best, differs_at, is_unknown_at, spell, with_stack};
use crate::eval::InstanceScope;
use crate::graph::{Kind, NodeId};

impl Explainer<'_> {
    pub(super) fn traversal(
        &mut self,
        scope: &InstanceScope<'_>,
        repetition: Option<&Repetition>,
        traversal: &Traversal,
        trail: &Trail,
    ) -> Vec<Cause> {
        let Ok(Reference { referent, steps, .. }) = Reference::parse(traversal) else { return Vec::new() };
        let trail: Vec<_> =
            traversal.steps[steps..].iter().map(|step| Some(step.kind.clone())).chain(trail.iter().cloned()).collect();
        match (&referent, repetition, scope.key()) {
            (Referent::EachValue, Some(Repetition::ForEach(expr)), InstanceKey::Str(key)) => {
                self.expression(scope, None, expr, &[vec![Some(StepKind::Key(key))], trail].concat())
            }
            (Referent::Module(name), ..) => self.module_outputs(scope, name, &trail),
            _ => {
                let id = self.walk.graph.module(scope.module).named.get(&referent);
                id.and_then(|&id| self.value(id, scope.ordinal, &trail)).into_iter().collect()
            }
        }
    }

    fn module_outputs(&mut self, scope: &InstanceScope<'_>, name: &Name, trail: &Trail) -> Vec<Cause> {
        let (walk, caller) = (self.walk, &self.walk.graph.config[scope.module]);
        let (Some(&child), Some(call)) = (caller.children.get(name), caller.module.calls.get(name)) else {
            return Vec::new();
        };
        let (key, trail) = split_key(&call.repetition, trail);
        let ordinals = match key.map(|key| walk.expansion(child).find(scope.ordinal, &key)) {
            Some(found) => found.map_or(0..0, |ordinal| ordinal..ordinal + 1),
            None => walk.expansion(child).under(scope.ordinal),
        };
        let nodes = walk.graph.module(child);
        let (outputs, trail): (Vec<_>, _) = match trail {
            [Some(StepKind::Attr(output) | StepKind::Key(output)), rest @ ..] => {
                (nodes.output(output).into_iter().collect(), rest)
            }
            _ => (nodes.outputs.iter().map(|(_, id)| *id).collect(), trail.get(1..).unwrap_or_default()),
        };
        let all = ordinals.take(MAX_FOLLOWED).flat_map(|ordinal| outputs.iter().map(move |&id| (id, ordinal)));
        all.filter_map(|(id, ordinal)| self.value(id, ordinal, trail)).collect()
    }

    /// What gives a part of a node's value in one module instance.
    fn value(&mut self, id: NodeId, ordinal: usize, trail: &Trail) -> Option<Cause> {
        if let Some(&cause) = self.values.get(&(id, ordinal, trail.to_vec())) {
            return cause;
        }
        let scope = InstanceScope::new(self.walk, self.walk.graph[id].module, ordinal);
        let prefix = scope.module_addr().prefix();
        let cause = with_stack(|| match &self.walk.graph[id].kind {
            Kind::Local(local) => {
                self.through(&format!("{prefix}local.{}", local.name), local.span, &scope, None, &local.expr, trail)
            }
            Kind::Output(output) => {
                self.through(&format!("{prefix}{}", output.name), output.expr.span, &scope, None, &output.expr, trail)
            }
            Kind::Variable(variable) => self.variable(&scope, variable, trail),
            Kind::Resource(resource) => self.resource(&scope, &resource.addr.name, trail),
            _ => None,
        });
        self.values.insert((id, ordinal, trail.to_vec()), cause);
        cause
    }

    /// A named value that only passes on what its expression gives. One that leads to no origin is left out.
    fn through(
        &mut self,
        name: &str,
        span: Span,
        scope: &InstanceScope<'_>,
        repetition: Option<&Repetition>,
        expr: &Expr,
        trail: &Trail,
    ) -> Option<Cause> {
        let (weight, causes) = best(self.expression(scope, repetition, expr, trail))?;
        Some((weight, self.link(LinkKind::Reference, format!("it comes through {name}"), span, causes)))
    }

    fn variable(&mut self, scope: &InstanceScope<'_>, variable: &Variable, trail: &Trail) -> Option<Cause> {
        let name = format!("{}var.{}", scope.module_addr().prefix(), variable.name);
        if let Some(((_, call), caller)) = self.walk.graph.config.call(scope.module).zip(scope.caller()) {
            let argument = call.arguments.get(&variable.name)?;
            return self.through(&name, argument.name_span, &caller, Some(&call.repetition), &argument.expr, trail);
        }
        let text = match self.plan.variable_origins.get(&variable.name) {
            Some(origin) => format!("it uses {name}, which is set {origin}"),
            None if self.plan.variables.contains_key(&variable.name) => {
                format!("it uses {name}, which was given a value")
            }
            None => format!("it uses {name}, which has its default"),
        };
        Some((Weight::Feeds, self.link(LinkKind::Variable, text, variable.span, Vec::new())))
    }

    pub(super) fn resource_addr(&self, scope: &InstanceScope<'_>, name: &ResourceName) -> ResourceAddr {
        ResourceAddr {
            module: self.walk.expansion(scope.module).instances[scope.ordinal].addr.clone(),
            name: name.clone(),
        }
    }

    /// The positions in the plan of the instances that a trail into a resource names, and the rest of the trail.
    pub(super) fn instances<'t>(
        &self,
        scope: &InstanceScope<'_>,
        addr: &ResourceAddr,
        trail: &'t Trail,
    ) -> (Range<usize>, &'t Trail) {
        let config = self.walk.graph.config[scope.module].module.resources.get(&addr.name);
        let (key, rest) = split_key(config.map_or(&Repetition::Single, |config| &config.repetition), trail);
        let one = |key| self.position(&addr.instance(key)).map_or(0..0, |position| position..position + 1);
        (key.map_or_else(|| self.changes_of(addr), one), rest)
    }

    fn resource(&mut self, scope: &InstanceScope<'_>, name: &ResourceName, whole_trail: &Trail) -> Option<Cause> {
        let addr = self.resource_addr(scope, name);
        let (positions, trail) = self.instances(scope, &addr, whole_trail);
        let span = self.walk.graph.config[scope.module].module.resources.get(name).map(|config| config.span);
        if positions.is_empty() && name.mode == Mode::Data {
            let text = format!("it uses {addr}{}, which is read at every plan", spell(whole_trail));
            return Some((Weight::Feeds, self.link(LinkKind::Reference, text, span, Vec::new())));
        }
        let causes = positions.filter_map(|position| self.attribute(position, trail)).take(MAX_FOLLOWED).collect();
        let (weight, causes) = best(causes)?;
        Some((weight, self.link(LinkKind::Reference, format!("it uses {addr}{}", spell(whole_trail)), span, causes)))
    }

    /// Why a part of one instance is unknown or different, if it is.
    fn attribute(&mut self, position: usize, trail: &Trail) -> Option<Cause> {
        let change = &self.plan.changes[position];
        let weight = match change.action {
            _ if is_unknown_at(&change.after, trail) => Weight::Unknown,
            Action::NoOp => {
                let drift = self.drift(&change.addr.instance).filter(|drift| differs_at(drift, trail))?;
                let text = format!("{}{} was changed outside the engine", drift.addr, spell(trail));
                return Some((Weight::Changes, self.link(LinkKind::Drift, text, None, Vec::new())));
            }
            _ if change.addr.deposed.is_none() && differs_at(change, trail) => Weight::Changes,
            _ => return None,
        };
        Some((weight, self.argument(position, trail).map_or_else(|| self.change(position), |(_, link)| link)))
    }
}

/// How many instances one reference to all of them is followed into.
const MAX_FOLLOWED: usize = 5;

/// The one instance that a trail starts with, if it does, and the rest of it.
fn split_key<'t>(repetition: &Repetition, trail: &'t Trail) -> (Option<InstanceKey>, &'t Trail) {
    match (repetition, trail) {
        (Repetition::Single | Repetition::Enabled(_), [None, rest @ ..] | rest) => (Some(InstanceKey::None), rest),
        (Repetition::ForEach(_), [Some(StepKind::Attr(key) | StepKind::Key(key)), rest @ ..]) => {
            (Some(InstanceKey::Str(key.clone())), rest)
        }
        (Repetition::Count(_), [Some(StepKind::Index(index)), rest @ ..]) => (Some(InstanceKey::Int(*index)), rest),
        _ => (None, trail.get(1..).unwrap_or_default()),
    }
}
