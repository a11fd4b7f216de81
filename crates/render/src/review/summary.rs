//! A plan in a line a change.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use tempeh_plan::{Action, Change, Invocation, Plan};

use super::{Review, Verb, by_danger, escape_line, headline, overview, remark};
use crate::plan::{notable_drift, notes};
use crate::{Ink, Style, printable, roots};

pub fn summary(review: &Review<'_>, style: Style) -> String {
    let Some(plan) = review.lone_plan() else {
        let changing = review.parts.iter().filter_map(|part| Some((part, part.plan.filter(|it| it.has_changes())?)));
        let add = |out, (part, plan): (&super::Part<'_>, _)| {
            out + roots::heading(&part.root, style).as_str() + changes(plan, style).as_str()
        };
        return changing.fold(overview(review, style), add);
    };
    let heading = if plan.root.is_empty() { String::new() } else { roots::heading(&plan.root, style) };
    heading + &notices(review, style) + &changes(plan, style)
}

pub(super) fn notices(review: &Review<'_>, style: Style) -> String {
    let mut out = String::new();
    for (root, notice) in review.notices() {
        let root = root.map(|root| format!(" in {root}")).unwrap_or_default();
        let title = escape_line(&format!("{}{root}: {}", notice.label(), notice.title));
        let _ =
            writeln!(out, "\n{}", style.paint(if notice.is_error { Ink::BoldRed } else { Ink::BoldYellow }, &title));
        for line in &notice.lines {
            let _ = writeln!(out, "  {}", printable(line).replace('\n', "\n  "));
        }
        if let Some(advice) = notice.advice {
            let _ = writeln!(out, "{}", style.wrap(advice));
        }
    }
    out
}

/// A line a change, grouped by module. Destruction comes first, among the modules and within each.
fn changes(plan: &Plan, style: Style) -> String {
    let (mut modules, mut positions): (Vec<Vec<&Change>>, _) = (Vec::new(), FxHashMap::default());
    for change in by_danger(plan) {
        let position = *positions.entry(&change.addr.instance.resource.module).or_insert(modules.len());
        modules.resize(modules.len().max(position + 1), Vec::new());
        modules[position].push(change);
    }
    let mut out = String::new();
    for changes in modules {
        let module = &changes[0].addr.instance.resource.module;
        let title = if module.is_root() { "root module".into() } else { module.to_string() };
        let _ = writeln!(out, "\n{}", style.paint(Ink::Bold, &title));
        for change in changes {
            let (verb, addr, remark) = (Verb::of(change), change.addr.to_string(), remark(change));
            let name = &addr[module.prefix().to_string().len()..];
            let remark =
                if remark.is_empty() { remark } else { style.paint(Ink::Gray, &format!("  ({})", printable(&remark))) };
            let _ = writeln!(out, "  {} {name}{remark}", style.paint(verb.ink(), &format!("{:7}", verb.word())));
        }
    }
    list(&mut out, "Actions to invoke", plan.invocations.iter().map(Invocation::title), style);
    let outputs =
        plan.outputs.iter().filter(|output| output.action != Action::NoOp).map(|output| output.name.to_string());
    list(&mut out, "Outputs that change", outputs, style);
    list(&mut out, "Changed outside the engine", notable_drift(plan).iter().map(|drift| drift.addr.to_string()), style);
    let _ = writeln!(out, "\n{}", style.paint(Ink::Bold, &headline(plan)));
    out + &notes::renames(&plan.renames(), style)
}

fn list(out: &mut String, title: &str, names: impl Iterator<Item = String>, style: Style) {
    for (index, name) in names.enumerate() {
        if index == 0 {
            let _ = writeln!(out, "\n{}", style.paint(Ink::Bold, title));
        }
        let _ = writeln!(out, "  {}", printable(&name));
    }
}
