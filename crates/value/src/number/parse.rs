//! Reading numbers from text.

use std::str::FromStr;

use dashu_int::UBig;

use super::float::{Float, LARGEST_EXPONENT, places};
use super::{FULL, Number, NumberError};

impl Number {
    /// Reads a decimal number with an optional sign, fraction and exponent (`e`, or `p` for a power of two), or `Inf`.
    pub fn parse(text: &str) -> Result<Self, NumberError> {
        let negative = text.starts_with('-');
        if let Ok(value) = text.parse::<i64>()
            && (value != 0 || !negative)
        {
            return Ok(value.into());
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(unsigned, "Inf" | "inf") {
            return Ok(if negative { Self::NEG_INFINITY } else { Self::INFINITY });
        }
        let (significand, exponent) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let exponent: i64 = exponent.parse().map_err(|_| NumberError::Syntax)?;
        let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NumberError::Syntax);
        }
        if digits.bytes().all(|byte| byte == b'0') {
            return Ok(Float::new(negative, UBig::ZERO, 0, FULL).into());
        }
        if exponent.unsigned_abs().max(digits.len() as u64) > LARGEST_EXPONENT.cast_unsigned() {
            return Err(NumberError::OutOfRange);
        }
        let mantissa = UBig::from_str_radix(&digits, 10).map_err(|_| NumberError::Syntax)?;
        let fraction_digits = i64::try_from(fraction.len()).map_err(|_| NumberError::OutOfRange)?;
        let twos = exponent - fraction_digits;
        let fives = if unsigned.contains(['p', 'P']) { -fraction_digits } else { twos };
        let power = UBig::from(5_u8).pow(places(fives.abs()));
        if fives >= 0 {
            Float::new(negative, mantissa * power, twos, FULL).checked()
        } else {
            Float::quotient(negative, &mantissa, &power, twos, FULL).checked()
        }
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        Self::parse(text)
    }
}
