//! Writing numbers in decimal, in the forms that Go's `%f`, `%e` and `%g` have.

use std::fmt::Write;

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use super::Number;
use super::float::{Float, bit_length, places};

/// A magnitude `0.digits × 10^point`, without trailing zeros. Zero has no digits.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Decimal {
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    /// Exactly `mantissa × 2^exponent`.
    fn exact(mantissa: &UBig, exponent: i64) -> Self {
        if *mantissa == UBig::ZERO {
            return Self::default();
        }
        let scaled = (mantissa << places(exponent)) * UBig::from(5_u8).pow(places(-exponent));
        let mut decimal = Self { digits: scaled.to_string().into_bytes(), point: 0 };
        decimal.point = decimal.count() + exponent.min(0);
        decimal.cut(decimal.digits.len(), false);
        decimal
    }

    /// The fewest digits that are nearer to the number than to its neighbours of the same precision.
    pub(super) fn shortest(float: &Float) -> Self {
        let mut decimal = Self::exact(&float.mantissa, float.exponent);
        if decimal.digits.is_empty() {
            return decimal;
        }
        let padding = i64::from(float.precision) + 1 - bit_length(&float.mantissa);
        let half_units = &float.mantissa << places(padding);
        let low = Self::exact(&(&half_units - 1_u8), float.exponent - padding);
        let high = Self::exact(&(&half_units + 1_u8), float.exponent - padding);
        // A tie rounds to the even mantissa, which therefore owns both ends of its interval.
        let owns_ends = !half_units.bit(1);
        for (length, index) in (1..=decimal.digits.len()).zip(0..) {
            let (digit, above) = (decimal.digit(index), high.digit(index));
            let down_fits = digit != low.digit(index) || owns_ends && length == low.digits.len();
            let up_fits = digit != above && (owns_ends || digit + 1 < above || length < high.digits.len());
            if down_fits || up_fits {
                decimal.cut(length, up_fits && (!down_fits || decimal.is_nearer_above(length)));
                break;
            }
        }
        decimal
    }

    fn count(&self) -> i64 {
        i64::try_from(self.digits.len()).unwrap_or(i64::MAX)
    }

    fn digit(&self, index: i64) -> u8 {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).copied().unwrap_or(b'0')
    }

    fn is_nearer_above(&self, length: usize) -> bool {
        match &self.digits[length.min(self.digits.len())..] {
            [] => false,
            [b'5'] => length > 0 && self.digits[length - 1] % 2 == 1,
            [first, ..] => *first >= b'5',
        }
    }

    /// Keeps `length` digits, adding one to the last if `upwards` and any were dropped.
    fn cut(&mut self, length: usize, upwards: bool) {
        let upwards = upwards && length < self.digits.len();
        self.digits.truncate(length);
        let absorbed = if upwards { b'9' } else { b'0' };
        while self.digits.pop_if(|digit| *digit == absorbed).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(upwards),
            None if upwards => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            None => self.point = 0,
        }
    }

    fn round(&mut self, length: i64) {
        if let Ok(length) = usize::try_from(length) {
            self.cut(length, self.is_nearer_above(length));
        }
    }

    fn write_digits(&self, out: &mut String, indexes: std::ops::Range<i64>) {
        out.extend(indexes.map(|index| char::from(self.digit(index))));
    }

    fn write_fixed(&self, out: &mut String, decimals: i64) {
        self.write_digits(out, 0..self.point);
        if self.point <= 0 {
            out.push('0');
        }
        if decimals > 0 {
            out.push('.');
            self.write_digits(out, self.point..self.point + decimals);
        }
    }

    fn write_scientific(&self, out: &mut String, decimals: i64) {
        self.write_digits(out, 0..1);
        if decimals > 0 {
            out.push('.');
            self.write_digits(out, 1..decimals + 1);
        }
        let _ = write!(out, "e{:+03}", if self.digits.is_empty() { 0 } else { self.point - 1 });
    }
}

impl Number {
    /// Writes the sign, and lets `write` do the digits: all of them if `exact`, else the fewest that suffice.
    fn render(&self, exact: bool, write: impl FnOnce(&mut String, Decimal)) -> String {
        let mut out = String::from(if self.has_minus_sign() { "-" } else { "" });
        match self.float() {
            None if out.is_empty() => out.push_str("+Inf"),
            None => out.push_str("Inf"),
            Some(float) if exact => write(&mut out, Decimal::exact(&float.mantissa, float.exponent)),
            Some(float) => write(&mut out, float.shortest().clone()),
        }
        out
    }

    /// Without an exponent, and with this many decimals or as many as it takes.
    pub fn to_fixed(&self, decimals: Option<u32>) -> String {
        self.render(decimals.is_some(), |out, mut decimal| {
            let decimals = decimals.map_or(decimal.count() - decimal.point, i64::from);
            decimal.round(decimal.point + decimals);
            decimal.write_fixed(out, decimals);
        })
    }

    /// With an exponent, and with this many decimals or as many as it takes.
    pub fn to_scientific(&self, decimals: Option<u32>) -> String {
        self.render(decimals.is_some(), |out, mut decimal| {
            let decimals = decimals.map_or(decimal.count() - 1, i64::from);
            decimal.round(decimals + 1);
            decimal.write_scientific(out, decimals);
        })
    }

    /// With at most this many significant digits, and an exponent only if the number is very large or small.
    pub fn to_general(&self, digits: Option<u32>) -> String {
        let threshold = digits.map_or(6, |digits| digits.max(1));
        if let Some(value) =
            self.as_i64().filter(|value| value.unsigned_abs().checked_ilog10() < Some(threshold.min(15)))
            && value != 0
        {
            return value.to_string();
        }
        self.render(digits.is_some(), |out, mut decimal| {
            if digits.is_some() {
                decimal.round(threshold.into());
            }
            if (-4..i64::from(threshold)).contains(&(decimal.point - 1)) {
                decimal.write_fixed(out, decimal.count() - decimal.point);
            } else {
                decimal.write_scientific(out, decimal.count() - 1);
            }
        })
    }
}
