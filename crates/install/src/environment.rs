//! The variables that a command was started with, and the user's folders that follow from them.

use std::path::PathBuf;

use tempeh_config::Dialect;
use tempeh_platform::EnvVars;
use tempeh_platform::folders::{self, Mirrors};

use crate::files::names_in;

/// The variables and the folder that a command was started with.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub variables: EnvVars,
    /// The working directory before `-chdir`. Relative paths in settings start here.
    pub start_dir: PathBuf,
    pub dialect: Dialect,
}

impl Environment {
    /// Where checksums and schemas are remembered, if anywhere.
    pub fn cache_dir(&self) -> Option<PathBuf> {
        let user_caches = || self.path("XDG_CACHE_HOME").or_else(|| self.in_home(folders::CACHES));
        self.path("TEMPEH_CACHE_DIR").or_else(|| Some(user_caches()?.join("tempeh")))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get_os(name)?.to_str().filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|path| self.start_dir.join(path))
    }

    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.path(folders::HOME_VARIABLE)?.join(folders::in_home(path)))
    }

    /// Replaces `$NAME` and `${NAME}`.
    pub(crate) fn expand(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let bare = || part.split_at(part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len()));
            let (name, rest) = part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(bare);
            expanded.extend([if name.is_empty() { "$" } else { self.get(name).unwrap_or_default() }, rest]);
        }
        expanded
    }

    pub(crate) fn default_config_files(&self) -> Vec<PathBuf> {
        let xdg = |path| self.path("XDG_CONFIG_HOME").map(|home| home.join(path));
        let first = |paths: &[Option<PathBuf>]| paths.iter().flatten().find(|path| path.exists()).cloned();
        let [own, other] = self.dialect.cli_config_files.map(|name| self.in_home(name));
        let mut files = Vec::from_iter(first(&[own, other, xdg("opentofu/tofurc")]));
        if let Some(folder) = self.config_folder() {
            let is_config = |name: &String| [".tfrc", ".tfrc.json"].iter().any(|ending| name.ends_with(ending));
            files.extend(names_in(&folder).into_iter().filter(is_config).map(|name| folder.join(name)));
        }
        files
    }

    /// The first that exists, or else the one that both peers read.
    fn config_folder(&self) -> Option<PathBuf> {
        let folders = [self.in_home(".terraform.d"), self.path("XDG_CONFIG_HOME").map(|home| home.join("opentofu"))];
        folders.iter().flatten().find(|folder| folder.exists()).or(folders[0].as_ref()).cloned()
    }

    /// Where `login` keeps tokens.
    pub(crate) fn credentials_file(&self) -> Option<PathBuf> {
        Some(self.config_folder()?.join("credentials.tfrc.json"))
    }

    /// Where credentials helpers are kept.
    pub(crate) fn plugin_folders(&self) -> impl Iterator<Item = PathBuf> {
        let xdg = self.path("XDG_DATA_HOME").map(|home| home.join("opentofu/plugins"));
        self.in_home(".terraform.d/plugins").into_iter().chain(xdg)
    }

    /// The folders that serve as mirrors when no installation method is configured.
    pub(crate) fn implied_mirrors(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.start_dir.join("terraform.d/plugins")];
        folders.extend(self.plugin_folders());
        if let Mirrors::Fixed { in_home, shared } = folders::MIRRORS {
            folders.extend(self.in_home(in_home).into_iter().chain(shared.map(PathBuf::from)));
        } else {
            let own = self.path("XDG_DATA_HOME").or_else(|| self.in_home(".local/share"));
            let shared = self.get("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share").split(':');
            folders.extend(own.into_iter().chain(shared.map(PathBuf::from)).map(|data| data.join("terraform/plugins")));
        }
        folders.retain(|folder| folder.is_dir());
        folders
    }
}
