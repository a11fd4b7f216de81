//! A review as a pull request's comment, shortened to fit.
//!
//! What users wrote stands in `<code>` or in a fence, where it is neither markup nor a mention.

use std::fmt::Write;

use tempeh_plan::{Change, Plan};

use super::lines::{self, Line, Tone};
use super::{Review, Verb, by_danger, escape_html, escape_line, headline, remark, sections};
use crate::Style;
use crate::plan::change_text;
use crate::roots::{self, Status};

/// GitHub takes 65,536 characters. This counts bytes, and leaves room for the last lines and a wrapper's own.
const BUDGET: usize = 63_000;
/// A provider's message may be far longer than a review has room for.
const LONGEST_LINE: usize = 1000;

/// Room goes first to the notices, then to the lines and diffs of what is destroyed, and then to the other lines.
pub fn markdown(review: &Review<'_>, style: Style) -> String {
    let style = lines::style(style);
    let title = match review.lone_plan() {
        Some(plan) if plan.root.is_empty() => format!("### {}\n\n", headline(plan)),
        Some(plan) => format!("### {}\n\n<p>Root {}</p>\n\n", headline(plan), code(&plan.root)),
        None => format!("### {}\n\n", roots::totals(&review.verdicts())),
    };
    let (top, ending) = (title + &notices(review) + &table(review), ending(review, style));
    let mut changes = Vec::new();
    for (part, plan) in review.parts.iter().enumerate().filter_map(|(position, part)| Some((position, part.plan?))) {
        changes.extend(by_danger(plan).into_iter().map(|change| Listed { part, plan, change }));
    }
    changes.sort_by_key(|listed| Verb::of(listed.change));

    let mut list = List { review, entries: Vec::new(), room: BUDGET.saturating_sub(top.len() + ending.len()), style };
    let (dangerous, others) = changes.split_at(changes.partition_point(|it| Verb::of(it.change) <= Verb::Forget));
    if list.add_lines(dangerous) {
        list.add_diffs(list.room / 2);
        list.add_lines(others);
    }
    list.add_diffs(0);
    let without_diff = list.entries.iter().filter(|entry| !entry.has_diff).count();
    let entries: String = list.entries.iter().map(|entry| entry.text.as_str()).collect();
    [top, entries, shortening(without_diff, &changes[list.entries.len()..]), ending].concat()
}

/// These are never folded. Every notice gets its title before any gets its lines.
fn notices(review: &Review<'_>) -> String {
    let notices = review.notices();
    let mut space = Room(BUDGET / 4);
    let title = |(root, notice): &(Option<&str>, super::notices::Notice)| {
        let root = root.map(|root| format!(" in {}", code(root))).unwrap_or_default();
        let advice = notice.advice.map(|advice| format!(" {advice}")).unwrap_or_default();
        format!("<p><b>{}</b>{root}: {}.{advice}</p>\n", notice.label(), code(&notice.title))
    };
    let titles = space.take(notices.iter().map(title));
    let mut out = String::new();
    for (title, (_, notice)) in titles.iter().zip(&notices) {
        let lines = space.take(notice.lines.iter().map(|line| format!("<li>{}</li>\n", code(line))));
        let more = counted(notice.lines.len() - lines.len(), |more| format!("<li>and {more} more</li>\n"));
        let list =
            if notice.lines.is_empty() { String::new() } else { format!("<ul>\n{}{more}</ul>\n", lines.concat()) };
        let _ = writeln!(out, "{title}{list}");
    }
    out + &counted(notices.len() - titles.len(), |more| {
        format!("<p><b>{more} more warnings and errors do not fit.</b></p>\n\n")
    })
}

/// The roots of a set that are not unchanged, the gravest first.
fn table(review: &Review<'_>) -> String {
    let mut verdicts = review.verdicts();
    verdicts.retain(|(_, verdict)| verdict.status != Status::Unchanged);
    verdicts.sort_by_key(|(_, verdict)| (verdict.status, verdict.counts.destroy == 0));
    let row = |(root, verdict): &(String, roots::Verdict)| {
        format!(
            "<tr><td>{}</td><td>{}</td><td>{}</td></tr>\n",
            code(root),
            verdict.status.word(),
            code(&verdict.description())
        )
    };
    let rows = Room(BUDGET / 6).take(verdicts.iter().map(row));
    let more = counted(verdicts.len() - rows.len(), |more| format!("<tr><td>and {more} more</td></tr>\n"));
    counted(verdicts.len(), |_| format!("<table>\n{}{more}</table>\n\n", rows.concat()))
}

