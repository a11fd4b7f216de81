//! Unpacking archives. No entry is written outside the folder, or through a link.

mod sparse;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use same_file::is_same_file;
use tempeh_platform::files::{private, share, symlink};

use self::sparse::Sparse;
use crate::files::make_parent;

const MAX_ENTRIES: usize = 1_000_000;
/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 512 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Zip,
    Tar,
    TarGz,
    TarBz2,
    TarXz,
}

impl Format {
    /// Each name is also a file's ending.
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("zip", Self::Zip),
        ("tar", Self::Tar),
        ("tar.gz", Self::TarGz),
        ("tgz", Self::TarGz),
        ("tar.bz2", Self::TarBz2),
        ("tar.tbz2", Self::TarBz2),
        ("tbz2", Self::TarBz2),
        ("tar.xz", Self::TarXz),
        ("txz", Self::TarXz),
    ];
}

/// Makes `folder`, and fills it with less than `limit` bytes.
pub(crate) fn unpack(format: Format, archive: &Path, folder: &Path, limit: u64) -> io::Result<()> {
    fs::create_dir(folder)?;
    let mut out = Unpacker { folder, limit, bytes: 0, entries: 0 };
    let file = BufReader::new(File::open(archive)?);
    match format {
        Format::Zip => out.zip(file),
        Format::Tar => out.tar(file),
        Format::TarGz => out.tar(flate2::bufread::MultiGzDecoder::new(file)),
        Format::TarBz2 => out.tar(bzip2::bufread::MultiBzDecoder::new(file)),
        Format::TarXz => out.tar(lzma_rust2::XzReader::new_mem_limit(file, true, MAX_XZ_MEMORY_KIB)),
    }
}

struct Unpacker<'a> {
    folder: &'a Path,
    limit: u64,
    bytes: u64,
    entries: usize,
}

impl Unpacker<'_> {
    /// A link becomes a plain file, since that is how the peers unpack and checksum it.
    fn zip(&mut self, file: BufReader<File>) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let path = self.place(&entry.enclosed_name().ok_or_else(leads_out)?)?;
            if entry.is_dir() {
                fs::create_dir_all(path)?;
            } else {
                let mode = entry.unix_mode().unwrap_or(0o755);
                self.file(&path, mode, &mut entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> io::Result<()> {
        // The reader holds a long name in memory, so what is not a file's content counts towards the limit too.
        let mut archive = tar::Archive::new(stream.take(self.limit.saturating_add(1 << 20)));
        // The target of each symbolic link, by its path.
        let mut links = BTreeMap::new();
        for entry in archive.entries()? {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            if kind == tar::EntryType::XGlobalHeader {
                continue;
            }
            let sparse = Sparse::of(&mut entry)?;
            let path = match sparse.as_ref().and_then(|sparse| sparse.name.as_ref()) {
                Some(name) => self.place(name)?,
                None => self.place(&entry.path()?)?,
            };
            let mode = entry.header().mode().unwrap_or(0o644);
            let target = entry.link_name()?.unwrap_or_default().into_owned();
            match (kind, sparse) {
                (tar::EntryType::Directory, _) => fs::create_dir_all(path)?,
                (tar::EntryType::Regular, Some(sparse)) => self.sparse_file(&path, mode, sparse, &mut entry)?,
                (tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse, None) => {
                    self.file(&path, mode, &mut entry)?;
                }
                (tar::EntryType::Symlink, _) => {
                    make_parent(&path)?;
                    links.insert(path, target);
                }
                // A hard link becomes a copy of the earlier entry that it names.
                (tar::EntryType::Link, _) => {
                    let original = self.inside(&target)?;
                    if let Some(target) = links.get(&original).cloned() {
                        make_parent(&path)?;
                        links.insert(path, target);
                    } else if !original.is_file() {
                        return Err(io::Error::other("a hard link names no earlier file"));
                    } else if !is_same_file(&original, &path).unwrap_or(false) {
                        self.file(&path, mode, File::open(original)?)?;
                    }
                }
                _ => return Err(io::Error::other("an entry is not a file, a folder or a link")),
            }
        }
        if archive.into_inner().limit() == 0 {
            return Err(self.too_large());
        }
        self.link(&links)
    }

    /// Links come last, when every entry's parent is a real folder.
    fn link(&self, links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
        links.iter().try_for_each(|(path, target)| symlink(target, path))?;
        let root = self.folder.canonicalize()?;
        for path in links.keys() {
            match path.canonicalize() {
                Ok(real) if real.starts_with(&root) => {}
                Ok(_) => return Err(leads_out()),
                // It leads nowhere now, and must not come to lead anywhere.
                Err(_) => fs::remove_file(path)?,
            }
        }
        Ok(())
    }

    fn place(&mut self, name: &Path) -> io::Result<PathBuf> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!("it holds more than {MAX_ENTRIES} entries")));
        }
        self.inside(name)
    }

    fn inside(&self, name: &Path) -> io::Result<PathBuf> {
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if is_inside { Ok(self.folder.join(name)) } else { Err(leads_out()) }
    }

    fn file(&mut self, path: &Path, mode: u32, content: impl Read) -> io::Result<()> {
        let mut file = create(path)?;
        self.bytes += io::copy(&mut content.take(self.limit - self.bytes), &mut file)?;
        if self.bytes == self.limit {
            return Err(self.too_large());
        }
        share(&file, mode & 0o100 != 0)
    }

    /// The holes count towards the limit, since whoever reads or copies the file meets them.
    fn sparse_file(&mut self, path: &Path, mode: u32, sparse: Sparse, content: impl Read) -> io::Result<()> {
        if sparse.size >= self.limit - self.bytes {
            return Err(self.too_large());
        }
        self.bytes += sparse.size;
        let mut file = create(path)?;
        sparse.write(content, &mut file)?;
        share(&file, mode & 0o100 != 0)
    }

    fn too_large(&self) -> io::Error {
        io::Error::other(format!("it unpacks to {} MiB or more, which is the limit", self.limit >> 20))
    }
}

