//! Narrowing an expression down to the references that give one part of its value.

use tempeh_config::module::Repetition;
use tempeh_config::traversals;
use tempeh_lang::eval;
use tempeh_plan::LinkKind;
use tempeh_syntax::{Call, Expr, ExprKind, Postfix, PostfixOp, StepKind};

use super::{Cause, Explainer, Trail, Weight, is_unknown_at};
use crate::eval::{InstanceScope, key_step};

/// Functions whose result is one of their arguments, or is made of their parts under the same keys.
const TRANSPARENT: [&str; 8] = ["merge", "try", "coalesce", "tomap", "tolist", "toset", "sensitive", "nonsensitive"];
const IMPURE: [&str; 3] = ["timestamp", "uuid", "bcrypt"];

impl Explainer<'_> {
    /// What gives the part of the expression's value at `trail`. `each` refers to `repetition`.
    pub(super) fn expression(
        &mut self,
        scope: &InstanceScope<'_>,
        repetition: Option<&Repetition>,
        expr: &Expr,
        trail: &Trail,
    ) -> Vec<Cause> {
        let mut causes = match &expr.kind {
            ExprKind::Traversal(traversal) => return self.traversal(scope, repetition, traversal, trail),
            ExprKind::Call(call) if IMPURE.contains(&call.name.as_str()) => {
                let text = format!("{}() gives a new result at every apply", call.name);
                return vec![(Weight::Unknown, self.link(LinkKind::Computed, text, expr.span, Vec::new()))];
            }
            ExprKind::For(_) | ExprKind::Join(_) => traversals(expr)
                .iter()
                .flat_map(|traversal| self.traversal(scope, repetition, traversal, &[]))
                .collect(),
            _ => {
                let parts = contributors(scope, expr, trail);
                parts
                    .iter()
                    .flat_map(|(part, trail)| self.expression(scope, repetition, part, trail))
                    .collect::<Vec<_>>()
            }
        };
        // An unknown that does not reach the result, as inside `length`, causes nothing.
        if causes.iter().any(|(weight, _)| *weight == Weight::Unknown)
            && eval(expr, scope).is_ok_and(|it| !is_unknown_at(&it, trail))
        {
            causes.retain(|(weight, _)| *weight != Weight::Unknown);
        }
        causes
    }
}

type Parts<'e> = Vec<(&'e Expr, Vec<Option<StepKind>>)>;

fn whole<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Parts<'e> {
    exprs.into_iter().map(|expr| (expr, Vec::new())).collect()
}

/// The sub-expressions that matter to the part at `trail`, each with the part of it that does.
fn contributors<'e>(scope: &InstanceScope<'_>, expr: &'e Expr, trail: &Trail) -> Parts<'e> {
    let (first, rest) = trail.split_first().map_or((None, trail), |(first, rest)| (first.as_ref(), rest));
    match &expr.kind {
        ExprKind::Wrap(inner) | ExprKind::Parens(inner) => vec![(inner, trail.to_vec())],
        ExprKind::JsonString(string) => string.template.iter().map(|template| (template, trail.to_vec())).collect(),
        ExprKind::Unary(_, operand) => whole([&**operand]),
        ExprKind::Template(parts) => whole(parts.iter()),
        ExprKind::Binary(chain) => {
            whole([&chain.first].into_iter().chain(chain.rest.iter().map(|(_, operand)| operand)))
        }
        ExprKind::Tuple(items) => {
            let is_wanted = |index: &i64| !matches!(first, Some(StepKind::Index(wanted)) if wanted != index);
            (0..)
                .zip(items.iter())
                .filter(|(index, _)| is_wanted(index))
                .map(|(_, item)| (item, rest.to_vec()))
                .collect()
        }
        ExprKind::Object(items) | ExprKind::JsonObject(items) => {
            let is_wanted = |key: &Expr| match (first, key_step(key, scope)) {
                (Some(StepKind::Attr(wanted) | StepKind::Key(wanted)), Ok(StepKind::Key(key))) => *wanted == key,
                _ => true,
            };
            let wanted = items.iter().filter(|item| is_wanted(&item.key));
            wanted.flat_map(|item| [(&item.key, Vec::new()), (&item.value, rest.to_vec())]).collect()
        }
        ExprKind::Conditional(choice) => {
            let branches =
                match eval(&choice.condition, scope).ok().filter(|it| !it.is_marked()).and_then(|it| it.as_bool()) {
                    Some(true) => vec![&choice.then],
                    Some(false) => vec![&choice.otherwise],
                    None => vec![&choice.then, &choice.otherwise],
                };
            [whole([&choice.condition]), branches.into_iter().map(|branch| (branch, trail.to_vec())).collect()].concat()
        }
        ExprKind::Postfix(postfix) => through_postfix(scope, postfix, trail),
        ExprKind::Call(call) => through_call(scope, call, trail),
        _ => Vec::new(),
    }
}

fn through_postfix<'e>(scope: &InstanceScope<'_>, postfix: &'e Postfix, trail: &Trail) -> Parts<'e> {
    let (mut inner, mut parts, mut has_splat) = (Vec::new(), Vec::new(), false);
    for op in &postfix.ops {
        inner.push(match op {
            PostfixOp::Step(step) => Some(step.kind.clone()),
            PostfixOp::Index(key, _) => {
                parts.push((key, Vec::new()));
                key_step(key, scope).ok()
            }
            PostfixOp::Splat { .. } => {
                has_splat = true;
                None
            }
        });
    }
    inner.extend(trail.iter().filter(|_| !has_splat).cloned());
    parts.push((&postfix.base, inner));
    parts
}

fn through_call<'e>(scope: &InstanceScope<'_>, call: &'e Call, trail: &Trail) -> Parts<'e> {
    match (call.name.as_str(), &call.args[..]) {
        _ if call.expand_last => whole(&call.args),
        ("lookup", [map, key, default @ ..]) => {
            let inner = [key_step(key, scope).ok()].into_iter().chain(trail.iter().cloned()).collect();
            [whole([key].into_iter().chain(default)), vec![(map, inner)]].concat()
        }
        (name, args) if TRANSPARENT.contains(&name) => args.iter().map(|arg| (arg, trail.to_vec())).collect(),
        (_, args) => whole(args),
    }
}
