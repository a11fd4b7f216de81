//! One object's dealings with its provider: each call, with the checks on its answer.

mod change;
mod read;

use std::sync::Arc;

pub(crate) use change::{AppliedObject, Proposal};
pub(crate) use read::Loaded;
use tempeh_config::addr::{InstanceKey, Mode};
use tempeh_plan::{Action, Change, Event};
use tempeh_provider::{Provider, Reply};
use tempeh_state::{Object, ObjectAddr, Stored};
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempeh_value::schema::Block;
use tempeh_value::{Marks, Path, Value, ValueError};

use crate::eval::{Guarded, InstanceScope, Outcome, Permit, Phase, Placement, Subject, Walk};
use crate::graph::{Binding, NodeId, ResourceNode};
use crate::object::{depth_in, is_write_only};

pub(crate) struct Client<'w> {
    pub walk: &'w Walk<'w>,
    pub id: NodeId,
    /// The step of the walk that it serves. Outside an apply, that is its node.
    pub step: usize,
    pub node: &'w ResourceNode<'w>,
    pub binding: &'w Binding<'w>,
    pub addr: &'w ObjectAddr,
    pub provider: &'w Arc<dyn Provider>,
    /// The real provider, even under a mock.
    validator: &'w Arc<dyn Provider>,
    provider_key: InstanceKey,
    meta: Option<Value>,
}

impl<'w> Client<'w> {
    /// For an instance that the configuration declares.
    pub(crate) fn declared(id: NodeId, addr: &'w ObjectAddr, scope: &InstanceScope<'w>) -> Outcome<Self> {
        let walk = scope.walk;
        let binding = walk.graph[id].resource().and_then(|node| node.binding.as_ref()).ok_or_else(Diagnostics::new)?;
        let mut client = Self::new(walk, id, addr, walk.provider_key(binding, scope)?)?;
        let meta = client.node.body.as_ref().and_then(|body| body.meta.as_ref());
        client.meta = meta.map(|meta| meta.eval(scope)).transpose()?.map(|meta| meta.unmark_deep().0);
        Ok(client)
    }

    /// For an object whose provider instance is on record.
    pub(crate) fn new(
        walk: &'w Walk<'w>,
        id: NodeId,
        addr: &'w ObjectAddr,
        provider_key: InstanceKey,
    ) -> Outcome<Self> {
        let node = walk.graph[id].resource().ok_or_else(Diagnostics::new)?;
        let binding = node.binding.as_ref().ok_or_else(Diagnostics::new)?;
        let provider = walk.provider(binding.node, &provider_key).ok_or_else(|| {
            let detail = format!(
                "{addr} belongs to {}{provider_key}, which is no longer configured. A provider instance must outlive \
                 its objects: put it back, apply, and then remove it.",
                binding.addr
            );
            Diagnostic::error("Provider instance not present", detail)
        })?;
        Ok(Self {
            walk,
            id,
            step: id.0,
            node,
            binding,
            addr,
            validator: provider,
            provider: binding.mock.as_ref().unwrap_or(provider),
            provider_key,
            meta: None,
        })
    }

