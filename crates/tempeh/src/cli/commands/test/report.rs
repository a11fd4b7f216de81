//! How tests came out, as text or as events.

use serde_json::json;
use tempeh_config::testing::TestFile;
use tempeh_engine::Providers;
use tempeh_plan::Plan;
use tempeh_render::{Ink, printable, stream};
use tempeh_state::State;
use tempeh_syntax::Diagnostics;

use crate::context::Context;

/// Ordered so that the greatest of several sums them up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Skip,
    Pass,
    Fail,
    Error,
}

pub(super) struct Verdict {
    pub(super) status: Status,
    pub(super) diagnostics: Diagnostics,
    /// For `-verbose`.
    pub(super) shown: Option<Shown>,
}

pub(super) enum Shown {
    Plan(Box<Plan>),
    State(State),
}

pub(super) struct Report {
    context: &'static Context,
    /// By status.
    counts: [usize; 4],
    worst: Status,
}

impl Verdict {
    pub(super) fn new(status: Status, diagnostics: Diagnostics) -> Self {
        Self { status, diagnostics, shown: None }
    }
}

impl Status {
    fn name(self) -> &'static str {
        ["skip", "pass", "fail", "error"][self as usize]
    }

    /// People are not told an error from a failure.
    fn word(self) -> (&'static str, Ink) {
        [("skip", Ink::Gray), ("pass", Ink::Green), ("fail", Ink::Red), ("fail", Ink::Red)][self as usize]
    }
}

impl Report {
    pub(super) fn new(context: &'static Context, files: &[TestFile]) -> Self {
        context.ui.show_diagnostics();
        let report = Self { context, counts: [0; 4], worst: Status::Pass };
        let runs = |file: &TestFile| (file.name.clone(), file.runs.iter().map(|run| run.name.as_str()).collect());
        let message = format!(
            "Found {} files and {} run blocks",
            files.len(),
            files.iter().map(|it| it.runs.len()).sum::<usize>()
        );
        if context.args.has("json") {
            report.tell(&message, "test_abstract", serde_json::Value::Object(files.iter().map(runs).collect()), &[]);
        }
        report
    }

    pub(super) fn file(&mut self, file: &TestFile, verdicts: &[Verdict], providers: &Providers) {
        let (ui, path) = (self.context.ui, file.name.as_str());
        let status = verdicts.iter().map(|verdict| verdict.status).fold(Status::Pass, Ord::max);
        self.worst = self.worst.max(status);
        let line = format!("{}... {}", printable(path), self.paint(status.word()));
        self.tell(&line, "test_file", json!({"path": path, "status": status.name()}), &[("@testfile", json!(path))]);
        for (run, Verdict { status, diagnostics, shown }) in file.runs.iter().zip(verdicts) {
            self.counts[*status as usize] += 1;
            let line = format!("  run {:?}... {}", run.name.as_str(), self.paint(status.word()));
            let place = [("@testfile", json!(path)), ("@testrun", json!(run.name.as_str()))];
            self.tell(
                &line,
                "test_run",
                json!({"path": path, "run": run.name.as_str(), "status": status.name()}),
                &place,
            );
            let schemas =
                || providers.sources().filter_map(|it| Some((it.clone(), providers.schema(it).ok()?))).collect();
            let printed = match shown.as_ref().filter(|_| self.context.args.has("verbose")) {
                Some(Shown::Plan(plan)) => ui.plan(plan),
                Some(Shown::State(state)) => ui.state(state, &schemas(), self.context.args.has("json")),
                None => Ok(()),
            };
            ui.show_now(diagnostics);
            ui.show_now(&printed.err().unwrap_or_default());
        }
    }

    pub(super) fn clean_up(&mut self, errors: &Diagnostics) {
        self.context.ui.show_now(errors);
        if errors.has_errors() {
            self.worst = Status::Error;
        }
    }

    pub(super) fn conclude(self) -> Status {
        let [skipped, passed, failed, errored] = self.counts;
        let status = if self.context.stop.is_requested() { Status::Error } else { self.worst };
        let verdict =
            self.paint(if status == Status::Pass { ("Success!", Ink::Green) } else { ("Failure!", Ink::Red) });
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        let summary = json!({"status": status.name(), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped});
        self.context.ui.show_diagnostics();
        self.context.ui.prose("");
        self.tell(
            &format!("{verdict} {passed} passed, {} failed{skips}.", failed + errored),
            "test_summary",
            summary,
            &[],
        );
        status
    }

    fn paint(&self, (word, ink): (&str, Ink)) -> String {
        if self.context.args.has("json") { word.into() } else { self.context.ui.style.paint(ink, word) }
    }

    fn tell(&self, line: &str, kind: &str, data: serde_json::Value, place: &[(&str, serde_json::Value)]) {
        if self.context.args.has("json") {
            self.context.ui.print(stream::event("info", line, kind, &[place, &[(kind, data)]].concat()));
        } else {
            self.context.ui.say(line);
        }
    }
}
