//! The changes to the files of states, backups and journals, so that a test can fail each in turn.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;

use tempfile::{NamedTempFile, PersistError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Write,
    Sync,
    Rename,
    Remove,
}

type Veto = fn(Change, &Path) -> io::Result<()>;

static VETO: OnceLock<Veto> = OnceLock::new();

/// For tests: `veto` is asked before each change, and its error is the change's. A write that it fails is half done.
pub fn set_veto(veto: Veto) {
    VETO.get_or_init(|| veto);
}

fn ask(change: Change, path: &Path) -> io::Result<()> {
    VETO.get().map_or(Ok(()), |veto| veto(change, path))
}

pub(super) fn write(mut file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let allowed = ask(Change::Write, path);
    file.write_all(if allowed.is_ok() { bytes } else { &bytes[..bytes.len() / 2] }).and(allowed)
}

pub(super) fn sync(file: &File, path: &Path) -> io::Result<()> {
    ask(Change::Sync, path).and_then(|()| file.sync_all())
}

pub(super) fn sync_data(file: &File, path: &Path) -> io::Result<()> {
    ask(Change::Sync, path).and_then(|()| file.sync_data())
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    ask(Change::Sync, folder).and_then(|()| tempeh_platform::files::sync_folder(folder))
}

pub(super) fn rename(file: NamedTempFile, path: &Path) -> Result<File, PersistError> {
    match ask(Change::Rename, path) {
        Ok(()) => file.persist(path),
        Err(error) => Err(PersistError { error, file }),
    }
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    ask(Change::Remove, path).and_then(|()| fs::remove_file(path))
}
