//! The state file, version 4, laid out as the dialect's peer lays it out.

mod concealed;
mod fields;
mod layout;
mod notes;
mod object;
mod read;
mod version3;
mod write;

use tempeh_addr::AddrError;
use tempeh_config::Dialect;
use tempeh_value::{ValueError, json};

pub(crate) use self::concealed::write_paths as write_concealed_paths;
pub(crate) use self::fields::ObjectFields;
pub(crate) use self::layout::JsonObject;
pub use self::notes::Notes;
pub(crate) use self::object::{ObjectReader, write_object};
use crate::State;

/// Displays as a clause: "it is not JSON".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(pub(crate) String);

/// Which snapshot of which state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    /// Chosen when a state is first saved, and never changed.
    pub lineage: String,
    pub serial: u64,
}

#[derive(Clone, Debug)]
pub struct StateFile {
    pub revision: Revision,
    /// The release that wrote the file, if it was read. Encoding writes the level of its dialect.
    pub engine_version: String,
    pub notes: Notes,
    pub state: State,
}

/// A state as bytes, still without the revision, which depends on whether they changed.
pub struct EncodedState {
    /// The file from the comma after its lineage to its end, on one line.
    content: Vec<u8>,
    dialect: Dialect,
}

impl Revision {
    /// The first snapshot of a new state.
    pub fn first() -> Self {
        Self { lineage: uuid::Uuid::new_v4().to_string(), serial: 1 }
    }

    pub fn next(&self) -> Self {
        Self { lineage: self.lineage.clone(), serial: self.serial.saturating_add(1) }
    }
}

impl StateFile {
    pub fn new(revision: Revision, state: State) -> Self {
        Self { revision, engine_version: String::new(), notes: Notes::default(), state }
    }

    /// A blank file gives `None`.
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, FormatError> {
        let text = tempeh_syntax::text_of(bytes).map_err(|_| FormatError("it is not UTF-8 or UTF-16 text".into()))?;
        if text.trim_start().is_empty() { Ok(None) } else { read::file(&text).map(Some) }
    }

    pub fn encode(&self, dialect: Dialect) -> Result<Vec<u8>, FormatError> {
        Ok(EncodedState::new(&self.state, dialect)?.to_noted_file(&self.revision, &self.notes))
    }
}

impl EncodedState {
    pub fn new(state: &State, dialect: Dialect) -> Result<Self, FormatError> {
        Ok(Self { content: write::content(state, dialect)?, dialect })
    }

    pub fn to_file(&self, revision: &Revision) -> Vec<u8> {
        self.to_noted_file(revision, &Notes::default())
    }

    pub fn to_noted_file(&self, revision: &Revision, notes: &Notes) -> Vec<u8> {
        let (level, serial) = (self.dialect.level, revision.serial);
        let mut file =
            format!(r#"{{"version":4,"terraform_version":"{level}","serial":{serial},"lineage":"#).into_bytes();
        json::write_string(&revision.lineage, &mut file);
        notes.write(&mut file);
        file.extend_from_slice(&self.content);
        if self.dialect.indents_state { layout::indent(&file) } else { file }
    }

    /// Whether a state file holds this state, in whatever layout and with whatever notes. If the dialect allows, it may
    /// lack the list of what is concealed, as it does after a peer has written it.
    pub fn is_content_of(&self, file: &[u8]) -> bool {
        let without_concealed =
            if self.dialect.stores_concealment_alone { None } else { concealed::without(&self.content) };
        let contents = || [&self.content].into_iter().chain(&without_concealed);
        // Only a file that another engine has laid out in its own way needs decoding.
        if file.starts_with(br#"{"version":4,"#) {
            return contents().any(|content| file.ends_with(content));
        }
        let on_one_line = layout::without_blanks(file);
        if contents().any(|content| on_one_line.ends_with(content.trim_ascii_end())) {
            return true;
        }
        let stored = StateFile::decode(file).ok().flatten();
        let encoded = stored.and_then(|stored| Self::new(&stored.state, self.dialect).ok());
        encoded.is_some_and(|encoded| contents().any(|content| *content == encoded.content))
    }
}

impl FormatError {
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("in {place}, {}", self.0))
    }
}

impl From<serde_json::Error> for FormatError {
    fn from(error: serde_json::Error) -> Self {
        let place = format!("line {}, column {}", error.line(), error.column());
        // The parser's own message may quote a sensitive value.
        Self(match error.classify() {
            serde_json::error::Category::Eof => format!("it is cut short at {place}"),
            serde_json::error::Category::Data => format!("a value has the wrong form at {place}"),
            _ => format!("it is not valid JSON at {place}"),
        })
    }
}

impl From<AddrError> for FormatError {
    fn from(error: AddrError) -> Self {
        Self(error.to_string())
    }
}

impl From<ValueError> for FormatError {
    fn from(error: ValueError) -> Self {
        Self(error.to_string())
    }
}
