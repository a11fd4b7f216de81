//! Hashes, identifiers and decryption.

mod rsa;

use md5::Md5;
use sha1::Sha1;
use sha2::digest::Output;
use sha2::{Digest, Sha256, Sha512};
use tempeh_value::{Type, Value};
use uuid::Uuid;

use crate::call::{Call, Result, refuse};
use crate::context::read_error;
use crate::encoding::{from_base64, lossy_text, to_base64};
use crate::function::{number, string};
use crate::{Function, FunctionError};

pub(crate) fn functions() -> Vec<Function> {
    macro_rules! hashes {
        ($($name:literal: $hash:ty, $spell:ident;)*) => {[$(
            Function::new($name, [string("str")], Type::String, |call| Ok($spell(&<$hash>::digest(call.str(0))))),
            Function::new(concat!("file", $name), [string("path")], Type::String, |call| Ok($spell(&hash_file::<$hash>(call)?)))
                .reading_files(),
        )*]};
    }
    let hashes = hashes! {
        "md5": Md5, to_hex;
        "sha1": Sha1, to_hex;
        "sha256": Sha256, to_hex;
        "sha512": Sha512, to_hex;
        "base64sha256": Sha256, to_base64;
        "base64sha512": Sha512, to_base64;
    };
    let others = [
        Function::new("bcrypt", [string("str")], Type::String, bcrypt).and_more(number("cost")).impure(),
        Function::new("rsadecrypt", [string("ciphertext"), string("privatekey")], Type::String, rsadecrypt),
        Function::new("uuid", [], Type::String, |_| Ok(Uuid::new_v4().to_string().into())).impure(),
        Function::new("uuidv5", [string("namespace"), string("name")], Type::String, uuidv5),
    ];
    hashes.into_iter().chain(others).collect()
}

fn to_hex(bytes: &[u8]) -> Value {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect::<String>().into()
}

fn hash_file<H: Digest + std::io::Write>(call: &Call<'_>) -> Result<Output<H>> {
    let mut hash = H::new();
    std::fs::File::open(call.context.resolve(call.str(0))?)
        .and_then(|mut file| std::io::copy(&mut file, &mut hash))
        .map_err(|error| read_error(&error, call.str(0), call.is_secret))?;
    Ok(hash.finalize())
}

fn bcrypt(call: &Call<'_>) -> Result<Value> {
    const DEFAULT_COST: u32 = 10;
    let cost = match (call.len(), (call.len() > 1).then(|| call.integer(1)).transpose()?) {
        (3.., _) => return refuse(2, "too many arguments; the function takes 1 or 2"),
        (_, Some(32..)) => return refuse(1, "the cost must be at most 31"),
        (_, cost) => cost.and_then(|cost| u32::try_from(cost).ok()).filter(|&cost| cost >= 4).unwrap_or(DEFAULT_COST),
    };
    if call.str(0).len() > 72 {
        return refuse(0, "bcrypt takes at most 72 bytes");
    }
    let hash = bcrypt::hash_with_result(call.str(0), cost).map_err(|error| FunctionError::new(error.to_string()))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn rsadecrypt(call: &Call<'_>) -> Result<Value> {
    let ciphertext = from_base64(call, 0)?;
    let Some(key) = rsa::read_key(call.str(1)) else {
        return refuse(1, "expected an unencrypted RSA private key in PKCS #1, PKCS #8 or OpenSSH form");
    };
    let message = rsa::decrypt(&key, &ciphertext)
        .ok_or_else(|| FunctionError::new("the ciphertext was not made for this key"))?;
    Ok(lossy_text(&message))
}

fn uuidv5(call: &Call<'_>) -> Result<Value> {
    let namespace = match call.str(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::parse_str(&other.to_ascii_lowercase())
            .or_else(|_| refuse(0, "expected dns, url, oid, x500 or a UUID"))?,
    };
    Ok(Uuid::new_v5(&namespace, call.str(1).as_bytes()).to_string().into())
}
