//! What is already certain about an unknown value.

use ecow::EcoString;

use crate::{Kind, Number, Type, Value, text};

/// One end of the range of an unknown number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NumberBound {
    pub value: Number,
    pub inclusive: bool,
}

/// Facts about an unknown value. All but `not_null` hold only if it turns out not to be null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Refinements {
    pub not_null: bool,
    /// How a string starts. See [`Refinements::string_starting_with`].
    pub prefix: EcoString,
    pub lower: Option<NumberBound>,
    pub upper: Option<NumberBound>,
    /// Bounds on the length of a list, set or map; both inclusive.
    pub min_length: usize,
    pub max_length: Option<usize>,
}

impl Refinements {
    pub const NONE: Self =
        Self { not_null: false, prefix: EcoString::new(), lower: None, upper: None, min_length: 0, max_length: None };
    pub const NOT_NULL: Self =
        Self { not_null: true, prefix: EcoString::new(), lower: None, upper: None, min_length: 0, max_length: None };

    /// A string that is not null and was made by appending something to `start`.
    pub fn string_starting_with(start: &str) -> Self {
        Self { prefix: text::stable_prefix(&text::normalize(start.into())).into(), ..Self::NOT_NULL }
    }

    /// A number that is not null and lies within inclusive bounds.
    pub fn number_between(lower: Option<Number>, upper: Option<Number>) -> Self {
        let bound = |value| NumberBound { value, inclusive: true };
        Self { lower: lower.map(bound), upper: upper.map(bound), ..Self::NOT_NULL }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Drops the facts that make no sense for the type, and those that say nothing.
    pub(crate) fn restricted_to(mut self, ty: &Type) -> Self {
        self.not_null &= !ty.is_dynamic();
        if *ty != Type::String {
            self.prefix = EcoString::new();
        }
        let is_useful = |bound: &NumberBound| *ty == Type::Number && !bound.value.is_infinite();
        self.lower = self.lower.filter(is_useful);
        self.upper = self.upper.filter(is_useful);
        if !ty.is_collection() {
            (self.min_length, self.max_length) = (0, None);
        }
        self
    }

    /// The value of the type, if these facts leave only one shape for it.
    pub(crate) fn only_value(&self, ty: &Type) -> Option<Value> {
        /// A provider can claim any length, so longer lists stay unknown.
        const LONGEST_SPELLED_OUT: usize = 1 << 20;
        if !self.not_null {
            return None;
        }
        if let (Some(lower), Some(upper)) = (&self.lower, &self.upper) {
            return (lower == upper && lower.inclusive).then(|| lower.value.clone().into());
        }
        let length = self.max_length.filter(|&length| length == self.min_length)?;
        let unknowns = |element: &Type| vec![Value::unknown(element.clone()); length];
        match (ty, length) {
            (Type::List(element), ..=LONGEST_SPELLED_OUT) | (Type::Set(element), 0 | 1) => {
                Some(Value::sequence_of(ty, unknowns(element)))
            }
            (Type::Map(_), 0) => Some(Value::empty(ty)),
            _ => None,
        }
    }

    /// Whether an unknown with these facts could turn out to be `value`, their types aside.
    pub(crate) fn admits(&self, value: &Value) -> bool {
        match value.kind() {
            Kind::Null(_) => !self.not_null,
            Kind::String(text) => text.starts_with(self.prefix.as_str()),
            Kind::Number(number) => {
                let is_inside = |bound: &NumberBound, side| {
                    number.compare(&bound.value) == side || bound.inclusive && *number == bound.value
                };
                self.lower.as_ref().is_none_or(|bound| is_inside(bound, std::cmp::Ordering::Greater))
                    && self.upper.as_ref().is_none_or(|bound| is_inside(bound, std::cmp::Ordering::Less))
            }
            _ => {
                let (least, most) = value.length_bounds();
                most.is_none_or(|most| most >= self.min_length) && self.max_length.is_none_or(|limit| least <= limit)
            }
        }
    }
}
