//! The method `external`: one program encrypts, and another decrypts.

use serde::{Deserialize, Serialize};
use tempeh_syntax::{Block, Diagnostics};

use super::invalid;
use crate::Error;
use crate::envelope::Base64;
use crate::keys::{Purpose, Visit};
use crate::program::Program;

const MAGIC: &str = "OpenTofu-External-Encryption-Method";

pub(crate) struct External {
    encrypter: Program,
    decrypter: Program,
    /// Without one, the programs keep their own.
    key: Option<Base64>,
}

#[derive(Serialize)]
struct Input<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a Base64>,
    payload: Base64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    payload: Base64,
}

impl External {
    pub(super) fn new(method: &Block, visit: &Visit<'_>) -> Result<Option<Self>, Diagnostics> {
        let arguments = visit.arguments(&method.body, &["keys", "encrypt_command", "decrypt_command"])?;
        let program = |name| -> Result<Program, Diagnostics> {
            let program = Program::new(arguments.texts(name)?.unwrap_or_default(), MAGIC, visit);
            program.ok_or_else(|| invalid(method, format!("{name} must name a program.")).into())
        };
        let (encrypter, decrypter) = (program("encrypt_command")?, program("decrypt_command")?);
        let key = match (arguments.keys("keys")?, visit.purpose) {
            (None, _) => None,
            (Some(keys), Purpose::Decrypt(_)) if keys.decryption.is_empty() => return Ok(None),
            (Some(keys), Purpose::Decrypt(_)) => Some(Base64(keys.decryption)),
            (Some(keys), Purpose::Check | Purpose::Encrypt) => Some(Base64(keys.encryption)),
        };
        Ok(Some(Self { encrypter, decrypter, key }))
    }

    pub(super) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Error> {
        self.pass_through(&self.encrypter, plain)
    }

    pub(super) fn open(&self, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        self.pass_through(&self.decrypter, sealed)
    }

    fn pass_through(&self, program: &Program, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let input = Input { key: self.key.as_ref(), payload: Base64(bytes.into()) };
        let Answer { payload } = program.ask(&input, "a payload, in Base64").map_err(Error)?;
        // Nothing would be saved in place of the state, or be taken for an empty one.
        if payload.0.is_empty() && !bytes.is_empty() {
            return Err(Error("the program gave an empty payload".into()));
        }
        Ok(payload.0)
    }
}
