//! Semantic versions, and the constraints that configurations put on providers.

mod loose;

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

pub use self::loose::{LooseConstraints, LooseVersion};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version or version constraint; write one such as \"1.2.0\", \">= 1.2, < 2.0\" or \"~> 1.2\"")]
pub struct VersionError(String);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub build: String,
}

impl Version {
    /// Also returns how many of the three numbers were written.
    fn parse(text: &str) -> Option<(Self, usize)> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (text, prerelease) = text.split_once('-').unwrap_or((text, ""));
        if !prerelease.chars().chain(build.chars()).all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-') {
            return None;
        }
        let mut numbers = [0; 3];
        let mut written = 0;
        for part in text.split('.') {
            *numbers.get_mut(written)? = part.parse().ok()?;
            written += 1;
        }
        Some((Self { numbers, prerelease: prerelease.into(), build: build.into() }, written))
    }

    /// Semantic-versioning precedence, which ignores the build.
    fn precedence(&self, other: &Self) -> Ordering {
        self.numbers.cmp(&other.numbers).then_with(|| compare_prereleases(&self.prerelease, &other.prerelease))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, numbers: usize) -> fmt::Result {
        write!(f, "{}", self.numbers[0])?;
        self.numbers[1..numbers].iter().try_for_each(|number| write!(f, ".{number}"))?;
        let suffixes = [('-', &self.prerelease), ('+', &self.build)];
        suffixes.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(sign, text)| write!(f, "{sign}{text}"))
    }
}

/// A number sorts before a word, and a release after all of its prereleases.
fn compare_prereleases(left: &str, right: &str) -> Ordering {
    fn parts(prerelease: &str) -> impl Iterator<Item = Result<u64, &str>> {
        prerelease.split('.').map(|part| part.parse().map_err(|_| part))
    }
    left.is_empty().cmp(&right.is_empty()).then_with(|| parts(left).cmp(parts(right)))
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        Self::parse(text).map(|(version, _)| version).ok_or_else(|| VersionError(text.into()))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| (&self.build, &self.prerelease).cmp(&(&other.build, &other.prerelease)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 3)
    }
}

/// In the order in which a lock file lists constraints on one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    AtMost,
    Less,
    NotEqual,
}

const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::SameMinor),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
];

impl Operator {
    /// Also returns the version that follows it.
    fn split(constraint: &str) -> (Self, &str) {
        let constraint = constraint.trim();
        let signed = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, constraint.strip_prefix(sign)?)));
        let (operator, version) = signed.unwrap_or((Self::Equal, constraint));
        (operator, version.trim())
    }

    /// Whether a version that compares so with the bound is on the right side of it.
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Greater => order.is_gt(),
            Self::AtLeast | Self::SameMinor | Self::SameMajor => order.is_ge(),
            Self::Equal => order.is_eq(),
            Self::AtMost => order.is_le(),
            Self::Less => order.is_lt(),
            Self::NotEqual => order.is_ne(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    version: Version,
    operator: Operator,
}

impl Constraint {
    fn parse(text: &str) -> Option<Self> {
        let (operator, text) = Operator::split(text);
        let (version, written) = Version::parse(text)?;
        let operator = if operator == Operator::SameMinor && written < 3 { Operator::SameMajor } else { operator };
        Some(Self { version, operator })
    }

    fn allows(&self, version: &Version) -> bool {
        let held = match self.operator {
            Operator::SameMinor => 2,
            Operator::SameMajor => 1,
            _ => 0,
        };
        self.operator.accepts(version.precedence(&self.version))
            && version.numbers[..held] == self.version.numbers[..held]
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, numbers) = match self.operator {
            Operator::SameMajor => (Operator::SameMinor, 2),
            other => (other, 3),
        };
        let mut signs = OPERATORS.iter().filter(|(_, operator)| *operator == shown && shown != Operator::Equal);
        signs.try_for_each(|(sign, _)| write!(f, "{sign} "))?;
        self.version.write(f, numbers)
    }
}

/// Constraints that must all hold. Displays in the normal form of a lock file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(std::collections::BTreeSet<Constraint>);

impl Constraints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// A prerelease is allowed only where a constraint names it exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let named = || self.0.iter().any(|constraint| constraint.operator == Operator::Equal);
        (version.prerelease.is_empty() || named()) && self.0.iter().all(|constraint| constraint.allows(version))
    }
}

impl FromStr for Constraints {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let parsed: Option<_> = text.split(',').map(Constraint::parse).collect();
        parsed.map(Self).ok_or_else(|| VersionError(text.into()))
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, constraint) in self.0.iter().enumerate() {
            write!(f, "{}{constraint}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_allow_the_right_versions() {
        for (constraints, version, allowed) in [
            ("~> 1.2", "1.9.0", true),
            ("~> 1.2", "2.0.0", false),
            ("~> 1.2.3", "1.3.0", false),
            (">= 1.0, != 1.1.0", "1.1.0", false),
            (">= 1.0", "2.0.0-beta.1", false),
            ("2.0.0-beta.1", "2.0.0-beta.1", true),
            ("", "0.1.0", true),
        ] {
            let parsed: Constraints = constraints.parse().unwrap();
            assert_eq!(parsed.allows(&version.parse().unwrap()), allowed, "{constraints} and {version}");
        }
    }

    #[test]
    fn constraints_have_a_normal_form() {
        let parsed: Constraints = "<4,~>3.1, >= 3, =3.2.1,>=3.0.0".parse().unwrap();
        assert_eq!(parsed.to_string(), ">= 3.0.0, ~> 3.1, 3.2.1, < 4.0.0");
        assert!("1.x".parse::<Constraints>().is_err());
    }
}
