//! The wire format of RFC 9580: armour, packets and their numbers.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) const SIGNATURE: u8 = 2;
pub(super) const PUBLIC_KEY: u8 = 6;
pub(super) const USER_ID: u8 = 13;
pub(super) const PUBLIC_SUBKEY: u8 = 14;

/// Each method gives `None` where the bytes run out.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes after their count, which is `width` bytes wide.
    pub(super) fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        self.number(width).and_then(|length| self.take(length))
    }

    pub(super) fn big_integer(&mut self) -> Option<&'a [u8]> {
        self.number(2).and_then(|bits| self.take(bits.div_ceil(8)))
    }

    /// The body of a subpacket or a new-style packet.
    pub(super) fn sized(&mut self) -> Option<&'a [u8]> {
        let length = match usize::from(self.byte()?) {
            short @ ..192 => short,
            255 => self.number(4)?,
            first => ((first - 192) << 8) + self.number(1)? + 192,
        };
        self.take(length)
    }
}

/// Each packet's tag and body.
pub(super) fn packets(bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let (mut reader, mut packets) = (Reader(bytes), Vec::new());
    while let Some(first) = reader.byte() {
        packets.push(match (first >> 6, first & 3) {
            (0b11, _) => (first & 0x3F, reader.sized()?),
            (0b10, 3) => (first >> 2 & 0xF, reader.take(reader.0.len())?),
            (0b10, width) => (first >> 2 & 0xF, reader.counted(1 << width)?),
            _ => return None,
        });
    }
    Some(packets)
}

/// The bytes of the first armoured block.
pub(super) fn dearmour(text: &str) -> Option<Vec<u8>> {
    let lines = text.lines().map(str::trim).skip_while(|line| !line.starts_with("-----BEGIN PGP")).skip(1);
    let is_checksum = |line: &str| line.starts_with('=') && line.len() == 5;
    let data = lines.take_while(|line| !line.starts_with('-')).filter(|line| !line.contains(':') && !is_checksum(line));
    BASE64_STANDARD.decode(data.collect::<String>()).ok().filter(|bytes| !bytes.is_empty())
}
