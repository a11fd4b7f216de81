//! One self-contained page. Its data is JSON, which the script only ever puts into text nodes.

use rustc_hash::FxHashMap;
use tempeh_addr::Mode;
use tempeh_plan::{Action, Change, Drawing, Explanations, Plan};
use tempeh_platform::workers;
use tempeh_state::ObjectAddr;

use super::lines::{self, Tone};
use super::{Review, Verb, by_danger, escape_html, remark, sections_without_drift};
use crate::Style;
use crate::json::Json;
use crate::plan::{change_text, drifted_text, notable_drift};

/// An entry of the page's list.
#[derive(Default)]
struct Item<'a> {
    /// Its part's position in the review.
    part: usize,
    name: String,
    verb: &'static str,
    /// The chips that count it. A replacement counts as added and destroyed too, as it does in the totals.
    tags: Vec<&'static str>,
    addr: Option<&'a ObjectAddr>,
    remark: String,
    /// In [`lines::style`].
    diff: String,
}

pub fn plan_page(review: &Review<'_>, style: Style) -> String {
    let mut items = Vec::new();
    for (part, plan) in review.parts.iter().enumerate().filter_map(|(position, part)| Some((position, part.plan?))) {
        items.extend(items_of(plan, lines::style(style)).into_iter().map(|item| Item { part, ..item }));
    }
    items.sort_by_key(|item| Verb::ALL.iter().position(|verb| verb.word() == item.verb).unwrap_or(usize::MAX));
    page(&review.title(), |json| {
        json.field("notices").list(review.notices(), |json, (root, notice)| {
            json.object(|json| {
                json.field("label").string(notice.label());
                json.optional("root", root.unwrap_or_default());
                json.field("title").string(&notice.title);
                json.field("lines").list(notice.lines.iter().map(String::as_str).chain(notice.advice), Json::string);
            });
        });
        json.field("items").list(&items, |json, item| json.object(|json| write_item(json, review, item)));
        json.field("links").list(review.links.iter().enumerate(), |json, (id, link)| {
            json.object(|json| crate::explanation::write_link(json, id, link));
        });
        json.field("edges").list(consequences(review, &items), |json, edge| json.list(edge, Json::number));
        json.field("junctions").number(review.links.len());
    })
}

pub fn graph_page(drawing: &Drawing) -> String {
    page("Dependency graph", |json| {
        json.field("notices").raw("[]");
        json.field("items").list(&drawing.nodes, |json, (name, kind)| {
            let kind = format!("{kind:?}").to_lowercase();
            json.object(|json| {
                json.field("name").string(name);
                json.field("verb").string(&kind);
                json.field("tags").list([kind.as_str()], Json::string);
            });
        });
        json.field("links").raw("[]");
        let edges = drawing.edges.iter().chain(&drawing.implied_edges);
        json.field("edges").list(edges, |json, edge| json.list([edge.waits_for, edge.node], Json::number));
        json.field("junctions").number(0);
    })
}

fn items_of(plan: &Plan, style: Style) -> Vec<Item<'_>> {
    let of_object = |change: &'_ Change, verb, tags, diff| Item {
        name: change.addr.to_string(),
        verb,
        tags,
        diff,
        ..Item::default()
    };
    let mut items = workers::map(by_danger(plan), crate::CHUNK, |change| {
        let item = of_object(change, Verb::of(change).word(), tags(change), change_text(change, plan.dialect, style));
        Item { addr: Some(&change.addr), remark: remark(change), ..item }
    });
    for drift in notable_drift(plan) {
        let item = of_object(drift, "drift", vec!["drift"], drifted_text(drift, plan.dialect, style));
        items.push(Item { addr: Some(&drift.addr), ..item });
    }
    let invocation = |name| Item { name, verb: "invoke", tags: vec!["invoke"], ..Item::default() };
    items.extend(plan.invocations.iter().map(|it| invocation(it.title())));
    let note =
        |(name, diff): (&str, _)| Item { name: name.into(), verb: "note", tags: vec!["note"], diff, ..Item::default() };
    items.extend(sections_without_drift(plan, style).into_iter().filter(|(_, text)| !text.is_empty()).map(note));
    items
}

fn tags(change: &Change) -> Vec<&'static str> {
    let (action, is_managed) = (change.action, change.addr.instance.mode() == Mode::Managed);
    let all = [
        ("destroy", is_managed && action.destroys()),
        ("replace", action.is_replace()),
        ("forget", action.forgets()),
        ("change", action == Action::Update),
        ("add", action.creates()),
        ("import", change.import.is_some()),
        ("move", change.moved_from.is_some()),
        ("read", action == Action::Read),
    ];
    all.into_iter().filter(|(_, holds)| *holds).map(|(tag, _)| tag).collect()
}

fn write_item(json: &mut Json, review: &Review<'_>, item: &Item<'_>) {
    let part = &review.parts[item.part];
    json.field("name").string(&item.name);
    json.field("verb").string(item.verb);
    json.field("tags").list(item.tags.iter().copied(), Json::string);
    json.optional("root", if review.lone_plan().is_some() { "" } else { part.root.as_str() });
    json.optional("remark", item.remark.as_str());
    if let Some(addr) = item.addr {
        let steps = addr.instance.resource.module.steps().iter();
        json.field("modules").list(steps, |json, step| json.display(format_args!("module.{}{}", step.name, step.key)));
        if let Some(link) = part.explanations.and_then(|explanations| explanations.changes.get(addr)) {
            json.field("link").number(link);
        }
    }
    let lines = lines::of(&item.diff);
    let letter = |line: &lines::Line| match line.tone {
        _ if line.forces_replacement => 'f',
        Tone::Plain => ' ',
        Tone::Added => '+',
        Tone::Removed => '-',
        Tone::Changed => '~',
        Tone::Aside => '#',
    };
    json.optional("tones", lines.iter().map(letter).collect::<String>().as_str());
    json.optional("diff", lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n").as_str());
}

/// Edges from each cause to its effect. A node is an item, or after those a link that only passes a cause on. So N changes
/// that follow from the same M take N + M edges.
fn consequences(review: &Review<'_>, items: &[Item<'_>]) -> Vec<[usize; 2]> {
    // An object that has drifted and also changes has two items, of which its change is the first.
    let positions: FxHashMap<(usize, &ObjectAddr), usize> = items
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(position, item)| Some(((item.part, item.addr?), position)))
        .collect();
    let mut nodes: Vec<usize> = (items.len()..).take(review.links.len()).collect();
    for (position, part) in review.parts.iter().enumerate() {
        for (link, addr) in part.explanations.iter().flat_map(|Explanations { subjects, .. }| subjects) {
            nodes[*link] = positions.get(&(position, addr)).copied().unwrap_or(nodes[*link]);
        }
    }
    let mut edges = Vec::new();
    for (link, &effect) in review.links.iter().zip(&nodes) {
        edges.extend(link.causes.iter().chain(&link.lesser_causes).map(|&cause| [nodes[cause], effect]));
    }
    edges.retain(|[cause, effect]| cause != effect);
    edges.sort_unstable();
    edges.dedup();
    edges
}

fn page(title: &str, fields: impl FnOnce(&mut Json)) -> String {
    format!(
        include_str!("page/page.html"),
        title = escape_html(title),
        style = include_str!("page/page.css"),
        // With no `<` in it, nothing in the data can end its element.
        data = Json::line(fields).replace('<', "\\u003c"),
        script = include_str!("page/page.js"),
    )
}
