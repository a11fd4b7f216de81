//! Telling a diff's own symbols from text that only looks like them, as an unchanged `- item` of YAML does.
//!
//! Only the diff's own symbols are coloured, and no value can hold a colour code. So a diff is rendered for a terminal,
//! and its colours are read back.

use crate::{Ink, Style};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Added,
    Removed,
    Changed,
    /// The count of what is hidden, and the like.
    Aside,
}

pub(super) struct Line {
    pub tone: Tone,
    pub text: String,
    /// Whether it ends in the diff's note that it forces a replacement.
    pub forces_replacement: bool,
}

const TONES: [(Ink, Tone); 4] =
    [(Ink::Green, Tone::Added), (Ink::Red, Tone::Removed), (Ink::Yellow, Tone::Changed), (Ink::Gray, Tone::Aside)];

/// The style in which to render what [`of`] is given.
pub(super) fn style(style: Style) -> Style {
    Style { color: true, width: 0, ..style }
}

/// Without the blank lines at either end.
pub(super) fn of(coloured: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = coloured.lines().map(line).skip_while(|line| line.text.is_empty()).collect();
    while lines.pop_if(|line| line.text.is_empty()).is_some() {}
    lines
}

fn line(coloured: &str) -> Line {
    let mut pieces = coloured.split('\x1b');
    let mut line =
        Line { tone: Tone::Plain, text: pieces.next().unwrap_or_default().into(), forces_replacement: false };
    let mut is_blank = line.text.trim().is_empty();
    for (code, text) in pieces.filter_map(|piece| piece.split_once('m')) {
        let tone =
            TONES.iter().find(|(ink, _)| ink.code().get(1..) == Some(&format!("{code}m"))).map(|(_, tone)| *tone);
        if is_blank && !text.trim().is_empty() {
            line.tone = tone.unwrap_or(Tone::Plain);
            is_blank = false;
        }
        line.forces_replacement |= tone.is_some() && text.trim() == "# forces replacement";
        line.text.push_str(text);
    }
    line
}
