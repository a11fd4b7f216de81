//! Sparse files in a POSIX tar, as GNU tar and the tar of macOS write them. The `tar` crate reads only GNU's older form.
//!
//! Such an entry holds the pieces between the holes. Its extended header has the file's real name and size. The list of
//! pieces is there too, or since format 1.0 at the start of the entry.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

const BLOCK_BYTES: usize = 512;
const MAX_PIECES: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Sparse {
    pub(super) name: Option<PathBuf>,
    /// With the holes.
    pub(super) size: u64,
    /// Each piece's offset and then its length.
    map: Vec<u64>,
    is_map_in_content: bool,
}

impl Sparse {
    pub(super) fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Option<Self>> {
        let mut found = None;
        for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = extension.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let sparse: &mut Self = found.get_or_insert_default();
            let value = extension.value().map_err(|_| malformed())?;
            match key {
                b"name" => sparse.name = Some(value.into()),
                b"size" | b"realsize" => sparse.size = number(value)?,
                b"offset" | b"numbytes" => sparse.map.push(number(value)?),
                b"map" => sparse.map = value.split_terminator(',').map(number).collect::<io::Result<_>>()?,
                b"major" if number(value)? > 1 => return Err(malformed()),
                b"major" => sparse.is_map_in_content = value == "1",
                _ => {}
            }
        }
        Ok(found)
    }

    pub(super) fn write(self, mut content: impl Read, file: &mut File) -> io::Result<()> {
        let map = if self.is_map_in_content { read_map(&mut content)? } else { self.map };
        let (pieces, []) = map.as_chunks() else { return Err(malformed()) };
        let mut end = 0;
        for &[offset, length] in pieces {
            if offset < end || offset.saturating_add(length) > self.size {
                return Err(malformed());
            }
            file.seek(SeekFrom::Start(offset))?;
            if io::copy(&mut content.by_ref().take(length), file)? < length {
                return Err(malformed());
            }
            end = offset + length;
        }
        file.set_len(self.size)
    }
}

/// Lines of numbers, the first of which counts the pieces, padded to whole blocks.
fn read_map(content: &mut impl Read) -> io::Result<Vec<u64>> {
    let mut numbers: Vec<u64> = Vec::new();
    let mut line = String::new();
    loop {
        let mut block = [0; BLOCK_BYTES];
        content.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                line.push(byte.into());
                continue;
            }
            numbers.push(number(&std::mem::take(&mut line))?);
            if numbers[0] > MAX_PIECES {
                return Err(malformed());
            }
            if numbers.len() as u64 == 1 + 2 * numbers[0] {
                return Ok(numbers.split_off(1));
            }
        }
        if line.len() >= BLOCK_BYTES {
            return Err(malformed());
        }
    }
}

fn number(text: &str) -> io::Result<u64> {
    text.parse().map_err(|_| malformed())
}

fn malformed() -> io::Error {
    io::Error::other("a sparse file is malformed, or of an unknown format")
}
