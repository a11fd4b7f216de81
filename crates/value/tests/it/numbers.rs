use proptest::prelude::*;
use tempeh_value::{Number, NumberError};

use crate::seeded;

fn double() -> impl Strategy<Value = f64> {
    prop::num::f64::NORMAL.prop_filter("away from the ends", |x| (1e-150..1e150).contains(&x.abs()))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn at_53_bits_arithmetic_is_the_machines(left in double(), ratio in 0.001..1000.0) {
        let right = left * ratio;
        let [a, b] = [left, right].map(|x| Number::from_f64(x).unwrap());
        for (ours, theirs) in [(a.add(&b), left + right), (a.sub(&b), left - right), (a.mul(&b), left * right), (a.div(&b), left / right)] {
            prop_assert_eq!(ours?.to_f64().to_bits(), theirs.to_bits());
        }
        prop_assert_eq!(a.to_fixed(Some(3)), format!("{left:.3}"));
        prop_assert_eq!(Number::parse(&a.to_string())?.to_f64().to_bits(), left.to_bits());
    }

    #[test]
    fn every_double_survives(x in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL | prop::num::f64::ZERO) {
        prop_assert_eq!(Number::from_f64(x).unwrap().as_exact_f64().map(f64::to_bits), Some(x.to_bits()));
    }

    #[test]
    fn decimal_text_survives(text in "-?[1-9][0-9]{0,40}(\\.[0-9]{0,40}[1-9])?") {
        prop_assert_eq!(Number::parse(&text)?.to_string(), text);
    }
}

#[test]
fn a_providers_fraction_equals_the_configured_one() {
    let numbers = [Number::from_f64(0.1).unwrap(), Number::parse("0.1").unwrap()];
    assert!(numbers[0].compare(&numbers[1]).is_ne());
    assert_eq!(numbers.into_iter().collect::<std::collections::HashSet<_>>().len(), 1);
}

#[test]
fn growth_ends_in_an_error() {
    let squares = (0..64).try_fold(Number::from(3), |number, _| number.mul(&number));
    assert_eq!(squares, Err(NumberError::OutOfRange));
    assert_eq!(Number::parse("1e-9999999999"), Err(NumberError::OutOfRange));
}
