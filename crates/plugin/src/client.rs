//! The [`Provider`] trait over a running plugin. Each call is a request to encode and a response to decode.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use tempeh_addr::Mode;
use tempeh_config::Level;
use tempeh_value::{Path, Type, Value, ValueError};
use tokio::sync::OnceCell;

use crate::convert::{
    self, decode, decode_identity, decode_object, encode, encode_identity, lease_request, without_removed_attributes,
};
use crate::exchange::Coded;
use crate::instance::Instance;
use tempeh_provider::wire::{self, Method};
use tempeh_provider::{
    ApplyRequest, Changed, Diagnostic, FunctionSchema, ImportKey, Imported, Lease, ListRequest, Listed, MoveRequest,
    Object, Opened, PlanRequest, Progress, Provider, ProviderSchema, RawIdentity, RawState, ReadRequest, Reply,
    ResourceSchema,
};

pub(crate) struct Client {
    instance: Instance,
    schema: Arc<ProviderSchema>,
    /// The version that the provider is told.
    level: Level,
    /// Those that the provider has only once it is configured.
    late_functions: OnceCell<BTreeMap<String, Bytes>>,
    /// Off unless the user asks: a provider that is allowed to defer may refuse plans that it could make.
    allows_deferral: AtomicBool,
}

/// The schema of a resource type, or else returns from the call.
macro_rules! schema_of {
    ($client:ident, $mode:expr, $type_name:expr) => {
        match $client.resource_schema($mode, $type_name) {
            Ok(schema) => schema,
            Err(error) => return Reply::error("Unknown resource type", format!("{error}.")),
        }
    };
}

impl Client {
    pub(crate) fn new(instance: Instance, schema: Arc<ProviderSchema>, level: Level) -> Self {
        Self { instance, schema, level, late_functions: OnceCell::new(), allows_deferral: AtomicBool::new(false) }
    }

    fn capabilities(&self) -> wire::ClientCapabilities {
        let deferral_allowed = self.allows_deferral.load(Ordering::Relaxed);
        wire::ClientCapabilities { deferral_allowed, write_only_attributes_allowed: true }
    }

    fn config_request(&self, schema: &ResourceSchema, type_name: &str, config: &Value) -> Coded<wire::ConfigRequest> {
        let config = Some(encode(config, schema.block.ty())?);
        Ok(wire::ConfigRequest { type_name: type_name.into(), config, capabilities: Some(self.capabilities()) })
    }

    fn resource_schema(&self, mode: Mode, type_name: &str) -> Coded<&ResourceSchema> {
        let missing =
            || ValueError::new(format!("{} has no {} type {type_name:?}", self.instance.source, mode.keyword()));
        self.schema.resource(mode, type_name).map(Arc::as_ref).ok_or_else(missing)
    }

    /// A provider that has a schema for it expects at least a null.
    fn meta(&self, value: Option<&Value>) -> Coded<Option<wire::DynamicValue>> {
        let Some(block) = self.schema.provider_meta() else { return Ok(None) };
        encode(value.unwrap_or(&Value::null(block.ty().clone())), block.ty()).map(Some)
    }

    async fn upgrade(
        &self,
        schema: &ResourceSchema,
        type_name: &str,
        version: u64,
        state: RawState<'_>,
    ) -> Reply<Value> {
        let result = |response: wire::UpgradeStateResponse| {
            let object = decode_object(schema, response.state.as_ref(), &[], None)?;
            if object.value.is_null() { Err(ValueError::new("the upgraded object is null")) } else { Ok(object) }
        };
        let request = || {
            let (version, raw) = (convert::version(version), Some(convert::raw_state(state)));
            Ok(wire::UpgradeRequest { type_name: type_name.into(), version, raw })
        };
        self.instance.exchange_state(Method::UpgradeState, schema, request, result).await.map(|object| object.value)
    }
}

#[async_trait]
impl Provider for Client {
    fn schema(&self) -> &Arc<ProviderSchema> {
        &self.schema
    }

    fn has_ended(&self) -> bool {
        self.instance.has_ended()
    }

    fn has_died_idle(&self) -> bool {
        self.instance.has_died_idle()
    }

    async fn validate_config(&self, config: &Value) -> Reply<()> {
        let request =
            || Ok(wire::ValidateProviderRequest { config: Some(encode(config, self.schema.provider().ty())?) });
        self.instance.exchange(Method::ValidateProvider, request, |_: wire::ValidateProviderResponse| Ok(())).await
    }

