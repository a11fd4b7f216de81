//! A primary key or a subkey as one type, which also verifies on the Brainpool curves that the `pgp` crate only parses.

use std::io::Write;

use bp256::BrainpoolP256r1;
use bp384::BrainpoolP384r1;
use ecdsa::elliptic_curve::sec1::{FromSec1Point, ModulusSize, ToSec1Point};
use ecdsa::elliptic_curve::{self, AffinePoint, CurveArithmetic, FieldBytes, FieldBytesSize};
use ecdsa::{EcdsaCurve, hazmat};
use pgp::crypto::ecc_curve::ECCCurve;
use pgp::crypto::hash::HashAlgorithm;
use pgp::crypto::public_key::PublicKeyAlgorithm;
use pgp::errors::Result;
use pgp::packet::Signature;
use pgp::ser::Serialize;
use pgp::types::{
    EcdsaPublicParams, Fingerprint, KeyDetails, KeyId, KeyVersion, Mpi, PublicParams, SignatureBytes, Timestamp,
    VerifyingKey,
};

/// A key of "2,048 bits" may lack a few.
const MIN_RSA_BITS: u16 = 2041;

#[derive(Debug)]
pub(super) struct PublicKey {
    key: Box<dyn VerifyingKey>,
    /// The body of its packet, which signatures over it cover.
    bytes: Vec<u8>,
}

impl PublicKey {
    pub(super) fn new(key: impl VerifyingKey + Serialize + 'static) -> Option<Self> {
        Some(Self { bytes: key.to_bytes().ok()?, key: Box::new(key) })
    }

    /// By the signature's own word, which only says which key to try.
    pub(super) fn is_issuer_of(&self, signature: &Signature) -> bool {
        signature.issuer_key_id().contains(&&self.legacy_key_id())
            || signature.issuer_fingerprint().contains(&&self.fingerprint())
    }

    /// An error is a clause about a signature by this key.
    pub(super) fn check_supported(&self) -> std::result::Result<(), String> {
        match self.curve_beyond_pgp() {
            None | Some((ECCCurve::BrainpoolP256r1 | ECCCurve::BrainpoolP384r1, _)) => Ok(()),
            Some((curve, _)) => Err(format!("its key is on the curve {}, which is not supported", curve.name())),
        }
    }

    /// A clause about a signature by this key.
    pub(super) fn weakness(&self) -> Option<String> {
        match self.public_params() {
            PublicParams::DSA(_) => Some("it uses DSA, which is no longer approved for signatures".into()),
            PublicParams::RSA(parameters) => {
                // The modulus comes first, after its length in bits.
                let bits = parameters.to_bytes().ok().and_then(|bytes| bytes.first_chunk().copied());
                let is_short = bits.is_none_or(|bits| u16::from_be_bytes(bits) < MIN_RSA_BITS);
                is_short.then(|| "its RSA key is shorter than 2,048 bits".into())
            }
            _ => None,
        }
    }

    /// The curve, and the key's point as an `OpenPGP` number.
    fn curve_beyond_pgp(&self) -> Option<(&ECCCurve, &[u8])> {
        match self.public_params() {
            PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, opaque }) => Some((curve, opaque)),
            _ => None,
        }
    }
}

impl VerifyingKey for PublicKey {
    fn verify(&self, hash: HashAlgorithm, digest: &[u8], signature: &SignatureBytes) -> Result<()> {
        let verified = match self.curve_beyond_pgp() {
            Some((ECCCurve::BrainpoolP256r1, point)) => verify_ecdsa::<BrainpoolP256r1>(point, digest, signature),
            Some((ECCCurve::BrainpoolP384r1, point)) => verify_ecdsa::<BrainpoolP384r1>(point, digest, signature),
            _ => return self.key.verify(hash, digest, signature),
        };
        verified.ok_or_else(|| String::from("the signature is false").into())
    }
}

fn verify_ecdsa<Curve>(point: &[u8], digest: &[u8], signature: &SignatureBytes) -> Option<()>
where
    Curve: EcdsaCurve + CurveArithmetic,
    AffinePoint<Curve>: FromSec1Point<Curve> + ToSec1Point<Curve>,
    FieldBytesSize<Curve>: ModulusSize,
{
    let padded = |number: &Mpi| {
        let mut bytes = FieldBytes::<Curve>::default();
        let start = bytes.len().checked_sub(number.len())?;
        bytes[start..].copy_from_slice(number.as_ref());
        Some(bytes)
    };
    let SignatureBytes::Mpis(numbers) = signature else { return None };
    let [r, s] = &numbers[..] else { return None };
    let signature = ecdsa::Signature::<Curve>::from_scalars(padded(r)?, padded(s)?).ok()?;
    let key = elliptic_curve::PublicKey::<Curve>::from_sec1_bytes(Mpi::try_from_reader(point).ok()?.as_ref()).ok()?;
    hazmat::verify_prehashed(&key.to_projective(), digest, &signature).ok()
}

impl Serialize for PublicKey {
    fn to_writer<W: Write>(&self, writer: &mut W) -> Result<()> {
        Ok(writer.write_all(&self.bytes)?)
    }

    fn write_len(&self) -> usize {
        self.bytes.len()
    }
}

impl KeyDetails for PublicKey {
    fn version(&self) -> KeyVersion {
        self.key.version()
    }

    fn legacy_key_id(&self) -> KeyId {
        self.key.legacy_key_id()
    }

    fn fingerprint(&self) -> Fingerprint {
        self.key.fingerprint()
    }

    fn algorithm(&self) -> PublicKeyAlgorithm {
        self.key.algorithm()
    }

    fn created_at(&self) -> Timestamp {
        self.key.created_at()
    }

    fn legacy_v3_expiration_days(&self) -> Option<u16> {
        self.key.legacy_v3_expiration_days()
    }

    fn public_params(&self) -> &PublicParams {
        self.key.public_params()
    }
}
