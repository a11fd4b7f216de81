//! `test`: running test files, each against states of its own that live in memory.

mod expectations;
mod file;
mod report;
mod scope;

use std::path::Path;
use std::process::ExitCode;

use report::{Report, Status};
use tempeh_config::testing::{TestFile, load_tests};
use tempeh_config::{Config, Inputs};
use tempeh_install::Requirements;
use tempeh_syntax::Diagnostic;
use tempeh_workdir::Bulky;

use crate::args::{Command, Flag, Output, flags};
use crate::context::Context;
use crate::plugins::Plugins;
use crate::{Outcome, modules, variables};

pub(super) const COMMAND: Command = Command::new("test", "Run the module's test files.", run)
    .flags(&[
        &[
            Flag::text("filter", "FILE", "Run only this test file. Repeatable."),
            Flag::switch("verbose", "Show each run's plan or state."),
        ],
        flags::TEST_DIRECTORY,
        flags::VARIABLES,
        flags::JSON,
    ])
    .output(Output::Events);

fn run(context: &'static Context) -> Outcome {
    let mut plugins = Plugins::open(context)?;
    plugins.prewarm();
    context.user.catch_interrupts();
    let inputs = variables::for_tests(context, folder(context))?;
    let mut requirements = modules::load(context, &inputs, Path::new("."))?.requirements();
    let mut files = load(context, &mut requirements, modules::load_from)?;
    let filters: Vec<_> = context.args.values("filter").map(|name| tempeh_config::clean_path(name.as_ref())).collect();
    files.retain(|file| filters.is_empty() || filters.iter().any(|name| name.as_os_str() == file.name.as_str()));
    if files.len() < filters.len() {
        context.ui.report(Diagnostic::warning("Unknown test file", "A -filter names no test file."));
    }
    let providers = plugins.start(&requirements)?;
    let mut report = Report::new(context, &files);
    for file in &files {
        file::run(context, file, &inputs, &providers, &mut report);
    }
    Ok(if report.conclude() == Status::Pass { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn folder(context: &Context) -> &Path {
    Path::new(context.args.value("test-directory").unwrap_or("tests"))
}

/// Loads the test files, and adds the providers that they and their modules need.
pub(super) fn load(
    context: &Context,
    requirements: &mut Requirements,
    load_tree: fn(&Context, &Inputs, Config, &Path) -> Outcome<Bulky<Config>>,
) -> Outcome<Vec<TestFile>> {
    let base = &context.environment.working_dir;
    let files =
        context.ui.gather(|diagnostics| Some(load_tests(context.sources, base, folder(context), diagnostics)))?;
    let folders: std::collections::BTreeSet<_> =
        files.iter().flat_map(|file| &file.runs).filter_map(|run| run.module.as_ref()).collect();
    for folder in folders {
        let (inputs, data_dir) = (variables::given(context)?, modules::data_dir_for_test(context, Some(folder)));
        let root = modules::load_root(context, &inputs, folder)?;
        for (source, constraints) in load_tree(context, &inputs, root, &data_dir)?.requirements() {
            requirements.entry(source).or_default().add(&constraints);
        }
    }
    Ok(files)
}
