//! Which backend keeps the state.

mod kinds;
mod migrate;
mod record;
mod remote_state;
mod setup;

use std::path::Path;
use std::sync::Arc;

use tempeh_backend::{Backend, LocalPaths, StateStore};
use tempeh_config::{Config, Early, Inputs, ModuleId};
use tempeh_lang::Decoder;
use tempeh_plan::SavedBackend;
use tempeh_syntax::{Body, Diagnostic};
use tempeh_value::{Value, json};

pub(crate) use self::migrate::is_same_place;
use self::record::Record;
pub(crate) use self::remote_state::RemoteStates;
pub(crate) use self::setup::initialize;
use crate::context::Context;
use crate::{Outcome, encryption, fail, modules, variables};

#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    kind: String,
    /// An object of the type that [`kinds::schema`] gives.
    arguments: Value,
}

/// The backend that `init` recorded, not yet compared with the configuration.
pub(crate) struct Recorded(Option<Record>);

impl Settings {
    /// What a configuration without a `backend` block uses.
    pub(crate) fn implicit() -> Self {
        Self { kind: "local".into(), arguments: kinds::local_schema().empty_value() }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.kind == "local"
    }

    /// The backend of the working directory, for a command that needs nothing else of the configuration.
    pub(crate) fn current(context: &'static Context) -> Outcome<Self> {
        let inputs = variables::or_asked(context, variables::given(context)?);
        let recorded = Recorded::read(context)?;
        let root = modules::load_root(context, &inputs, Path::new("."))?;
        recorded.verify(context, &root, &inputs)?;
        encryption::set_up(context, &root, &inputs)?;
        Ok(recorded.settings())
    }

    pub(crate) fn from_json(kind: &str, arguments: &str) -> Result<Self, Diagnostic> {
        let arguments =
            json::decode_ignoring_extra(arguments.as_bytes(), kinds::schema(kind)?.ty()).map_err(|error| {
                Diagnostic::error("Invalid stored backend", format!("{error}. Run init -reconfigure, and plan again."))
            })?;
        Ok(Self { kind: kind.into(), arguments })
    }

    pub(crate) fn to_saved(&self) -> Result<SavedBackend, Diagnostic> {
        let config = json::to_plain_string(&self.arguments);
        let config = config.map_err(|error| Diagnostic::error("Invalid backend configuration", error.to_string()))?;
        Ok(SavedBackend { kind: self.kind.clone(), config })
    }

    pub(crate) fn open(&self, paths: LocalPaths) -> Result<Box<dyn Backend>, Diagnostic> {
        kinds::open(&self.kind, &self.arguments, paths)
    }

    /// The selected workspace's store.
    pub(crate) fn store(&self, context: &Context, paths: LocalPaths) -> Outcome<Arc<dyn StateStore>> {
        Ok(self.open(paths)?.store(context.workspace())?)
    }

    /// What the root module's `backend` block says, under the arguments in `overrides`.
    fn declared(context: &Context, config: &Config, inputs: &Inputs, overrides: &[Body]) -> Outcome<Option<Self>> {
        let Some(block) = &config.root().backend else { return Ok(None) };
        let kind = block.labels.first().map(|label| label.name.to_string()).unwrap_or_default();
        let schema = kinds::schema(&kind).map_err(|unknown| unknown.at(block.header_span))?;
        let body = overrides.iter().fold(Body::clone(&block.body), |body, over| body.overridden_by(over));
        let decoder = context.ui.gather(|diagnostics| {
            let (decoder, problems) = Decoder::new(&body, &schema);
            diagnostics.extend(problems);
            Some(decoder)
        })?;
        let early = Early::new(config, context.sources, &context.environment, inputs);
        let arguments = decoder.eval(&early.scope(ModuleId::ROOT))?;
        if !arguments.deep_marks().is_empty() || !arguments.is_wholly_known() {
            let detail = "Its arguments are stored in plain text, so they cannot be sensitive, ephemeral or unknown.";
            return Err(Diagnostic::error("Invalid backend configuration", detail).at(block.header_span).into());
        }
        Ok(Some(Self { kind, arguments }))
    }
}

impl Recorded {
    pub(crate) fn read(context: &Context) -> Outcome<Self> {
        Ok(Self(Record::read(&context.data_dir)?))
    }

    pub(crate) fn settings(&self) -> Settings {
        self.0.as_ref().map_or_else(Settings::implicit, |record| record.settings.clone())
    }

    pub(crate) fn verify(&self, context: &Context, config: &Config, inputs: &Inputs) -> Outcome<()> {
        let reason = match (Settings::declared(context, config, inputs, &[])?, &self.0) {
            (None, None) => return Ok(()),
            (Some(declared), Some(record)) if record.is_of(&declared) || record.settings == declared => return Ok(()),
            (Some(declared), None) => format!("The {:?} backend has not been set up. Run init.", declared.kind),
            (Some(_), Some(_)) => format!("The backend block has changed. {}", setup::CHOICES),
            (None, Some(_)) => format!("The backend block has been removed. {}", setup::CHOICES),
        };
        fail("Backend initialization required", reason)
    }
}

/// The flags `-state`, `-state-out` and `-backup`.
pub(crate) fn local_paths(context: &Context) -> LocalPaths {
    let path = |flag| context.args.path(flag);
    LocalPaths { state: path("state"), state_out: path("state-out"), backup: path("backup") }
}
