//! An encrypted journal: a line of [`MAGIC`] and an envelope that holds the journal's start, and then, for each batch
//! of records, a line of Base64 that is sealed with the same key.

use base64::prelude::{BASE64_STANDARD, Engine};
use tempeh_state::journal;

use crate::envelope::{Envelope, Label};
use crate::{Cipher, Error};

const MAGIC: &str = "encrypted journal ";
const VERSION: &str = "1 ";
/// Goes before a batch that cannot be decrypted. Replay then reports it as any damaged line, and keeps its bytes.
const DAMAGED: &[u8] = b"damaged ";

impl Cipher {
    pub(crate) fn seal_journal(&self, start: &[u8]) -> Result<Vec<u8>, Error> {
        let Some(key) = self.sealer()? else { return Ok(start.to_vec()) };
        Ok([MAGIC.as_bytes(), VERSION.as_bytes(), &key.seal(Label::default(), start)?, b"\n"].concat())
    }

    pub(crate) fn seal_records(&self, records: Vec<u8>) -> Result<Vec<u8>, Error> {
        let Some(key) = self.sealer()? else { return Ok(records) };
        Ok((BASE64_STANDARD.encode(key.method.seal(&records)?) + "\n").into_bytes())
    }

    /// A store may hand over two journals as one, each with its own key or none.
    pub(crate) fn open_journal(&self, stored: &[u8]) -> Result<Vec<u8>, Error> {
        let (mut plain, mut start, mut end) = (Vec::new(), 0, 0);
        for line in stored.split_inclusive(|&byte| byte == b'\n') {
            if end > 0 && (line.starts_with(MAGIC.as_bytes()) || journal::is_start(line)) {
                plain.extend(self.open_one_journal(&stored[start..end])?);
                start = end;
            }
            end += line.len();
        }
        plain.extend(self.open_one_journal(&stored[start..])?);
        Ok(plain)
    }

    fn open_one_journal(&self, stored: &[u8]) -> Result<Vec<u8>, Error> {
        let Some(rest) = stored.strip_prefix(MAGIC.as_bytes()) else {
            return Ok(self.pass_plain(stored.into())?.plain);
        };
        let later = || Error("it has a format that only a later release reads".into());
        let mut lines = rest.strip_prefix(VERSION.as_bytes()).ok_or_else(later)?.splitn(2, |&byte| byte == b'\n');
        let (key, mut plain) = self.open_envelope(&Envelope::decode(lines.next().unwrap_or_default())?)?;
        let open = |line: &[u8]| key.method.open(&BASE64_STANDARD.decode(line).ok()?).ok();
        let batches = lines.next().unwrap_or_default();
        for (records, line) in journal::lines(batches, open).zip(batches.split_inclusive(|&byte| byte == b'\n')) {
            plain.extend(records.unwrap_or_else(|| [DAMAGED, line].concat()));
        }
        Ok(plain)
    }
}
