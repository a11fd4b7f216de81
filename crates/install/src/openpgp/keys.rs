//! The keys of a key block, and what their own signatures say of them.

use aws_lc_rs::digest::{self, digest};

use super::packets::{PUBLIC_KEY, PUBLIC_SUBKEY, Reader, SIGNATURE, USER_ID, packets};
use super::signature::Signature;

const MAY_SIGN: u8 = 2;

pub(super) struct Key<'a> {
    pub(super) id: Vec<u8>,
    pub(super) algorithm: u8,
    pub(super) material: &'a [u8],
    /// Where the primary key is in the list.
    pub(super) primary: usize,
    pub(super) is_revoked: bool,
    /// The packet, as signatures cover it.
    framed: Vec<u8>,
    created: usize,
    /// From the latest valid self-signature or binding.
    terms: Option<Terms>,
}

#[derive(Clone, Copy)]
struct Terms {
    since: usize,
    lifetime: usize,
    may_sign: bool,
}

pub(super) fn read(bytes: &[u8]) -> Option<Vec<Key<'_>>> {
    let (mut keys, mut user): (Vec<Key<'_>>, _) = (Vec::new(), Vec::new());
    for (tag, body) in packets(bytes)? {
        match tag {
            PUBLIC_KEY => keys.push(Key::read(body, keys.len())?),
            PUBLIC_SUBKEY => keys.push(Key::read(body, keys.last()?.primary)?),
            USER_ID => user = [&[0xB4][..], &u32::try_from(body.len()).ok()?.to_be_bytes(), body].concat(),
            SIGNATURE => Signature::read(body).map_or(Some(()), |signature| note(&mut keys, &user, &signature))?,
            _ => {}
        }
    }
    Some(keys)
}

/// A revocation counts unchecked, since a false one can only cause a refusal.
fn note(keys: &mut [Key<'_>], user: &[u8], signature: &Signature<'_>) -> Option<()> {
    let (last, primary) = (keys.len().checked_sub(1)?, keys.last()?.primary);
    let (subject, covered) = match signature.kind {
        kind @ (0x20 | 0x28) => {
            keys[if kind == 0x20 { primary } else { last }].is_revoked = true;
            return Some(());
        }
        0x10..=0x13 => (primary, [&keys[primary].framed, user].concat()),
        0x1F => (primary, keys[primary].framed.clone()),
        0x18 if last != primary => (last, [&keys[primary].framed[..], &keys[last].framed].concat()),
        _ => return Some(()),
    };
    let is_latest = keys[subject].terms.is_none_or(|terms| terms.since <= signature.created);
    if is_latest && signature.check(&covered, &keys[primary]).is_ok() {
        // Without this, anybody could claim another's key as a subkey.
        let consents = || {
            let back = Signature::read(signature.embedded);
            back.is_some_and(|back| back.kind == 0x19 && back.check(&covered, &keys[subject]).is_ok())
        };
        let may_sign =
            signature.key_flags.is_none_or(|flags| flags & MAY_SIGN != 0) && (subject == primary || consents());
        keys[subject].terms = Some(Terms { since: signature.created, lifetime: signature.key_lifetime, may_sign });
    }
    Some(())
}

impl<'a> Key<'a> {
    fn read(body: &'a [u8], primary: usize) -> Option<Self> {
        let framed = [&[0x99][..], &u16::try_from(body.len()).ok()?.to_be_bytes(), body].concat();
        let id = digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &framed).as_ref()[12..].to_vec();
        let mut reader = Reader(body);
        let (_version, created, algorithm) = (reader.byte()?, reader.number(4)?, reader.byte()?);
        Some(Self { id, algorithm, material: reader.0, primary, is_revoked: false, framed, created, terms: None })
    }

    pub(super) fn may_sign(&self) -> bool {
        self.terms.is_some_and(|terms| terms.may_sign)
    }

    pub(super) fn has_expired(&self, now: usize) -> bool {
        self.terms.is_some_and(|terms| super::is_over(self.created, terms.lifetime, now))
    }
}
