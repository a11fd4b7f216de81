//! Which detached `OpenPGP` signatures are trusted. The `pgp` crate parses and verifies them.
//!
//! The registry vouches for the primary keys, over TLS. Everything else in a key block must be signed by its primary key.
//! Those inner signatures may use SHA-1, as older keys do: their text is the owner's, so nobody can prepare a collision.

mod public_key;
mod ring;

use std::io::Read;

use pgp::armor::Dearmor;
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Packet, PacketParser, Signature, SignatureConfig, SignatureType, SubpacketType};
use pgp::types::{ExpirationDuration, KeyDetails, Timestamp};

use self::ring::Key;

const NOT_A_KEY: &str = "a signing key is not an armoured OpenPGP key";

#[derive(Debug, PartialEq, Eq)]
pub struct Signer {
    /// Of the primary key.
    pub(crate) key_id: String,
    pub(crate) has_expired: bool,
    /// A clause that says why the signature, though true, could have been forged.
    pub(crate) weakness: Option<String>,
}

/// `now` is in seconds since 1970. An error is a clause.
pub fn verify(document: &[u8], signature: &[u8], keys: &[&str], now: u64) -> Result<Signer, String> {
    let armoured = str::from_utf8(signature).ok().and_then(dearmour);
    let blocks: Option<Vec<_>> = keys.iter().map(|armoured| dearmour(armoured)).collect();
    let blocks: Vec<_> = blocks.ok_or(NOT_A_KEY)?.iter().map(|block| packets(block)).collect();
    verify_packets(document, &packets(armoured.as_deref().unwrap_or(signature)), &blocks, now)
}