    pub(crate) fn for_step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn block(&self) -> &'w Block {
        &self.binding.schema.block
    }

    pub(crate) fn null(&self) -> Value {
        Value::null(self.block().ty().clone())
    }

    fn type_name(&self) -> &'w str {
        &self.node.addr.name.ty
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.walk.engine.events.event(event);
    }

    fn placement(&self) -> Placement<'_> {
        Placement {
            span: self.node.span(),
            decoder: self.node.body.as_ref().map(|body| &body.decoder),
            subject: self.addr,
        }
    }

    pub(crate) fn accept<T>(&self, reply: Reply<T>) -> Outcome<T> {
        self.walk.accept(reply, &self.placement())
    }

    /// An error about this object, at its block.
    pub(crate) fn error(&self, summary: &str, detail: String) -> Diagnostics {
        Diagnostic::error(summary, detail).at(self.node.span()).with_address(self.addr.to_string()).into()
    }

    /// An error for an answer that breaks the protocol's rules.
    fn provider_fault(&self, summary: &str, fault: &ValueError) -> Diagnostics {
        let (provider, addr, ValueError { path, message }) = (&self.binding.addr, self.addr, fault);
        self.error(
            summary,
            format!("{provider} answered wrongly for {addr}{path}: {message}. This is a fault in the provider."),
        )
    }

    /// The instance's arguments, marked.
    pub(crate) fn config(&self, scope: &InstanceScope<'_>) -> Outcome<Value> {
        let decoder = &self.node.body.as_ref().ok_or_else(Diagnostics::new)?.decoder;
        let config = decoder.eval(scope)?;
        if !config.deep_marks().is_ephemeral() || self.node.mode() == Mode::Ephemeral {
            return Ok(config);
        }
        let marked = config.marked_paths().into_iter().filter(|(_, marks)| marks.is_ephemeral());
        let refusal = |(path, _): (Path, _)| {
            let detail =
                format!("{}{path} is stored in plans and states. Only a write-only argument is not.", self.addr);
            let span = decoder.span_of(&path.iter().take(depth_in(self.block(), &path)).cloned().collect());
            Diagnostic::error("Ephemeral value used in non-ephemeral context", detail).at(span.or(self.node.span()))
        };
        let refusals: Diagnostics =
            marked.filter(|(path, _)| !is_write_only(self.block(), path)).map(refusal).collect();
        refusals.into_result(config.without_marks_deep(Marks::EPHEMERAL))
    }

    /// Has the provider check arguments, which carry no marks.
    pub(crate) async fn validate(&self, config: &Value) -> Outcome {
        self.accept(self.validator.validate_resource(self.node.mode(), self.type_name(), config).await)
    }

    pub(crate) fn preconditions(&self, scope: &InstanceScope<'_>) -> Outcome {
        let Some(config) = self.node.config.filter(|config| config.has_conditions()) else { return Ok(()) };
        let subject = Subject { id: self.id, scope: *scope };
        self.walk.require_all(&subject, &config.lifecycle.preconditions, Guarded::ResourceBefore)
    }

    pub(crate) fn postconditions(&self, scope: &InstanceScope<'_>, value: &Value) -> Outcome {
        let Some(config) = self.node.config.filter(|config| config.has_conditions()) else { return Ok(()) };
        let subject = Subject { id: self.id, scope: scope.with_self(self.id, value) };
        self.walk.require_all(&subject, &config.lifecycle.postconditions, Guarded::ResourceAfter)
    }
    /// A place among the `-parallelism` operations, which those of an in-process provider do not need.
    pub(crate) async fn permit(&self) -> Outcome<Option<Permit<'_>>> {
        let provisions = self.walk.phase == Phase::Apply && !self.node.provisioners.is_empty();
        if self.provider.is_in_process() && !provisions {
            return Ok(None);
        }
        self.walk.permit(self.step, &self.binding.addr.source, self.addr).await.map(Some)
    }

    /// A change to this object, with nothing to say of why.
    pub(crate) fn change(&self, action: Action, before: &Value, after: &Value) -> Change {
        Change {
            addr: self.addr.clone(),
            moved_from: None,
            provider: Arc::clone(&self.binding.addr),
            provider_key: self.provider_key.clone(),
            schema: Arc::clone(&self.binding.schema),
            action,
            reason: None,
            before: self.block().mark_sensitive(before),
            after: self.block().mark_sensitive(after),
            replace_paths: Vec::new(),
            import_id: None,
            generated_config: None,
            private: Vec::new(),
            used_before: None,
        }
    }

    /// The record that puts this object at its address.
    pub(crate) fn stored(&self, object: Object) -> Stored {
        Stored {
            addr: self.addr.clone(),
            provider: self.binding.addr.as_ref().clone(),
            provider_key: self.provider_key.clone(),
            object: Arc::new(object),
            depose_current: None,
        }
    }
}
