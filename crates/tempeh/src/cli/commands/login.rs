//! `login` and `logout`: the token that registries and the `remote` and `cloud` backends are reached with.

use std::process::{ExitCode, Stdio};

use tempeh_backend::{DEFAULT_HOST, host_name};
use tempeh_install::{Login, TokenStore};
use tempeh_syntax::Diagnostic;

use crate::args::{Command, CommandLine, flags, usage};
use crate::context::Context;
use crate::{Outcome, fail};

pub(super) const LOGIN: Command =
    Command::new("login", "Get a token from a host, and keep it.", |context, line| login(context, &host(line)?))
        .operands("[HOST]")
        .flags(&[flags::INPUT]);

pub(super) const LOGOUT: Command =
    Command::new("logout", "Forget the token of a host.", |context, line| logout(context, &host(line)?))
        .operands("[HOST]");

fn host(line: &CommandLine) -> Result<String, Diagnostic> {
    let given = line.operands.first().map_or(DEFAULT_HOST, String::as_str);
    host_name(given).ok_or_else(|| usage(format!("{given:?} is not a host's name, such as {DEFAULT_HOST}.")))
}

fn login(context: &Context, host: &str) -> Outcome {
    const SUMMARY: &str = "Cannot log in";
    let failed = |problem: String| Diagnostic::error(SUMMARY, format!("{problem}."));
    let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
    if !context.user.may_ask {
        return fail(SUMMARY, format!("login asks questions, and input is turned off. Give a token in {variable}."));
    }
    let config = context.cli_config()?;
    let store = config.token_store(host).map_err(failed)?;
    let login = Login::start(config, host).map_err(failed)?;
    let place = match &store {
        TokenStore::File(path) => format!("in plain text in {}", path.display()),
        TokenStore::Helper(name) => format!("by the credentials helper {name:?}"),
    };
    let explanation = format!("A browser will be opened to get a token for {host}, which will be kept {place}.");
    if !context.confirm("Do you want to proceed?", &explanation, &variable)? {
        context.ui.say("Login cancelled.");
        return Ok(ExitCode::FAILURE);
    }

    let page = login.page();
    context.ui.say(format!("If no browser opens, go to:\n  {page}"));
    open_browser(context, &page);
    let token = match &login {
        Login::Redirect(redirect) => redirect.finish(|| context.stop.is_requested()).map_err(failed)?,
        Login::Paste(paste) => {
            let answer = context.user.ask(&format!("Token for {host}:"), "Make one on that page, and paste it.", true);
            let token = answer.unwrap_or_default().trim().to_owned();
            let user = paste.verify(&token).map_err(failed)?;
            context.ui.say(format!("The token is that of the user {user:?}."));
            token
        }
    };
    config.store_token(&store, host, Some(&token)).map_err(failed)?;
    warn_if_unused(context, host, &token)?;
    context.ui.announce(&format!("Success! Logged in to {host}."));
    Ok(ExitCode::SUCCESS)
}

/// The page has been printed too, so a failure does not matter.
fn open_browser(context: &Context, page: &str) {
    if !page.starts_with("https://") && !page.starts_with("http://") {
        return;
    }
    let chosen = context.env_vars().get("BROWSER");
    let mut command = context.env_vars().command(chosen.as_deref().unwrap_or(tempeh_platform::URL_OPENER[0]));
    if chosen.is_none() {
        command.args(&tempeh_platform::URL_OPENER[1..]);
    }
    let _ = command.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

fn warn_if_unused(context: &Context, host: &str, token: &str) -> Outcome<()> {
    if context.reopened()?.cli_config()?.token(host).is_ok_and(|found| found.as_deref() != Some(token)) {
        let detail = "A TF_TOKEN_ variable for this host comes first, or TF_CLI_CONFIG_FILE keeps the file from being \
                      read. Unset that variable.";
        context.ui.report(Diagnostic::warning("The new token will not be used", detail));
    }
    Ok(())
}

fn logout(context: &Context, host: &str) -> Outcome {
    let failed = |problem: String| Diagnostic::error("Cannot log out", format!("{problem}."));
    let config = context.cli_config()?;
    let store = config.token_store(host).map_err(failed)?;
    config.store_token(&store, host, None).map_err(failed)?;
    context.ui.announce(&format!("Success! No token is kept for {host}."));
    context.ui.say("A token stays valid until it is revoked on the host.");
    Ok(ExitCode::SUCCESS)
}
