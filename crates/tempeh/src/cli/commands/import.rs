use std::path::PathBuf;
use std::process::ExitCode;

use tempeh_addr::InstanceAddr;
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::args::{Command, CommandLine, Flag, flags};
use crate::context::Context;
use crate::run::{Purpose, Run};
use crate::{Outcome, planning};

pub(super) const COMMAND: Command =
    Command::new("import", "Put an existing object into the state.", |context, line| {
        run(context, &ImportArgs::read(line)?)
    })
    .operands("ADDRESS ID")
    .flags(&[
        &[Flag::text("config", "FOLDER", "Where the configuration is.")],
        flags::VARIABLES,
        flags::PARALLELISM,
        flags::PROFILE,
        flags::LOCKING,
        flags::INPUT,
        flags::STATE,
        flags::STATE_OUT,
        flags::REMOTE_VERSION,
    ])
    .reports_events();

struct ImportArgs {
    addr: InstanceAddr,
    id: String,
    config_folder: PathBuf,
}

impl ImportArgs {
    fn read(line: &CommandLine) -> Result<Self, Diagnostic> {
        Ok(Self {
            addr: planning::managed_instance(&line.operands[0])?,
            id: line.operands[1].clone(),
            config_folder: line.path("config").unwrap_or_else(|| ".".into()),
        })
    }
}

fn run(context: &Context, args: &ImportArgs) -> Outcome {
    let ImportArgs { addr, id, config_folder } = args;
    let mut run = Run::start_with_root(context, Purpose::Operate("OperationTypeInvalid"), config_folder)?;
    let import = |diagnostics: &mut Diagnostics| run.engine().import(&run.stored.state, addr, id, diagnostics);
    run.stored.state = context.gather(import)?;
    let settled = run.stored.session.settle(|interrupted| interrupted.addr.instance == *addr);
    run.stored.save(context)?;
    context.ui.withdraw_notices(&settled);
    context.ui.announce(&format!("Import successful! {addr} is now managed here."));
    Ok(ExitCode::SUCCESS)
}
