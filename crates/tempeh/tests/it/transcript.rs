//! Reduces what an engine printed or stored to the part that every engine must agree on.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use fancy_regex::{Captures, Regex};
use jiff::{SignedDuration, Timestamp};

use crate::json::Json;

const RANDOM: &str = concat!(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r#"|(?<=["=])\d{15,19}(?=["\]\\])"#,
    r#"|(?<="deposed":")[0-9a-f]{8}|(?<=deposed object )[0-9a-f]{8}"#,
);

fn regex(pattern: &str) -> Arc<Regex> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let compile = || Arc::new(Regex::new(pattern).unwrap());
    Arc::clone(COMPILED.lock().unwrap().entry(pattern.into()).or_insert_with(compile))
}

pub(crate) fn finds(pattern: &str, text: &str) -> bool {
    regex(pattern).is_match(text).unwrap()
}

/// Cuts a text before each line for which `starts` holds. The first part is what precedes them all.
pub(crate) fn sections(text: &str, starts: impl Fn(&str) -> bool) -> Vec<String> {
    let mut sections = vec![String::new()];
    for line in text.split_inclusive('\n') {
        sections.extend(starts(line).then(String::new));
        sections.last_mut().unwrap().push_str(line);
    }
    sections
}

/// Where errors and warnings point. Their wording is each engine's own.
pub(crate) fn diagnostics(output: &str) -> BTreeSet<String> {
    let blocks = sections(output, |line| line.starts_with("Error: ") || line.starts_with("Warning: "));
    let place = |block: &String| {
        let found = regex(r"(?m)^\s+on (\S+) line (\d+)").captures(block).unwrap()?;
        Some(format!("{} at {}:{}", block.split(':').next()?.to_lowercase(), &found[1], &found[2]))
    };
    blocks[1..].iter().filter_map(place).collect()
}

/// The diff bodies and summary lines of human output, without the prose around them.
pub(crate) fn rendered_diff(output: &str) -> Vec<String> {
    let (mut kept, mut end) = (Vec::new(), None);
    for line in output.lines() {
        match end {
            None if finds(r"^  # \S", line) => end = Some("    }"),
            None if line == "Changes to Outputs:" => end = Some(""),
            None if finds(r"^(Plan: |(Apply|Destroy) complete!)", line) => kept.push(line.into()),
            None if line.starts_with("No changes.") => kept.push("No changes.".into()),
            _ => {}
        }
        let Some(last_line) = end else { continue };
        kept.extend((!line.is_empty()).then(|| line.trim_end().into()));
        if line == last_line || (!last_line.is_empty() && finds(r"^(\}$|.{3} (resource|data) .*\{\}$)", line)) {
            end = None;
        }
    }
    kept
}

pub(crate) fn plan_lines(mut plan: Json) -> Vec<String> {
    let mut lines = Vec::new();
    for section in ["resource_drift", "resource_changes", "checks", "relevant_attributes"] {
        let start = lines.len();
        lines.extend(plan.take_items(section).iter().map(|entry| format!("{section} {}", entry.compact())));
        lines[start..].sort();
    }
    let outputs = plan.take_members("output_changes");
    lines.extend(outputs.iter().map(|(name, change)| format!("output_changes {name} {}", change.compact())));
    lines
}

pub(crate) fn state_lines(mut state: Json) -> Vec<String> {
    let mut lines = Vec::new();
    for mut resource in state.take_items("resources") {
        let mut instances = resource.take_items("instances");
        instances.sort_by_key(|instance| instance.has("deposed"));
        lines.extend((!instances.is_empty()).then(|| format!("state {}", resource.compact())));
        lines.extend(instances.iter().map(|instance| format!("  {}", instance.compact())));
    }
    let outputs = state.take_members("outputs");
    lines.extend(outputs.iter().map(|(name, output)| format!("state output {name} {}", output.compact())));
    lines.extend(state.take_items("check_results").iter().map(|check| format!("state check {}", check.compact())));
    lines
}

/// Numbers random ids by first appearance, so that a kept id still differs from a new one.
pub(crate) fn scrub(text: &str, folder: &str, patterns: &[String]) -> String {
    let near =
        [-24, 0, 24].map(|hours| (Timestamp::now() + SignedDuration::from_hours(hours)).strftime("%F").to_string());
    let text = text.replace(folder, "<dir>");
    let text = regex(r"\b(OpenTofu|Terraform|Tempeh)\b").replace_all(&text, "<tool>");
    let now = |found: &Captures<'_>| {
        if near.iter().any(|day| found[0].starts_with(day)) { "<now>" } else { &found[0] }.to_owned()
    };
    let mut text = regex(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z").replace_all(&text, now).into_owned();
    for pattern in patterns {
        text = regex(pattern).replace_all(&text, "<scrubbed>").into_owned();
    }
    let mut ids = HashMap::new();
    let number = |found: &Captures<'_>| {
        let next = ids.len() + 1;
        format!("<id{}>", ids.entry(found[0].to_owned()).or_insert(next))
    };
    regex(RANDOM).replace_all(&text, number).into_owned()
}

/// Empty when they agree. An engine may report more diagnostics than expected, never fewer.
pub(crate) fn difference(expected: &str, actual: &str) -> String {
    let steps = |text| sections(text, |line| line.starts_with("$ "));
    let (wanted_steps, mut kept) = (steps(expected), String::new());
    for (index, step) in steps(actual).iter().enumerate() {
        let is_wanted = |line| wanted_steps.get(index).is_some_and(|wanted| wanted.lines().any(|it| it == line));
        let lines = step.lines().filter(|&line| !finds(r"^(error|warning) at \S+:\d+$", line) || is_wanted(line));
        kept.extend(lines.flat_map(|line| [line, "\n"]));
    }
    similar::TextDiff::from_lines(expected, &kept)
        .unified_diff()
        .context_radius(2)
        .header("expected", "actual")
        .to_string()
}
