//! Keys from a passphrase, or from another key provider's key.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::pbkdf2::{Algorithm, PBKDF2_HMAC_SHA256, PBKDF2_HMAC_SHA512, derive};
use serde::{Deserialize, Serialize};
use tempeh_syntax::Diagnostics;

use super::{Keys, Purpose, Request, random};
use crate::envelope::Base64;

const SHORTEST_PASSPHRASE: usize = 16;
const ITERATIONS: RangeInclusive<usize> = 200_000..=100_000_000;
const LENGTHS: RangeInclusive<usize> = 1..=1024;

#[derive(Serialize, Deserialize)]
struct Parameters {
    salt: Base64,
    iterations: usize,
    hash_function: String,
    key_length: usize,
}

pub(super) fn provide(request: &Request<'_>) -> Result<Keys, Diagnostics> {
    let names = ["passphrase", "chain", "key_length", "iterations", "hash_function", "salt_length"];
    let arguments = request.visit.arguments(&request.body, &names)?;
    let invalid = |problem: String| request.error(problem);
    let secret = match (arguments.text("passphrase")?.filter(|text| !text.is_empty()), arguments.keys("chain")?) {
        (Some(text), None) => Keys { encryption: text.clone().into(), decryption: text.into() },
        (None, Some(keys)) => keys,
        _ => return Err(request.error("Set either passphrase or chain")),
    };
    if secret.encryption.len() < SHORTEST_PASSPHRASE {
        return Err(invalid(format!("The passphrase or chained key needs at least {SHORTEST_PASSPHRASE} bytes")));
    }
    let salt_length = within("salt_length", arguments.count("salt_length")?.unwrap_or(32), &LENGTHS);
    let iterations = within("iterations", arguments.count("iterations")?.unwrap_or(600_000), &ITERATIONS);
    let parameters = Parameters {
        salt: Base64(salt_length.and_then(random).map_err(invalid)?),
        iterations: iterations.map_err(invalid)?,
        hash_function: arguments.text("hash_function")?.unwrap_or_else(|| "sha512".into()),
        key_length: arguments.count("key_length")?.unwrap_or(32),
    };
    parameters.check().map_err(invalid)?;
    request.store(&parameters)?;
    let mut keys = Keys::unmade(parameters.key_length);
    if matches!(request.visit.purpose, Purpose::Encrypt) {
        keys.encryption = parameters.derive(&secret.encryption).map_err(invalid)?;
    } else if let Some(stored) = request.stored::<Parameters>()? {
        keys.decryption = stored.derive(&secret.decryption).map_err(|it| invalid(format!("As stored, {it}")))?;
    }
    Ok(keys)
}

impl Parameters {
    fn check(&self) -> Result<(Algorithm, NonZeroU32), String> {
        within("key_length", self.key_length, &LENGTHS)?;
        let iterations = within("iterations", self.iterations, &(1..=*ITERATIONS.end()))?;
        let iterations = u32::try_from(iterations).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MIN);
        match self.hash_function.as_str() {
            "sha256" => Ok((PBKDF2_HMAC_SHA256, iterations)),
            "sha512" => Ok((PBKDF2_HMAC_SHA512, iterations)),
            _ => Err("hash_function must be sha256 or sha512".into()),
        }
    }

    fn derive(&self, secret: &[u8]) -> Result<Vec<u8>, String> {
        let (algorithm, iterations) = self.check()?;
        let mut key = vec![0; self.key_length];
        derive(algorithm, iterations, &self.salt.0, secret, &mut key);
        Ok(key)
    }
}

fn within(name: &str, number: usize, range: &RangeInclusive<usize>) -> Result<usize, String> {
    if range.contains(&number) {
        Ok(number)
    } else {
        Err(format!("{name} must be from {} to {}", range.start(), range.end()))
    }
}
