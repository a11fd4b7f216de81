//! `all`: one command over every root module under the folder.

mod apply;
mod each;
mod list;
mod plan;
mod saved;
mod show;
mod together;
mod why;

use std::num::NonZeroUsize;

use tempeh_roots::Filter;
use tempeh_syntax::Diagnostic;

pub(super) use self::apply::{APPLY, DESTROY};
pub(super) use self::each::{INIT, OUTPUT, VALIDATE};
pub(super) use self::list::LIST;
pub(super) use self::plan::PLAN;
pub(super) use self::show::SHOW;
pub(super) use self::why::WHY;
use crate::args::{CommandLine, Flag, Kind, usage};

const BY_PATH: &[Flag] = &[Flag::text("root", "PATTERN", "Cover only the roots whose path matches. Repeatable.")];

const FILTER: &[Flag] = &[
    Flag::text("changed", "GITREF", "Cover only the roots that differ from this commit, and those that follow them."),
    Flag::text("shard", "K/N", "Cover only the Kth of N parts. Linked roots stay together."),
];

const JOBS: &[Flag] =
    &[Flag::new("jobs", Kind::Count, "How many roots to work on at once. By default, as cores and memory allow.")];

/// Which roots a command covers, and how many at once.
struct RootArgs {
    filter: Filter,
    jobs: Option<NonZeroUsize>,
}

impl RootArgs {
    fn read(line: &CommandLine) -> Result<Self, Diagnostic> {
        let pattern = |text: &str| text.to_owned().try_into().map_err(|error| usage(format!("-root: {error}.")));
        // A variable that a pipeline has failed to set must not widen the selection.
        if let Some(flag) = ["root", "changed", "shard"].into_iter().find(|flag| line.values(flag).any(str::is_empty)) {
            return Err(usage(format!("-{flag} needs a value.")));
        }
        let filter = Filter {
            patterns: line.values("root").map(pattern).collect::<Result<_, _>>()?,
            changed_since: line.text("changed"),
            shard: line.value("shard").map(str::parse).transpose().map_err(usage)?,
        };
        Ok(Self { filter, jobs: line.count("jobs") })
    }
}
