//! How a command went in each of several root modules: a table, or events.

use std::fmt::Write;

use serde_json::json;
use tempeh_config::Dialect;
use tempeh_plan::Counts;

use crate::{Ink, Style, printable, stream};

/// What became of one root.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    /// What was planned or applied.
    pub counts: Counts,
    /// A clause that says more, or nothing.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Failed,
    /// Its plan has changes that `-forbid` rules out.
    Forbidden,
    /// A root before it failed, or the command was interrupted.
    Skipped,
    /// Some or all of its changes wait for a later plan.
    Deferred,
    Changes,
    /// Its objects have changed outside the engine.
    Drifted,
    Applied,
    Done,
    Unchanged,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self <= Self::Skipped
    }

    /// What `-detailed-exitcode` reports.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Deferred | Self::Changes | Self::Drifted)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Forbidden => "forbidden",
            Self::Skipped => "skipped",
            Self::Deferred => "deferred",
            Self::Changes => "changes",
            Self::Drifted => "drifted",
            Self::Applied => "applied",
            Self::Done => "done",
            Self::Unchanged => "unchanged",
        }
    }

    fn ink(self) -> Ink {
        match self {
            Self::Failed | Self::Forbidden => Ink::Red,
            Self::Skipped | Self::Deferred | Self::Changes | Self::Drifted => Ink::Yellow,
            Self::Applied | Self::Done => Ink::Green,
            Self::Unchanged => Ink::Gray,
        }
    }
}

impl Verdict {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self { status, counts: Counts::default(), detail: detail.into() }
    }

    /// Its counts and its detail.
    pub(crate) fn description(&self) -> String {
        let counts = named(self.counts).into_iter().filter(|(_, count)| *count > 0);
        let counts: Vec<String> = counts.map(|(name, count)| format!("{name} {count}")).collect();
        let parts = [counts.join(", "), printable(&self.detail).replace('\n', " ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

/// The line above what one root prints.
pub fn heading(root: &str, style: Style) -> String {
    format!("\n{}\n", style.paint(Ink::Bold, &format!("=== {} ===", printable(root))))
}

/// A row for each root, and a line of totals.
pub fn table(verdicts: &[(String, Verdict)], style: Style) -> String {
    let names: Vec<_> = verdicts.iter().map(|(name, _)| printable(name)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).max("ROOT".len());
    let mut out = format!("\n{}\n", style.paint(Ink::Bold, &format!("{:width$}  RESULT", "ROOT")));
    for (name, (_, verdict)) in names.iter().zip(verdicts) {
        let (word, description) = (verdict.status.word(), verdict.description());
        let gap = if description.is_empty() { 0 } else { "unchanged  ".len() - word.len() };
        let _ = writeln!(out, "{name:width$}  {}{:gap$}{description}", style.paint(verdict.status.ink(), word), "");
    }
    out + &format!("\n{}\n", style.paint(Ink::Bold, &totals(verdicts)))
}

/// A `root_summary` for each root, and then a `set_summary`.
pub fn events(verdicts: &[(String, Verdict)], dialect: Dialect) -> String {
    let changes = |counts| named(counts).into_iter().map(|(name, count)| (name.to_owned(), json!(count))).collect();
    let mut out = String::new();
    for (name, verdict) in verdicts {
        let fields = [
            ("@root", json!(name)),
            ("status", json!(verdict.status.word())),
            ("changes", serde_json::Value::Object(changes(verdict.counts))),
            ("detail", json!(verdict.detail)),
        ];
        let level = if verdict.status.is_failure() { "error" } else { "info" };
        out += &stream::event(dialect, level, &format!("{name}: {}", verdict.status.word()), "root_summary", &fields);
    }
    let roots = by_status(verdicts).into_iter().map(|(status, count)| (status.word().to_owned(), json!(count)));
    let fields = [
        ("roots", serde_json::Value::Object(roots.collect())),
        ("changes", serde_json::Value::Object(changes(sum(verdicts)))),
    ];
    out + &stream::event(dialect, "info", &totals(verdicts), "set_summary", &fields)
}

/// As in "3 roots: 1 failed, 2 with changes. In all: add 4, destroy 1."
pub(crate) fn totals(verdicts: &[(String, Verdict)]) -> String {
    let phrase = |(status, count): (Status, usize)| match status {
        Status::Changes => format!("{count} with changes"),
        _ => format!("{count} {}", status.word()),
    };
    let statuses: Vec<String> = by_status(verdicts).into_iter().map(phrase).collect();
    let roots = if verdicts.len() == 1 { "root" } else { "roots" };
    let counts = Verdict { counts: sum(verdicts), ..Verdict::new(Status::Done, "") }.description();
    match (statuses.is_empty(), counts.is_empty()) {
        (true, _) => "No root is selected.".into(),
        (false, true) => format!("{} {roots}: {}.", verdicts.len(), statuses.join(", ")),
        (false, false) => format!("{} {roots}: {}. In all: {counts}.", verdicts.len(), statuses.join(", ")),
    }
}

fn by_status(verdicts: &[(String, Verdict)]) -> Vec<(Status, usize)> {
    let mut statuses: Vec<Status> = verdicts.iter().map(|(_, verdict)| verdict.status).collect();
    statuses.sort_unstable();
    statuses.chunk_by(PartialEq::eq).map(|alike| (alike[0], alike.len())).collect()
}

fn sum(verdicts: &[(String, Verdict)]) -> Counts {
    verdicts.iter().fold(Counts::default(), |total, (_, verdict)| total + verdict.counts)
}

fn named(Counts { import, add, change, destroy, forget, invoke }: Counts) -> [(&'static str, usize); 6] {
    [("import", import), ("add", add), ("change", change), ("destroy", destroy), ("forget", forget), ("invoke", invoke)]
}
