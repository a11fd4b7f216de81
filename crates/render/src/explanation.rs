//! The chains of causes behind changes.

use std::fmt::Write;

use tempeh_plan::{Explanations, Link, LinkId, LinkKind};

use crate::json::Json;
use crate::{Ink, Style, printable};

/// Branches deeper than this are indented no further.
const MAX_INDENT: usize = 24;

/// A paragraph for each change. A lone cause continues its chain on the next line; several are listed under it.
///
/// ```text
/// x.a will be updated
///   because the configured name differs from the current one
///   - perhaps because it uses var.prefix, which is set by -var
///   - perhaps because it uses var.suffix, which has its default
/// ```
pub fn text(explanations: &Explanations, style: Style) -> String {
    let mut out = String::new();
    let mut is_written = vec![false; explanations.links.len()];
    for &change in explanations.changes.values().chain(explanations.outputs.values()) {
        out.push('\n');
        let mut pending = vec![Row { id: change, indent: 0, role: Role::Change }];
        while let Some(row) = pending.pop() {
            let link = &explanations.links[row.id];
            let is_repeat = is_written[row.id] && row.role != Role::Change && !link.causes.is_empty();
            is_written[row.id] = true;
            write_line(&mut out, link, row, is_repeat, style);
            if is_repeat {
                continue;
            }
            let indent = if row.role == Role::LoneCause { row.indent } else { MAX_INDENT.min(row.indent + 2) };
            let role = if link.causes.len() == 1 { Role::LoneCause } else { Role::ListedCause };
            pending.extend(link.causes.iter().rev().map(|&id| Row { id, indent, role }));
        }
    }
    out
}

#[derive(Clone, Copy)]
struct Row {
    id: LinkId,
    indent: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Change,
    LoneCause,
    ListedCause,
}

fn write_line(out: &mut String, link: &Link, row: Row, is_repeat: bool, style: Style) {
    let indent = row.indent;
    let lead = match row.role {
        Role::Change => "",
        Role::LoneCause => "because ",
        Role::ListedCause => "- because ",
    };
    // A plan does not know the last run's inputs, so it cannot tell whether a variable has changed.
    let lead = if link.kind == LinkKind::Variable { lead.replace("because", "perhaps because") } else { lead.into() };
    let text = printable(&link.text);
    let text = match link.kind {
        LinkKind::Change => style.paint(Ink::Bold, &text),
        LinkKind::Variable | LinkKind::Drift => style.paint(Ink::Cyan, &text),
        _ => text.into_owned(),
    };
    let _ = write!(out, "{:indent$}{lead}{text}{}", "", if is_repeat { ", as above" } else { "" });
    if let Some(place) = &link.place {
        let _ = write!(out, "  {}", style.paint(Ink::Gray, &format!("({})", printable(place))));
    }
    out.push('\n');
}

/// `changes` gives each address its link, and `links` lists every link that those lead to, with its `causes`.
pub fn json(explanations: &Explanations) -> String {
    Json::line(|json| {
        json.field("format_version").string("1.0");
        json.field("changes").list(&explanations.changes, |json, (addr, link)| {
            json.object(|json| {
                json.field("address").display(&addr.instance);
                if let Some(key) = &addr.deposed {
                    json.field("deposed").display(key);
                }
                json.field("link").number(link);
            });
        });
        if !explanations.outputs.is_empty() {
            json.field("outputs").list(&explanations.outputs, |json, (name, link)| {
                json.object(|json| {
                    json.field("name").string(name);
                    json.field("link").number(link);
                });
            });
        }
        json.field("links").list(reachable(explanations), |json, id| {
            json.object(|json| write_link(json, id, &explanations.links[id]));
        });
    })
}

pub(crate) fn write_link(json: &mut Json, id: LinkId, link: &Link) {
    json.field("id").number(id);
    json.field("kind").raw(&serde_json::to_string(&link.kind).unwrap_or_default());
    json.field("text").string(&link.text);
    if let Some((file, line)) = link.place.as_ref().and_then(|place| place.rsplit_once(':')) {
        json.field("file").string(file);
        json.field("line").number(line);
    }
    json.field("causes").list(&link.causes, Json::number);
}

fn reachable(explanations: &Explanations) -> impl Iterator<Item = LinkId> {
    let mut is_reached = vec![false; explanations.links.len()];
    for &id in explanations.changes.values().chain(explanations.outputs.values()) {
        is_reached[id] = true;
    }
    // Causes come before their effects, so one pass from the end reaches them all.
    for (id, link) in explanations.links.iter().enumerate().rev() {
        for &cause in &link.causes {
            is_reached[cause] |= is_reached[id];
        }
    }
    (0..is_reached.len()).filter(move |&id| is_reached[id])
}
