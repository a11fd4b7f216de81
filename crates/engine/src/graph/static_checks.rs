//! Mistakes in a reference that show without evaluating it, so that neither `try` nor `count = 0` hides them.

use tempeh_config::addr::{Reference, Referent};
use tempeh_syntax::{Diagnostic, Step, StepKind, did_you_mean};
use tempeh_value::Type;
use tempeh_value::schema::{Block, Member, Nesting};

/// `depends_on` may name an instance, and one output of a module, but nothing inside them.
pub(super) fn whole_object(Reference { referent, span, .. }: &Reference, rest: &[Step]) -> Result<(), Diagnostic> {
    let is_attr = |index: usize| rest.get(index).map(|step| matches!(step.kind, StepKind::Attr(_)));
    let key = usize::from(is_attr(0) == Some(false));
    let allowed = match referent {
        Referent::Resource(_) => key,
        Referent::Module(_) => key + usize::from(is_attr(key) == Some(true)),
        _ => 0,
    };
    if rest.len() <= allowed {
        return Ok(());
    }
    Err(Diagnostic::error("Invalid depends_on reference", format!("Name the whole of {referent}, not a part."))
        .at(*span))
}

/// The first thing wrong with, or deprecated on, a path into an object of this schema.
pub(super) fn attribute_path(schema: &Block, steps: &[Step]) -> Option<Diagnostic> {
    let (step, rest) = steps.split_first()?;
    let StepKind::Attr(name) = &step.kind else {
        return Some(
            Diagnostic::error("Invalid index operation", "Only .NAME can follow an object here.").at(step.span),
        );
    };
    match schema.member(name) {
        None => Some(unsupported(name, schema.members().map(|(name, _)| name), step)),
        Some(Member::Attribute(attribute)) => type_path(&attribute.ty, rest).or_else(|| {
            let detail =
                || format!("The provider has deprecated {name:?}. Its documentation says what to use instead.");
            attribute.deprecated.then(|| Diagnostic::warning("Deprecated attribute", detail()).at(step.span))
        }),
        Some(Member::Block(nested)) => match (nested.nesting, rest.split_first()?) {
            (Nesting::Single | Nesting::Group, _) => attribute_path(&nested.block, rest),
            (Nesting::Set, (next, _)) => Some(not_indexable(name, "set", "use a for expression", next)),
            (Nesting::List, (next, _)) if matches!(next.kind, StepKind::Attr(_)) => {
                Some(not_indexable(name, "list", "choose one with [0], or all with [*]", next))
            }
            (Nesting::List | Nesting::Map, (_, rest)) => attribute_path(&nested.block, rest),
        },
    }
}

fn type_path(ty: &Type, steps: &[Step]) -> Option<Diagnostic> {
    let (step, rest) = steps.split_first()?;
    match (ty, &step.kind) {
        (Type::Object(object), StepKind::Attr(name) | StepKind::Key(name)) => match object.get(name) {
            Some(ty) => type_path(ty, rest),
            None => Some(unsupported(name, object.names().iter(), step)),
        },
        (Type::Map(element), _) | (Type::List(element), StepKind::Index(_) | StepKind::Key(_)) => {
            type_path(element, rest)
        }
        (Type::Dynamic | Type::Tuple(_), _) => None,
        _ => {
            let summary =
                if matches!(step.kind, StepKind::Attr(_)) { "Unsupported attribute" } else { "Invalid index" };
            Some(Diagnostic::error(summary, format!("A value of type {ty} has no {}.", step.kind)).at(step.span))
        }
    }
}

fn unsupported<'a>(name: &str, names: impl Iterator<Item = &'a tempeh_syntax::Name>, step: &Step) -> Diagnostic {
    let detail = format!("This object has no attribute {name:?}.{}", did_you_mean(name, names));
    Diagnostic::error("Unsupported attribute", detail).at(step.span)
}

fn not_indexable(name: &str, collection: &str, advice: &str, step: &Step) -> Diagnostic {
    Diagnostic::error("Invalid operation", format!("{name:?} is a {collection} of blocks: {advice}.")).at(step.span)
}
