//! An encrypted journal: a line of [`MAGIC`] and an envelope that holds the journal's start, and then, for each batch
//! of records, a line of Base64 that is sealed with the same key.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::envelope::{Envelope, Label};
use crate::{Cipher, Error};

const MAGIC: &str = "encrypted journal ";
const VERSION: &str = "1 ";
/// Stands for a batch that cannot be decrypted. It fails its checksum, so replay reports it as any damaged line.
const DAMAGED: &[u8] = b"damaged\n";

impl Cipher {
    pub(crate) fn seal_journal(&self, start: &[u8]) -> Result<Vec<u8>, Error> {
        let Some(key) = self.sealer()? else { return Ok(start.to_vec()) };
        Ok([MAGIC.as_bytes(), VERSION.as_bytes(), &key.seal(Label::default(), start)?, b"\n"].concat())
    }

    pub(crate) fn seal_records(&self, records: Vec<u8>) -> Result<Vec<u8>, Error> {
        let Some(key) = self.sealer()? else { return Ok(records) };
        Ok((BASE64_STANDARD.encode(key.aes.seal(&records)?) + "\n").into_bytes())
    }

    pub(crate) fn open_journal(&self, journal: Vec<u8>) -> Result<Vec<u8>, Error> {
        let Some(rest) = journal.strip_prefix(MAGIC.as_bytes()) else { return Ok(self.pass_plain(journal)?.plain) };
        let later = || Error("it has a format that only a later release reads".into());
        let mut lines = rest.strip_prefix(VERSION.as_bytes()).ok_or_else(later)?.splitn(2, |&byte| byte == b'\n');
        let (key, mut plain) = self.open_envelope(&Envelope::decode(lines.next().unwrap_or_default())?)?;
        let open = |line: &[u8]| key.aes.open(&BASE64_STANDARD.decode(line).ok()?);
        for records in tempeh_state::journal::lines(lines.next().unwrap_or_default(), open) {
            plain.extend_from_slice(records.as_deref().unwrap_or(DAMAGED));
        }
        Ok(plain)
    }
}
