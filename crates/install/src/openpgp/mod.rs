//! Checking a detached `OpenPGP` signature of version 4, by RSA, Ed25519 or ECDSA with SHA-2.
//!
//! The registry vouches for the primary keys, over TLS. Everything else in a key block must be signed by its primary key.
//! Those inner signatures may use SHA-1, as older keys do: their text is the owner's, so nobody can prepare a collision.

mod keys;
mod packets;
mod signature;

use std::fmt::Write;

use self::keys::Key;
use self::packets::{SIGNATURE, dearmour, packets};
use self::signature::{SHA1, Signature};

const OVER_BYTES: u8 = 0;
const OVER_TEXT: u8 = 1;

#[derive(Debug, PartialEq, Eq)]
pub struct Signer {
    /// Of the primary key.
    pub(crate) key_id: String,
    pub(crate) has_expired: bool,
}

/// `now` is in seconds since 1970. An error is a clause.
pub fn verify(document: &[u8], signature: &[u8], keys: &[&str], now: usize) -> Result<Signer, String> {
    let armoured = str::from_utf8(signature).ok().and_then(dearmour);
    let blocks: Option<Vec<_>> = keys.iter().map(|armoured| dearmour(armoured)).collect();
    verify_bytes(document, armoured.as_deref().unwrap_or(signature), &blocks.ok_or(NOT_A_KEY)?, now)
}

const NOT_A_KEY: &str = "a signing key is not an armoured OpenPGP key";

fn verify_bytes(document: &[u8], signature: &[u8], blocks: &[Vec<u8>], now: usize) -> Result<Signer, String> {
    let packets = packets(signature).unwrap_or_default();
    let signatures = packets.iter().filter(|(tag, _)| *tag == SIGNATURE).filter_map(|(_, body)| Signature::read(body));
    let signatures: Vec<_> = signatures.filter(|signature| matches!(signature.kind, OVER_BYTES | OVER_TEXT)).collect();
    if signatures.is_empty() {
        return Err("it is not an OpenPGP signature of version 4 over a file".into());
    }
    // A key may be listed twice, before and after it was renewed or revoked.
    let mut signers = Vec::new();
    for block in blocks {
        let ring = keys::read(block).ok_or(NOT_A_KEY)?;
        for signature in &signatures {
            for key in ring.iter().filter(|key| key.id == signature.issuer) {
                signers.push(judge(document, signature, key, &ring[key.primary], now)?);
            }
        }
    }
    let best = signers.into_iter().min_by_key(|signer| signer.has_expired);
    best.ok_or_else(|| "it was made by none of the keys that the registry lists".into())
}

fn judge(
    document: &[u8],
    signature: &Signature<'_>,
    key: &Key<'_>,
    primary: &Key<'_>,
    now: usize,
) -> Result<Signer, String> {
    if signature.hash == SHA1 {
        return Err("it uses SHA-1, which can be forged".into());
    }
    signature.check(&if signature.kind == OVER_TEXT { with_crlf(document) } else { document.to_vec() }, key)?;
    if key.is_revoked || primary.is_revoked {
        return Err("its key has been revoked".into());
    }
    if !key.may_sign() {
        return Err("no valid self-signature allows its key to sign".into());
    }
    let has_expired =
        is_over(signature.created, signature.lifetime, now) || key.has_expired(now) || primary.has_expired(now);
    let key_id = primary.id.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02X}");
        text
    });
    Ok(Signer { key_id, has_expired })
}

fn is_over(start: usize, lifetime: usize, now: usize) -> bool {
    lifetime != 0 && start.saturating_add(lifetime) < now
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let lines: Vec<_> =
        text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    lines.join(&b"\r\n"[..])
}

#[cfg(test)]
mod tests {
    use super::packets::PUBLIC_SUBKEY;
    use super::*;

    const DOCUMENT: &[u8] = b"checksums\n";

