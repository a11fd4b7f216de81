//! `tempeh.toml`: what cannot be found out about a repository's roots.

use std::path::Path;

use serde::Deserialize;
use tempeh_config::read_source;
use tempeh_syntax::{Diagnostic, SourceMap, Span};
use toml::Spanned;

use crate::Pattern;

pub(crate) const FILE: &str = "tempeh.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    exclude: Vec<Pattern>,
    root: Vec<RootSettings>,
}

/// One `[[root]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RootSettings {
    /// Without wildcards, it makes its folder a root.
    pub path: Spanned<Pattern>,
    pub workspaces: Option<Vec<Spanned<String>>>,
    /// From the root's folder. `{workspace}` stands for the workspace's name.
    #[serde(default)]
    pub var_files: Vec<String>,
    #[serde(default)]
    pub after: Vec<Spanned<Pattern>>,
    /// Roots whose stored outputs it reads, without waiting for them.
    #[serde(default)]
    pub not_after: Vec<Spanned<Pattern>>,
}

#[derive(Default)]
pub(crate) struct Settings {
    pub exclude: Vec<Pattern>,
    pub roots: Vec<RootSettings>,
    whole_file: Option<Span>,
}

impl Settings {
    pub(crate) fn read(top: &Path, sources: &SourceMap) -> Result<Self, Diagnostic> {
        if top.join(FILE).symlink_metadata().is_err() {
            return Ok(Self::default());
        }
        let source = read_source(sources, top, Path::new(FILE))?;
        let file: File = toml::from_str(&source.text).map_err(|error| {
            let span = error.span().map(|range| Span::new(source.id, range.start, range.end));
            invalid(format!("{}.", error.message())).at(span)
        })?;
        let whole_file = Some(Span::new(source.id, 0, source.text.len()));
        Ok(Self { exclude: file.exclude, roots: file.root, whole_file })
    }

    pub(crate) fn span_of<T>(&self, value: &Spanned<T>) -> Option<Span> {
        Some(Span::new(self.whole_file?.file, value.span().start, value.span().end))
    }

    pub(crate) fn mistake<T>(&self, value: &Spanned<T>, detail: String) -> Diagnostic {
        invalid(detail).at(self.span_of(value))
    }

    /// The tables that apply to a folder, in the file's order.
    pub(crate) fn of_folder<'s>(&'s self, folder: &'s str) -> impl Iterator<Item = &'s RootSettings> {
        self.roots.iter().filter(move |root| root.path.get_ref().matches_folder(folder))
    }
}

fn invalid(detail: String) -> Diagnostic {
    Diagnostic::error(format!("Invalid {FILE}"), detail)
}
