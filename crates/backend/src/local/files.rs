//! Durable file operations. Files are made with mode 0600.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use tempeh_platform::files::is_irreplaceable;
use tempfile::NamedTempFile;

use super::disk;

const MAX_LINKS: usize = 40;

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// `dir/.NAME.suffix` for `dir/NAME`.
pub(super) fn hidden_beside(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    let mut hidden = OsString::from(if name.as_encoded_bytes().starts_with(b".") { "" } else { "." });
    hidden.push(name);
    with_suffix(&path.with_file_name(hidden), suffix)
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a chain of symbolic links ends, even at nothing. A rename must replace that, and not the link.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(folder_of(path).join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

pub(super) fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> =
        folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(sync_name)
}

/// Makes the fact that `path` names its file durable.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    disk::sync_folder(folder_of(path))
}

/// A synced file beside `path`, to be renamed over it. If a crash leaves it behind, the usual ignore
/// pattern `*.tfstate.*` covers it.
pub(super) fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    make_folder(folder_of(path))?;
    let prefix = hidden_beside(path, ".new-");
    let file = NamedTempFile::with_prefix_in(prefix.file_name().unwrap_or_default(), folder_of(path))?;
    disk::write(file.as_file(), file.path(), bytes)?;
    disk::sync(file.as_file(), file.path())?;
    Ok(file)
}

/// Replaces a file in one step, and returns the new one, open at its end.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let path = resolve(path);
    let file = match disk::rename(stage(&path, bytes)?, &path) {
        Err(failure) if is_irreplaceable(&failure.error) => {
            let mut file = File::options().write(true).open(&path)?;
            overwrite(&mut file, &path, failure.file, bytes)?;
            file
        }
        renamed => renamed?,
    };
    sync_name(&path)?;
    Ok(file)
}

/// For a file that cannot be renamed over. This takes more than one step, so `staged`, a whole copy, stays until
/// it is done.
pub(super) fn overwrite(file: &mut File, path: &Path, staged: NamedTempFile, bytes: &[u8]) -> io::Result<()> {
    let (_, copy) = staged.keep()?;
    sync_name(&copy)?;
    let written = file.rewind().and_then(|()| disk::write(file, path, bytes));
    let written = written.and_then(|()| file.set_len(bytes.len() as u64)).and_then(|()| disk::sync(file, path));
    written.map_err(|error| io::Error::other(format!("{error} (a whole copy is in {})", copy.display())))?;
    disk::remove(&copy)
}
