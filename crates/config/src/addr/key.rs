use std::fmt::{self, Write};

use super::Name;

/// Tells one instance of a repeated resource, module or provider from the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    #[default]
    None,
    Int(i64),
    Str(Name),
}

impl InstanceKey {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }
}

/// Writes the key as it follows a name: nothing, `[0]` or `["a"]`.
impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Int(index) => write!(f, "[{index}]"),
            Self::Str(key) => {
                f.write_str("[\"")?;
                write_escaped(f, key)?;
                f.write_str("\"]")
            }
        }
    }
}

/// Escapes text so that it parses back as the same quoted string.
fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    for (at, c) in text.char_indices() {
        match c {
            '\n' => f.write_str("\\n")?,
            '\r' => f.write_str("\\r")?,
            '\t' => f.write_str("\\t")?,
            '"' | '\\' => write!(f, "\\{c}")?,
            '$' | '%' if text[at + 1..].starts_with('{') => write!(f, "{c}{c}")?,
            _ if is_printable(c) => f.write_char(c)?,
            '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(c))?,
            _ => write!(f, "\\U{:08x}", u32::from(c))?,
        }
    }
    Ok(())
}

fn is_printable(c: char) -> bool {
    // After another character, `escape_debug` escapes only what is not printable (and quotes).
    matches!(c, ' '..='~') || format!("a{c}").escape_debug().nth(1) == Some(c)
}
