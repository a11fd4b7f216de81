//! The terminal on the standard streams.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

/// Columns and rows, if standard output is a terminal that says.
pub fn size() -> Option<(usize, usize)> {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

/// What is typed is not shown until this is dropped.
pub struct Hidden(Termios);

/// Standard input must be a terminal.
pub fn hide_typing() -> io::Result<Hidden> {
    let previous = termios::tcgetattr(io::stdin())?;
    let mut silent = previous.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent)?;
    Ok(Hidden(previous))
}

impl Drop for Hidden {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
