//! JSON in the form that transcripts hold it: Python's, with sorted keys.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

const VOLATILE_KEYS: [&str; 4] = ["terraform_version", "timestamp", "lineage", "serial"];
const UNORDERED_KEYS: [&str; 8] = [
    "sensitive_attributes",
    "relevant_attributes",
    "replace_paths",
    "check_results",
    "checks",
    "objects",
    "child_modules",
    "dependencies",
];

pub(crate) enum Json {
    /// Already as it is printed.
    Scalar(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

impl Json {
    /// Drops what differs from run to run, and sorts the lists whose order means nothing.
    pub(crate) fn canonical(text: &str) -> serde_json::Result<Self> {
        let text = serde_json::from_str::<&RawValue>(text)?.get();
        Ok(match text.as_bytes()[0] {
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.iter().map(|item| Self::canonical(item.get())).collect::<Result<_, _>>()?)
            }
            b'{' => {
                let mut members = BTreeMap::new();
                for (key, raw) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
                    let mut value = Self::canonical(raw.get())?;
                    if let (Self::Array(items), true) = (&mut value, UNORDERED_KEYS.contains(&key.as_str())) {
                        items.sort_by_cached_key(Self::compact);
                    }
                    members.extend((!VOLATILE_KEYS.contains(&key.as_str())).then_some((key, value)));
                }
                Self::Object(members)
            }
            b'"' => Self::Scalar(quoted(&serde_json::from_str::<String>(text)?)),
            b'-' | b'0'..=b'9' if text.contains(['.', 'e', 'E']) => Self::Scalar(float(text.parse().unwrap())),
            _ => Self::Scalar(if text == "-0" { "0" } else { text }.into()),
        })
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Self> {
        if let Self::Object(members) = self { members.remove(key) } else { None }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        matches!(self, Self::Object(members) if members.contains_key(key))
    }

    pub(crate) fn take_items(&mut self, key: &str) -> Vec<Self> {
        if let Some(Self::Array(items)) = self.take(key) { items } else { Vec::new() }
    }

    pub(crate) fn take_members(&mut self, key: &str) -> BTreeMap<String, Self> {
        if let Some(Self::Object(members)) = self.take(key) { members } else { BTreeMap::new() }
    }

    pub(crate) fn compact(&self) -> String {
        self.print(None)
    }

    /// On one line, or indented from `depth` on.
    pub(crate) fn print(&self, depth: Option<usize>) -> String {
        let (inner, colon) = (depth.map(|depth| depth + 1), if depth.is_some() { ": " } else { ":" });
        let member = |(key, value): (&String, &Self)| format!("{}{colon}{}", quoted(key), value.print(inner));
        let (open, parts, close): (_, Vec<_>, _) = match self {
            Self::Scalar(text) => return text.clone(),
            Self::Array(items) => ('[', items.iter().map(|item| item.print(inner)).collect(), ']'),
            Self::Object(members) => ('{', members.iter().map(member).collect(), '}'),
        };
        let new_line = |depth: Option<usize>| {
            depth.filter(|_| !parts.is_empty()).map(|depth| format!("\n{:depth$}", "")).unwrap_or_default()
        };
        format!("{open}{}{}{}{close}", new_line(inner), parts.join(&format!(",{}", new_line(inner))), new_line(depth))
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap()),
        None => text,
    }
}