    fn allow_deferral(&self) {
        self.allows_deferral.store(true, Ordering::Relaxed);
    }

    async fn configure(&self, config: &Value) -> Reply<()> {
        let request = || {
            Ok(wire::ConfigureRequest {
                terraform_version: self.level.to_string(),
                config: Some(encode(config, self.schema.provider().ty())?),
                capabilities: Some(self.capabilities()),
            })
        };
        self.instance.exchange(Method::Configure, request, |_: wire::DiagnosticsResponse| Ok(())).await
    }

    async fn validate_resource(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        let schema = schema_of!(self, mode, type_name);
        let method = match mode {
            Mode::Managed => Method::ValidateResource,
            Mode::Data => Method::ValidateData,
            Mode::Ephemeral => Method::ValidateEphemeral,
            Mode::Action => Method::ValidateAction,
            Mode::List => {
                let (include_resource, limit) = (Value::null(Type::Bool), Value::null(Type::Number));
                return self.validate_list(type_name, config, &include_resource, &limit).await;
            }
        };
        self.instance
            .exchange(method, || self.config_request(schema, type_name, config), |_: wire::DiagnosticsResponse| Ok(()))
            .await
    }

    async fn upgrade_state(&self, type_name: &str, version: u64, state: RawState<'_>) -> Reply<Value> {
        let schema = schema_of!(self, Mode::Managed, type_name);
        let reply = self.upgrade(schema, type_name, version, state).await;
        // Nearly every provider drops removed attributes by itself, so we look for them only after a refusal.
        if let RawState::Json(text) = state
            && reply.has_errors()
            && version == schema.version
            && let Some(stripped) = without_removed_attributes(text, schema)
        {
            return Box::pin(self.upgrade(schema, type_name, version, RawState::Json(&stripped))).await;
        }
        reply
    }

    async fn upgrade_identity(&self, type_name: &str, stored: RawIdentity<'_>) -> Reply<Option<Value>> {
        let schema = schema_of!(self, Mode::Managed, type_name);
        let request = wire::UpgradeRequest {
            type_name: type_name.into(),
            version: convert::version(stored.version),
            raw: Some(convert::raw_state(RawState::Json(stored.json))),
        };
        let result = |upgraded: wire::UpgradeIdentityResponse| decode_identity(schema, upgraded.identity.as_ref());
        self.instance.exchange(Method::UpgradeIdentity, || Ok(request), result).await
    }

    async fn read(&self, given: ReadRequest<'_>) -> Reply<Object> {
        let schema = schema_of!(self, Mode::Managed, given.type_name);
        let request = || {
            Ok(wire::ReadRequest {
                type_name: given.type_name.into(),
                state: Some(encode(given.prior, schema.block.ty())?),
                private: Bytes::copy_from_slice(given.private),
                provider_meta: self.meta(given.provider_meta)?,
                capabilities: Some(self.capabilities()),
                identity: encode_identity(schema, given.identity)?,
            })
        };
        let result = |read: wire::ReadResponse| {
            decode_object(schema, read.state.as_ref(), &read.private, read.identity.as_ref())
        };
        self.instance.exchange_state(Method::Read, schema, request, result).await
    }

    async fn plan(&self, given: PlanRequest<'_>) -> Reply<Changed> {
        let schema = schema_of!(self, Mode::Managed, given.type_name);
        if given.proposed.is_null() && !self.schema.capabilities().plan_destroy {
            let identity = given.identity.cloned();
            return Reply::ok(Object { value: given.proposed.clone(), private: given.private.into(), identity }.into());
        }
        let request = || {
            Ok(wire::PlanRequest {
                type_name: given.type_name.into(),
                prior: Some(encode(given.prior, schema.block.ty())?),
                proposed: Some(encode(given.proposed, schema.block.ty())?),
                config: Some(encode(given.config, schema.block.ty())?),
                private: Bytes::copy_from_slice(given.private),
                provider_meta: self.meta(given.provider_meta)?,
                capabilities: Some(self.capabilities()),
                identity: encode_identity(schema, given.identity)?,
            })
        };
        let result = |plan: wire::PlanResponse| {
            Ok(Changed {
                object: decode_object(schema, plan.state.as_ref(), &plan.private, plan.identity.as_ref())?,
                requires_replace: plan.requires_replace.into_iter().map(convert::path).collect(),
                legacy_type_system: plan.legacy_type_system,
            })
        };
        self.instance.exchange_state(Method::Plan, schema, request, result).await
    }

