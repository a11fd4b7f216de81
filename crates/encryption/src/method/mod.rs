//! The methods: `aes_gcm`, `external` and `unencrypted`.

mod aes_gcm;
mod external;

use tempeh_syntax::{Block, Diagnostic, Diagnostics};

use self::aes_gcm::AesGcm;
use self::external::External;
use crate::Error;
use crate::keys::Visit;

/// A method with its key.
pub(crate) enum Method {
    AesGcm(AesGcm),
    External(Box<External>),
}

pub(crate) fn is_unencrypted(method: &Block) -> bool {
    method.labels[0].name == "unencrypted"
}

impl Method {
    /// `None` when there is no key to decrypt with, because the data was not made with this method's key provider.
    pub(crate) fn new(method: &Block, visit: &Visit<'_>) -> Result<Option<Self>, Diagnostics> {
        match method.labels[0].name.as_str() {
            "aes_gcm" => Ok(AesGcm::new(method, visit)?.map(Self::AesGcm)),
            "external" => Ok(External::new(method, visit)?.map(|external| Self::External(external.into()))),
            kind => {
                let detail = format!("{kind:?} is not supported. The methods are aes_gcm, external and unencrypted.");
                Err(invalid(method, detail).into())
            }
        }
    }

    pub(crate) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Error> {
        match self {
            Self::AesGcm(aes) => aes.seal(plain),
            Self::External(external) => external.seal(plain),
        }
    }

    pub(crate) fn open(&self, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        match self {
            Self::AesGcm(aes) => {
                aes.open(sealed).ok_or_else(|| Error("the key is wrong, or the data was altered".into()))
            }
            Self::External(external) => external.open(sealed),
        }
    }
}

fn invalid(method: &Block, detail: String) -> Diagnostic {
    Diagnostic::error("Invalid encryption method", detail).at(method.header_span)
}
