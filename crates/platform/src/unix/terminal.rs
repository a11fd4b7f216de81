//! The terminal on the standard streams.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

/// In columns, if standard output is a terminal that says.
pub fn width() -> Option<usize> {
    termios::tcgetwinsize(io::stdout()).ok().map(|size| size.ws_col.into()).filter(|&columns| columns > 0)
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
