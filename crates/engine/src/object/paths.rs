//! Paths into an object, and what its schema says along them.

use tempeh_syntax::StepKind;
use tempeh_value::schema::{Block, Member};
use tempeh_value::{Path, Step, Value};

/// A path from a reference's steps.
pub(crate) fn path_of<'a>(steps: impl IntoIterator<Item = &'a StepKind>) -> Path {
    let step = |step: &StepKind| match step {
        StepKind::Attr(name) => Step::Attr(name.clone()),
        StepKind::Index(index) => Step::index(*index),
        StepKind::Key(key) => Step::Index(Value::string(key.clone())),
    };
    steps.into_iter().map(step).collect()
}

/// The schema's members along a path, each with how many steps lead up to and include it.
fn members_along<'a>(block: &'a Block, path: &'a Path) -> impl Iterator<Item = (usize, &'a Member)> {
    let at = |block: &'a Block, depth: usize| Some((depth + 1, block.member(path.get(depth)?.name()?)?));
    std::iter::successors(at(block, 0), move |(depth, member)| {
        member.nested().and_then(|(block, nesting)| at(block, depth + usize::from(!nesting.is_single())))
    })
}

/// How many of a path's steps lead to an argument rather than into its value.
pub(crate) fn depth_in(block: &Block, path: &Path) -> usize {
    members_along(block, path).last().map_or(0, |(depth, _)| depth)
}

pub(crate) fn is_write_only(block: &Block, path: &Path) -> bool {
    members_along(block, path).any(|(_, member)| member.as_attribute().is_some_and(|attribute| attribute.write_only))
}
