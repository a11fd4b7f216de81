//! The calls that find out how things are: upgrading, refreshing, importing, and reading data.

use std::sync::Arc;

use tempeh_addr::ProviderSource;
use tempeh_plan::{Action, Event};
use tempeh_provider::{ImportKey, MoveRequest, RawState, ReadRequest};
use tempeh_state::{Attributes, Object};
use tempeh_syntax::Diagnostic;
use tempeh_value::{Value, ValueError};

use super::{Client, Loaded, ProviderData, identity};
use crate::executor::Inquiry;
use crate::log::Fallible;
use crate::object::normalize;

/// The resource type that an object had before a `moved` block gave it another.
#[derive(Clone, Copy)]
pub(crate) struct FormerType<'a> {
    pub provider: &'a ProviderSource,
    pub type_name: &'a str,
}

impl Client<'_> {
    /// Has the provider bring a stored object up to its schema, or over from the type that it has moved from.
    pub(crate) async fn load(&self, stored: &Object, former_type: Option<FormerType<'_>>) -> Fallible<Loaded> {
        if let Attributes::Typed { value, ty } = &stored.attributes
            && ty == self.schema().ty()
            && stored.schema_version == self.resource.binding.schema.version
            && former_type.is_none()
        {
            return Ok(Loaded { value: stored.marked(value), object: stored.clone() });
        }

        let json;
        let state = if let Attributes::Flat(attributes) = &stored.attributes {
            RawState::Flat(attributes)
        } else {
            json =
                stored.attributes.to_json().map_err(|error| self.error("Invalid stored object", error.to_string()))?;
            RawState::Json(&json)
        };
        let current = match former_type {
            Some(former_type) => self.move_from(former_type, stored, state).await?,
            None => self.upgrade(stored, state).await?,
        };
        let (value, data) = ProviderData::split(current);
        self.require_object(&value)?;
        // The identity that it had under another type means nothing under this one.
        let loses_identity = former_type.is_some() && data.identity.is_none();
        let mut loaded = self.same_object(stored, stored.marked(&value), data);
        if loses_identity {
            loaded.object.identity = None;
        }
        Ok(loaded)
    }

    async fn upgrade(&self, stored: &Object, state: RawState<'_>) -> Fallible<tempeh_provider::Object> {
        let stored_version = stored.schema_version;
        let known_version = self.resource.binding.schema.version;
        if stored_version > known_version {
            return Err(self.newer_version("schema", stored_version, known_version).into());
        }
        let value = self.accept(self.provider().upgrade_state(self.type_name(), stored_version, state).await)?;
        let identity = self.upgraded_identity(stored).await?;
        Ok(tempeh_provider::Object { value, private: stored.private.clone(), identity })
    }

    pub(super) fn newer_version(&self, schema: &str, stored_version: u64, known_version: u64) -> Diagnostic {
        let detail = format!(
            "{} is stored in version {stored_version} of its {schema}, and the installed provider knows only \
             {known_version}. Upgrade the provider.",
            self.addr
        );
        self.error("Resource instance managed by newer provider version", detail)
    }

    async fn move_from(
        &self,
        former_type: FormerType<'_>,
        stored: &Object,
        state: RawState<'_>,
    ) -> Fallible<tempeh_provider::Object> {
        let request = MoveRequest {
            source_provider: former_type.provider,
            source_type_name: former_type.type_name,
            source_version: stored.schema_version,
            source_state: state,
            source_private: &stored.private,
            source_identity: stored.identity.as_ref().map(identity::raw),
            target_type_name: self.type_name(),
        };
        self.accept(self.provider().move_state(request).await)
    }

    /// The object as it is now, or nothing if it is gone.
    pub(crate) async fn refresh(&self, old: &Loaded) -> Fallible<Option<Loaded>> {
        self.emit(Event::Refreshing { addr: self.addr, value: &old.value });
        let current = self.read(old).await?;
        let value = current.as_ref().map_or_else(|| self.null(), |current| current.value.clone());
        self.emit(Event::Refreshed { addr: self.addr, value: &value });
        Ok(current)
    }

    /// The same, without events.
    pub(crate) async fn read(&self, old: &Loaded) -> Fallible<Option<Loaded>> {
        let (prior, marks) = old.value.unmark_with_paths();
        let identity = self.identity_of(&old.object);
        let request = ReadRequest {
            type_name: self.type_name(),
            prior: &prior,
            private: &old.object.private,
            identity: identity.as_ref(),
            provider_meta: self.provider_meta.as_ref(),
        };
        let reply = self.inquire(Inquiry::Read, || self.provider().read(request)).await;
        let (value, data) = ProviderData::split(self.accept(reply)?);
        // An unknown cannot be stored, and OpenTofu lets a provider get away with one here.
        let value = normalize(self.schema(), &value).unknown_as_null();
        let value = self.schema().mark_sensitive(&value.mark_paths(&marks));
        if value.is_null() {
            return Ok(None);
        }
        Ok(Some(self.same_object(&old.object, value, data)))
    }

    /// Finds and reads an existing object.
    pub(crate) async fn import(&self, key: &ImportKey) -> Fallible<Loaded> {
        self.emit(Event::PreparingImport { addr: &self.addr.instance, key });
        let plain_key = key.unmarked();
        let call = || self.provider().import(self.type_name(), &plain_key);
        let mut found = self.accept(self.inquire(Inquiry::Import, call).await)?;
        found.retain(|imported| imported.type_name == self.type_name() && !imported.object.value.is_null());
        let described = match key {
            ImportKey::Id(id) => format!("the id {id:?}"),
            ImportKey::SensitiveId(_) => "the sensitive id that was given".into(),
            ImportKey::Identity(identity) => format!("the identity {}", tempeh_provider::identity_text(identity)),
        };
        if found.len() > 1 {
            let detail =
                format!("The provider found {} objects for {described}, and an address holds one.", found.len());
            return Err(self.error("Multiple import states not supported", detail).into());
        }
        // An import often gives little more than the id, and only reading shows whether the object exists.
        if let Some(imported) = found.pop() {
            let (value, data) = ProviderData::split(imported.object);
            if let Some(object) = self.refresh(&self.new_object(value.unknown_as_null(), data)).await? {
                return Ok(object);
            }
        }
        let detail =
            format!("The provider finds no object with {described}. Check that, and where the provider looks.");
        Err(self.error("Cannot import non-existent remote object", detail).into())
    }

    /// Reads a data source. The result has the marks of its known, marked configuration.
    pub(crate) async fn read_data(&self, config: &Value) -> Fallible<Value> {
        let (config, marks) = config.unmark_with_paths();
        self.validate(&config).await?;
        let read = async {
            let address = self.addr.instance.to_string();
            let call = || self.provider().read_data(&address, self.type_name(), &config, self.provider_meta.as_ref());
            let value = self.accept(self.inquire(Inquiry::ReadData, call).await)?;
            self.require_object(&value)?;
            Ok(value.mark_paths(&marks))
        };
        self.announce(Action::Read, &self.null(), read).await
    }

    /// Opens an ephemeral resource with an unmarked configuration. It stays open until the walk ends.
    pub(crate) async fn open_ephemeral(&self, config: &Value) -> Fallible<Value> {
        let leases = &self.context.providers.leases;
        self.accept(leases.open(Arc::clone(self.provider()), &self.addr.instance, config).await)
    }

    fn require_object(&self, value: &Value) -> Fallible {
        if value.is_null() || !value.is_wholly_known() {
            let fault = ValueError::new("it is null, or holds unknowns");
            return Err(self.provider_fault("Provider produced invalid object", &fault).into());
        }
        Ok(())
    }
}
