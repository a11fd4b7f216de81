//! What `-help` prints.

use super::{Command, Flag, Kind};
use crate::commands;
use crate::ui::product;

const GLOBAL_OPTIONS: [(&str, &str); 5] = [
    ("-chdir=FOLDER", "Work in this folder."),
    ("-help", "Show this, or the help of the command that follows."),
    ("-version", "Show the version."),
    ("-install-autocomplete", "Have bash and zsh complete commands and options."),
    ("-uninstall-autocomplete", "Undo that."),
];

/// The commands whose names start with `group`, or all of them.
pub(super) fn of_group(group: &str) -> String {
    let program = product().command();
    let commands = table(commands::subcommands(group));
    if group.is_empty() {
        let options = table(GLOBAL_OPTIONS);
        format!("Usage: {program} [global options] COMMAND [args]\n\nCommands:\n{commands}\nGlobal options:\n{options}")
    } else {
        format!("Usage: {program} [global options] {group} COMMAND [args]\n\nCommands:\n{commands}")
    }
}

pub(super) fn of_command(command: &Command) -> String {
    let Command { name, operands, summary, .. } = command;
    let usage = format!("Usage: {} [global options] {name} [options] {operands}", product().command());
    let flags = command.all_flags().filter(|flag| flag.kind != Kind::Unsupported);
    let options = table(flags.map(|flag| (synopsis(flag), flag.help)));
    let inner = table(commands::subcommands(name));
    let heading = if inner.is_empty() { "" } else { "\nCommands:\n" };
    format!("{}\n\n{summary}\n\nOptions:\n{options}{heading}{inner}", usage.trim_end())
}

fn synopsis(Flag { name, kind, .. }: &Flag) -> String {
    match kind {
        Kind::Switch | Kind::Unsupported => format!("-{name}"),
        Kind::Text(placeholder) => format!("-{name}={placeholder}"),
        Kind::Choice(choices) => format!("-{name}={}", choices.join("|")),
        Kind::Count => format!("-{name}=N"),
        Kind::Duration => format!("-{name}=DURATION"),
    }
}

fn table(rows: impl IntoIterator<Item = (impl AsRef<str>, &'static str)>) -> String {
    const WIDTH: usize = 26;
    let row = |term: &str, text: &str| match term.len() {
        ..WIDTH => format!("  {term:WIDTH$}{text}\n"),
        _ => format!("  {term}\n  {:WIDTH$}{text}\n", ""),
    };
    rows.into_iter().map(|(term, text)| row(term.as_ref(), text)).collect()
}
