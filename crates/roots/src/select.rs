//! Choosing roots: by path, by what has changed, and by shard.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use index_vec::IndexVec;
use tempeh_addr::Name;
use tempeh_config::is_configuration_file;
use tempeh_syntax::{Diagnostic, did_you_mean};
use tempeh_workdir::{Options, Outcome};

use crate::roots::{Links, assigned_name, reversed};
use crate::scan::Watched;
use crate::{Pattern, Repository, RootId, Roots, Shard, git, settings};

/// A root must pass each part that is given.
#[derive(Clone, Default)]
pub struct Filter {
    /// One of these must match.
    pub patterns: Vec<Pattern>,
    /// A commit, from which the root or one that it follows must differ.
    pub changed_since: Option<String>,
    pub shard: Option<Shard>,
}

pub(crate) type Chosen = IndexVec<RootId, bool>;

impl Roots {
    /// Which roots match one of the patterns, or all if there are none. A pattern that matches nothing is a mistake.
    pub fn matching(&self, patterns: &[Pattern]) -> Result<Chosen, Diagnostic> {
        if let Some(unused) = patterns.iter().find(|pattern| !self.ids().any(|id| pattern.matches(&self[id]))) {
            let hint = did_you_mean(&unused.text, self.ids().map(|id| self[id].name()));
            return Err(Diagnostic::error("No such root", format!("No root matches {:?}.{hint}", unused.text)));
        }
        Ok(self.ids().map(|id| patterns.is_empty() || patterns.iter().any(|it| it.matches(&self[id]))).collect())
    }
}

impl Repository {
    /// Which roots pass the filter. To look for changes, they must have been discovered with their files.
    pub fn select(&self, filter: &Filter, top: &Options) -> Outcome<Chosen> {
        self.check_variables(top)?;
        let mut chosen = self.roots.matching(&filter.patterns)?;
        if let Some(commit) = &filter.changed_since {
            let upstream: Links = match filter.shard {
                Some(_) => self.upstream_in_files.clone(),
                None => self.roots.ids().map(|id| self.roots.upstream(id).to_vec()).collect(),
            };
            let affected =
                with_followers(self.changed(git::changed_files(&self.top, commit, &top.env_vars)?), &upstream);
            chosen = chosen.iter().zip(affected).map(|(&matches, is_affected)| matches && is_affected).collect();
        }
        match filter.shard {
            Some(shard) => Ok(self.share_of(shard, &chosen, filter.changed_since.is_some())?),
            None => Ok(chosen),
        }
    }

    /// Each root gets only the variables that it declares, so a misspelt one would otherwise go unnoticed.
    fn check_variables(&self, top: &Options) -> Result<(), Diagnostic> {
        let declared: BTreeSet<&str> =
            self.roots.ids().flat_map(|id| &self.roots[id].variables).map(Name::as_str).collect();
        let Some(name) = top.variables.iter().filter_map(assigned_name).find(|name| !declared.contains(name)) else {
            return Ok(());
        };
        let detail = format!("-var sets {name:?}, which no root declares.{}", did_you_mean(name, declared));
        Err(Diagnostic::error("Value for undeclared variable", detail))
    }

    fn changed(&self, mut files: BTreeSet<PathBuf>) -> Chosen {
        files.retain(|file| !is_made_by_a_run(file.strip_prefix(&self.top).unwrap_or(file)));
        let watched = || self.scans.iter().filter_map(|scan| scan.watched.as_ref());
        let folders: BTreeSet<&Path> =
            self.folders.iter().chain(watched().flat_map(|it| &it.modules)).map(PathBuf::as_path).collect();
        let owner = |file: &PathBuf| file.ancestors().find_map(|folder| folders.get(folder).copied());
        let is_data = |file: &PathBuf| !file.file_name().is_some_and(|it| is_configuration_file(&it.to_string_lossy()));
        let changes = Changes {
            modules: files.iter().filter_map(owner).collect(),
            has_data: files.iter().any(is_data),
            has_settings: files.contains(&self.top.join(settings::FILE)),
            files: &files,
        };
        self.scans.iter().map(|scan| scan.watched.as_ref().is_none_or(|watched| changes.touch(watched))).collect()
    }
}

struct Changes<'a> {
    files: &'a BTreeSet<PathBuf>,
    /// For each file: the nearest folder around it that holds a module.
    modules: BTreeSet<&'a Path>,
    /// Whether any file is not configuration.
    has_data: bool,
    has_settings: bool,
}

impl Changes<'_> {
    fn touch(&self, watched: &Watched) -> bool {
        self.has_settings
            || (watched.is_everything && !self.files.is_empty())
            || (watched.reads_unknown_file && self.has_data)
            || watched
                .modules
                .iter()
                .any(|folder| self.modules.contains(folder.as_path()) || self.is_in_changed(folder))
            || watched.paths.iter().any(|path| self.is_in_changed(path) || self.holds_changed(path))
    }

    /// A submodule or a link is listed as one file, and stands for all that is behind it.
    fn is_in_changed(&self, path: &Path) -> bool {
        path.ancestors().any(|around| self.files.contains(around))
    }

    fn holds_changed(&self, folder: &Path) -> bool {
        self.files.range(folder.to_owned()..).next().is_some_and(|file| file.starts_with(folder))
    }
}

/// States and installed packages, where nobody has had git ignore them.
fn is_made_by_a_run(file: &Path) -> bool {
    file.iter().map(|name| name.to_string_lossy()).any(|name| name == ".terraform" || name.contains(".tfstate"))
}

fn with_followers(mut chosen: Chosen, upstream: &Links) -> Chosen {
    let downstream = reversed(upstream);
    let mut pending: Vec<RootId> = chosen.indices().filter(|&id| chosen[id]).collect();
    while let Some(id) = pending.pop() {
        pending.extend(downstream[id].iter().filter(|&&next| !std::mem::replace(&mut chosen[next], true)));
    }
    chosen
}