    async fn apply(&self, given: ApplyRequest<'_>) -> Reply<Changed> {
        let schema = schema_of!(self, Mode::Managed, given.type_name);
        let request = || {
            Ok(wire::ApplyRequest {
                type_name: given.type_name.into(),
                prior: Some(encode(given.prior, schema.block.ty())?),
                planned: Some(encode(given.planned, schema.block.ty())?),
                config: Some(encode(given.config, schema.block.ty())?),
                private: Bytes::copy_from_slice(given.private),
                provider_meta: self.meta(given.provider_meta)?,
                identity: encode_identity(schema, given.identity)?,
            })
        };
        let result = |applied: wire::ApplyResponse| {
            let object = decode_object(schema, applied.state.as_ref(), &applied.private, applied.identity.as_ref())?;
            Ok(Changed { legacy_type_system: applied.legacy_type_system, ..object.into() })
        };
        self.instance.exchange_state(Method::Apply, schema, request, result).await
    }

    async fn import(&self, type_name: &str, key: &ImportKey) -> Reply<Vec<Imported>> {
        let schema = schema_of!(self, Mode::Managed, type_name);
        let request = || {
            Ok(wire::ImportRequest {
                type_name: type_name.into(),
                id: key.id().unwrap_or_default().into(),
                capabilities: Some(self.capabilities()),
                identity: match key {
                    ImportKey::Id(_) | ImportKey::SensitiveId(_) => None,
                    ImportKey::Identity(identity) => encode_identity(schema, Some(identity))?,
                },
            })
        };
        let imported = |found: wire::ImportedResource| {
            let schema = self.resource_schema(Mode::Managed, &found.type_name)?;
            let mut object = decode_object(schema, found.state.as_ref(), &found.private, found.identity.as_ref())?;
            convert::clear_write_only(&schema.block, &mut object.value);
            Ok(Imported { type_name: found.type_name, object })
        };
        self.instance
            .exchange(Method::Import, request, |response: wire::ImportResponse| {
                response.resources.into_iter().map(imported).collect()
            })
            .await
    }

    async fn generate_config(&self, type_name: &str, object: &Value) -> Reply<Option<Value>> {
        let ty = schema_of!(self, Mode::Managed, type_name).block.ty();
        if !self.schema.capabilities().generate_config {
            return Reply::ok(None);
        }
        let request =
            || Ok(wire::GenerateConfigRequest { type_name: type_name.into(), state: Some(encode(object, ty)?) });
        let result = |response: wire::GenerateConfigResponse| decode(response.config.as_ref(), ty).map(Some);
        self.instance.exchange(Method::GenerateConfig, request, result).await
    }

    async fn move_state(&self, given: MoveRequest<'_>) -> Reply<Object> {
        let schema = schema_of!(self, Mode::Managed, given.target_type_name);
        if !self.schema.capabilities().move_resource_state {
            let detail = format!("The provider {} cannot move objects between resource types.", self.instance.source);
            return Reply::error("Unsupported move", detail);
        }
        let request = wire::MoveRequest {
            source_provider: given.source_provider.to_string(),
            source_type_name: given.source_type_name.into(),
            source_version: convert::version(given.source_version),
            source_state: Some(convert::raw_state(given.source_state)),
            target_type_name: given.target_type_name.into(),
            source_private: Bytes::copy_from_slice(given.source_private),
            source_identity: given.source_identity.map(|identity| convert::raw_state(RawState::Json(identity.json))),
            source_identity_version: given.source_identity.map_or(0, |identity| convert::version(identity.version)),
        };
        let result = |moved: wire::MoveResponse| {
            decode_object(schema, moved.state.as_ref(), &moved.private, moved.identity.as_ref())
        };
        self.instance.exchange_state(Method::Move, schema, || Ok(request), result).await
    }