/// The bytes of the first block. Keys reach registries through forms and YAML, which indent them.
fn dearmour(text: &str) -> Option<Vec<u8>> {
    let lines: Vec<_> = text[text.find("-----BEGIN PGP")?..].lines().map(str::trim).collect();
    let end = lines.iter().position(|line| line.starts_with("-----END PGP"))?;
    // Headers, such as `Comment: …`, say nothing that counts, and the blank line after them is often lost.
    let body = lines[1..end].iter().filter(|line| !line.is_empty() && !line.contains(':'));
    let block: Vec<_> = [lines[0], ""].into_iter().chain(body.copied()).chain([lines[end], ""]).collect();
    let mut bytes = Vec::new();
    Dearmor::new(block.join("\n").as_bytes()).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Those that cannot be read are left out, such as a stranger's certification of an unknown kind.
fn packets(bytes: &[u8]) -> Vec<Packet> {
    PacketParser::new(bytes).flatten().collect()
}

fn verify_packets(document: &[u8], signature: &[Packet], blocks: &[Vec<Packet>], now: u64) -> Result<Signer, String> {
    let signatures: Vec<_> = signature.iter().filter_map(signature_over_file).collect();
    if signatures.is_empty() {
        return Err("it is not an OpenPGP signature over a file".into());
    }
    // A key may be listed twice, before and after it was renewed or revoked.
    let mut signers = Vec::new();
    for block in blocks {
        let ring = ring::read(block).ok_or(NOT_A_KEY)?;
        for signature in &signatures {
            for key in ring.iter().filter(|key| key.public.is_issuer_of(signature)) {
                signers.push(judge(document, signature, key, &ring[key.primary], now)?);
            }
        }
    }
    let best = signers.into_iter().min_by_key(|signer| (signer.weakness.is_some(), signer.has_expired));
    best.ok_or_else(|| "it was made by none of the keys that the registry lists".into())
}

fn signature_over_file(packet: &Packet) -> Option<&Signature> {
    let Packet::Signature(signature) = packet else { return None };
    matches!(signature.typ()?, SignatureType::Binary | SignatureType::Text).then_some(signature)
}

fn judge(document: &[u8], signature: &Signature, key: &Key, primary: &Key, now: u64) -> Result<Signer, String> {
    let weak_hash = match signature.hash_alg() {
        Some(HashAlgorithm::Md5) => return Err("it uses MD5, which anybody can forge".into()),
        Some(HashAlgorithm::Sha1) => Some("it uses SHA-1, which can be forged".into()),
        Some(HashAlgorithm::Ripemd160) => Some("it uses RIPEMD-160, which is too short a hash".into()),
        _ => None,
    };
    if has_unknown_demand(signature) {
        return Err("it has a critical subpacket that is not supported".into());
    }
    key.public.check_supported()?;
    primary.public.check_supported()?;
    signature.verify(&key.public, document).map_err(|_| "it does not match the checksums")?;
    if key.is_revoked || primary.is_revoked {
        return Err("its key has been revoked".into());
    }
    if !key.may_sign() {
        return Err("no valid self-signature allows its key to sign".into());
    }
    let is_stale = is_over(signature.created().unwrap_or_default(), signature.signature_expiration_time(), now);
    Ok(Signer {
        key_id: primary.public.legacy_key_id().to_string().to_uppercase(),
        has_expired: is_stale || key.has_expired(now) || primary.has_expired(now),
        weakness: weak_hash.or_else(|| key.public.weakness()).or_else(|| primary.public.weakness()),
    })
}

/// Whether the signer made it depend on something that is not checked here.
fn has_unknown_demand(signature: &Signature) -> bool {
    let mut subpackets = signature.config().into_iter().flat_map(SignatureConfig::hashed_subpackets);
    subpackets.any(|subpacket| {
        let is_unknown = matches!(
            subpacket.typ(),
            SubpacketType::Notation | SubpacketType::Experimental(_) | SubpacketType::Other(_)
        );
        subpacket.is_critical && is_unknown
    })
}

fn is_over(start: Timestamp, lifetime: Option<ExpirationDuration>, now: u64) -> bool {
    let seconds = lifetime.and_then(ExpirationDuration::as_secs);
    seconds.is_some_and(|seconds| u64::from(start.as_secs()) + u64::from(seconds) < now)
}

#[cfg(test)]
mod tests {
    use pgp::ser::Serialize;

    use super::*;

    const DOCUMENT: &[u8] = b"checksums\n";

    /// A key and its signature of `DOCUMENT`, made by `GnuPG`. The RSA signature is a subkey's, and the ECDSA key expires.
    fn fixture(name: &str) -> (String, Vec<u8>) {
        let text = std::fs::read_to_string(format!("{}/tests/openpgp/{name}.asc", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let signature = dearmour(&text[text.find("-----BEGIN PGP SIGNATURE").unwrap()..]).unwrap();
        (text, signature)
    }

    fn key_packets(name: &str) -> Vec<Packet> {
        packets(&dearmour(&fixture(name).0).unwrap())
    }

    /// The verdict on a fixture's signature, by a key block that is put together from packets.
    fn verify_with(name: &str, block: &[Packet]) -> Result<Signer, String> {
        verify_packets(DOCUMENT, &packets(&fixture(name).1), &[block.to_vec()], 0)
    }

    fn is_subkey(packet: &Packet) -> bool {
        matches!(packet, Packet::PublicSubkey(_))
    }

    #[test]
    fn only_the_signed_document_passes() {
        let other = fixture("revoked").0;
        for name in ["rsa", "ed25519", "ecdsa", "text", "old-binding", "p256-sha512", "brainpool256", "brainpool384"] {
            let (key, signature) = fixture(name);
            let signer = verify(DOCUMENT, &signature, &[&other, &key], u64::MAX).unwrap();
            assert_eq!((signer.has_expired, signer.weakness), (name == "ecdsa", None), "{name}");
            assert!(verify(b"checksumz\n", &signature, &[&key], 0).unwrap_err().contains("does not match"));
            assert!(verify(DOCUMENT, &signature, &[&other], 0).unwrap_err().contains("none of the keys"));
            // The hash is right here, so this reaches the arithmetic.
            let mut forged = signature.clone();
            *forged.last_mut().unwrap() ^= 1;
            assert!(verify(DOCUMENT, &forged, &[&key], 0).unwrap_err().contains("does not match"), "{name}");
            for length in 0..signature.len() {
                assert!(verify(DOCUMENT, &signature[..length], &[&key], 0).is_err());
            }
        }
        let (key, signature) = fixture("ecdsa");
        assert!(!verify(DOCUMENT, &signature, &[&key], 0).unwrap().has_expired);
    }

    #[test]
    fn a_key_may_be_pasted_carelessly() {
        let (key, signature) = fixture("ed25519");
        for pasted in [key.replace('\n', " \r\n    "), key.replace("\n\n", "\n"), format!("Our key:\n{key}")] {
            assert!(verify(DOCUMENT, &signature, &[&pasted], 0).is_ok(), "{pasted}");
        }
    }

    #[test]
    fn a_true_signature_can_still_be_refused() {
        for (name, clue) in [
            ("revoked", "revoked"),
            ("revoked-subkey", "revoked"),
            ("not-for-signing", "allows its key to sign"),
            ("critical", "critical"),
            ("brainpool512", "brainpoolP512r1"),
        ] {
            let (key, signature) = fixture(name);
            let refusal = verify(DOCUMENT, &signature, &[&key], 0).unwrap_err();
            assert!(refusal.contains(clue), "{name}: {refusal}");
        }
    }

    #[test]
    fn a_weak_signature_is_verified_and_named() {
        for (name, clue) in [("sha1", "SHA-1"), ("short", "shorter than"), ("dsa", "DSA")] {
            let (key, signature) = fixture(name);
            assert!(verify(DOCUMENT, &signature, &[&key], 0).unwrap().weakness.unwrap().contains(clue), "{name}");
            assert!(verify(b"checksumz\n", &signature, &[&key], 0).is_err());
        }
    }

    #[test]
    fn a_subkey_counts_only_while_both_keys_have_signed_its_binding() {
        let whole = key_packets("rsa");
        assert!(verify_with("rsa", &whole).is_ok());
        let Some((packet @ Packet::Signature(binding), unbound)) = whole.split_last() else { panic!("no binding") };
        let bytes = packet.to_bytes().unwrap();
        let damaged = |position: usize| {
            let mut bytes = bytes.clone();
            bytes[position] ^= 1;
            [unbound, &packets(&bytes)].concat()
        };
        let embedded = binding.embedded_signature().unwrap().to_bytes().unwrap();
        let embedded_end = bytes.windows(embedded.len()).position(|it| it == embedded).unwrap() + embedded.len();
        let adopted = [&key_packets("ed25519"), &whole[whole.iter().position(is_subkey).unwrap()..]].concat();
        for block in [unbound.to_vec(), damaged(bytes.len() - 1), damaged(embedded_end - 1), adopted] {
            assert!(verify_with("rsa", &block).unwrap_err().contains("allows its key to sign"));
        }
    }

    #[test]
    fn a_revocation_counts_wherever_it_stands() {
        let mut block = key_packets("revoked");
        let is_revocation =
            |packet: &Packet| matches!(packet, Packet::Signature(it) if it.typ() == Some(SignatureType::KeyRevocation));
        let revocation = block.remove(block.iter().position(is_revocation).unwrap());
        assert!(verify_with("revoked", &block).is_ok());
        block.extend(key_packets("rsa").into_iter().skip_while(|packet| !is_subkey(packet)).chain([revocation]));
        assert!(verify_with("revoked", &block).unwrap_err().contains("revoked"));
    }
}