fn create(path: &Path) -> io::Result<File> {
    make_parent(path)?;
    private().write(true).create(true).truncate(true).open(path)
}

fn leads_out() -> io::Error {
    io::Error::other("an entry leads out of the package")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a name and its content, or the target of a symbolic link after `->`, or of a hard one after `=>`.
    fn unpacked(entries: &[(&str, &str)]) -> io::Result<String> {
        let root = tempfile::tempdir()?;
        let (archive, folder) = (root.path().join("a.tgz"), root.path().join("out"));
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (name, content) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            if let Some(target) = content.strip_prefix("->") {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name(target)?;
            }
            if let Some(target) = content.strip_prefix("=>") {
                header.set_entry_type(tar::EntryType::Link);
                header.set_link_name(target)?;
            }
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content.as_bytes())?;
        }
        fs::write(&archive, tar.into_inner()?.finish()?)?;
        let outcome = unpack(Format::TarGz, &archive, &folder, 10);
        assert_eq!(crate::files::names_in(root.path()), ["a.tgz", "out"]);
        outcome.and_then(|()| fs::read_to_string(folder.join("x")))
    }

    /// `tests/archives/make` packed one folder in each of these ways.
    #[test]
    fn every_form_of_tar_gives_the_same_files() {
        let mut holed = vec![0; 300_000];
        holed[100_000..100_006].copy_from_slice(b"middle");
        for (name, format) in [
            ("gnu.tar.bz2", Format::TarBz2),
            ("posix-0.0.tar.gz", Format::TarGz),
            ("posix-0.1.tar.gz", Format::TarGz),
            ("posix-1.0.tar.xz", Format::TarXz),
        ] {
            let root = tempfile::tempdir().unwrap();
            let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/archives").join(name);
            let folder = root.path().join("whole");
            unpack(format, &archive, &folder, 1 << 20).unwrap();
            assert_eq!(crate::files::names_in(&folder), ["hard", "holed", "soft", "soft-again", "text"], "{name}");
            assert!(fs::read(folder.join("holed")).unwrap() == holed, "{name}");
            for file in ["hard", "soft", "soft-again", "text"] {
                assert_eq!(fs::read_to_string(folder.join(file)).unwrap(), "text\n", "{name}");
            }
            let error = unpack(format, &archive, &root.path().join("limited"), 200_000).unwrap_err();
            assert!(error.to_string().contains("the limit"), "{name}: {error}");
        }
    }

    #[test]
    fn an_archive_stays_inside_its_folder_and_limit() {
        assert_eq!(unpacked(&[("x", "->a/b"), ("./a/b", "text")]).unwrap(), "text");
        assert_eq!(unpacked(&[("x", "text"), ("./x", "=>x")]).unwrap(), "text");
        for (entries, clue) in [
            (&[("../x", "a")][..], "leads out"),
            (&[("x", "->../a.tgz")], "leads out"),
            (&[("x", "=>../a.tgz")], "leads out"),
            (&[("a", "->.."), ("x", "=>a/a.tgz")], "no earlier file"),
            (&[("a", "123456"), ("x", "=>a")], "the limit"),
            (&[("a", "->."), ("x", "->a/..")], "leads out"),
            (&[("a", "->.."), ("a/x", "a")], "exists"),
            (&[("a", "123456"), ("x", "123456")], "the limit"),
        ] {
            let error = unpacked(entries).unwrap_err().to_string();
            assert!(error.contains(clue), "{entries:?}: {error}");
        }
    }
}
