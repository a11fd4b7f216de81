use std::fmt::Write;

use tempeh_plan::{Change, Plan};

use super::{Verb, by_danger, escape_html, headline, plain, remark};
use crate::Style;
use crate::plan::{change_text, drift_text, notes, output_changes};

/// GitHub takes 65,536 characters. This counts bytes, and leaves room for the last line and a wrapper's own.
const BUDGET: usize = 64_000;

/// For a pull request. What does not fit loses its diff first and then its line, the least dangerous first.
pub fn markdown(plan: &Plan, style: Style) -> String {
    let (style, changes) = (plain(style), by_danger(plan));
    let sections = [
        ("Outputs", output_changes(plan, style)),
        ("Changed outside the engine", drift_text(plan, style)),
        ("Notes", notes::all(plan, style)),
    ];
    let section = |(title, text): &(&str, String)| match folded(title, text) {
        whole if whole.len() <= BUDGET / 10 => whole,
        _ => format!("<p>{title}: too long to show here.</p>\n\n"),
    };
    let ending: String = sections.iter().filter(|(_, text)| !text.is_empty()).map(section).collect();
    let mut out = format!("### {}\n\n", headline(plan));
    let mut room = BUDGET - out.len() - ending.len();
    let mut entries = Vec::new();
    for line in changes.iter().map(|change| format!("<p>{}</p>\n\n", title(change))) {
        let Some(left) = room.checked_sub(line.len()) else { break };
        room = left;
        entries.push(line);
    }
    let mut without_diff = 0;
    for (entry, change) in entries.iter_mut().zip(&changes) {
        let whole = folded(&title(change), &change_text(change, style));
        match (room + entry.len()).checked_sub(whole.len()) {
            Some(left) => (room, *entry) = (left, whole),
            None => without_diff += 1,
        }
    }
    out.extend(entries.iter().map(String::as_str));
    if without_diff > 0 || entries.len() < changes.len() {
        let _ = writeln!(
            out,
            "**Shortened to fit:** {without_diff} diffs and {} more changes are left out.\n",
            changes.len() - entries.len()
        );
    }
    out + &ending
}

fn title(change: &Change) -> String {
    let remark = remark(change);
    let remark = if remark.is_empty() { remark } else { format!(" (<code>{}</code>)", escape_html(&remark)) };
    format!("<b>{}</b> <code>{}</code>{remark}", Verb::of(change).word(), escape_html(&change.addr.to_string()))
}

/// The fence is longer than any run of backticks inside, so that nothing there can close it.
fn folded(title: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: Vec<_> = text.trim_matches('\n').lines().map(symbol_first).collect();
    format!("<details><summary>{title}</summary>\n\n{fence}diff\n{}\n{fence}\n\n</details>\n\n", lines.join("\n"))
}

/// Diff highlighting looks only at a line's first character.
fn symbol_first(line: &str) -> String {
    let rest = line.trim_start_matches(' ');
    match rest.split_at_checked(2) {
        Some((symbol @ ("+ " | "- " | "~ "), rest)) => {
            format!("{}{:indent$}{rest}", symbol.replace('~', "!"), "", indent = line.len() - rest.len() - 2)
        }
        _ => line.to_owned(),
    }
}
