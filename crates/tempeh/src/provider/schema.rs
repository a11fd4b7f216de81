use std::collections::BTreeMap;

use tempeh_provider::{Changed, Object, PlanRequest};
use tempeh_value::{Path, Type as Inner, Value, schema};

/// The attributes of a resource type, a data source or a `provider` block.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Schema(BTreeMap<String, Attribute>);

/// One attribute of a [`Schema`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Attribute {
    inner: schema::Attribute,
    forces_replacement: bool,
    changes_on_update: bool,
}

/// The type of an [`Attribute`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Type(Inner);

impl Schema {
    /// One without attributes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an attribute.
    pub fn attribute(mut self, name: impl Into<String>, attribute: Attribute) -> Self {
        self.0.insert(name.into(), attribute);
        self
    }

    pub(super) fn block(&self) -> schema::Block {
        schema::Block::of_attributes(self.0.iter().map(|(name, attribute)| (name.as_str(), attribute.inner.clone())))
    }

    /// What the engine proposed, with unknowns for all that the provider is going to choose.
    pub(super) fn plan(&self, PlanRequest { prior, proposed, config, .. }: PlanRequest<'_>) -> Changed {
        let mut changed = Changed::from(Object::from(proposed.clone()));
        if proposed.is_null() || proposed == prior {
            return changed;
        }
        for (name, Attribute { inner, forces_replacement, changes_on_update }) in &self.0 {
            let is_ours = inner.computed && config.attr(name).is_none_or(Value::is_null);
            let planned = &mut changed.object.value;
            if is_ours && (prior.is_null() || *changes_on_update) {
                *planned = planned.with_attr(name, Value::unknown(inner.ty.clone()));
            } else if *forces_replacement && !prior.is_null() && prior.attr(name) != proposed.attr(name) {
                changed.requires_replace.push(Path::new().attr(name.as_str()));
            }
        }
        changed
    }
}

impl Attribute {
    fn new(inner: schema::Attribute) -> Self {
        Self { inner, forces_replacement: false, changes_on_update: false }
    }

    /// The configuration must set it.
    pub fn required(ty: Type) -> Self {
        Self::new(schema::Attribute::new(ty.0).required())
    }

    /// The configuration may set it, and otherwise it is null.
    pub fn optional(ty: Type) -> Self {
        Self::new(schema::Attribute::new(ty.0).optional())
    }

    /// The provider sets it when it creates the object.
    pub fn computed(ty: Type) -> Self {
        Self::new(schema::Attribute::new(ty.0).computed())
    }

    /// The configuration may set it, and otherwise the provider does.
    pub fn optional_computed(ty: Type) -> Self {
        Self::new(schema::Attribute::new(ty.0).optional().computed())
    }

    /// Plans and `Debug` hide it.
    pub fn sensitive(self) -> Self {
        Self { inner: self.inner.sensitive(), ..self }
    }

    /// When the configuration changes it, the object is replaced rather than updated.
    pub fn forces_replacement(self) -> Self {
        Self { forces_replacement: true, ..self }
    }

    /// The provider sets this computed attribute again in every update. Others must keep their values.
    pub fn changes_on_update(self) -> Self {
        Self { changes_on_update: true, ..self }
    }
}

impl Type {
    /// `string`.
    pub fn string() -> Self {
        Self(Inner::String)
    }

    /// `number`.
    pub fn number() -> Self {
        Self(Inner::Number)
    }

    /// `bool`.
    pub fn bool() -> Self {
        Self(Inner::Bool)
    }

    /// `list(element)`.
    pub fn list(element: Self) -> Self {
        Self(Inner::list(element.0))
    }

    /// `set(element)`.
    pub fn set(element: Self) -> Self {
        Self(Inner::set(element.0))
    }

    /// `map(element)`.
    pub fn map(element: Self) -> Self {
        Self(Inner::map(element.0))
    }

    /// `object({ … })`.
    pub fn object(attributes: impl IntoIterator<Item = (impl Into<String>, Self)>) -> Self {
        Self(Inner::object(attributes.into_iter().map(|(name, ty)| (Into::<String>::into(name), ty.0))))
    }
}
