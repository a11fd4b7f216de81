//! The keys of a key block, and what their own signatures say of them.

use pgp::packet::{Packet, Signature, SignatureConfig, SignatureType, SubpacketData, UserId};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp};

use super::public_key::PublicKey;
use super::{has_unknown_demand, is_over};

pub(super) struct Key {
    pub(super) public: PublicKey,
    /// Where the primary key is in the list.
    pub(super) primary: usize,
    pub(super) is_revoked: bool,
    /// From the latest valid self-signature or binding.
    terms: Option<Terms>,
}

#[derive(Clone, Copy)]
struct Terms {
    since: Timestamp,
    lifetime: Option<ExpirationDuration>,
    may_sign: bool,
}

/// Gives nothing unless the block starts with a primary key.
pub(super) fn read(packets: &[Packet]) -> Option<Vec<Key>> {
    let mut keys: Vec<Key> = Vec::new();
    let mut user = None;
    for packet in packets {
        match packet {
            Packet::PublicKey(key) => keys.push(Key::new(PublicKey::new(key.clone())?, keys.len())),
            Packet::PublicSubkey(key) => keys.push(Key::new(PublicKey::new(key.clone())?, keys.last()?.primary)),
            Packet::UserId(id) => user = Some(id),
            Packet::Signature(signature) if !keys.is_empty() => note(&mut keys, user, signature),
            _ => {}
        }
    }
    Some(keys).filter(|keys| !keys.is_empty())
}

/// Records what a signature says of the key that it follows, or of that key's primary key.
fn note(keys: &mut [Key], user: Option<&UserId>, signature: &Signature) {
    let last = keys.len() - 1;
    let primary = keys[last].primary;
    let (primary_key, last_key) = (&keys[primary].public, &keys[last].public);
    let binds = || last != primary && signature.verify_subkey_binding(primary_key, last_key).is_ok();
    let certifies = |user| signature.verify_certification(primary_key, Tag::UserId, user).is_ok();
    let subject = match signature.typ() {
        // This counts unchecked, since another key may have been allowed to make it. A false one only causes a refusal.
        Some(SignatureType::KeyRevocation) => {
            keys[primary].is_revoked = true;
            return;
        }
        Some(SignatureType::SubkeyRevocation) if binds() => {
            keys[last].is_revoked = true;
            return;
        }
        Some(SignatureType::SubkeyBinding) if binds() => last,
        Some(SignatureType::Key) if signature.verify_key(primary_key).is_ok() => primary,
        Some(
            SignatureType::CertGeneric
            | SignatureType::CertPersona
            | SignatureType::CertCasual
            | SignatureType::CertPositive,
        ) if user.is_some_and(certifies) => primary,
        _ => return,
    };
    let since = signature.created().unwrap_or_default();
    if has_unknown_demand(signature) || keys[subject].terms.is_some_and(|terms| terms.since > since) {
        return;
    }
    // Without this, anybody could claim another's key as a subkey.
    let consents = |back: &Signature| back.verify_primary_key_binding(last_key, primary_key).is_ok();
    let is_own = subject == primary || signature.embedded_signature().is_some_and(consents);
    let may_sign = is_own && allows_signing(signature);
    keys[subject].terms = Some(Terms { since, lifetime: signature.key_expiration_time(), may_sign });
}

/// Keys from before there were flags may do anything.
fn allows_signing(signature: &Signature) -> bool {
    let mut subpackets = signature.config().into_iter().flat_map(SignatureConfig::hashed_subpackets);
    let has_flags = subpackets.any(|subpacket| matches!(subpacket.data, SubpacketData::KeyFlags(_)));
    !has_flags || signature.key_flags().sign()
}

impl Key {
    fn new(public: PublicKey, primary: usize) -> Self {
        Self { public, primary, is_revoked: false, terms: None }
    }

    pub(super) fn may_sign(&self) -> bool {
        self.terms.is_some_and(|terms| terms.may_sign)
    }

    pub(super) fn has_expired(&self, now: u64) -> bool {
        self.terms.is_some_and(|terms| is_over(self.public.created_at(), terms.lifetime, now))
    }
}
