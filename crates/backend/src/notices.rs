//! What the user is told after a crash.

use tempeh_state::journal::Interrupted;
use tempeh_state::{ObjectAddr, Operation};
use tempeh_syntax::Diagnostic;

use crate::LockInfo;

pub(crate) fn took_over(LockInfo { id, who, created, .. }: &LockInfo) -> Diagnostic {
    let detail = format!("The process that took the lock {id} ({who}, at {created}) is no longer running.");
    Diagnostic::warning("Took over an abandoned lock", detail)
}

pub(crate) fn journal_is_local(remote: &str, problem: &str, local: &str) -> Diagnostic {
    let detail = format!(
        "Writing {remote} is not allowed: {problem}. The journal is kept in {local} instead, and snapshots are \
         uploaded while the apply runs. If this machine is lost, so are the last seconds of its work."
    );
    Diagnostic::warning("The journal cannot be kept beside the state", detail)
}

pub(crate) fn journal_is_unreadable(remote: &str, problem: &str, local: &str) -> Diagnostic {
    let detail = format!(
        "Reading {remote} is not allowed: {problem}. If an apply with more permissions was cut short, this command \
         does not see its work. An apply with these permissions keeps its journal in {local}, and uploads snapshots \
         while it runs. Allow reading, writing and deleting those names."
    );
    Diagnostic::warning("The journal beside the state cannot be read", detail)
}

pub(crate) fn recovered(objects: usize, journal: &str) -> Diagnostic {
    let count = if objects == 1 { "one object".into() } else { format!("{objects} objects") };
    let detail =
        format!("An apply ended before it could save the state. Its changes to {count} were read from {journal}.");
    Diagnostic::warning("Recovered work from the journal", detail)
}

/// The address and the word "interrupted" share the summary, which is never wrapped.
pub(crate) fn interrupted(Interrupted { addr, operation, .. }: &Interrupted) -> Diagnostic {
    let (doing, advice) = match operation {
        Operation::Create => (
            "creation",
            "The object may exist although the state does not hold it. Look for it: if it is there, import it or \
             delete it. This notice ends when an apply creates the object, when it is imported, or when \
             \"tempeh state rm\" is given its address.",
        ),
        Operation::Update => {
            ("update", "The object may be partly changed. A refresh finds out, and the next apply settles it.")
        }
        Operation::Delete => {
            ("deletion", "The object may be gone. A refresh finds out, and the next apply settles it.")
        }
    };
    Diagnostic::warning(format!("The {doing} of {addr} was interrupted"), advice)
}

pub(crate) fn unmatched(objects: &[ObjectAddr], state: &str, journal: &str) -> Diagnostic {
    let mut lines: Vec<String> =
        objects.iter().map(|addr| format!("\n  {addr}, changed by an interrupted apply")).collect();
    if lines.is_empty() {
        lines.push("\n  the objects in the damaged lines, which cannot be read".into());
    }
    let detail = format!(
        "An apply ended before it could save its work. Since then {state} was replaced, or the journal was damaged, \
         so not all of the journal was replayed. The state may be wrong about what it recorded:{}\n\n\
         Check those objects, and import any that the state lacks. Their attributes are in {journal}. \
         When the state is next saved, that file is kept, with \"unmatched\" in its name.",
        lines.concat()
    );
    Diagnostic::warning("The journal does not match the state", detail)
}
