//! Where a command's output goes, when several roots print at once.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::streams::{self, Stdout};

#[derive(Clone)]
pub(crate) enum Destination {
    Screen,
    /// One of the groups, by its position.
    Group(Arc<Groups>, usize),
    /// Events go out at once, and each names this root.
    EventsOf(String),
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Error,
}

/// Texts that are written at the same time, and printed one after the other. The first that is unfinished is printed as
/// it comes.
pub(crate) struct Groups(Mutex<Turns>);

struct Turns {
    groups: Vec<Group>,
    current: usize,
}

struct Group {
    /// A group that has nothing to say gets no heading.
    heading: Option<String>,
    held: Vec<(Stream, Vec<u8>)>,
    is_finished: bool,
}

impl Destination {
    pub(super) fn send(&self, stream: Stream, bytes: &[u8]) {
        match (self, stream) {
            _ if bytes.is_empty() => {}
            (Self::Group(groups, position), _) => groups.add(*position, stream, bytes),
            (Self::EventsOf(root), Stream::Output) => Stdout::send(&labelled(bytes, root)),
            _ => stream.send(bytes),
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Stream::Output, bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream {
    fn send(self, bytes: &[u8]) {
        match self {
            Self::Output => Stdout::send(bytes),
            Self::Error => streams::send_error(bytes),
        }
    }
}

impl Groups {
    pub(crate) fn new(headings: impl Iterator<Item = String>) -> Arc<Self> {
        let group = |heading| Group { heading: Some(heading), held: Vec::new(), is_finished: false };
        Arc::new(Self(Mutex::new(Turns { groups: headings.map(group).collect(), current: 0 })))
    }

    pub(crate) fn finish(&self, position: usize) {
        let mut turns = self.turns();
        turns.groups[position].is_finished = true;
        turns.print_what_is_due();
    }

    fn add(&self, position: usize, stream: Stream, bytes: &[u8]) {
        let mut turns = self.turns();
        let group = &mut turns.groups[position];
        group.held.extend(group.heading.take().map(|heading| (stream, heading.into_bytes())));
        group.held.push((stream, bytes.to_vec()));
        turns.print_what_is_due();
    }

    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turns {
    fn print_what_is_due(&mut self) {
        while let Some(group) = self.groups.get_mut(self.current) {
            for (stream, bytes) in std::mem::take(&mut group.held) {
                stream.send(&bytes);
            }
            if !group.is_finished {
                return;
            }
            self.current += 1;
        }
    }
}

/// Adds `@root` to each of some whole lines of JSON objects.
fn labelled(events: &[u8], root: &str) -> Vec<u8> {
    let opening = format!("{{\"@root\":{},", serde_json::Value::from(root));
    let label =
        |line: &[u8]| line.strip_prefix(b"{").map_or_else(|| line.to_vec(), |rest| [opening.as_bytes(), rest].concat());
    events.split_inclusive(|&byte| byte == b'\n').flat_map(label).collect()
}