    async fn read_data(&self, _: &str, type_name: &str, config: &Value, provider_meta: Option<&Value>) -> Reply<Value> {
        let ty = schema_of!(self, Mode::Data, type_name).block.ty();
        let request = || {
            Ok(wire::ReadDataRequest {
                type_name: type_name.into(),
                config: Some(encode(config, ty)?),
                provider_meta: self.meta(provider_meta)?,
                capabilities: Some(self.capabilities()),
            })
        };
        self.instance
            .exchange(Method::ReadData, request, |read: wire::ReadDataResponse| decode(read.state.as_ref(), ty))
            .await
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Reply<Opened> {
        let schema = schema_of!(self, Mode::Ephemeral, type_name);
        let result = |opened: wire::OpenResponse| {
            let value = decode(opened.result.as_ref(), schema.block.ty())?;
            Ok(Opened { value, lease: convert::lease(opened.private, opened.renew_at.as_ref()) })
        };
        self.instance.exchange(Method::Open, || self.config_request(schema, type_name, config), result).await
    }

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Reply<Lease> {
        let result = |renewed: wire::RenewResponse| Ok(convert::lease(renewed.private, renewed.renew_at.as_ref()));
        self.instance.exchange(Method::Renew, || Ok(lease_request(type_name, lease)), result).await
    }

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Reply<()> {
        self.instance
            .exchange(Method::Close, || Ok(lease_request(type_name, lease)), |_: wire::DiagnosticsResponse| Ok(()))
            .await
    }

    async fn plan_action(&self, type_name: &str, config: &Value) -> Reply<()> {
        let schema = schema_of!(self, Mode::Action, type_name);
        let request = || self.config_request(schema, type_name, config);
        self.instance.exchange(Method::PlanAction, request, |_: wire::PlanActionResponse| Ok(())).await
    }

    async fn invoke_action(&self, type_name: &str, config: &Value, progress: Progress<'_>) -> Reply<()> {
        match self.config_request(schema_of!(self, Mode::Action, type_name), type_name, config) {
            Ok(request) => self.instance.invoke_action(&request, progress).await,
            Err(error) => self.instance.unsendable(&error),
        }
    }

    async fn validate_list(
        &self,
        type_name: &str,
        config: &Value,
        include_resource: &Value,
        limit: &Value,
    ) -> Reply<()> {
        let schema = schema_of!(self, Mode::List, type_name);
        let request = || {
            Ok(wire::ValidateListRequest {
                type_name: type_name.into(),
                config: Some(encode(config, schema.block.ty())?),
                include_resource: Some(encode(include_resource, &Type::Bool)?),
                limit: Some(encode(limit, &Type::Number)?),
            })
        };
        self.instance.exchange(Method::ValidateList, request, |_: wire::DiagnosticsResponse| Ok(())).await
    }

    async fn list(&self, given: ListRequest<'_>) -> Reply<Vec<Listed>> {
        let config = match encode(given.config, schema_of!(self, Mode::List, given.type_name).block.ty()) {
            Ok(config) => config,
            Err(error) => return self.instance.unsendable(&error),
        };
        let request = wire::ListRequest {
            type_name: given.type_name.into(),
            config: Some(config),
            include_resource: given.include_resource,
            limit: given.limit.try_into().unwrap_or(i64::MAX),
        };
        self.instance.list(&request, schema_of!(self, Mode::Managed, given.type_name)).await
    }

    async fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        if let Some(function) = self.schema.function(name) {
            return Some(Arc::clone(function));
        }
        let fetch = || async {
            self.instance.call_optional(Method::Functions).await.map(|list: wire::FunctionsResponse| list.functions)
        };
        let functions = self.late_functions.get_or_try_init(fetch).await.ok()?;
        FunctionSchema::from_wire(functions.get(name)?).ok().map(Arc::new)
    }

    async fn call_function(&self, name: &str, arguments: &[Value]) -> Reply<Value> {
        let Some(function) = self.function(name).await else {
            return Reply::error(
                "Unknown function",
                format!("The provider {} has no function {name:?}.", self.instance.source),
            );
        };
        let argument = |(index, value)| {
            encode(value, &function.parameter(index).ok_or_else(|| ValueError::new("there are too many arguments"))?.ty)
        };
        let request = || {
            Ok(wire::CallRequest {
                name: name.into(),
                arguments: arguments.iter().enumerate().map(argument).collect::<Coded<_>>()?,
            })
        };
        let result = |response: wire::CallResponse| match response.error {
            None => decode(response.result.as_ref(), &function.result).map(Ok),
            Some(error) => {
                let path = error.argument.map(|index| Path::new().index(tempeh_value::Number::from(index)));
                Ok(Err(Diagnostic { path, ..Diagnostic::error("Error in function call", error.text) }))
            }
        };
        self.instance.exchange(Method::Call, request, result).await.flatten()
    }

    async fn stop(&self) -> Reply<()> {
        let result = |response: wire::StopResponse| {
            Ok(if response.error.is_empty() {
                Ok(())
            } else {
                Err(Diagnostic::error("The provider did not stop", response.error))
            })
        };
        self.instance.exchange(Method::Stop, || Ok(wire::Empty {}), result).await.flatten()
    }

    async fn close(&self) {
        self.instance.shut_down().await;
    }
}
