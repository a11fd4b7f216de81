//! The general form of a finite number, and rounding.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use dashu_int::ops::{BitTest, DivRem};
use dashu_int::{IBig, UBig};

use super::decimal::Decimal;
use super::{Number, NumberError, Repr};

/// Numbers are printed without an exponent, so this bounds the time and space that one can take.
pub(super) const LARGEST_EXPONENT: i64 = 340_000;

/// `mantissa × 2^exponent`, where the mantissa is odd, or both are zero.
pub(super) struct Float {
    pub(super) negative: bool,
    pub(super) mantissa: UBig,
    pub(super) exponent: i64,
    pub(super) precision: u16,
    shortest: OnceLock<Decimal>,
}

pub(super) fn bit_length(value: &UBig) -> i64 {
    i64::try_from(value.bit_len()).unwrap_or(i64::MAX)
}

/// A number of places to shift by: zero if it is negative.
pub(super) fn places(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}

/// Drops the low bits, rounding to the nearest and ties to even.
fn round_off(value: &UBig, bits: usize) -> UBig {
    let kept = value >> bits;
    let rounds_up = bits > 0 && value.bit(bits - 1) && (kept.bit(0) || value.trailing_zeros() < Some(bits - 1));
    kept + u8::from(rounds_up)
}

impl Float {
    /// Rounds an exact value to `precision` bits.
    pub(super) fn new(negative: bool, mantissa: UBig, exponent: i64, precision: u16) -> Self {
        let excess = (bit_length(&mantissa) - i64::from(precision)).max(0);
        let rounded = if excess == 0 { mantissa } else { round_off(&mantissa, places(excess)) };
        let (mantissa, exponent) = match rounded.trailing_zeros() {
            Some(zeros) => (rounded >> zeros, exponent + excess + i64::try_from(zeros).unwrap_or(0)),
            None => (rounded, 0),
        };
        Self { negative, mantissa, exponent, precision, shortest: OnceLock::new() }
    }

    /// Rounds `dividend / divisor × 2^exponent`. The divisor is not zero.
    pub(super) fn quotient(negative: bool, dividend: &UBig, divisor: &UBig, exponent: i64, precision: u16) -> Self {
        // Two spare bits, and a last one that says whether anything remained, make a single rounding correct.
        let scale = (i64::from(precision) + 2 + bit_length(divisor) - bit_length(dividend)).max(0);
        let (quotient, remainder) = (dividend << places(scale)).div_rem(divisor);
        Self::new(negative, (quotient << 1) + u8::from(remainder != UBig::ZERO), exponent - scale - 1, precision)
    }

    pub(super) fn checked(self) -> Result<Number, NumberError> {
        if self.exponent.abs() > LARGEST_EXPONENT { Err(NumberError::OutOfRange) } else { Ok(self.into()) }
    }

    /// The value in units of `2^exponent`, which is at most the number's own exponent.
    pub(super) fn scaled_to(&self, exponent: i64) -> IBig {
        let magnitude = IBig::from(&self.mantissa << places(self.exponent - exponent));
        if self.negative { -magnitude } else { magnitude }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let unit = self.exponent.min(other.exponent);
        self.scaled_to(unit).cmp(&other.scaled_to(unit))
    }

    pub(super) fn magnitude_as_f64(&self) -> f64 {
        let unit = (bit_length(&self.mantissa) + self.exponent - 53).max(-1074);
        if self.mantissa == UBig::ZERO {
            return 0.0;
        } else if unit > 971 {
            return f64::INFINITY;
        }
        let mantissa = round_off(&(&self.mantissa << places(self.exponent - unit)), places(unit - self.exponent));
        // The leading bit carries into the exponent field, which suits subnormals and rounding upwards alike.
        f64::from_bits(((unit + 1074).cast_unsigned() << 52) + u64::try_from(mantissa).unwrap_or(0))
    }

    pub(super) fn shortest(&self) -> &Decimal {
        self.shortest.get_or_init(|| Decimal::shortest(self))
    }
}

impl From<Float> for Number {
    fn from(float: Float) -> Self {
        let may_be_small = float.exponent >= 0 && bit_length(&float.mantissa) + float.exponent <= 64;
        match may_be_small.then(|| i64::try_from(float.scaled_to(0))) {
            Some(Ok(value)) if value != 0 || !float.negative => Self::small(value, float.precision),
            _ => Self(Repr::Big(Arc::new(float))),
        }
    }
}
