//! A backend's arguments, with the environment variables that stand in for them.

use std::fmt::Display;
use std::ops::Deref;
use std::path::Path;

use serde_json::Value as Json;
use tempeh_platform::EnvVars;
use tempeh_value::schema::{Attribute, Block, NestedBlock, Nesting};
use tempeh_value::{Type, Value, json};

use super::{Caller, ServiceResult};
use crate::Error;

/// The names of the arguments of each type, separated by spaces. Collections hold strings.
pub(super) struct Names {
    pub(super) strings: &'static str,
    pub(super) bools: &'static str,
    pub(super) numbers: &'static str,
    pub(super) lists: &'static str,
    pub(super) sets: &'static str,
    pub(super) maps: &'static str,
    /// These take a value of any type.
    pub(super) untyped: &'static str,
    pub(super) objects: &'static [(&'static str, Names)],
    /// Each may occur once.
    pub(super) blocks: &'static [(&'static str, Names)],
}

impl Names {
    pub(super) const NONE: Self = Self {
        strings: "",
        bools: "",
        numbers: "",
        lists: "",
        sets: "",
        maps: "",
        untyped: "",
        objects: &[],
        blocks: &[],
    };

    pub(super) fn block(&self) -> Block {
        let blocks = self.blocks.iter().map(|(name, inner)| (*name, NestedBlock::new(Nesting::Single, inner.block())));
        Block::new(self.attributes(), blocks)
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let groups = [
            (self.strings, Type::String),
            (self.bools, Type::Bool),
            (self.numbers, Type::Number),
            (self.lists, Type::list(Type::String)),
            (self.sets, Type::set(Type::String)),
            (self.maps, Type::map(Type::String)),
            (self.untyped, Type::Dynamic),
        ];
        let plain = groups
            .into_iter()
            .flat_map(|(names, ty)| names.split_whitespace().map(move |name| (name, Attribute::new(ty.clone()))));
        let nested =
            self.objects.iter().map(|(name, inner)| (*name, Attribute::nested(Nesting::Single, inner.attributes())));
        plain.chain(nested).map(|(name, attribute)| (name, attribute.optional())).collect()
    }
}

/// [`tempeh_signin::Arguments`], with this crate's errors.
#[derive(Clone)]
pub(super) struct Arguments(pub(super) tempeh_signin::Arguments, Option<Caller>);

/// The arguments of any backend that name a file, or several.
const FILES: [&str; 11] = [
    "assume_role_with_web_identity/web_identity_token_file",
    "client_certificate_path",
    "client_id_file_path",
    "client_secret_file_path",
    "credentials",
    "custom_ca_bundle",
    "encryption_key",
    "oidc_token_file_path",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
];
/// Those of them that may hold the contents instead.
const FILES_OR_CONTENTS: [&str; 2] = ["credentials", "encryption_key"];

impl Arguments {
    /// Relative paths among the values start at `working_dir`.
    pub(super) fn new(owner: String, values: &Value, working_dir: &Path, env_vars: &EnvVars) -> Result<Self, Error> {
        let values = json::to_plain_string(values).ok().and_then(|text| serde_json::from_str(&text).ok());
        let unusable = || Error::Configuration(format!("The arguments of {owner} must be known."));
        let mut values: Json = values.ok_or_else(unusable)?;
        for name in FILES {
            let paths = match values.pointer_mut(&format!("/{name}")) {
                Some(Json::Array(paths)) => paths.as_mut_slice(),
                path => path.map(std::slice::from_mut).unwrap_or_default(),
            };
            for path in paths {
                let whole = path.as_str().map(|path| anchored(working_dir, path));
                if let Some(whole) = whole.filter(|it| !FILES_OR_CONTENTS.contains(&name) || Path::new(it).exists()) {
                    *path = whole.into();
                }
            }
        }
        Ok(Self(tempeh_signin::Arguments::new(owner, values, working_dir, env_vars), None))
    }

    pub(super) fn called_by(self, caller: Caller) -> Self {
        Self(self.0, Some(caller))
    }

    pub(super) fn caller(&self) -> Result<&Caller, Error> {
        self.1.as_ref().ok_or_else(|| Error::Configuration("Only a session can open this backend.".into()))
    }

    /// An environment variable that is true or false, and stands for no argument.
    pub(super) fn switch(&self, variable: &str) -> Result<Option<bool>, Error> {
        self.flag(variable, &[variable]).map_err(|_| Error::Configuration(format!("{variable} must be true or false.")))
    }

    /// A file's text, without the white space around it.
    pub(super) fn read_text(&self, path: &str) -> ServiceResult<String> {
        Ok(self.0.read_text(path)?)
    }

    /// `problem` completes a sentence that starts with the argument.
    pub(super) fn invalid(&self, name: &str, problem: impl Display) -> Error {
        self.0.invalid(name, problem).into()
    }
}

impl Deref for Arguments {
    type Target = tempeh_signin::Arguments;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

fn anchored(working_dir: &Path, path: &str) -> String {
    if path.is_empty() || path.starts_with("~/") { path.into() } else { working_dir.join(path).display().to_string() }
}
