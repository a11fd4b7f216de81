//! Arithmetic: each result is computed exactly and rounded once.

use dashu_int::{Sign, UBig};

use super::float::{Float, bit_length, places};
use super::{FULL, MACHINE, Number, NumberError, Repr};

type Outcome = Result<Number, NumberError>;

impl Number {
    /// The result of an operation on two small numbers, when it is exact and needs no sign on a zero.
    fn small_result(&self, other: &Self, operate: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let (Repr::Small { value: left, .. }, Repr::Small { value: right, .. }) = (&self.0, &other.0) else {
            return None;
        };
        let precision = self.precision().max(other.precision());
        operate(*left, *right).filter(|_| precision >= MACHINE).map(|value| Self::small(value, precision))
    }

    pub fn add(&self, other: &Self) -> Outcome {
        if let Some(sum) = self.small_result(other, i64::checked_add) {
            return Ok(sum);
        }
        match (self.float(), other.float()) {
            (Some(left), Some(right)) => {
                let unit = left.exponent.min(right.exponent);
                let (sign, magnitude) = (left.scaled_to(unit) + right.scaled_to(unit)).into_parts();
                let negative = sign == Sign::Negative || left.negative && right.negative;
                Float::new(negative, magnitude, unit, left.precision.max(right.precision)).checked()
            }
            (None, None) if self != other => Err(NumberError::Undefined),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    pub fn sub(&self, other: &Self) -> Outcome {
        self.small_result(other, i64::checked_sub).map_or_else(|| self.add(&other.neg()), Ok)
    }

    pub fn mul(&self, other: &Self) -> Outcome {
        let negative = self.has_minus_sign() != other.has_minus_sign();
        if let Some(product) = self.small_result(other, |a, b| a.checked_mul(b).filter(|&c| c != 0 || !negative)) {
            return Ok(product);
        }
        let (Some(left), Some(right)) = (self.float(), other.float()) else {
            let is_undefined = self.is_zero() || other.is_zero();
            return if is_undefined { Err(NumberError::Undefined) } else { Ok(Self(Repr::Infinite { negative })) };
        };
        // Unlike other results, a product gains as much precision as it needs.
        let mut product = Float::new(negative, &left.mantissa * &right.mantissa, left.exponent + right.exponent, FULL);
        let needed = u16::try_from(bit_length(&product.mantissa)).unwrap_or(FULL);
        product.precision = needed.max(left.precision).max(right.precision);
        product.checked()
    }

    /// Dividing anything but zero by zero gives an infinity.
    pub fn div(&self, other: &Self) -> Outcome {
        let exact = |a: i64, b: i64| (a != 0 && a.checked_rem(b) == Some(0)).then(|| a / b);
        if let Some(quotient) = self.small_result(other, exact) {
            return Ok(quotient);
        }
        let negative = self.has_minus_sign() != other.has_minus_sign();
        let precision = self.precision().max(other.precision());
        match (self.float(), other.float()) {
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::Undefined),
            (Some(left), Some(right)) if !other.is_zero() => {
                Float::quotient(negative, &left.mantissa, &right.mantissa, left.exponent - right.exponent, precision)
                    .checked()
            }
            (_, None) => Float::new(negative, UBig::ZERO, 0, precision).checked(),
            _ => Ok(Self(Repr::Infinite { negative })),
        }
    }

    /// The remainder, with the sign of `self`. A divisor of zero gives `self`.
    pub fn rem(&self, other: &Self) -> Outcome {
        if let Some(remainder) = self.small_result(other, i64::checked_rem) {
            return Ok(remainder);
        }
        if self.is_infinite() || other.is_infinite() {
            return Err(NumberError::Undefined);
        }
        if other.is_zero() {
            return Ok(self.clone());
        }
        let precision = self.precision();
        let whole_times = self.div(other)?.trunc().rounded_to(precision);
        Ok(self.sub(&other.mul(&whole_times)?.rounded_to(precision))?.rounded_to(precision))
    }

    fn rounded_to(&self, precision: u16) -> Self {
        let round =
            |float: &Float| Float::new(float.negative, float.mantissa.clone(), float.exponent, precision).into();
        self.float().map_or_else(|| self.clone(), |float| round(&float))
    }

    pub fn neg(&self) -> Self {
        match (&self.0, self.has_minus_sign()) {
            (&Repr::Small { value, precision }, _) if value != 0 && value != i64::MIN => Self::small(-value, precision),
            (_, negative) => self.float().map_or(Self(Repr::Infinite { negative: !negative }), |float| {
                Float::new(!negative, float.mantissa.clone(), float.exponent, float.precision).into()
            }),
        }
    }

    pub fn abs(&self) -> Self {
        if self.has_minus_sign() { self.neg() } else { self.clone() }
    }

    fn trunc(&self) -> Self {
        self.to_whole(false)
    }

    pub fn floor(&self) -> Self {
        self.to_whole(self.is_negative())
    }

    pub fn ceil(&self) -> Self {
        self.to_whole(!self.is_negative())
    }

    fn to_whole(&self, away_from_zero: bool) -> Self {
        match &self.0 {
            Repr::Big(float) if float.exponent < 0 => {
                let magnitude = (&float.mantissa >> places(-float.exponent)) + u8::from(away_from_zero);
                Float::new(float.negative && magnitude != UBig::ZERO, magnitude, 0, float.precision).into()
            }
            Repr::Big(float) if self.is_zero() => Self::small(0, float.precision),
            _ => self.clone(),
        }
    }
}
