//! Paths as users write them.

use std::path::{Component, Path, PathBuf, is_separator};

/// Resolves `.` and `..` without asking the file system, so that `absent/../file` is `file`.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match (component, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(cleaned.pop()),
            _ => cleaned.push(component),
        }
    }
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned }
}

/// Replaces a leading `~` with the home directory. `None` for `~name`, or if there is no home directory.
pub fn expand_home(path: &str) -> Option<PathBuf> {
    match path.strip_prefix('~') {
        None => Some(path.into()),
        Some("") => std::env::home_dir(),
        Some(rest) if rest.starts_with(['/', '\\']) => {
            Some(std::env::home_dir()?.join(rest.trim_start_matches(is_separator)))
        }
        Some(_) => None,
    }
}
