//! Compressed states.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::{Fault, ServiceResult};

/// As much as an uncompressed state may be when it is downloaded.
const LARGEST: u64 = 1 << 30;

pub(super) fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

pub(super) fn compress(bytes: &[u8]) -> ServiceResult<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).map_err(Fault::other)?;
    encoder.finish().map_err(Fault::other)
}

/// `None` unless the bytes start with a whole stream whose checksum is right. What follows that stream is ignored.
pub(super) fn decompress(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let length = GzDecoder::new(bytes).take(LARGEST).read_to_end(&mut plain).ok()?;
    if length as u64 == LARGEST { None } else { Some(plain) }
}
