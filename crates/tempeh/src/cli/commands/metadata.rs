use std::process::ExitCode;

use crate::Outcome;
use crate::args::{Command, Output, flags, usage};
use crate::context::Context;

pub(super) const FUNCTIONS: Command = Command::new("metadata functions", "Print the functions' signatures.", functions)
    .flags(&[flags::JSON])
    .output(Output::Data);

fn functions(context: &'static Context) -> Outcome {
    if !context.args.has("json") {
        return Err(usage("This command only prints JSON, so it needs -json.").into());
    }
    context.ui.print(tempeh_render::schema::functions_json());
    Ok(ExitCode::SUCCESS)
}
