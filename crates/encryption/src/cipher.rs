//! How one kind of file is encrypted: a method and its fallbacks.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tempeh_syntax::{Block, Diagnostics};

use crate::Error;
use crate::envelope::{Envelope, Label, Metadata, encrypted_content};
use crate::keys::{Keyring, Purpose};
use crate::method::{Method, is_unencrypted};

/// Cheap to clone. The default encrypts nothing.
#[derive(Clone, Default)]
pub struct Cipher(Option<Arc<Methods>>);

struct Methods {
    keyring: Arc<Keyring>,
    /// Never empty. The first is the one that encrypts.
    blocks: Vec<Block>,
    sealer: OnceLock<Result<Key, Error>>,
    /// A state and its journal usually share one.
    known: Mutex<Vec<Key>>,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) method: Arc<Method>,
    pub(crate) meta: Metadata,
    is_fallback: bool,
}

pub(crate) struct Opened {
    pub(crate) plain: Vec<u8>,
    /// Whether it should be written again, with the first method.
    pub(crate) by_fallback: bool,
}

impl Cipher {
    pub(crate) fn new(keyring: Arc<Keyring>, blocks: Vec<Block>) -> Self {
        Self(Some(Arc::new(Methods { keyring, blocks, sealer: OnceLock::new(), known: Mutex::default() })))
    }

    pub fn encrypt_plan(&self, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
        self.sealer()?.map(|key| key.seal(Label::default(), &plain)).unwrap_or(Ok(plain))
    }

    pub fn encrypt_state(&self, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
        self.sealer()?.map(|key| key.seal(Label::of(&plain), &plain)).unwrap_or(Ok(plain))
    }

    pub fn decrypt(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
        Ok(self.open(bytes)?.plain)
    }

    /// Whether what is written is encrypted. No key is made to find out.
    pub fn encrypts(&self) -> bool {
        self.0.as_deref().is_some_and(|methods| !is_unencrypted(&methods.blocks[0]))
    }

    pub(crate) fn is_configured(&self) -> bool {
        self.0.is_some()
    }

    /// Evaluates the first method's arguments.
    pub(crate) fn check(&self) -> Result<(), Diagnostics> {
        let Some(Methods { keyring, blocks, .. }) = self.0.as_deref() else { return Ok(()) };
        let visit = keyring.visit(Purpose::Check);
        if is_unencrypted(&blocks[0]) {
            return visit.arguments(&blocks[0].body, &[]).map(drop);
        }
        Method::new(&blocks[0], &visit).map(drop)
    }

    /// `None` when plain text is to be written.
    pub(crate) fn sealer(&self) -> Result<Option<&Key>, Error> {
        let Some(methods) = self.0.as_deref().filter(|it| !is_unencrypted(&it.blocks[0])) else { return Ok(None) };
        let make = || {
            let visit = methods.keyring.visit(Purpose::Encrypt);
            let method = Method::new(&methods.blocks[0], &visit)?.ok_or_else(|| Error("there is no key".into()))?;
            Ok(Key { method: Arc::new(method), meta: visit.into_metadata(), is_fallback: false })
        };
        methods.sealer.get_or_init(make).as_ref().map(Some).map_err(Clone::clone)
    }

    pub(crate) fn open(&self, bytes: Vec<u8>) -> Result<Opened, Error> {
        if encrypted_content(&bytes).is_none() {
            return self.pass_plain(bytes);
        }
        let envelope = Envelope::decode(&bytes)?;
        let (key, plain) = self.open_envelope(&envelope)?;
        envelope.check_label(&plain)?;
        Ok(Opened { plain, by_fallback: key.is_fallback })
    }

    pub(crate) fn pass_plain(&self, plain: Vec<u8>) -> Result<Opened, Error> {
        let position = self.0.as_ref().map_or(Some(0), |methods| methods.blocks.iter().position(is_unencrypted));
        let refusal =
            "it is not encrypted, or is damaged. To migrate plain text, add a fallback with an unencrypted method";
        Ok(Opened { plain, by_fallback: position.ok_or_else(|| Error(refusal.into()))? > 0 })
    }

    pub(crate) fn open_envelope(&self, envelope: &Envelope) -> Result<(Key, Vec<u8>), Error> {
        let (meta, sealed) = (envelope.meta.clone().unwrap_or_default(), &envelope.encrypted_data.0);
        let methods = self.0.as_deref().filter(|methods| !methods.blocks.iter().all(is_unencrypted));
        let methods = methods.ok_or_else(|| Error("it is encrypted, and no encryption is configured for it".into()))?;
        let mut known = methods.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut candidates = known.iter().filter(|key| key.meta == meta);
        if let Some(opened) = candidates.find_map(|key| key.method.open(sealed).ok().map(|plain| (key.clone(), plain)))
        {
            return Ok(opened);
        }
        let mut failures = Vec::new();
        for (position, method) in methods.blocks.iter().enumerate().filter(|(_, method)| !is_unencrypted(method)) {
            let failure = match Method::new(method, &methods.keyring.visit(Purpose::Decrypt(&meta))) {
                Ok(Some(ready)) => match ready.open(sealed) {
                    Ok(plain) => {
                        let key = Key { method: Arc::new(ready), meta, is_fallback: position > 0 };
                        known.push(key.clone());
                        return Ok((key, plain));
                    }
                    Err(Error(problem)) => problem,
                },
                Ok(None) => {
                    format!("there is no key: the data was encrypted with {:?}", meta.keys().collect::<Vec<_>>())
                }
                Err(problems) => Error::from(problems).0,
            };
            failures.push(format!("With {method}, {failure}"));
        }
        Err(Error(format!("it cannot be decrypted. {}", failures.join(". "))))
    }
}

impl Key {
    pub(crate) fn seal(&self, label: Label, plain: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(Envelope::new(label, self.meta.clone(), self.method.seal(plain)?).encode())
    }
}
