//! The lines above a resource's diff, which say what happens to it and why.

use std::fmt::Display;

use tempeh_addr::InstanceKey;
use tempeh_config::Dialect;
use tempeh_plan::{Action, Change, Reason};

use crate::json::Json;
use crate::style::{append, append_bold, append_line_safe};
use crate::{Ink, Style};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tense {
    Planned,
    /// It was found to have happened.
    Drifted,
}

/// Ends where the diff's opening brace goes.
pub(super) fn write(out: &mut String, change: &Change, tense: Tense, dialect: Dialect, style: Style) {
    let is_forgotten_briefly = change.action == Action::Forget && !dialect.shows_forgotten_whole;
    let only_moves = change.moved_from.as_ref().filter(|_| change.action == Action::NoOp);
    if let Some(from) = only_moves {
        append_bold(out, style, format_args!("  # {from}"));
        out.push_str(" has moved to ");
        append_bold(out, style, &change.addr);
    } else if is_forgotten_briefly {
        append_bold(out, style, format_args!(" # {}", change.addr));
        out.extend([" will no longer be managed by ", style.product.name(), ", but will not be destroyed"]);
        out.push_str("\n # (destroy = false is set in the configuration)");
    } else {
        append_bold(out, style, format_args!("  # {}", change.addr));
        verdict(out, change, tense, dialect, style);
        reason(out, change);
    }
    if change.addr.deposed.is_some() && matches!(change.action, Action::Delete | Action::Forget) {
        note(out, "left over from a partially-failed replacement of this instance");
    }
    if let Some(from) = change.moved_from.as_ref().filter(|_| only_moves.is_none()) {
        aside(out, style, format_args!("(moved from {from})"));
    }
    if let Some(key) = &change.import {
        import(out, change, key.shown_id().unwrap_or_default(), style);
    }
    out.push('\n');
    style.reset(out);
    if is_forgotten_briefly {
        out.push(' ');
        style.write(out, Ink::Red, ".");
    } else {
        symbol(out, change.action, style);
    }
    if change.action != Action::NoOp {
        style.reset(out);
    }
    let name = &change.addr.instance.resource.name;
    out.extend([" ", name.mode.keyword(), " "]);
    for label in [&name.ty, &name.name] {
        tempeh_value::text::write_quoted(out, label);
        out.push(' ');
    }
}

fn verdict(out: &mut String, change: &Change, tense: Tense, dialect: Dialect, style: Style) {
    let (before, stressed, after) = match (change.action, tense) {
        (Action::NoOp, _) => (" will be imported", "", ""),
        (Action::Create, _) => (" will be created", "", ""),
        (Action::Read, _) => (" will be read during apply", "", ""),
        (Action::Update, Tense::Planned) => (" will be updated in-place", "", ""),
        (Action::Update, Tense::Drifted) => (" has changed", "", ""),
        (Action::Delete, Tense::Planned) => (" will be ", "destroyed", ""),
        (Action::Delete, Tense::Drifted) => (" has been deleted", "", ""),
        (Action::Forget, _) => {
            out.extend([" will be removed from the ", style.product.name()]);
            (" state ", "but will not be destroyed", "")
        }
        (Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate, _) => match change.reason {
            Some(Reason::ReplaceBecauseTainted) => (dialect.tainted_header, "replaced", ""),
            Some(Reason::ReplaceByRequest) => (" will be ", "replaced", ", as requested"),
            Some(Reason::ReplaceByTriggers) => (" will be ", "replaced", " due to changes in replace_triggered_by"),
            _ => (" must be ", "replaced", ""),
        },
    };
    out.push_str(before);
    if !stressed.is_empty() {
        style.write(out, Ink::BoldRed, stressed);
    }
    out.push_str(after);
    if change.action == Action::ForgetThenCreate {
        out.push_str(" - ");
        style.write(out, Ink::Yellow, "older instance will not be destroyed");
        out.push_str(" (lifecycle.destroy = false)");
    }
}

