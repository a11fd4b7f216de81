//! Key providers, and the scope in which methods and other key providers refer to them.

mod arguments;
mod aws_kms;
mod azure_vault;
mod external;
mod gcp_kms;
mod openbao;
mod pbkdf2;
mod sign_in;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempeh_lang::{FunctionContext, Scope, visit_variables};
use tempeh_platform::EnvVars;
use tempeh_syntax::{Block, Body, Diagnostic, Diagnostics, Traversal};
use tempeh_value::{Type, Value};

use self::arguments::Arguments;
use crate::Origin;
use crate::declared::{Blocks, find};
use crate::envelope::{Base64, Metadata};

const ROOT: &str = "key_provider";
const ALIAS: &str = "encrypted_metadata_alias";
const MAX_CHAIN: usize = 32;

/// The key providers, with the values of all else that they and the methods refer to.
pub(crate) struct Keyring {
    providers: Blocks,
    values: HashMap<String, Result<(Value, usize), Diagnostics>>,
    functions: FunctionContext,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// Only the arguments count.
    Check,
    Encrypt,
    Decrypt(&'a Metadata),
}

/// A key that the purpose does not call for is not made: the encryption key is then zeros, and the other is empty.
pub(crate) struct Keys {
    pub(crate) encryption: Vec<u8>,
    pub(crate) decryption: Vec<u8>,
}

/// The evaluation of one method, in which each key provider runs at most once.
pub(crate) struct Visit<'a> {
    keyring: &'a Keyring,
    pub(crate) purpose: Purpose<'a>,
    /// `None` while it is running.
    results: RefCell<BTreeMap<String, Option<Value>>>,
    metadata: RefCell<Metadata>,
}

/// One key provider's part in a [`Visit`].
struct Request<'a> {
    visit: &'a Visit<'a>,
    block: &'a Block,
    body: Body,
    /// What its metadata is stored under.
    name: String,
}

impl Keyring {
    pub(crate) fn new(providers: Blocks, methods: &Blocks, origin: &Origin<'_>) -> Self {
        let scope = origin.scope;
        let mut values = HashMap::new();
        let mut bodies: Vec<&Body> = providers.values().chain(methods.values()).map(|block| &*block.body).collect();
        while let Some(body) = bodies.pop() {
            bodies.extend(body.blocks.iter().map(|block| &*block.body));
            for attribute in &body.attributes {
                visit_variables(&attribute.expr, |traversal| {
                    if traversal.root != ROOT {
                        values.entry(traversal.to_string()).or_insert_with(|| scope.resolve(traversal));
                    }
                });
            }
        }
        let mut functions = scope.functions().clone();
        functions.base_dir = origin.working_dir.into();
        functions.env_vars = origin.env_vars.clone();
        Self { providers, values, functions }
    }

    pub(crate) fn visit<'a>(&'a self, purpose: Purpose<'a>) -> Visit<'a> {
        Visit { keyring: self, purpose, results: RefCell::default(), metadata: RefCell::default() }
    }
}

impl Visit<'_> {
    pub(crate) fn arguments(&self, body: &Body, names: &[&'static str]) -> Result<Arguments<'_>, Diagnostics> {
        Arguments::new(self, body, names)
    }

    pub(crate) fn working_dir(&self) -> &Path {
        &self.keyring.functions.base_dir
    }

    pub(crate) fn env_vars(&self) -> &EnvVars {
        &self.keyring.functions.env_vars
    }

    pub(crate) fn into_metadata(self) -> Metadata {
        self.metadata.into_inner()
    }

    fn provide(&self, block: &Block) -> Result<Value, Diagnostics> {
        let id = format!("{ROOT}.{}.{}", block.labels[0].name, block.labels[1].name);
        let depth = self.results.borrow().values().filter(|result| result.is_none()).count();
        match self.results.borrow().get(&id) {
            Some(Some(value)) => return Ok(value.clone()),
            None if depth < MAX_CHAIN => {}
            _ => {
                let detail = format!("{id} depends on itself, or on a chain of over {MAX_CHAIN} key providers.");
                return Err(Diagnostic::error("Circular reference", detail).at(block.header_span).into());
            }
        }
        self.results.borrow_mut().insert(id.clone(), None);
        let (mut own, mut body) = (Body::empty(block.body.span), Body::clone(&block.body));
        own.attributes = body.attributes.extract_if(.., |attribute| attribute.name == ALIAS).collect();
        let name = self.arguments(&own, &[ALIAS])?.text(ALIAS)?.unwrap_or_else(|| id.clone());
        let value = Request { visit: self, block, body, name }.run()?.into_value();
        self.results.borrow_mut().insert(id, Some(value.clone()));
        Ok(value)
    }
}

impl Scope for Visit<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        match self.keyring.values.get(&traversal.to_string()) {
            Some(value) => value.clone(),
            None => Ok((self.provide(find(&self.keyring.providers, ROOT, traversal)?)?, 2)),
        }
    }

    fn functions(&self) -> &FunctionContext {
        &self.keyring.functions
    }
}

/// The kinds of key provider that [`Request::run`] has.
pub(crate) const KINDS: [&str; 6] = ["pbkdf2", "aws_kms", "gcp_kms", "azure_vault", "openbao", "external"];

pub(crate) fn unsupported(kind: &str) -> String {
    format!("{kind:?} is not supported. The kinds are {}", KINDS.join(", "))
}

impl Request<'_> {
    fn run(&self) -> Result<Keys, Diagnostics> {
        match self.block.labels[0].name.as_str() {
            "pbkdf2" => pbkdf2::provide(self),
            "aws_kms" => aws_kms::provide(self),
            "gcp_kms" => gcp_kms::provide(self),
            "azure_vault" => azure_vault::provide(self),
            "openbao" => openbao::provide(self),
            "external" => external::provide(self),
            other => Err(self.error(unsupported(other))),
        }
    }

    fn error(&self, problem: impl std::fmt::Display) -> Diagnostics {
        Diagnostic::error(format!("Cannot use {}", self.block), format!("{problem}.")).at(self.block.header_span).into()
    }

    /// What this key provider stored with the data that is being decrypted.
    fn stored<T: DeserializeOwned>(&self) -> Result<Option<T>, Diagnostics> {
        let Purpose::Decrypt(metadata) = self.visit.purpose else { return Ok(None) };
        let stored = metadata.get(&self.name).map(|bytes| serde_json::from_slice(&bytes.0));
        stored.transpose().map_err(|error| self.error(format!("Its stored metadata is unusable: {error}")))
    }

    fn store(&self, metadata: &impl Serialize) -> Result<(), Diagnostics> {
        let bytes = serde_json::to_vec(metadata).map_err(|error| self.error(error))?;
        match self.visit.metadata.borrow_mut().insert(self.name.clone(), Base64(bytes)) {
            None => Ok(()),
            Some(_) => Err(self.error(format!("Another key provider has the {ALIAS} {:?}", self.name))),
        }
    }
}

impl Keys {
    fn unmade(length: usize) -> Self {
        Self { encryption: vec![0; length], decryption: Vec::new() }
    }

    fn into_value(self) -> Value {
        let list = |key: Vec<u8>| match key.len() {
            0 => Value::null(Type::list(Type::Number)),
            _ => Value::list(Type::Number, key.into_iter().map(|byte| Value::from(i64::from(byte)))),
        };
        Value::object([("encryption_key", list(self.encryption)), ("decryption_key", list(self.decryption))])
    }
}

pub(crate) fn random(length: usize) -> Result<Vec<u8>, String> {
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| "the system gives no random numbers")?;
    Ok(bytes)
}
