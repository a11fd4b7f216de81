use std::path::Path;
use std::process::ExitCode;

use crate::args::{Command, Flag, flags};
use crate::context::Context;
use crate::plugins::Plugins;
use crate::run::engine;
use crate::{Outcome, modules, variables};

pub(super) const COMMAND: Command =
    Command::new("validate", "Check the configuration, without its state.", run).operands("[FOLDER]").flags(&[
        &[Flag::switch("no-tests", "Leave test files out.")],
        flags::JSON,
        flags::VARIABLES,
        flags::TEST_DIRECTORY,
    ]);

fn run(context: &'static Context) -> Outcome {
    let outcome = validate(context);
    if context.args.has("json") {
        let is_valid = context.ui.validation_json(outcome.err().unwrap_or_default());
        return Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    outcome?;
    let caveat = if context.ui.show_diagnostics() { ", though there are warnings above" } else { "" };
    context.ui.announce(&format!("Success! The configuration is valid{caveat}."));
    Ok(ExitCode::SUCCESS)
}

fn validate(context: &'static Context) -> Outcome<()> {
    let mut plugins = Plugins::open(context)?;
    plugins.prewarm();
    let inputs = variables::given(context)?;
    let config = &modules::load(context, &inputs, Path::new(context.args.operand(0).unwrap_or(".")))?;
    if !context.args.has("no-tests") {
        super::test::Suite::load(context, super::test::Missing::Fail)?;
    }
    let providers = plugins.start(&config.requirements())?;
    context.gather(|diagnostics| {
        if let Some(block) = &config.root().encryption {
            tempeh_encryption::Encryption::check_structure(block, diagnostics);
        }
        engine(context, config, &inputs, &providers).validate(diagnostics);
        crate::deprecation::filter(context, config, diagnostics);
        Some(())
    })
}