    /// A key and its signature of `DOCUMENT`, made by `GnuPG`. The RSA signature is a subkey's, and the ECDSA key expires.
    fn fixture(name: &str) -> (String, Vec<u8>) {
        let text = std::fs::read_to_string(format!("{}/tests/openpgp/{name}.asc", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let signature = dearmour(&text[text.find("-----BEGIN PGP SIGNATURE").unwrap()..]).unwrap();
        (text, signature)
    }

    fn key_packets(name: &str) -> Vec<(u8, Vec<u8>)> {
        packets(&dearmour(&fixture(name).0).unwrap())
            .unwrap()
            .into_iter()
            .map(|(tag, body)| (tag, body.into()))
            .collect()
    }

    /// The verdict on a fixture's signature, by a key block that is put together from packets.
    fn verify_with(name: &str, block: &[(u8, Vec<u8>)]) -> Result<Signer, String> {
        let framed = |(tag, body): &(u8, Vec<u8>)| {
            [&[0xC0 | tag, 0xFF][..], &u32::try_from(body.len()).unwrap().to_be_bytes(), body].concat()
        };
        verify_bytes(DOCUMENT, &fixture(name).1, &[block.iter().flat_map(framed).collect()], 0)
    }

    #[test]
    fn only_the_signed_document_passes() {
        let other = fixture("revoked").0;
        for name in ["rsa", "ed25519", "ecdsa", "text", "old-binding"] {
            let (key, signature) = fixture(name);
            assert!(!verify(DOCUMENT, &signature, &[&other, &key], 0).unwrap().has_expired);
            assert_eq!(verify(DOCUMENT, &signature, &[&key], usize::MAX).unwrap().has_expired, name == "ecdsa");
            assert!(verify(b"checksumz\n", &signature, &[&key], 0).unwrap_err().contains("does not match"));
            assert!(verify(DOCUMENT, &signature, &[&other], 0).unwrap_err().contains("none of the keys"));
            for length in 0..signature.len() {
                assert!(verify(DOCUMENT, &signature[..length], &[&key], 0).is_err());
            }
        }
    }

    #[test]
    fn a_true_signature_can_still_be_refused() {
        for (name, clue) in [
            ("revoked", "revoked"),
            ("revoked-subkey", "revoked"),
            ("not-for-signing", "allows its key to sign"),
            ("sha1", "SHA-1"),
            ("short", "shorter than"),
            ("critical", "critical"),
        ] {
            let (key, signature) = fixture(name);
            let refusal = verify(DOCUMENT, &signature, &[&key], 0).unwrap_err();
            assert!(refusal.contains(clue), "{name}: {refusal}");
        }
    }

    #[test]
    fn a_subkey_counts_only_while_both_keys_have_signed_its_binding() {
        let whole = key_packets("rsa");
        let (subkey, binding) = (whole.iter().position(|(tag, _)| *tag == PUBLIC_SUBKEY).unwrap(), whole.len() - 1);
        assert!(verify_with("rsa", &whole).is_ok());
        let damaged = |position: usize| {
            let mut block = whole.clone();
            block[binding].1[position] ^= 1;
            block
        };
        let packet = &whole[binding].1;
        let embedded = Signature::read(packet).unwrap().embedded;
        let embedded_end = packet.windows(embedded.len()).position(|it| it == embedded).unwrap() + embedded.len();
        let adopted = [&key_packets("ed25519"), &whole[subkey..]].concat();
        for block in [whole[..binding].to_vec(), damaged(packet.len() - 1), damaged(embedded_end - 1), adopted] {
            assert!(verify_with("rsa", &block).unwrap_err().contains("allows its key to sign"));
        }
    }

    #[test]
    fn a_revocation_counts_wherever_it_stands() {
        let mut block = key_packets("revoked");
        let revocation =
            block.remove(block.iter().position(|(tag, body)| *tag == SIGNATURE && body[1] == 0x20).unwrap());
        assert!(verify_with("revoked", &block).is_ok());
        block.extend(key_packets("rsa").into_iter().skip_while(|(tag, _)| *tag != PUBLIC_SUBKEY).chain([revocation]));
        assert!(verify_with("revoked", &block).unwrap_err().contains("revoked"));
    }
}
