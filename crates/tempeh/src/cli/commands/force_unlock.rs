use std::process::ExitCode;

use crate::Outcome;
use crate::args::{Command, Flag, flags};
use crate::backend::{Settings, local_paths};
use crate::context::Context;

pub(super) const COMMAND: Command = Command::new("force-unlock", "Break a lock that a dead process left.", run)
    .operands("LOCK_ID")
    .flags(&[&[Flag::switch("force", "Do not ask first.")], flags::VARIABLES]);

fn run(context: &'static Context) -> Outcome {
    let store = Settings::current(context)?.store(context, local_paths(context))?;
    let risk = "If its holder is still running, two commands may then change the state at once.";
    if !context.args.has("force") && !context.confirm("Do you really want to force-unlock?", risk, "-force")? {
        context.ui.say("force-unlock cancelled.");
        return Ok(ExitCode::FAILURE);
    }
    context.block_on(store.force_unlock(&context.args.operands[0]))?;
    context.ui.announce("The state has been successfully unlocked!");
    Ok(ExitCode::SUCCESS)
}
