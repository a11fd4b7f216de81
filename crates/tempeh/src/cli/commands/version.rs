use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::Serialize;
use tempeh_install::{LockFile, platform};
use tempeh_render::Product;

use crate::Outcome;
use crate::args::{Command, CommandLine, Output, flags};
use crate::context::Context;
use crate::ui::product;

pub(super) const COMMAND: Command =
    Command::new("version", "Show this program's version, and the locked providers'.", |context, line| {
        run(context, &VersionArgs::read(line))
    })
    .flags(&[flags::JSON])
    .output(Output::Data);

#[derive(Serialize)]
struct Versions {
    terraform_version: String,
    tempeh_version: &'static str,
    tempeh_dialect: &'static str,
    tempeh_dialect_reason: String,
    platform: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    terraform_outdated: Option<bool>,
    provider_selections: BTreeMap<String, String>,
}

struct VersionArgs {
    json: bool,
}

impl VersionArgs {
    fn read(line: &CommandLine) -> Self {
        Self { json: line.has("json") }
    }
}

fn run(context: &Context, args: &VersionArgs) -> Outcome {
    // Tools ask for the version first of all, so a faulty lock file must not stop this.
    let locks = LockFile::read(&context.path(LockFile::NAME), &context.sources).unwrap_or_default().providers;
    let provider_selections =
        locks.iter().map(|(source, lock)| (source.to_string(), lock.version.to_string())).collect();
    let (release, ui) = (env!("CARGO_PKG_VERSION"), &context.ui);
    let (dialect, reason) = (context.dialect(), context.dialect_reason);
    let level = dialect.level;
    let versions = Versions {
        terraform_version: level.to_string(),
        tempeh_version: release,
        tempeh_dialect: dialect.name,
        tempeh_dialect_reason: reason.to_string(),
        platform: platform(),
        terraform_outdated: dialect.reports_outdated.then_some(false),
        provider_selections,
    };
    if args.json {
        ui.say(serde_json::to_string_pretty(&versions).expect("strings are valid JSON"));
        return Ok(ExitCode::SUCCESS);
    }
    ui.say(match product() {
        Product::Tempeh => format!("Tempeh v{level} (compatibility level; release {release})"),
        other => format!("{} v{level} (tempeh {release})", other.name()),
    });
    ui.say(format!("on {}", versions.platform));
    for (source, version) in versions.provider_selections {
        ui.say(format!("+ provider {source} v{version}"));
    }
    ui.say(format!("The dialect is {}, because {reason}.", dialect.name));
    Ok(ExitCode::SUCCESS)
}
