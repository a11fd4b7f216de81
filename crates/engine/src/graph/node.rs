//! The kinds of node and edge, and what the passes find out about each.

use std::fmt;
use std::sync::{Arc, OnceLock};

use tempeh_config::ModuleId;
use tempeh_config::addr::{BlockAddr, InstanceKey, Mode, ProviderConfigAddr, ResourceAddr};
use tempeh_config::module::{self, Check, Import, Local, Output, Removed, Repetition, Variable};
use tempeh_lang::Decoder;
use tempeh_provider::provisioner::Provisioner;
use tempeh_provider::{Provider, ProviderSchema, ResourceSchema};
use tempeh_syntax::{Diagnostics, Expr, Span};
use tempeh_value::{Path, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub usize);

pub(crate) struct Node<'a> {
    /// For a resource whose module is gone, the root.
    pub module: ModuleId,
    pub kind: Kind<'a>,
    /// What it depends on.
    pub edges: Vec<Edge>,
    /// It has a mistake, which has been reported, and cannot be evaluated.
    pub is_broken: bool,
    pub selected: Selected,
    /// Set once validating has found that no input affects it: the value of a local or an output, or null.
    pub constant: OnceLock<Value>,
}

pub(crate) enum Kind<'a> {
    /// Expands a module call. Everything in the module depends on it.
    Entry,
    /// Depends on everything in the module.
    Exit,
    Variable(&'a Variable),
    Local(&'a Local),
    Output(&'a Output),
    Check(&'a Check),
    Provider(Box<ProviderNode<'a>>),
    Resource(Box<ResourceNode<'a>>),
}

/// How much of a node `-target` and `-exclude` leave in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selected {
    No,
    /// Those of its instances that the selector accepts.
    ByInstance,
    /// Its current objects. Nothing needs a deposed one, so the selector decides on those.
    Current,
    Wholly,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub to: NodeId,
    pub why: Why,
    pub span: Option<Span>,
    /// Set when a reference names one instance of a resource.
    pub key: Option<Box<InstanceKey>>,
}

impl Edge {
    pub(super) fn new(to: NodeId, why: Why, span: Option<Span>) -> Self {
        Self { to, why, span, key: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    Reference,
    DependsOn,
    Provider,
    /// From a node to its module's entry.
    Inside,
    /// From a module's exit to a node in it.
    Holds,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reference => "refers to",
            Self::DependsOn => "has depends_on",
            Self::Provider => "uses the provider",
            Self::Inside => "is inside",
            Self::Holds => "holds",
        })
    }
}

pub(crate) struct ProviderNode<'a> {
    pub addr: Arc<ProviderConfigAddr>,
    pub block: Option<&'a module::Provider>,
    /// Single, unless its block has `for_each`.
    pub repetition: Repetition,
    pub schema: Arc<ProviderSchema>,
    /// Over the block's body, or an empty one.
    pub decoder: Decoder,
    /// The arguments that it requires and lacks. They count only when it is configured, not when it is validated.
    pub missing: Diagnostics,
    /// Without resources or a block it only serves functions, and is left unconfigured.
    pub has_resources: bool,
    /// A test has put a mock in its place.
    pub is_mock: bool,
}

/// A resource block, or the objects in the state of one that is gone.
pub(crate) struct ResourceNode<'a> {
    pub addr: BlockAddr,
    /// Absent for an orphan, and for an import whose block is to be generated.
    pub config: Option<&'a module::Resource>,
    /// Absent only if binding failed, or for a data source that is gone, which needs no provider.
    pub binding: Option<Binding<'a>>,
    /// Present with `config`, unless the node is broken.
    pub body: Option<Body>,
    /// What the state holds for it, in every module instance.
    pub stored: Vec<(&'a ResourceAddr, &'a tempeh_state::Resource)>,
    pub imports: Vec<&'a Import>,
    /// The `removed` block that covers an orphan.
    pub removed: Option<&'a Removed>,
    /// Its own, or those of its `removed` block.
    pub provisioners: Vec<PreparedProvisioner<'a>>,
    /// The check block that holds a data source.
    pub check: Option<NodeId>,
    /// As declared, or forced by something that depends on it.
    pub create_before_destroy: bool,
}

/// The provider configuration that a resource resolves to.
#[derive(Clone)]
pub(crate) struct Binding<'a> {
    pub node: NodeId,
    pub addr: Arc<ProviderConfigAddr>,
    pub key: ProviderKey<'a>,
    pub schema: Arc<ResourceSchema>,
    /// Answers in the provider's place, under test. Only validation is still the provider's.
    pub mock: Option<Arc<dyn Provider>>,
}

/// Chooses among the instances of a provider configuration with `for_each`.
#[derive(Clone, Copy)]
pub(crate) enum ProviderKey<'a> {
    None,
    OfResource(&'a Expr),
    /// In the `providers` argument of the call of this module.
    OfCall(ModuleId, &'a Expr),
}

/// A resource's arguments, matched with its schema.
pub(crate) struct Body {
    pub decoder: Decoder,
    /// The module's `provider_meta` block for its provider.
    pub meta: Option<Box<Decoder>>,
    pub ignored: Vec<Path>,
}

pub(crate) struct PreparedProvisioner<'a> {
    pub config: &'a module::Provisioner,
    pub runner: &'static dyn Provisioner,
    pub decoder: Decoder,
    pub connection: Option<Decoder>,
}

impl<'a> Node<'a> {
    pub(crate) fn resource(&self) -> Option<&ResourceNode<'a>> {
        match &self.kind {
            Kind::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    /// The block of a declared resource.
    pub(crate) fn resource_config(&self) -> Option<&'a module::Resource> {
        self.resource()?.config
    }

    pub(super) fn resource_mut(&mut self) -> Option<&mut ResourceNode<'a>> {
        match &mut self.kind {
            Kind::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    /// A managed resource or data source: something whose values can come from a state.
    pub(crate) fn stored_resource(&self) -> Option<&ResourceNode<'a>> {
        self.resource().filter(|resource| resource.mode() != Mode::Ephemeral)
    }

    pub(crate) fn provider(&self) -> Option<&ProviderNode<'a>> {
        match &self.kind {
            Kind::Provider(provider) => Some(provider),
            _ => None,
        }
    }
}

impl<'a> ResourceNode<'a> {
    pub(super) fn new(addr: BlockAddr, config: Option<&'a module::Resource>) -> Self {
        let create_before_destroy = config.is_some_and(|config| config.lifecycle.create_before_destroy);
        let (binding, body, stored, imports, removed, provisioners) = Default::default();
        Self { addr, config, binding, body, stored, imports, removed, provisioners, check: None, create_before_destroy }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.addr.name.mode
    }

    pub(crate) fn span(&self) -> Option<Span> {
        self.config.map(|config| config.span).or_else(|| Some(self.imports.first()?.span))
    }
}
