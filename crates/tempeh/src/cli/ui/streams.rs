//! The standard streams.

use std::io::{self, Read as _, Write as _};
use std::panic::PanicHookInfo;
use std::sync::OnceLock;

use tempeh_syntax::Diagnostic;

use crate::cannot;

/// Standard output, unbuffered. After a failure it discards what it is given, so that an apply runs to its end.
pub(super) struct Stdout;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

impl Stdout {
    pub(super) fn send(bytes: &[u8]) {
        let mut out = io::stdout().lock();
        if FAILURE.get().is_none()
            && let Err(error) = out.write_all(bytes).and_then(|()| out.flush())
        {
            let _ = FAILURE.set(error);
        }
    }

    /// A reader that has seen enough is no failure.
    pub(super) fn failure() -> Option<Diagnostic> {
        FAILURE.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map(cannot("write", "the output"))
    }
}

pub(super) fn send_error(text: impl AsRef<[u8]>) {
    let _ = io::stderr().write_all(text.as_ref());
}

pub(crate) fn read_input() -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(cannot("read", "standard input"))?;
    Ok(bytes)
}

pub(crate) fn crash(panic: &PanicHookInfo<'_>) {
    let (release, trace) = (env!("CARGO_PKG_VERSION"), std::backtrace::Backtrace::capture());
    send_error(format!(
        "\nError: tempeh {release} crashed\n\n{panic}\n{trace}\n\n\
         This is a bug in tempeh. If an apply was running, the next command recovers what had finished.\n"
    ));
}
