use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tempeh_engine::Questions;
use tempeh_plan::{Explanations, SavedPlan};
use tempeh_render::Style;
use tempeh_render::review::{self, Review};
use tempeh_state::State;
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempeh_workdir::secrets::{self, Origin};

use crate::args::{Command, CommandLine, Flag, Kind, Output, flags, usage};
use crate::context::Context;
use crate::open_state::OpenState;
use crate::plugins::Plugins;
use crate::saved::{read_if_plan, read_saved, with_saved};
use crate::{Outcome, modules, variables};

pub(super) const COMMAND: Command =
    Command::new("show", "Show the state, a saved plan or a state file.", |context, line| {
        run(context, &ShowArgs::read(line)?)
    })
    .operands("[FILE]")
    .flags(&[
        &[
            Flag::switch("state", "Show the current state, as is the default."),
            Flag::text("plan", "FILE", "Show a saved plan."),
            Flag::switch("config", "Show the configuration. Needs -json."),
            Flag::text("module", "FOLDER", "Outline one module, which need not be initialised. Needs -json."),
        ],
        FORMAT,
        flags::JSON,
        flags::JSON_INTO,
        flags::SHOW_SENSITIVE,
        flags::VARIABLES,
    ])
    .output(Output::Data);

pub(super) const FORMAT: &[Flag] =
    &[Flag::new("format", Kind::Choice(&["summary", "markdown", "html"]), "Show what is saved for review.")];

struct ShowArgs {
    subject: Subject,
    format: Option<ReviewFormat>,
    json: bool,
    show_sensitive: bool,
}

enum Subject {
    State,
    Plan(String),
    /// A saved plan or a state.
    File(String),
    Config,
    Module(PathBuf),
}

#[derive(Clone, Copy)]
pub(super) enum ReviewFormat {
    Summary,
    Markdown,
    Html,
}

impl ReviewFormat {
    pub(super) fn read(line: &CommandLine) -> Option<Self> {
        line.value("format").map(|name| match name {
            "summary" => Self::Summary,
            "markdown" => Self::Markdown,
            _ => Self::Html,
        })
    }

    /// What the format shows of a plan's causes.
    pub(super) fn explain(self, context: &Context, saved: &SavedPlan) -> Outcome<Explanations> {
        let questions = Questions { is_thorough: true, ..Questions::EVERYTHING };
        match self {
            Self::Summary | Self::Markdown => Ok(Explanations::default()),
            Self::Html => with_saved(context, saved, |engine| {
                let mut diagnostics = Diagnostics::new();
                match engine.explain(&saved.plan, questions, &mut diagnostics) {
                    Some(explanations) => Ok(explanations),
                    // A plan that has failed is reviewed all the same, and its errors are on the page.
                    None if saved.plan.errored => Ok(Explanations::default()),
                    None => Err(diagnostics),
                }
            }),
        }
    }

    pub(super) fn render(self, review: &Review<'_>, style: Style) -> String {
        match self {
            Self::Summary => review::summary(review, style),
            Self::Markdown => review::markdown(review, style),
            Self::Html => review::plan_page(review, style),
        }
    }
}

impl ShowArgs {
    fn read(line: &CommandLine) -> Result<Self, Diagnostic> {
        line.exclusive(&["format"], &["json", "config", "module"])?;
        let mut subjects = Vec::new();
        subjects.extend(line.text("plan").map(Subject::Plan));
        subjects.extend(line.operand(0).map(Subject::File));
        subjects.extend(line.path("module").map(Subject::Module));
        if line.has("state") {
            subjects.push(Subject::State);
        }
        if line.has("config") {
            subjects.push(Subject::Config);
        }
        if subjects.len() > 1 {
            return Err(usage("Give only one of -state, -plan, -config, -module and a file."));
        }
        let subject = subjects.pop().unwrap_or(Subject::State);
        match subject {
            Subject::Config => line.require_json("-config")?,
            Subject::Module(_) => line.require_json("-module")?,
            _ => {}
        }
        let format = ReviewFormat::read(line);
        Ok(Self { subject, format, json: line.has("json"), show_sensitive: line.has("show-sensitive") })
    }
}

fn run(context: &Context, args: &ShowArgs) -> Outcome {
    match &args.subject {
        Subject::Plan(path) => show_plan(context, args, read_saved(context, path)?)?,
        Subject::File(path) => {
            if let Some(saved) = read_if_plan(context, path)? {
                show_plan(context, args, saved)?;
            } else {
                let mut state = super::state::read_file(context, Path::new(path))?.state;
                show_state(context, args, Some(&mut state), Origin::File)?;
            }
        }
        Subject::Module(folder) => show_module(context, folder)?,
        Subject::Config => show_config(context)?,
        Subject::State => {
            let OpenState { session, mut state, .. } = OpenState::current(context, None)?;
            show_state(context, args, session.revision().map(|_| &mut state), Origin::Backend)?;
            context.hold(state);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show_plan(context: &Context, args: &ShowArgs, saved: SavedPlan) -> Outcome<()> {
    let ui = &context.ui;
    let saved = &context.hold(saved);
    let (plan, style) = (&saved.plan, ui.style);
    let print_json = || ui.plan_json(saved, &modules::load_saved(context, &mut variables::given(context)?, saved)?);
    ui.copy_document(print_json)?;
    match args.format {
        Some(format) => ui.print(format.render(&Review::of_plan(plan, Some(&format.explain(context, saved)?)), style)),
        None if args.json => return print_json(),
        None => return ui.plan(plan),
    }
    Ok(())
}

fn show_state(context: &Context, args: &ShowArgs, state: Option<&mut State>, origin: Origin) -> Outcome<()> {
    if args.format.is_some() {
        return Err(usage("-format needs a saved plan.").into());
    }
    let Some(state) = state else {
        let empty = r#"{"format_version":"1.0"}"#;
        context.ui.say(if args.json { empty } else { "No state." });
        return context.ui.copy_document(|| {
            context.ui.say(empty);
            Ok(())
        });
    };
    let schemas = Plugins::open(context)?.schemas_of(state)?;
    context.ui.copy_document(|| context.ui.state(state, &schemas, true))?;
    if !args.json && !args.show_sensitive {
        secrets::conceal_state(context, state, origin, &schemas);
    }
    context.ui.state(state, &schemas, args.json)
}

fn show_config(context: &Context) -> Outcome<()> {
    let config = &modules::load(context, &variables::given(context)?, Path::new("."))?;
    let schemas = Plugins::open(context)?.start(&config.requirements())?.schemas()?;
    context.ui.config_json(config, &schemas)
}

fn show_module(context: &Context, folder: &Path) -> Outcome<()> {
    let config = modules::load_root(context, &variables::given(context)?, folder)?;
    context.ui.print(tempeh_render::plan::module_json(&config));
    Ok(())
}
