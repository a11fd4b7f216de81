//! The versions of modules and of the engine, for which the peers have looser rules than for those of providers.
//!
//! A version has any count of numbers, and `~>` holds all but the last that is written. So `~> 5` holds none and allows
//! 6.0.0, whereas for a provider it means `~> 5.0`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::{Operator, VersionError, compare_prereleases};

/// A version is shown and compared as if it had at least this many numbers.
const USUAL_COUNT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LooseVersion {
    /// As many as were written.
    numbers: Vec<u64>,
    prerelease: String,
    build: String,
}

/// Constraints that must all hold. Displays as it was written.
#[derive(Clone, Debug, Default)]
pub struct LooseConstraints {
    text: String,
    all: Vec<(Operator, LooseVersion)>,
}

impl LooseVersion {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        // The dash is optional, as in `1.0.0rc1`.
        let numbers_end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (numbers, prerelease) = text.split_at(numbers_end);
        let prerelease = prerelease.strip_prefix('-').unwrap_or(prerelease);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-~".contains(c);
        if !prerelease.chars().chain(build.chars()).all(is_allowed) {
            return None;
        }
        let numbers = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self { numbers, prerelease: prerelease.into(), build: build.into() })
    }

    /// Which is newer. The build does not count.
    pub fn precedence(&self, other: &Self) -> Ordering {
        let count = self.numbers.len().max(other.numbers.len());
        self.first(count).cmp(other.first(count)).then_with(|| compare_prereleases(&self.prerelease, &other.prerelease))
    }

    /// With zeros for those that were not written.
    fn first(&self, count: usize) -> impl Iterator<Item = u64> {
        self.numbers.iter().copied().chain(std::iter::repeat(0)).take(count)
    }

    fn count(&self) -> usize {
        self.numbers.len().max(USUAL_COUNT)
    }

    /// Whether it meets `~> base`.
    fn is_compatible_with(&self, base: &Self) -> bool {
        let held = base.numbers.len().saturating_sub(1);
        self.precedence(base).is_ge()
            && self.first(held).eq(base.first(held))
            && self.count() >= base.count()
            && self.prerelease.is_empty() == base.prerelease.is_empty()
    }
}

impl From<[u64; 3]> for LooseVersion {
    fn from(numbers: [u64; 3]) -> Self {
        Self { numbers: numbers.into(), prerelease: String::new(), build: String::new() }
    }
}

impl FromStr for LooseVersion {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        Self::parse(text).ok_or_else(|| VersionError(text.into()))
    }
}

impl fmt::Display for LooseVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = self.first(self.count()).map(|number| number.to_string()).collect();
        f.write_str(&numbers.join("."))?;
        let suffixes = [('-', &self.prerelease), ('+', &self.build)];
        suffixes.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(sign, text)| write!(f, "{sign}{text}"))
    }
}

impl LooseConstraints {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// A prerelease is allowed only where a constraint names it exactly.
    pub fn allows(&self, version: &LooseVersion) -> bool {
        let is_named = self.all.iter().any(|(operator, _)| *operator == Operator::Equal);
        let meets = |(operator, bound): &(Operator, LooseVersion)| match operator {
            Operator::SameMinor | Operator::SameMajor => version.is_compatible_with(bound),
            _ => operator.accepts(version.precedence(bound)),
        };
        (version.prerelease.is_empty() || is_named) && self.all.iter().all(meets)
    }
}

impl FromStr for LooseConstraints {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let parse = |part| {
            let (operator, version) = Operator::split(part);
            Some((operator, LooseVersion::parse(version)?))
        };
        let all = text.split(',').map(parse).collect::<Option<_>>().ok_or_else(|| VersionError(text.into()))?;
        Ok(Self { text: text.trim().into(), all })
    }
}

impl fmt::Display for LooseConstraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_allow_the_right_versions() {
        for (constraints, version, allowed) in [
            ("~> 5", "6.1.0", true),
            ("~> 5", "4.9.0", false),
            ("~> 5.0", "6.0.0", false),
            ("~> 5.0", "5.1.0.7", true),
            ("~> 1.2.3.4", "1.2.3.5", true),
            ("~> 1.2.3.4", "1.2.4.0", false),
            ("~> 1.2.3.0", "1.2.3", false),
            ("> 1.2.3", "1.2.3.1", true),
            ("1.2", "v1.2.0.0", true),
            ("~> 1.0.0-beta", "1.0.0", false),
            (">= 1.0", "2.0.0-beta", false),
            ("2.0.0rc1", "2.0.0-rc1", true),
        ] {
            let parsed: LooseConstraints = constraints.parse().unwrap();
            assert_eq!(parsed.allows(&version.parse().unwrap()), allowed, "{constraints} and {version}");
        }
        for malformed in ["1.x", "1..2", ">= 1 < 2", "~>", "1,"] {
            assert!(malformed.parse::<LooseConstraints>().is_err(), "{malformed}");
        }
    }
}
