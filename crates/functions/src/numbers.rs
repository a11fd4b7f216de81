//! Arithmetic beyond the operators.

use std::cmp::Ordering;

use dashu_int::{IBig, UBig};
use tempeh_value::{Number, NumberError, Type, Value};

use crate::call::{Call, Result, refuse};
use crate::function::{any, number};
use crate::{Function, FunctionError, Param};

pub(crate) fn functions() -> Vec<Function> {
    let numeric = |name, params: &[Param], body| Function::new(name, params, Type::Number, body);
    vec![
        numeric(
            "abs",
            &[number("num").marked()],
            |call| Ok(Value::from(call.number(0).abs()).with_marks(call.marks())),
        ),
        numeric("ceil", &[number("num")], |call| Ok(call.number(0).ceil().into())),
        numeric("floor", &[number("num")], |call| Ok(call.number(0).floor().into())),
        numeric("log", &[number("num"), number("base")], |call| {
            in_doubles(call, |x, base| libm::log(x) / libm::log(base))
        }),
        numeric("max", &[], |call| extreme(call, Ordering::Greater)).and_more(number("numbers")),
        numeric("min", &[], |call| extreme(call, Ordering::Less)).and_more(number("numbers")),
        numeric("parseint", &[any("number"), number("base")], parseint).inferring(|call| {
            if *call[0].ty() == Type::String { Ok(Type::Number) } else { Err(call.expected(0, "a string")) }
        }),
        numeric("pow", &[number("num"), number("power")], |call| in_doubles(call, power)),
        numeric("signum", &[number("num")], |call| Ok(Number::from_machine_integer(call.integer(0)?.signum()).into())),
        numeric("sum", &[any("list")], sum),
    ]
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Result<Value> {
    let numbers = call.iter().filter_map(Value::as_number);
    let best = numbers.reduce(|best, next| if next.compare(best) == wanted { next } else { best });
    best.map(|best| best.clone().into()).ok_or_else(|| FunctionError::new("at least one number is needed"))
}

fn sum(call: &Call<'_>) -> Result<Value> {
    let items = call.elements(0)?;
    if !call[0].is_wholly_known() {
        return Ok(Value::unknown(Type::Number));
    }
    let mut numbers = items.iter().map(|item| {
        let number = call.convert(0, item, &Type::Number)?.as_number().cloned();
        number.ok_or_else(|| FunctionError::at(0, "an element is null"))
    });
    let first = numbers.next().unwrap_or_else(|| refuse(0, "the list is empty"))?;
    numbers.try_fold(first, |total, number| Ok(total.add(&number?)?)).map(Value::from)
}

fn parseint(call: &Call<'_>) -> Result<Value> {
    /// More digits than this make more bits than a number may have, in any base.
    const LONGEST: usize = 1 << 16;
    let text = call[0].as_str().ok_or_else(|| call.expected(0, "a string"))?;
    let Ok(base @ 2..=62) = u32::try_from(call.integer(1)?) else { return refuse(1, "the base must be from 2 to 62") };
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if digits.len() > LONGEST {
        return Err(NumberError::OutOfRange.into());
    }
    let magnitude = digits.chars().try_fold(UBig::ZERO, |total, character| {
        // Above base 36, capital letters are digits of their own.
        let digit = character.to_digit(36)? + if base > 36 && character.is_ascii_uppercase() { 26 } else { 0 };
        (digit < base).then(|| total * base + digit)
    });
    let Some(magnitude) = magnitude.filter(|_| !digits.is_empty()).map(IBig::from) else {
        return refuse(0, format!("{} is not a whole number in that base", call.quote(text)));
    };
    Ok(Number::from_integer(&if text.starts_with('-') { -magnitude } else { magnitude })?.into())
}

fn in_doubles(call: &Call<'_>, compute: fn(f64, f64) -> f64) -> Result<Value> {
    let double = |index| match call.number(index).to_f64() {
        double if double.is_infinite() && !call.number(index).is_infinite() => refuse(index, "the number is too large"),
        double => Ok(double),
    };
    Ok(Number::from_f64(compute(double(0)?, double(1)?)).ok_or(NumberError::Undefined)?.into())
}

/// Raises by repeated squaring. That is less accurate than `powf`, but gives the last digits that are in users' states.
#[expect(clippy::float_cmp, reason = "exactly one half is a special case")]
fn power(base: f64, exponent: f64) -> f64 {
    if !base.is_finite() || base == 0.0 || exponent.abs() >= 9e18 {
        return base.powf(exponent);
    }
    let (mut fraction, mut whole) = libm::modf(exponent.abs());
    if exponent.abs() == 0.5 {
        return if exponent < 0.0 { base.sqrt().recip() } else { base.sqrt() };
    } else if fraction > 0.5 {
        (fraction, whole) = (fraction - 1.0, whole + 1.0);
    }
    // Powers of two are counted apart, so that nothing overflows on the way.
    let (mut result, mut result_scale) = (if fraction == 0.0 { 1.0 } else { exp(fraction * libm::log(base)) }, 0);
    let (mut square, mut square_scale) = libm::frexp(base);
    while whole >= 1.0 {
        if square_scale.abs() > 1 << 12 {
            result_scale += square_scale;
            break;
        }
        if whole % 2.0 >= 1.0 {
            result *= square;
            result_scale += square_scale;
        }
        let (mantissa, scale) = libm::frexp(square * square);
        (square, square_scale, whole) = (mantissa, 2 * square_scale + scale, (whole / 2.0).floor());
    }
    if exponent < 0.0 { libm::ldexp(result.recip(), -result_scale) } else { libm::ldexp(result, result_scale) }
}

/// A Taylor series on a sixteenth of the reduced argument, squared four times: it rounds as OpenTofu does on x86-64.
fn exp(x: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_559_663;
    const LN_2_LOW: f64 = 2.823_529_056_303_157_7e-13;
    let twos = (x * std::f64::consts::LOG2_E).round_ties_even();
    let small = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x)) / 16.0;
    let factorials = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let series = factorials.into_iter().fold(0.0, |sum: f64, factorial: f64| sum.mul_add(small, factorial.recip()));
    let minus_one = (0..3).fold(series * small, |minus_one, _| minus_one * (minus_one + 2.0));
    minus_one.mul_add(minus_one + 2.0, 1.0) * twos.exp2()
}
