//! Encryption of states, journals and saved plans, in OpenTofu's envelope and by its `encryption` block.
//!
//! - Keys are made only when something is encrypted or decrypted, and once each.
//! - Where encryption is configured, plain text is read only if an `unencrypted` method allows it.
//! - No message holds a key, a passphrase or the text of `TF_ENCRYPTION`.

mod cipher;
mod declared;
mod envelope;
mod journal;
mod keys;
mod method;
mod program;
mod store;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tempeh_lang::Scope;
use tempeh_platform::EnvVars;
use tempeh_syntax::{Block, Diagnostic, Diagnostics, Name, SourceMap, parse_json, parse_native};

pub use self::cipher::Cipher;
use self::declared::{Declared, Target};
pub use self::envelope::{Content, encrypted_content};
use self::keys::Keyring;

/// Displays as a clause: "it is not encrypted".
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The default encrypts nothing.
#[derive(Default)]
pub struct Encryption {
    pub state: Cipher,
    pub plan: Cipher,
    remote_default: Cipher,
    remote: BTreeMap<Name, Cipher>,
    /// What is wrong with the arguments of the methods that encrypt. Whoever encrypts nothing need not mind.
    pub problems: Diagnostics,
}

/// Where the configuration comes from.
pub struct Origin<'a> {
    pub block: Option<&'a Block>,
    /// The text of `TF_ENCRYPTION`, which overrides the block.
    pub variable: Option<&'a str>,
    pub sources: &'a SourceMap,
    /// Gives variables and locals their values.
    pub scope: &'a dyn Scope,
    /// Where key providers look for files and run programs.
    pub working_dir: &'a Path,
    pub env_vars: &'a EnvVars,
}

impl Encryption {
    /// What is wrong with an `encryption` block whatever its arguments come to, and whatever overrides them.
    pub fn check_structure(block: &Block, diagnostics: &mut Diagnostics) {
        Declared::default().add(&block.body, diagnostics);
    }

    /// Reports the key providers of a kind that is not implemented. Otherwise that shows only when a key is needed.
    pub fn check_supported(block: &Block, diagnostics: &mut Diagnostics) {
        for provider in block.body.reader().blocks("key_provider", 2) {
            let kind = provider.labels[0].name.as_str();
            if !keys::KINDS.contains(&kind) {
                let detail = format!("{}.", keys::unsupported(kind));
                diagnostics.push(Diagnostic::error("Unsupported key provider", detail).at(provider.header_span));
            }
        }
    }

    /// Fetches and derives no keys. The result is of no use if `diagnostics` gains an error.
    pub fn new(origin: &Origin<'_>, diagnostics: &mut Diagnostics) -> Self {
        let (mut declared, mut found) = (Declared::default(), Diagnostics::new());
        if let Some(block) = origin.block {
            declared.add(&block.body, &mut found);
        }
        let secret = origin.variable.map(|text| {
            let source = origin.sources.add("TF_ENCRYPTION", text);
            let (body, problems) =
                if text.trim_start().starts_with('{') { parse_json(&source) } else { parse_native(&source) };
            found.extend(problems);
            declared.add(&body, &mut found);
            body.span.file
        });
        // A diagnostic with a span would quote the line, passphrase and all.
        let conceal = |diagnostic: Diagnostic| match diagnostic.span.filter(|span| Some(span.file) == secret) {
            Some(span) => {
                let detail = format!("At {}: {}", origin.sources.locate(span).unwrap_or_default(), diagnostic.detail);
                Diagnostic::new(diagnostic.severity, &diagnostic.summary, detail)
            }
            None => diagnostic,
        };
        let mut encryption = Self::of(declared, origin, &mut found);
        diagnostics.extend(found.into_iter().map(conceal));
        encryption.problems = encryption.problems.into_iter().map(conceal).collect();
        encryption
    }

    fn of(declared: Declared, origin: &Origin<'_>, diagnostics: &mut Diagnostics) -> Self {
        let Declared { key_providers, methods, state, plan, remote_default, remote } = declared;
        let keyring = Arc::new(Keyring::new(key_providers, &methods, origin));
        let mut problems = Diagnostics::new();
        let mut cipher = |target: Option<Target>| {
            let methods = target.and_then(|target| diagnostics.ok(target.resolve(&methods)));
            let cipher = methods.map(|methods| Cipher::new(Arc::clone(&keyring), methods)).unwrap_or_default();
            if let Err(found) = cipher.check()
                && problems.is_empty()
            {
                problems = found;
            }
            cipher
        };
        let (state, plan, remote_default) = (cipher(state), cipher(plan), cipher(remote_default));
        let remote = remote.into_iter().map(|(name, target)| (name, cipher(Some(target)))).collect();
        if methods.values().any(method::is_unencrypted) {
            let detail = "It lets plain text pass. Remove it once the migration that needs it is done.";
            diagnostics.push(Diagnostic::warning("Unencrypted method configured", detail));
        }
        Self { state, plan, remote_default, remote, problems }
    }

    /// For the `terraform_remote_state` instance at `address`.
    pub fn remote_state(&self, address: &str) -> &Cipher {
        let name = address.replacen("data.terraform_remote_state.", "", 1);
        self.remote.get(name.strip_prefix("module.").unwrap_or(&name)).unwrap_or(&self.remote_default)
    }
}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        let describe = |it: &Diagnostic| format!("{} ({})", it.summary, it.detail.trim_end_matches('.'));
        Self(diagnostics.iter().map(describe).collect::<Vec<_>>().join("; "))
    }
}
