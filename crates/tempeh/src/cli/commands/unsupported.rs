//! The peers' commands that we lack.

use crate::args::{Command, CommandLine};
use crate::context::Context;
use crate::{Outcome, fail};

pub(super) const STACKS: Command = refused("stacks");

const fn refused(name: &'static str) -> Command {
    Command::new(name, "Not supported.", run).operands(Command::UNPARSED)
}

fn run(_: &Context, line: &CommandLine) -> Outcome {
    fail("Unsupported command", format!("The command {:?} is not supported.", line.command.name))
}