fn reason(out: &mut String, change: &Change) {
    let is_told =
        |reason: &Reason| matches!(change.action, Action::Read | Action::Delete) || reason.is_skipped_destroy();
    let Some(reason) = change.reason.filter(is_told) else { return };
    let instance = &change.addr.instance;
    let (module, name) = (&instance.resource.module, &instance.resource.name);
    let key = || Json::text(|json| json.instance_key(&instance.key));
    let text = match reason {
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known",
        Reason::ReadBecauseDependencyPending => "depends on a resource or a module with changes pending",
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block",
        Reason::DeleteBecauseNoResourceConfig => &format!("because {name} is not in configuration"),
        Reason::DeleteBecauseNoModule => &format!("because {module} is not in configuration"),
        Reason::DeleteBecauseNoMoveTarget => {
            let from = change.moved_from.as_ref().map(ToString::to_string).unwrap_or_default();
            &format!("because {from} was moved to {instance}, which is not in configuration")
        }
        Reason::DeleteBecauseWrongRepetition => match instance.key {
            InstanceKey::None => "because resource uses count or for_each",
            InstanceKey::Int(_) => "because resource does not use count",
            InstanceKey::Str(_) => "because resource does not use for_each",
        },
        Reason::DeleteBecauseCountIndex => &format!("because index [{}] is out of range for count", key()),
        Reason::DeleteBecauseEachKey => &format!("because key [{}] is not in for_each map", key()),
        Reason::DeleteBecauseEnabledFalse => "because enabled is false",
        Reason::ForgotBecauseLifecycleDestroyInConfig => {
            "because lifecycle.destroy = false is set in the configuration"
        }
        Reason::ForgotBecauseLifecycleDestroyInState => {
            "because lifecycle.destroy = false was set when it was last applied"
        }
        Reason::ReplaceBecauseTainted
        | Reason::ReplaceBecauseCannotUpdate
        | Reason::ReplaceByRequest
        | Reason::ReplaceByTriggers => return,
    };
    note(out, text);
}

fn import(out: &mut String, change: &Change, id: &str, style: Style) {
    if change.action == Action::NoOp && change.moved_from.is_none() {
        if change.generated_config.is_some() {
            out.push_str("\n  #");
            style.reset(out);
            out.push_str(" (config will be generated)");
        }
    } else if id.is_empty() {
        aside(out, style, "(will be imported first)");
    } else {
        aside(out, style, format_args!("(imported from \"{id}\")"));
    }
    if change.action.is_replace() && change.action.destroys() {
        aside(out, style, "");
        style.write(out, Ink::Yellow, "Warning: this will destroy the imported resource");
    }
}

fn note(out: &mut String, text: &str) {
    out.push_str("\n  # (");
    append_line_safe(out, text);
    out.push(')');
}

fn aside(out: &mut String, style: Style, text: impl Display) {
    out.push_str("\n  # ");
    style.reset(out);
    append_line_safe(out, text);
}

/// Three columns wide.
pub(super) fn symbol(out: &mut String, action: Action, style: Style) {
    let (add, remove) = ((Ink::Green, "+"), (Ink::Red, "-"));
    let (lead, (ink, sign)) = match action {
        Action::NoOp => return append(out, "   "),
        Action::Create => ("  ", add),
        Action::Delete => ("  ", remove),
        Action::Update => ("  ", (Ink::Yellow, "~")),
        Action::Read => (" ", (Ink::Cyan, "<=")),
        Action::Forget => ("  ", (Ink::Red, ".")),
        Action::ForgetThenCreate => {
            style.write(out, Ink::Red, ".");
            ("/", add)
        }
        Action::DeleteThenCreate | Action::CreateThenDelete => {
            let (first, second) = if action == Action::DeleteThenCreate { (remove, add) } else { (add, remove) };
            style.write(out, first.0, first.1);
            ("/", second)
        }
    };
    out.push_str(lead);
    style.write(out, ink, sign);
}
