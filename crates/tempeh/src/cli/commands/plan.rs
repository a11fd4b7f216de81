use std::fs::File;
use std::io::Write as _;
use std::path::Path;
use std::process::ExitCode;

use tempeh_engine::Refresh;
use tempeh_plan::{Plan, SavedPlan};

use crate::args::{Command, Flag, Output, flags};
use crate::context::{Context, variable};
use crate::run::{Purpose, Run};
use crate::ui::product;
use crate::{Outcome, cannot, fail, keep, planning};

pub(super) const COMMAND: Command = Command::new("plan", "Show what would change.", run)
    .flags(&[
        &[
            Flag::text("out", "FILE", "Save the plan, for apply."),
            Flag::switch("detailed-exitcode", "Exit with 2 if there are changes."),
            Flag::text("generate-config-out", "FILE", "Write resource blocks for the imports that lack them."),
        ],
        flags::PLANNING,
        flags::SELECTION,
        flags::VARIABLES,
        flags::PARALLELISM,
        flags::LOCKING,
        flags::INPUT,
        flags::JSON,
        flags::SHOW_SENSITIVE,
        flags::STATE,
        flags::STATE_OUT,
    ])
    .output(Output::Events);

const HAS_CHANGES: u8 = 2;

fn run(context: &'static Context) -> Outcome {
    let (args, ui) = (&context.args, context.ui);
    let options = planning::options(context)?;
    let generated = args.path("generate-config-out");
    if let Some(path) = generated.as_ref().filter(|path| path.symlink_metadata().is_ok()) {
        let detail = format!("-generate-config-out only makes new files, and {} exists.", path.display());
        return fail("Target generated file already exists", detail);
    }
    let run = Run::start(context, Purpose::Operate("OperationTypePlan"))?;
    let plan = run.plan(&options)?;
    if let Some(path) = &generated {
        write_generated(context, &plan, path)?;
    }
    let plan = match args.value("out") {
        Some(path) => save(&run, plan, options.refresh == Refresh::All, path)?,
        None => keep(plan),
    };
    ui.plan(plan)?;
    ui.show_diagnostics();
    if plan.errored {
        return Ok(ExitCode::FAILURE);
    }
    if let Some(path) = args.value("out").filter(|_| plan.has_changes() && variable("TF_IN_AUTOMATION").is_none()) {
        let program = product().command();
        ui.prose(&format!("\nSaved the plan to: {path}\nTo carry out exactly this, run: {program} apply {path:?}"));
    }
    Ok(if args.has("detailed-exitcode") && plan.has_changes() { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
}

fn save(run: &Run, plan: Plan, refreshed: bool, path: &str) -> Outcome<&'static Plan> {
    let saved = keep(SavedPlan {
        plan,
        refreshed,
        config: run.config.snapshot(),
        revision: run.stored.session.revision().cloned(),
        workspace: run.context.workspace().into(),
        backend: run.backend.to_saved()?,
        providers: run.selections.clone(),
        schemas: run.providers.schemas()?,
    });
    saved.write(run.config, Path::new(path)).map_err(cannot("save the plan to", path))?;
    Ok(&saved.plan)
}

fn write_generated(context: &Context, plan: &Plan, path: &Path) -> Outcome<()> {
    let blocks = plan.changes.iter().filter_map(|change| {
        let origin = change.import_id.as_ref().map(|id| format!(" from {id:?}")).unwrap_or_default();
        Some(format!("\n# __generated__{origin}\n{}\n", change.generated_config.as_ref()?.trim_end()))
    });
    let blocks: String = blocks.collect();
    if !blocks.is_empty() {
        let text = format!("# Generated from imported objects. Review these blocks before applying.\n{blocks}");
        File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(cannot("write", path))?;
        context.ui.prose(&format!("\nWrote the imported resources' configuration to {}.", path.display()));
    }
    Ok(())
}