/// Each plan's sections, as far as they fit.
fn ending(review: &Review<'_>, style: Style) -> String {
    let mut all = Vec::new();
    for (part, plan) in review.parts.iter().enumerate().filter_map(|(position, part)| Some((position, part.plan?))) {
        for (name, text) in sections(plan, style).into_iter().filter(|(_, text)| !text.is_empty()) {
            let title = format!("{}{name}", root_prefix(review, part));
            all.push(match folded(&title, &text) {
                whole if whole.len() <= BUDGET / 10 => whole,
                _ => format!("<p>{title}: too long to show here.</p>\n\n"),
            });
        }
    }
    let shown = Room(BUDGET / 4).take(all.iter().cloned());
    shown.concat()
        + &counted(all.len() - shown.len(), |more| {
            format!("<p>{more} more sections, of outputs and the like, do not fit.</p>\n\n")
        })
}

/// In bytes.
struct Room(usize);

impl Room {
    /// The first texts, as many as fit.
    fn take(&mut self, texts: impl Iterator<Item = String>) -> Vec<String> {
        texts.take_while(|text| self.0.checked_sub(text.len()).map(|left| self.0 = left).is_some()).collect()
    }
}

fn counted(count: usize, text: impl FnOnce(usize) -> String) -> String {
    if count == 0 { String::new() } else { text(count) }
}

#[derive(Clone, Copy)]
struct Listed<'p> {
    /// Its position in the review.
    part: usize,
    plan: &'p Plan,
    change: &'p Change,
}

struct List<'p> {
    review: &'p Review<'p>,
    entries: Vec<Entry<'p>>,
    /// In bytes.
    room: usize,
    style: Style,
}

struct Entry<'p> {
    listed: Listed<'p>,
    text: String,
    has_diff: bool,
}

impl<'p> List<'p> {
    /// Returns whether all fit.
    fn add_lines(&mut self, changes: &[Listed<'p>]) -> bool {
        changes.iter().all(|&listed| {
            let text = format!("<p>{}</p>\n\n", title(self.review, listed));
            let Some(left) = self.room.checked_sub(text.len()) else { return false };
            self.room = left;
            self.entries.push(Entry { listed, text, has_diff: false });
            true
        })
    }

    /// Leaves `reserve` bytes of room.
    fn add_diffs(&mut self, reserve: usize) {
        for entry in self.entries.iter_mut().filter(|entry| !entry.has_diff) {
            let Listed { plan, change, .. } = entry.listed;
            let text = folded(&title(self.review, entry.listed), &change_text(change, plan.dialect, self.style));
            if let Some(left) = (self.room + entry.text.len()).checked_sub(text.len()).filter(|&left| left >= reserve) {
                (self.room, entry.text, entry.has_diff) = (left, text, true);
            }
        }
    }
}

fn shortening(without_diff: usize, unlisted: &[Listed<'_>]) -> String {
    let kinds = unlisted.chunk_by(|a, b| Verb::of(a.change) == Verb::of(b.change));
    let changes = kinds.map(|alike| format!("{} more to {}", alike.len(), Verb::of(alike[0].change).word()));
    let omissions: Vec<_> = changes.chain((without_diff > 0).then(|| format!("{without_diff} diffs"))).collect();
    counted(omissions.len(), |_| format!("**Shortened to fit.** Left out: {}.\n\n", omissions.join(", ")))
}

fn title(review: &Review<'_>, Listed { part, change, .. }: Listed<'_>) -> String {
    let remark = remark(change);
    let remark = if remark.is_empty() { remark } else { format!(" ({})", code(&remark)) };
    format!(
        "<b>{}</b> {}{}{remark}",
        Verb::of(change).word(),
        root_prefix(review, part),
        code(&change.addr.to_string())
    )
}

fn root_prefix(review: &Review<'_>, part: usize) -> String {
    if review.lone_plan().is_some() { String::new() } else { format!("{}: ", code(&review.parts[part].root)) }
}

fn code(text: &str) -> String {
    let text = escape_line(text);
    let shown = &text[..text.floor_char_boundary(LONGEST_LINE)];
    format!("<code>{}{}</code>", escape_html(shown), if shown.len() < text.len() { "…" } else { "" })
}

/// The fence is longer than any run of backticks inside, so that nothing there can close it.
fn folded(title: &str, coloured: &str) -> String {
    let longest = coloured.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: Vec<_> = lines::of(coloured).into_iter().map(symbol_first).collect();
    format!("<details><summary>{title}</summary>\n\n{fence}diff\n{}\n{fence}\n\n</details>\n\n", lines.join("\n"))
}

/// Diff highlighting looks only at a line's first character.
fn symbol_first(Line { tone, text, .. }: Line) -> String {
    let has_symbol = matches!(tone, Tone::Added | Tone::Removed | Tone::Changed);
    match text.trim_start_matches(' ').split_at_checked(2) {
        Some((symbol @ ("+ " | "- " | "~ "), rest)) if has_symbol => {
            format!("{}{:indent$}{rest}", symbol.replace('~', "!"), "", indent = text.len() - rest.len() - 2)
        }
        _ => text,
    }
}
