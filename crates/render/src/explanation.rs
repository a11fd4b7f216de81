//! The chains of causes behind changes.

use std::fmt::Write;

use tempeh_plan::{Explanations, Link, LinkId, LinkKind};

use crate::json::Json;
use crate::{Ink, Style, printable};

/// Branches deeper than this are indented no further.
const MAX_INDENT: usize = 24;

/// A paragraph for each change. A lone cause continues its chain on the next line; several are listed under it.
pub fn text(explanations: &Explanations, style: Style) -> String {
    let (mut out, mut is_told) = (String::new(), vec![false; explanations.links.len()]);
    for &root in explanations.changes.values() {
        out.push('\n');
        let mut pending = vec![(root, 0, "")];
        while let Some((id, indent, lead)) = pending.pop() {
            let link = &explanations.links[id];
            let is_repeat = std::mem::replace(&mut is_told[id], true) && id != root && !link.causes.is_empty();
            write_line(&mut out, link, (indent, lead), is_repeat, style);
            let inner = (indent + if lead == "because " { 0 } else { 2 }).min(MAX_INDENT);
            match &link.causes[..] {
                _ if is_repeat => {}
                [only] => pending.push((*only, inner, "because ")),
                several => pending.extend(several.iter().rev().map(|&cause| (cause, inner, "- because "))),
            }
        }
    }
    out
}

fn write_line(out: &mut String, link: &Link, (indent, lead): (usize, &str), is_repeat: bool, style: Style) {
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
                addr.deposed.iter().for_each(|key| json.field("deposed").display(key));
                json.field("link").number(link);
            });
        });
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
    explanations.changes.values().for_each(|&id| is_reached[id] = true);
    for (id, link) in explanations.links.iter().enumerate().rev() {
        for &cause in &link.causes {
            is_reached[cause] |= is_reached[id];
        }
    }
    is_reached.into_iter().enumerate().filter_map(|(id, is_reached)| is_reached.then_some(id))
}
