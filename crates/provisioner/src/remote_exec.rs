//! `remote-exec`: uploads scripts to another machine, and runs them.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use tempeh_platform::EnvVars;
use tempeh_value::schema::{Attribute, Block};
use tempeh_value::{Type, Value};
use uuid::Uuid;

use crate::ssh::{self, Output, Revealing, Session, Settings, quote};
use crate::{Provisioner, RunRequest, exactly_one};
use tempeh_provider::Reply;

pub(crate) struct RemoteExec;

#[async_trait]
impl Provisioner for RemoteExec {
    fn schema(&self) -> &Arc<Block> {
        static SCHEMA: LazyLock<Arc<Block>> = LazyLock::new(|| {
            Arc::new(Block::of_attributes([
                ("inline", Attribute::new(Type::list(Type::String)).optional()),
                ("script", Attribute::new(Type::String).optional()),
                ("scripts", Attribute::new(Type::list(Type::String)).optional()),
            ]))
        });
        &SCHEMA
    }

    fn validate(&self, config: &Value) -> Reply<()> {
        exactly_one("remote-exec", config, &["inline", "script", "scripts"])
    }

    async fn run(&self, request: RunRequest<'_>) -> Reply<()> {
        let work = execute(request.config, request.connection, request.working_dir, request.env_vars, request.output);
        ssh::provision("remote-exec", request, work).await
    }
}

async fn execute(
    config: &Value,
    connection: Option<&Value>,
    working_dir: &Path,
    env_vars: &EnvVars,
    output: Output<'_>,
) -> ssh::Result<()> {
    let settings = Settings::new(connection, working_dir, env_vars)?;
    let scripts = scripts(config, working_dir)?;
    let mut session = Session::connect(&settings, output).await?;
    for mut script in scripts {
        let path = settings.script_path.replace("%RAND%", &(Uuid::new_v4().as_fields().0 >> 1).to_string());
        if !settings.windows && !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        session.upload(&script, &path).await.map_err(|error| format!("the upload to {path} failed: {error}"))?;
        let program = if settings.windows { quote::windows_program(&path) } else { quote::unix_program(&path) };
        if !settings.windows {
            session.run(&format!("chmod 0755 {program}"), output).await?;
        }
        session.run(&program, output).await?;
        // A script may hold secrets. It may also have shut the machine down, so this is allowed to fail.
        if let Err(error) = session.upload(b"", &path).await {
            tracing::warn!("{path} could not be emptied: {error}");
        }
    }
    Ok(())
}

fn scripts(config: &Value, working_dir: &Path) -> ssh::Result<Vec<Vec<u8>>> {
    let given = |name| config.attr(name).filter(|value| !value.is_null());
    let strings = |name| {
        let values = given(name).map(|value| value.elements().unwrap_or(std::slice::from_ref(value)));
        let strings = values.unwrap_or_default().iter().map(|value| value.as_str().filter(|text| !text.is_empty()));
        strings.collect::<Option<Vec<_>>>().ok_or_else(|| format!("{name} holds a string that is null or empty"))
    };
    if given("inline").is_some() {
        return Ok(vec![(strings("inline")?.join("\n") + "\n").into_bytes()]);
    }
    let read = |path| {
        Ok(fs::read(working_dir.join(path)).map_err(|error| Revealing(format!("{path} cannot be read: {error}")))?)
    };
    strings("script")?.into_iter().chain(strings("scripts")?).map(read).collect()
}
