use std::process::ExitCode;

use tempeh_engine::PlanOptions;
use tempeh_plan::PlanMode;
use tempeh_syntax::Diagnostic;

use crate::Outcome;
use crate::args::{Command, Output, flags};
use crate::context::Context;
use crate::planning::PlanningArgs;
use crate::run::{Purpose, Run};

pub(super) const COMMAND: Command =
    Command::new("refresh", "Bring the state up to date with the real objects.", |context, line| {
        run(context, &PlanningArgs::read(line)?)
    })
    .flags(&[
        flags::SELECTION,
        flags::VARIABLES,
        flags::PARALLELISM,
        flags::PROFILE,
        flags::LOCKING,
        flags::INPUT,
        flags::JSON,
        flags::JSON_INTO,
        flags::STATE,
        flags::STATE_OUT,
    ])
    .output(Output::Events);

fn run(context: &Context, args: &PlanningArgs) -> Outcome {
    let options = PlanOptions { mode: PlanMode::RefreshOnly, ..args.options(context)? };
    let mut run = Run::start(context, Purpose::Operate("OperationTypeRefresh"))?;
    if run.stored.state.resources.is_empty() {
        context.ui.report(Diagnostic::warning("Empty or non-existent state", "There are no objects to refresh."));
    }
    let plan = context.hold(run.plan(&options)?);
    if plan.errored {
        return Ok(ExitCode::FAILURE);
    }
    let state = run.apply(&plan, true)?;
    context.ui.show_diagnostics();
    context.ui.final_outputs(&state);
    Ok(ExitCode::SUCCESS)
}
