//! The files that differ from a commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tempeh_platform::EnvVars;
use tempeh_syntax::{Diagnostic, cannot};

/// The absolute paths of the files, anywhere in the repository around `folder`, that are changed, added or deleted.
/// Those that are not committed yet count, unless they are ignored.
pub(crate) fn changed_files(folder: &Path, commit: &str, env_vars: &EnvVars) -> Result<BTreeSet<PathBuf>, Diagnostic> {
    let git = |folder: &Path, arguments: &[&str]| {
        let output =
            env_vars.command("git").current_dir(folder).args(arguments).output().map_err(cannot("run", "git"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let detail =
            format!("git cannot compare with {commit:?}. In a shallow clone, fetch it first.\n{}", said.trim());
        Err(Diagnostic::error("Cannot tell what has changed", detail))
    };
    let up = git(folder, &["rev-parse", "--show-cdup"])?;
    let top = tempeh_platform::paths::clean(&folder.join(up.trim_end()));
    let id = git(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{commit}}")])?;
    let changed = git(&top, &["diff", "--name-only", "--no-renames", "--no-relative", "-z", id.trim_end(), "--"])?;
    let untracked = git(&top, &["ls-files", "--others", "--exclude-standard", "-z"])?;
    let names = changed.split_terminator('\0').chain(untracked.split_terminator('\0'));
    Ok(names.map(|name| top.join(name)).collect())
}
