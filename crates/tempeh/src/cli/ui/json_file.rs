//! `-json-into`: a file that gets what `-json` would print, while people get their text.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tempeh_plan::{Event, EventSink};
use tempeh_render::{Format, Progress};
use tempeh_syntax::Diagnostic;

use super::Ui;
use crate::args::Output;
use crate::{Outcome, cannot};

pub(super) struct JsonFile {
    path: PathBuf,
    pub(super) sink: Sink,
    /// Whether the command's JSON is a stream of events, or else one document.
    has_events: bool,
    /// Set while the document is written, when all that is printed comes here.
    is_taking_output: AtomicBool,
    progress: OnceLock<Arc<Progress>>,
}

/// After a failure it discards what it is given, so that an apply runs to its end.
#[derive(Clone)]
pub(super) struct Sink {
    file: Arc<File>,
    failure: Arc<OnceLock<io::Error>>,
}

/// Tells each event to the screen and to the file.
pub(super) struct Both(pub(super) [Arc<Progress>; 2]);

impl Ui {
    /// Starts the file afresh.
    pub(crate) fn open_json_file(&self, path: PathBuf, output: Output) -> Result<(), Diagnostic> {
        // Outputs and plans in JSON hold their secrets.
        let file = tempeh_platform::files::private().write(true).create(true).truncate(true).open(&path);
        let sink = Sink { file: Arc::new(file.map_err(cannot("write", &path))?), failure: Arc::default() };
        self.json_file.get_or_init(|| JsonFile {
            path,
            sink,
            has_events: matches!(output, Output::Events | Output::DataOrEvents),
            is_taking_output: AtomicBool::new(false),
            progress: OnceLock::new(),
        });
        Ok(())
    }

    /// If there is a file, it gets whatever `print_json` prints.
    pub(crate) fn copy_document(&self, print_json: impl FnOnce() -> Outcome<()>) -> Outcome<()> {
        let Some(file) = self.json_file.get() else { return Ok(()) };
        file.is_taking_output.store(true, Ordering::Relaxed);
        let outcome = print_json();
        file.is_taking_output.store(false, Ordering::Relaxed);
        outcome
    }

    /// Sends events to standard output under `-json`, or else to the file. With neither, they are not even rendered.
    pub(crate) fn send_events(&self, render: impl FnOnce() -> String) {
        if self.is_stream() {
            self.print(render());
        } else if let Some(file) = self.file_of_events() {
            file.flush_progress();
            file.sink.send(render().as_bytes());
        }
    }

    pub(super) fn file_taking_output(&self) -> Option<&JsonFile> {
        self.json_file.get().filter(|file| file.is_taking_output.load(Ordering::Relaxed))
    }

    pub(super) fn progress_in_file(&self) -> Option<&Arc<Progress>> {
        let file = self.file_of_events()?;
        Some(file.progress.get_or_init(|| self.start_progress(Box::new(file.sink.clone()), Format::Json)))
    }

    fn file_of_events(&self) -> Option<&JsonFile> {
        self.json_file.get().filter(|file| file.has_events)
    }
}

impl JsonFile {
    /// Writes what is still buffered, and says why anything could not be.
    pub(super) fn failure(&self) -> Option<Diagnostic> {
        self.flush_progress();
        self.sink.failure.get().map(cannot("write", &self.path))
    }

    fn flush_progress(&self) {
        if let Some(progress) = self.progress.get() {
            progress.flush();
        }
    }
}

impl Sink {
    pub(super) fn send(&self, bytes: &[u8]) {
        if self.failure.get().is_none()
            && let Err(error) = (&*self.file).write_all(bytes)
        {
            self.failure.get_or_init(|| error);
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl EventSink for Both {
    fn event(&self, event: Event<'_>) {
        for progress in &self.0 {
            progress.event(event);
        }
    }
}
