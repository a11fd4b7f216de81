//! The arguments of the larger calls. `provider_meta` is the module's block of that name, if it has one.

use std::collections::BTreeMap;
use std::fmt;

use tempeh_addr::ProviderSource;
use tempeh_value::{Value, json};

/// An object's attributes as a state file holds them.
#[derive(Clone, Copy)]
pub enum RawState<'a> {
    Json(&'a str),
    Flat(&'a BTreeMap<String, String>),
}

/// An object's identity as a state file holds it.
#[derive(Clone, Copy)]
pub struct RawIdentity<'a> {
    pub version: u64,
    pub json: &'a str,
}

const HIDDEN: &str = "(sensitive value)";

/// What an import finds its object by.
#[derive(Clone, Debug, PartialEq)]
pub enum ImportKey {
    Id(String),
    /// Some providers take a password as the id.
    SensitiveId(String),
    /// Known, and of the type of the resource's identity. It may be marked, except on its way to a provider.
    Identity(Value),
}

impl ImportKey {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Id(id) | Self::SensitiveId(id) => Some(id),
            Self::Identity(_) => None,
        }
    }

    /// The id as people and logs may see it.
    pub fn shown_id(&self) -> Option<&str> {
        match self {
            Self::Id(id) => Some(id),
            Self::SensitiveId(_) => Some(HIDDEN),
            Self::Identity(_) => None,
        }
    }

    pub fn unmarked(&self) -> Self {
        match self {
            Self::Id(id) | Self::SensitiveId(id) => Self::Id(id.clone()),
            Self::Identity(identity) => Self::Identity(identity.unmark_deep().0),
        }
    }
}

/// `id=i-123`, or `identity=name=a,region=b`.
impl fmt::Display for ImportKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "id={id}"),
            Self::SensitiveId(_) => write!(f, "id={HIDDEN}"),
            Self::Identity(identity) => write!(f, "identity={}", identity_text(identity)),
        }
    }
}

/// An identity on one line: `name=a,region=b`. One with any mark is hidden.
pub fn identity_text(identity: &Value) -> String {
    if !identity.deep_marks().is_empty() {
        return HIDDEN.into();
    }
    let mut parts = Vec::new();
    for (name, value) in identity.entries().into_iter().flatten() {
        parts.push(match value.as_str() {
            Some(text) => format!("{name}={text}"),
            None if value.is_null() => format!("{name}=<null>"),
            None => format!("{name}={}", json::to_plain_string(value).unwrap_or_default()),
        });
    }
    parts.join(",")
}

#[derive(Clone, Copy)]
pub struct ReadRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    pub private: &'a [u8],
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub struct PlanRequest<'a> {
    pub type_name: &'a str,
    /// Null for a create.
    pub prior: &'a Value,
    /// Null for a destroy, as `config` is.
    pub proposed: &'a Value,
    pub config: &'a Value,
    pub private: &'a [u8],
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub struct ApplyRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    pub planned: &'a Value,
    pub config: &'a Value,
    /// As planned, and so is the identity.
    pub private: &'a [u8],
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub struct MoveRequest<'a> {
    pub source_provider: &'a ProviderSource,
    pub source_type_name: &'a str,
    pub source_version: u64,
    pub source_state: RawState<'a>,
    pub source_private: &'a [u8],
    pub source_identity: Option<RawIdentity<'a>>,
    pub target_type_name: &'a str,
}

#[derive(Clone, Copy)]
pub struct ListRequest<'a> {
    pub type_name: &'a str,
    pub config: &'a Value,
    /// Whether each result is to have the object's attributes beside its identity.
    pub include_resource: bool,
    pub limit: u64,
}
