//! The files whose change may change a root's plan. In doubt, a file counts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use tempeh_config::{Config, Early, Inputs, ModuleId, parse_file};
use tempeh_lang::{Found, visit};
use tempeh_platform::paths;
use tempeh_syntax::{Attribute, Body, Call, Source};
use tempeh_value::Value;
use tempeh_workdir::Workdir;

use super::loose::Loose;
use super::{is_local, real_path};

/// How the calls begin that make a template read further files.
const READING_CALLS: [&str; 6] = ["file(", "fileset(", "fileexists(", "filebase64", "filemd5(", "filesha"];

/// All paths are absolute.
#[derive(Default)]
pub(crate) struct Watched {
    /// The folders of the root and of its local modules. All in them counts, but for other modules' folders.
    pub modules: BTreeSet<PathBuf>,
    /// Files, and folders in which everything counts.
    pub paths: BTreeSet<PathBuf>,
    /// It reads a file whose path cannot be told before planning.
    pub reads_unknown_file: bool,
    /// Its configuration could not be understood.
    pub is_everything: bool,
}

impl Watched {
    pub(super) fn everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }

    pub(super) fn of(workdir: &Workdir, config: &Config, inputs: &Inputs, early: &Early<'_>) -> Self {
        let mut watched = Self::default();
        for id in config.ids().filter(|id| is_local(config, *id)) {
            let module = &config[id].module;
            let module_scope = early.scope(id);
            let mut finder = Finder { workdir, scope: Loose::new(&module_scope), watched: &mut watched };
            for file in module.files.iter().filter(|file| file.text.contains("file") || has_parent_step(&file.text)) {
                finder.body(file, &parse_file(file).0);
            }
            for variable in module.variables.values().filter(|_| id == ModuleId::ROOT) {
                if let Ok(Some(value)) = inputs.given(variable, &workdir.sources) {
                    finder.paths_in(&value.unmark_deep().0, has_parent_step);
                }
            }
            let folder = real_path(workdir, &module.dir);
            if watched.modules.insert(folder.clone()) {
                let entries = WalkBuilder::new(folder).standard_filters(false).hidden(true).build().flatten();
                for link in entries.filter(ignore::DirEntry::path_is_symlink) {
                    watched.add(workdir, link.path());
                }
            }
            // The link that leads to a module may itself be changed.
            watched.modules.insert(paths::clean(&workdir.path(&module.dir)));
        }
        for file in workdir.files_read() {
            watched.add(workdir, &file);
        }
        watched
    }

    fn add(&mut self, workdir: &Workdir, path: &Path) {
        self.paths.insert(paths::clean(&workdir.path(path)));
        self.paths.extend(workdir.path(path).canonicalize());
    }
}

/// Goes through the expressions of one module.
struct Finder<'a> {
    workdir: &'a Workdir,
    scope: Loose<'a>,
    watched: &'a mut Watched,
}

impl Finder<'_> {
    fn body(&mut self, file: &Source, body: &Body) {
        for attribute in &body.attributes {
            self.attribute(file, attribute);
        }
        for block in &body.blocks {
            self.body(file, &block.body);
        }
    }

    fn attribute(&mut self, file: &Source, attribute: &Attribute) {
        visit(&attribute.expr, &mut |found| {
            if let Found::Call(call) = found {
                self.call(call);
            }
        });
        // A provider or a command reads what an argument names, as `source_dir = "../src"` does.
        if attribute.name != "description" && has_parent_step(file.slice(attribute.expr.span)) {
            // `abspath` leaves no `..` in it.
            let is_path = |word: &str| has_parent_step(word) || Path::new(word).is_absolute();
            self.paths_in(&self.scope.value(&attribute.expr).unmark_deep().0, is_path);
        }
    }

    fn call(&mut self, call: &Call) {
        let name = call.name.trim_start_matches("core::");
        let is_template = name == "templatefile";
        let Some(argument) = call.args.first().filter(|_| is_template || name.starts_with("file")) else { return };
        let value = self.scope.value(argument).unmark_deep().0;
        let Some(path) = value.as_str() else {
            match known_folder(&value) {
                Some(folder) => self.watched.add(self.workdir, Path::new(folder)),
                None => self.watched.reads_unknown_file = true,
            }
            return;
        };
        self.watched.add(self.workdir, Path::new(path));
        if is_template && let Ok(text) = std::fs::read_to_string(self.workdir.path(path)) {
            self.watched.reads_unknown_file |= READING_CALLS.iter().any(|call| text.contains(call));
        }
        // A pattern may lead out of its folder.
        if name == "fileset"
            && let Some(pattern) = call.args.get(1)
        {
            let pattern = self.scope.value(pattern).unmark_deep().0;
            self.watched.reads_unknown_file |= pattern.as_str().is_some_and(has_parent_step);
        }
    }

    fn paths_in(&mut self, value: &Value, is_path: fn(&str) -> bool) {
        let text = value.as_str().or_else(|| known_folder(value)).unwrap_or_default();
        let words = text.split(|character: char| character.is_whitespace() || "\"'=;".contains(character));
        // The whole text is tried too, since a path may hold a space.
        for word in words.chain([text]).filter(|word| is_path(word)) {
            self.watched.add(self.workdir, Path::new(word));
        }
        for child in value.children() {
            self.paths_in(child, is_path);
        }
    }
}

fn has_parent_step(text: &str) -> bool {
    text.contains("../") || text.contains("/..")
}

/// The folder that an unknown path is known to start with.
fn known_folder(value: &Value) -> Option<&str> {
    let prefix = value.refinements()?.prefix.as_str();
    Some(&prefix[..=prefix.rfind('/')?])
}
