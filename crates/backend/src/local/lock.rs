//! The peers' lock: `fcntl` on the state file itself.
//!
//! The lock belongs to an inode, and a waiting peer keeps the descriptor that it first opened. Once we
//! unlink that inode, the peer would apply against a file that nobody can see. So every inode that we
//! unlink is spoiled before it is unlocked, which makes that peer fail instead.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::files::{self, if_present};

/// How often to open a file that is replaced each time before we are done with it.
const MAX_ATTEMPTS: usize = 100;
const UNSTEADY: &str = "it keeps being replaced, or its file system has no stable inode numbers";
const SPOILED: &[u8] = b"This file was replaced while you waited for its lock. Run the command again.\n";

/// A state file that we hold the lock of.
pub(super) struct LockedFile {
    file: File,
    /// Made only to be locked, so it stands for no state at all.
    pub(super) is_placeholder: bool,
}

impl LockedFile {
    /// `None` when another holds the lock. `path` is not a symbolic link.
    pub(super) fn acquire(path: &Path) -> io::Result<Option<Self>> {
        files::make_folder(files::folder_of(path))?;
        for _ in 0..MAX_ATTEMPTS {
            let mut options = File::options();
            options.read(true).write(true).mode(0o600);
            let (file, is_placeholder) = match if_present(options.open(path))? {
                Some(file) => (file, false),
                None => (options.create(true).open(path)?, true),
            };
            if !try_lock(&file)? {
                return Ok(None);
            }
            if is_at(&file, path)? {
                return Ok(Some(Self { is_placeholder: is_placeholder && file.metadata()?.len() == 0, file }));
            }
        }
        Err(io::Error::other(UNSTEADY))
    }

    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.rewind()?;
        self.file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Replaces the file, with no instant at which `path` is unlocked.
    pub(super) fn replace(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let staged = files::stage(path, bytes)?;
        if !try_lock(staged.as_file())? {
            return Err(io::Error::other("another process locked its new copy"));
        }
        let file = match staged.persist(path) {
            Err(failure) if files::is_mount_point(&failure.error) => {
                return files::overwrite(&mut self.file, failure.file, bytes);
            }
            renamed => renamed?,
        };
        let old = std::mem::replace(self, Self { file, is_placeholder: false });
        let synced = files::sync_name(path);
        old.spoil_if_unlinked();
        synced
    }

    pub(super) fn release(self, path: &Path) -> io::Result<()> {
        if self.is_placeholder && is_at(&self.file, path)? && self.file.metadata()?.len() == 0 {
            fs::remove_file(path)?;
            self.spoil_if_unlinked();
        }
        Ok(())
    }

    fn spoil_if_unlinked(&self) {
        if self.file.metadata().is_ok_and(|file| file.nlink() == 0) {
            // Writing over the start needs no free space, and leaves no instant at which the file is empty.
            let _ = self.file.write_all_at(SPOILED, 0);
        }
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing is not enough while a child that we are starting still shares the descriptor.
        let _ = set_lock(&self.file, libc::F_UNLCK);
    }
}

/// Reads a state file without its lock, again if it was replaced, and so maybe spoiled, meanwhile.
pub(super) fn read_unlocked(path: &Path) -> io::Result<Option<Vec<u8>>> {
    for _ in 0..MAX_ATTEMPTS {
        let Some(mut file) = if_present(File::open(path))? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        if !file.metadata()?.is_file() || is_at(&file, path)? {
            return Ok(Some(bytes));
        }
    }
    Err(io::Error::other(UNSTEADY))
}

pub(super) fn is_locked(path: &Path) -> bool {
    let mut query = whole_file(libc::F_WRLCK);
    let answered = File::open(path).is_ok_and(|file| fcntl(&file, FcntlArg::F_GETLK(&mut query)).is_ok());
    answered && query.l_type != whole_file(libc::F_UNLCK).l_type
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    Ok(if_present(fs::metadata(path))?.is_some_and(|named| (named.dev(), named.ino()) == (open.dev(), open.ino())))
}

fn try_lock(file: &File) -> io::Result<bool> {
    match set_lock(file, libc::F_WRLCK) {
        Ok(()) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// A classic lock is lost when the process closes *any* descriptor of the file, as it does when a
/// configuration reads its own state. Linux's per-descriptor kind is not, and excludes the classic kind.
fn set_lock(file: &File, kind: impl TryInto<libc::c_short>) -> nix::Result<()> {
    let lock = whole_file(kind);
    #[cfg(target_os = "linux")]
    let command = FcntlArg::F_OFD_SETLK(&lock);
    #[cfg(not(target_os = "linux"))]
    let command = FcntlArg::F_SETLK(&lock);
    fcntl(file, command).map(drop)
}

/// The type of the `kind` constants differs between systems.
fn whole_file(kind: impl TryInto<libc::c_short>) -> libc::flock {
    libc::flock { l_type: kind.try_into().unwrap_or_default(), l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 }
}
