use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use tempeh_config::{Config, ModuleId};
use tempeh_install::Requirements;

use crate::args::{Command, Output, flags, usage};
use crate::context::Context;
use crate::run::{Purpose, Run};
use crate::stored::Stored;
use crate::{Outcome, fail, modules, variables};

pub(super) const TREE: Command = Command::new("providers", "Show which modules need which providers.", tree)
    .operands("[FOLDER]")
    .flags(&[flags::VARIABLES, flags::TEST_DIRECTORY])
    .output(Output::Data);

pub(super) const SCHEMA: Command = Command::new("providers schema", "Print the providers' schemas.", schema)
    .flags(&[flags::JSON, flags::VARIABLES])
    .output(Output::Data);

fn schema(context: &'static Context) -> Outcome {
    if !context.args.has("json") {
        return Err(usage("This command only prints JSON, so it needs -json.").into());
    }
    let schemas = Run::start(context, Purpose::Look)?.providers.schemas()?;
    context.ui.print(tempeh_render::schema::providers_json(&schemas));
    Ok(ExitCode::SUCCESS)
}

fn tree(context: &'static Context) -> Outcome {
    let (ui, folder) = (context.ui, context.args.operand(0).unwrap_or("."));
    let config = &modules::load(context, &variables::given(context)?, Path::new(folder))?;
    if config.root().files.is_empty() {
        return fail("No configuration files", format!("There are none in {folder:?}."));
    }
    let stored = Stored::current(context, None)?;
    let mut lines = Vec::new();
    add_branches(config, ModuleId::ROOT, "", &mut lines);
    ui.say(format!("\nProviders required by configuration:\n.\n{}", lines.concat()));
    let in_state: BTreeSet<_> = stored.state.resources.values().map(|resource| &resource.provider.source).collect();
    if !in_state.is_empty() {
        ui.say("Providers required by state:\n");
    }
    for source in in_state {
        ui.say(format!("    provider[{source}]\n"));
    }
    Ok(ExitCode::SUCCESS)
}

fn add_branches(config: &Config, id: ModuleId, indent: &str, lines: &mut Vec<String>) {
    let mut requirements = Requirements::new();
    config[id].module.add_requirements(&mut requirements);
    let providers = requirements.iter().map(|(source, wanted)| (format!("provider[{source}] {wanted}"), None));
    let calls = config[id].children.iter().map(|(name, &child)| (format!("module.{name}"), Some(child)));
    let mut branches = providers.chain(calls).peekable();
    while let Some((label, child)) = branches.next() {
        let (fork, below) = if branches.peek().is_some() { ("├── ", "│   ") } else { ("└── ", "    ") };
        lines.push(format!("{indent}{fork}{}\n", label.trim_end()));
        if let Some(child) = child {
            add_branches(config, child, &format!("{indent}{below}"), lines);
        }
    }
}
