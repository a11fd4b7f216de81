//! The backend's part of `init`.

use std::path::Path;

use tempeh_backend::LocalPaths;
use tempeh_config::{Config, Inputs, read_values};
use tempeh_syntax::{Body, Diagnostic, is_identifier, parse_native};
use tempeh_value::Value;
use tempeh_workdir::backend::{CHOICES, Record, Settings, schema};
use tempeh_workdir::dialect::Reason;

use super::migrate::{Source, migrate};
use crate::args::{CommandLine, usage};
use crate::context::Context;
use crate::{Outcome, encryption, fail};

/// The arguments of `init` that concern the backend.
pub(crate) struct BackendArgs {
    /// Each `-backend-config`: a file, or `NAME=TEXT`.
    overrides: Vec<String>,
    reconfigure: bool,
    migrate_state: bool,
    force_copy: bool,
}

impl BackendArgs {
    pub(crate) fn read(line: &CommandLine) -> Result<Self, Diagnostic> {
        line.exclusive(&["reconfigure"], &["migrate-state"])?;
        Ok(Self {
            overrides: line.values("backend-config").filter(|value| !value.is_empty()).map(str::to_owned).collect(),
            reconfigure: line.has("reconfigure"),
            migrate_state: line.has("migrate-state"),
            force_copy: line.has("force-copy"),
        })
    }

    fn wants_copy(&self) -> bool {
        self.migrate_state || self.force_copy
    }
}

/// Brings the record in line with the configuration, moving states where that is called for.
pub(crate) fn initialize(context: &Context, args: &BackendArgs, config: &Config, inputs: &Inputs) -> Outcome<Settings> {
    encryption::set_up(context, config, inputs)?;
    let previous = if args.reconfigure { None } else { Record::read(&context.data_dir)? };
    let block = Settings::declared(context, config, inputs, &[])?;
    let overrides = overrides(context, &args.overrides, block.as_ref())?;
    let full = Settings::declared(context, config, inputs, &overrides)?;
    let wanted = full.zip(block.as_ref()).map(|(settings, block)| Record::new(settings, block, context.dialect()));
    let settings = wanted.as_ref().map_or_else(Settings::implicit, |record| record.settings.clone());
    // The block alone may be incomplete. The record has what an earlier `-backend-config` added.
    if let (Some(previous), Some(block)) = (&previous, &block)
        && overrides.is_empty()
        && previous.is_of(block)
    {
        record_in_dialect(context, config, inputs)?;
        return Ok(previous.settings.clone());
    }
    settings.open(context, LocalPaths::default())?;
    match (previous, &block) {
        (None, None) if !Record::path(&context.data_dir).exists() => return Ok(settings),
        (None, None) => {}
        (None, Some(_)) => migrate(context, &Source::Implicit, &settings, args.force_copy)?,
        (Some(previous), _) if wanted.as_ref() == Some(&previous) => return Ok(settings),
        (Some(previous), _) if previous.settings == settings => {}
        // As in the peers, a `cloud` block may name other workspaces at any time, and moving to one needs no flag.
        (Some(previous), _) if is_cloud(&previous.settings) && is_cloud(&settings) && !args.wants_copy() => {}
        (Some(previous), _) if args.wants_copy() || is_cloud(&settings) => {
            migrate(context, &Source::Recorded(previous.settings), &settings, args.force_copy)?;
        }
        (Some(_), _) => return fail("Backend configuration changed", CHOICES),
    }
    Record::write(wanted.as_ref(), &context.data_dir, context.dialect())?;
    context.ui.say(format!("Successfully configured the backend {:?}!", settings.kind));
    Ok(settings)
}

fn is_cloud(settings: &Settings) -> bool {
    settings.kind == "cloud"
}

/// Rewrites a record that the other dialect made of this `backend` block, so that this one's peer accepts it.
pub(crate) fn record_in_dialect(context: &Context, config: &Config, inputs: &Inputs) -> Outcome<()> {
    if let Some(previous) = Record::read(&context.data_dir)?
        && let Some(block) = Settings::declared(context, config, inputs, &[])?
        && previous.is_of(&block)
    {
        let wanted = Record::new(previous.settings.clone(), &block, context.dialect());
        // Without a lock file, the record is all that tells later commands what a backend's state has shown.
        let must_tell = context.dialect_reason == Reason::State
            && context.dialect().signs_backend_record
            && Record::dialect_in(&context.data_dir).is_none();
        if wanted != previous || must_tell {
            Record::write(Some(&wanted), &context.data_dir, context.dialect())?;
        }
    }
    Ok(())
}

/// Each `-backend-config`, as a body.
fn overrides(context: &Context, given: &[String], block: Option<&Settings>) -> Outcome<Vec<Body>> {
    let Some(block) = block else {
        if !given.is_empty() {
            let detail = "The configuration has no backend block, so -backend-config has no effect.";
            context.ui.report(Diagnostic::warning("Missing backend configuration", detail));
        }
        return Ok(Vec::new());
    };
    context.sources.keep_secret("-backend-config");
    let parse = |argument: &str| {
        let (body, diagnostics) = match argument.split_once('=') {
            Some((name, text)) => parse_native(&context.sources.add("-backend-config", assignment(block, name, text)?)),
            None => read_values(&context.sources, &context.options.base, Path::new(argument))?,
        };
        diagnostics.into_result(body)
    };
    given.iter().map(String::as_str).map(parse).collect()
}

/// `NAME=TEXT` as a line of a file. The text is a string, unless the argument's type needs structure.
fn assignment(block: &Settings, name: &str, text: &str) -> Result<String, Diagnostic> {
    let (name, kind) = (name.trim(), &block.kind);
    let schema = schema(kind)?;
    // Reported without a place, because the line may hold a credential.
    let unknown = || usage(format!("-backend-config sets {name:?}, which the {kind:?} backend does not have."));
    let attribute = schema.attribute(name).filter(|_| is_identifier(name)).ok_or_else(unknown)?;
    if !attribute.ty.is_primitive() {
        return Ok(format!("{name} = {text}\n"));
    }
    let quoted = tempeh_value::json::to_plain_string(&Value::string(text)).map_err(|error| usage(error.to_string()))?;
    Ok(format!("{name} = {}\n", quoted.replace("${", "$${").replace("%{", "%%{")))
}
