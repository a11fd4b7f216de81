//! Why an instance exists or does not: the `count`, `for_each` or `enabled` of its block or of a module around it.

use tempeh_addr::{InstanceKey, ModuleInstance};
use tempeh_config::module::Repetition;
use tempeh_plan::{Change, LinkId, LinkKind};
use tempeh_syntax::{Expr, StepKind};

use super::changes::Declaration;
use super::frame::Frame;
use super::path::{Path, PathStep};
use super::{Cause, Explainer};
use crate::evaluator::{InstanceScope, Member};
use crate::ids::NodeId;

/// The argument that decides which instances a block has.
struct RepetitionArgument<'a> {
    name: &'static str,
    expr: &'a Expr,
    /// The part of its value that decides. Of a `for_each`, only the keys do.
    path: &'static Path,
}

impl<'a> RepetitionArgument<'a> {
    fn of(repetition: &'a Repetition) -> Option<Self> {
        match repetition {
            Repetition::Count(expr) => Some(Self { name: "count", expr, path: &[] }),
            Repetition::ForEach(expr) => Some(Self { name: "for_each", expr, path: &[PathStep::Keys] }),
            Repetition::Enabled(expr) => Some(Self { name: "enabled", expr, path: &[] }),
            Repetition::Single => None,
        }
    }
}

impl Explainer<'_> {
    /// The instances that a resource block declares in one module instance, in key order.
    pub(super) fn members(&mut self, id: NodeId, repetition: &Repetition, scope: &InstanceScope<'_>) -> &[Member] {
        let expand = || self.evaluator.known_members(repetition, scope).unwrap_or_default();
        self.memo.members.entry((id, scope.ordinal)).or_insert_with(expand)
    }

    /// The declared instance that a change is to, if there is one.
    pub(super) fn member_of(&mut self, declaration: Declaration<'_>, change: &Change) -> Option<Member> {
        let members = self.members(declaration.id, &declaration.config.repetition, &declaration.scope?);
        find_member(members, &change.addr.instance.key).cloned()
    }

    /// A link such as "its count now includes it", where `predicate` is all after "count".
    pub(super) fn explain_membership(&mut self, declaration: Declaration<'_>, predicate: &str) -> LinkId {
        self.explain_repetition("its", &declaration.config.repetition, declaration.scope, predicate)
    }

    /// Blames the outermost call in a module's address whose instance is gone.
    pub(super) fn explain_missing_module(&mut self, addr: &ModuleInstance) -> LinkId {
        let evaluator = self.evaluator;
        let steps = addr.steps();
        for (depth, step) in steps.iter().enumerate().rev() {
            let caller: ModuleInstance = steps[..depth].iter().cloned().collect();
            let Ok(scope) = evaluator.locate(&caller) else { continue };
            let call = evaluator.graph.config[scope.module].module.calls.get(&step.name);
            let repetition = call.map_or(&Repetition::Single, |call| &call.repetition);
            let owner = format!("module.{}'s", step.name);
            let predicate = format!("no longer includes {}", step.key);
            return self.explain_repetition(&owner, repetition, Some(scope), predicate.trim_end());
        }
        self.add_fact(LinkKind::Setting, "its module is gone")
    }

    fn explain_repetition(
        &mut self,
        owner: &str,
        repetition: &Repetition,
        scope: Option<InstanceScope<'_>>,
        predicate: &str,
    ) -> LinkId {
        let Some(argument) = RepetitionArgument::of(repetition) else {
            return self.add_fact(LinkKind::Setting, format!("{owner} block has no count or for_each"));
        };
        let causes = match scope {
            Some(scope) => self.trace_expression(Frame::of_module(scope), argument.expr, argument.path),
            None => Vec::new(),
        };
        let text = format!("{owner} {} {predicate}", argument.name);
        self.add_link_to_best(LinkKind::Argument, text, argument.expr.span, &causes)
    }

    /// What decides which instances a block has, for a use such as `length(aws_subnet.all)`.
    pub(super) fn trace_instance_keys(
        &mut self,
        scope: &InstanceScope<'_>,
        block: &str,
        repetition: &Repetition,
    ) -> Option<Cause> {
        let argument = RepetitionArgument::of(repetition)?;
        let name = format!("the {} of {}{block}", argument.name, scope.module_addr.prefix());
        let causes = self.trace_expression(Frame::of_module(*scope), argument.expr, argument.path);
        self.pass_through(&name, argument.expr.span, &causes)
    }
}

/// `members` must be in key order.
pub(super) fn find_member<'m>(members: &'m [Member], key: &InstanceKey) -> Option<&'m Member> {
    let position = members.binary_search_by(|member| member.key.cmp(key)).ok()?;
    Some(&members[position])
}

/// Splits a path into a resource or a module call into an instance's key and the path into that instance. There is no
/// key if the path may lead to any instance.
pub(super) fn split_instance_key<'p>(repetition: &Repetition, path: &'p Path) -> (Option<InstanceKey>, &'p Path) {
    let (first, rest) = match path.split_first() {
        Some((first, rest)) => (Some(first), rest),
        None => (None, path),
    };
    match (repetition, first) {
        // A splat treats a single object as a list of one.
        (Repetition::Single | Repetition::Enabled(_), Some(PathStep::Each | PathStep::To(StepKind::Index(0)))) => {
            (Some(InstanceKey::None), rest)
        }
        (Repetition::Single | Repetition::Enabled(_), _) => (Some(InstanceKey::None), path),
        (Repetition::ForEach(_), Some(PathStep::To(StepKind::Attr(key) | StepKind::Key(key)))) => {
            (Some(InstanceKey::Str(key.clone())), rest)
        }
        (Repetition::ForEach(_), Some(PathStep::To(StepKind::Index(index)))) => {
            (Some(InstanceKey::Str(index.to_string().into())), rest)
        }
        (Repetition::Count(_), Some(PathStep::To(StepKind::Index(index)))) => (Some(InstanceKey::Int(*index)), rest),
        _ => (None, rest),
    }
}
