//! Finding the folders that hold configuration.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::WalkBuilder;
use tempeh_config::is_configuration_file;
use tempeh_syntax::{Diagnostic, cannot};

use crate::Pattern;

/// Their paths from `top`, with slashes. Those that are hidden, that a `.gitignore` names, or that lie behind a link are
/// left out.
pub(crate) fn with_configuration(top: &Path, excluded: &[Pattern]) -> Result<BTreeSet<String>, Diagnostic> {
    // What only this machine ignores would make machines disagree.
    let walk = WalkBuilder::new(top).require_git(false).ignore(false).git_global(false).git_exclude(false).build();
    let mut folders = BTreeSet::new();
    for entry in walk {
        let entry = match entry {
            Ok(entry) => entry,
            Err(ignore::Error::WithPath { path, .. }) if is_excluded(&name_of(top, &path), excluded) => continue,
            Err(error) => return Err(cannot("search", top)(error)),
        };
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        if !is_folder
            && is_configuration_file(&entry.file_name().to_string_lossy())
            && let Some(folder) = entry.path().parent()
        {
            folders.insert(name_of(top, folder));
        }
    }
    Ok(folders)
}

/// Whether a pattern names the folder, or one around it.
pub(crate) fn is_excluded(folder: &str, excluded: &[Pattern]) -> bool {
    let around = folder.match_indices('/').map(|(end, _)| &folder[..end]);
    around.chain([folder]).any(|folder| excluded.iter().any(|pattern| pattern.matches_folder(folder)))
}

pub(crate) fn is_example(folder: &str) -> bool {
    folder.split('/').any(|name| matches!(name, "example" | "examples"))
}

/// Whether it is where modules are kept by custom.
pub(crate) fn is_among_modules(folder: &str) -> bool {
    folder.split('/').any(|name| name == "modules")
}

fn name_of(top: &Path, folder: &Path) -> String {
    let names: Vec<_> = folder.strip_prefix(top).unwrap_or(folder).iter().map(|name| name.to_string_lossy()).collect();
    if names.is_empty() { ".".into() } else { names.join("/") }
}
