//! Places inside a value.

use std::fmt;
use std::ops::Deref;

use ecow::EcoString;

use crate::{Kind, Value, text};

/// One step into a container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// An object's attribute.
    Attr(EcoString),
    /// A number into a list or tuple, a string into a map, or a set's element itself.
    Index(Value),
}

impl Step {
    pub fn attr(name: impl Into<EcoString>) -> Self {
        Self::Attr(name.into())
    }

    pub fn index(key: impl Into<Value>) -> Self {
        Self::Index(key.into())
    }

    /// The attribute name or map key.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Attr(name) => Some(name),
            Self::Index(key) => key.as_str(),
        }
    }

    /// Where among [`Value::children`] this step leads. Attribute names and string keys stand in for each other.
    pub fn position_in(&self, container: &Value) -> Option<usize> {
        match (container.kind(), self) {
            (Kind::Map(entries) | Kind::Object(entries), _) => entries.index_of(self.name()?),
            (Kind::List(items) | Kind::Tuple(items), Self::Index(key)) => {
                key.as_number()?.as_usize().filter(|&index| index < items.len())
            }
            (Kind::Set(_), Self::Index(key)) => container.position_in_set(key),
            _ => None,
        }
    }

    /// The child that this step leads to, without the container's marks.
    pub fn get<'a>(&self, container: &'a Value) -> Option<&'a Value> {
        self.position_in(container).map(|position| &container.children()[position])
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attr(name) => write!(f, ".{name}"),
            Self::Index(key) => match key.kind() {
                Kind::String(name) if !key.is_marked() => write!(f, "[{}]", text::quoted(name)),
                Kind::Number(index) if !key.is_marked() => write!(f, "[{index}]"),
                _ => f.write_str("[...]"),
            },
        }
    }
}

/// The steps from a value to a part of it; dereferences to a slice of them. Displays as `.a[0]["key"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<Step>);

impl Path {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn push(&mut self, step: Step) {
        self.0.push(step);
    }

    pub fn pop(&mut self) -> Option<Step> {
        self.0.pop()
    }

    pub(crate) fn prepend(&mut self, step: Step) {
        self.0.insert(0, step);
    }

    /// A copy that is one step longer.
    pub fn join(&self, step: Step) -> Self {
        self.0.iter().cloned().chain([step]).collect()
    }

    pub fn attr(&self, name: impl Into<EcoString>) -> Self {
        self.join(Step::attr(name))
    }

    pub fn index(&self, key: impl Into<Value>) -> Self {
        self.join(Step::index(key))
    }

    /// The part of `root` at this path, with the marks of the containers around it.
    ///
    /// A path into an unknown gives an unknown; one that leads nowhere, or through a null, gives `None`.
    pub fn apply(&self, root: &Value) -> Option<Value> {
        let mut current = root.clone();
        for step in &self.0 {
            let child = match current.kind() {
                Kind::Unknown(ty, _) => Value::unknown(match (ty, step) {
                    (crate::Type::Dynamic, _) => ty.clone(),
                    (crate::Type::Object(object), _) => object.get(step.name()?)?.clone(),
                    (crate::Type::Tuple(types), Step::Index(key)) => types.get(key.as_number()?.as_usize()?)?.clone(),
                    _ => ty.element()?.clone(),
                }),
                _ => step.get(&current)?.clone(),
            };
            current = child.with_marks(current.marks());
        }
        Some(current)
    }
}

impl Deref for Path {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl From<Vec<Step>> for Path {
    fn from(steps: Vec<Step>) -> Self {
        Self(steps)
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| step.fmt(f))
    }
}
