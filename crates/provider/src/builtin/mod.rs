//! The provider `terraform.io/builtin/terraform`, which runs in this process.

mod data;
mod functions;
mod remote_state;

use std::sync::Arc;

use async_trait::async_trait;
use tempeh_addr::Mode;
use tempeh_value::Value;
use tempeh_value::schema::Block;

pub use self::remote_state::{RemoteStateReader, remote_state_with};
use crate::wire::{self, Protocol};
use crate::{
    ApplyRequest, Changed, Diagnostic, ImportKey, Imported, MoveRequest, Object, PlanRequest, Provider,
    ProviderFactory, ProviderSchema, RawState, ReadRequest, Reply,
};

/// Every instance is the same one, since there is nothing to configure.
pub struct BuiltinFactory(Arc<Builtin>);

struct Builtin {
    schema: Arc<ProviderSchema>,
    /// The schema's own block, so that values share their type with the caller's.
    data: Arc<Block>,
    remote_state: Option<Arc<dyn RemoteStateReader>>,
}

impl BuiltinFactory {
    /// Without a reader, reading a `terraform_remote_state` is an error.
    pub fn new(remote_state: Option<Arc<dyn RemoteStateReader>>) -> Self {
        let response = wire::SchemaResponse {
            resources: [(data::TYPE_NAME.into(), wire::Schema::encoded(0, &data::block()))].into(),
            data_sources: [(remote_state::TYPE_NAME.into(), wire::Schema::encoded(0, &remote_state::block()))].into(),
            functions: functions::schemas(),
            capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                schema_call_optional: true,
                move_resource_state: true,
                generate_config: false,
            }),
            ..wire::SchemaResponse::default()
        };
        let schema = ProviderSchema::from_wire(Protocol::V6, response).expect("the schema is valid");
        schema.refine(Mode::Managed, data::TYPE_NAME, data::block());
        schema.refine(Mode::Data, remote_state::TYPE_NAME, remote_state::block());
        let data = Arc::clone(&schema.resource(Mode::Managed, data::TYPE_NAME).expect("it was just added").block);
        Self(Arc::new(Builtin { schema: Arc::new(schema), data, remote_state }))
    }
}

#[async_trait]
impl ProviderFactory for BuiltinFactory {
    async fn schema(&self) -> Reply<Arc<ProviderSchema>> {
        Reply::ok(Arc::clone(&self.0.schema))
    }

    async fn start(&self) -> Reply<Arc<dyn Provider>> {
        Reply::ok(Arc::clone(&self.0) as Arc<dyn Provider>)
    }
}

fn expect_type(given: &str, known: &str) -> Result<(), Diagnostic> {
    if given == known {
        return Ok(());
    }
    Err(Diagnostic::error("Unknown resource type", format!("The built-in provider has no such type as {given:?}.")))
}

fn on_data<T>(type_name: &str, act: impl FnOnce() -> Result<T, Diagnostic>) -> Reply<T> {
    expect_type(type_name, data::TYPE_NAME).and_then(|()| act()).into()
}

#[async_trait]
impl Provider for Builtin {
    fn schema(&self) -> &Arc<ProviderSchema> {
        &self.schema
    }

    fn is_state_only(&self) -> bool {
        true
    }

    async fn validate_config(&self, _: &Value) -> Reply<()> {
        Reply::ok(())
    }

    async fn configure(&self, _: &Value) -> Reply<()> {
        Reply::ok(())
    }

    async fn validate_resource(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        if mode == Mode::Managed {
            return on_data(type_name, || data::validate(config));
        }
        let validate = |()| remote_state::validate(self.remote_state.as_deref(), config);
        expect_type(type_name, remote_state::TYPE_NAME).and_then(validate).into()
    }

    async fn upgrade_state(&self, type_name: &str, _: u64, state: RawState<'_>) -> Reply<Value> {
        on_data(type_name, || data::decode(state, self.data.ty()))
    }

    async fn read(&self, request: ReadRequest<'_>) -> Reply<Object> {
        on_data(request.type_name, || Ok(request.prior.clone().into()))
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Changed> {
        on_data(request.type_name, || data::plan(request.prior, request.proposed))
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Changed> {
        on_data(request.type_name, || data::apply(request.planned).map(|value| Object::from(value).into()))
    }

    async fn import(&self, type_name: &str, key: &ImportKey) -> Reply<Vec<Imported>> {
        let id = key.id().unwrap_or_default();
        on_data(type_name, || Ok(vec![Imported { type_name: type_name.into(), object: data::import(id).into() }]))
    }

    async fn move_state(&self, request: MoveRequest<'_>) -> Reply<Object> {
        on_data(request.target_type_name, || data::from_null_resource(request))
    }

    async fn read_data(&self, address: &str, type_name: &str, config: &Value, _: Option<&Value>) -> Reply<Value> {
        match expect_type(type_name, remote_state::TYPE_NAME) {
            Ok(()) => remote_state::read(self.remote_state.as_deref(), address, config).await.into(),
            Err(error) => Reply::failed(vec![error]),
        }
    }

    async fn call_function(&self, name: &str, arguments: &[Value]) -> Reply<Value> {
        functions::call(name, arguments).map_err(|problem| Diagnostic::error("Error in function call", problem)).into()
    }
}
